#include "progress.h"

enum {
    /* A probe moves a long message on by only a few fragments. */
    PROBES_A_PERIOD = 16,
    CALLS_A_PROBE = 32,
};

static MPI_Comm silent_comm;
static _Thread_local bool within_mpi;

/* A probe that finds nothing drives all of MPI's transfers. */
static void probe(void)
{
    int found = 0;

    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, silent_comm, &found, MPI_STATUS_IGNORE);
}

void progress_open(MPI_Comm comm)
{
    silent_comm = comm;
}

void progress_make(void)
{
    for (int i = 0; i < PROBES_A_PERIOD && !within_mpi; i++)
        probe();
}

plait_status progress_finalize_quietly(plait_comm *group)
{
    within_mpi = true;

    plait_status status = plait_finalize(group);
    within_mpi = false;
    return status;
}

void progress_note_call(unsigned *call_count)
{
    if (++*call_count % CALLS_A_PROBE == 0)
        probe();
}
