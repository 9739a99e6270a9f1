/* A twin is the plait group that stands for a communicator. It is made with the communicator, is
 * kept as its attribute, and is freed with it. Either all of a communicator's ranks have a twin for
 * it, or none has. Threads may call it as MPI lets them use the communicator. */
#ifndef PLAIT_MPI_TWIN_H
#define PLAIT_MPI_TWIN_H

#include "layer.h"

typedef struct twin {
    MPI_Comm comm;
    plait_comm *group;
    int rank, size;
    unsigned call_count;
} twin;

/* Gives MPI_COMM_WORLD and MPI_COMM_SELF their twins, and takes over the job. Returns NULL, or the
 * text of a failure. */
const char *twins_open(plait_comm *job);
/* Leaves the job. All later calls are MPI's. */
plait_status twins_close(void);

/* A communicator that this thread duplicates between these two gets a twin. The second returns its
 * argument. */
void twin_begin_duplicate(void);
int twin_end_duplicate(int code);

/* All ranks call it with what any other constructor gave them. */
int twin_create(MPI_Comm parent, MPI_Comm made);

/* NULL if the communicator's calls are left to MPI. */
twin *twin_of(MPI_Comm comm);

/* Ends a call that plait has made, through the error handler if it failed. */
int twin_end_call(twin *self, plait_status status);
/* Ends a call that this rank cannot make. The group fails, so that no rank waits for it. */
int twin_give_up(twin *self, const char *text);

#endif
