/* Starts plait in MPI_Init, and ends it in MPI_Finalize. */
#include <stdlib.h>

#include "local.h"
#include "progress.h"
#include "report.h"
#include "store.h"
#include "twin.h"

static MPI_Comm private_world;

static int while_waiting(void *meeting)
{
    progress_make();
    return !store_serve(meeting);
}

static const char *join(void)
{
    static store meeting;
    plait_config config = PLAIT_CONFIG_INIT;
    const char *timeout = getenv("PLAIT_TIMEOUT");
    plait_comm *job = NULL;

    /* MPI has no time limit, and its programs let ranks wait for hours. */
    if (!timeout || !*timeout)
        config.timeout_ms = PLAIT_NO_TIMEOUT;
    store_open(&meeting, private_world, &config);
    progress_open(private_world);
    config.wait_hook = while_waiting;
    config.wait_hook_argument = &meeting;
    config.wait_hook_period_ms = PROGRESS_PERIOD_MS;
    if (plait_init(&config, &job) != PLAIT_OK)
        return plait_last_error();
    return store_close(&meeting) ? twins_open(job) : "there is no memory for the rendezvous";
}

static int stop(UNUSED MPI_Comm comm, UNUSED int key, UNUSED void *value, UNUSED void *state)
{
    int rank = 0;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    report_counts(rank);
    /* A relay stays until the others leave, and meanwhile would not move MPI's messages. */
    PMPI_Barrier(private_world);

    plait_status status = twins_close();
    local_close();
    PMPI_Comm_free(&private_world);
    return status == PLAIT_OK ? MPI_SUCCESS : report_failure(MPI_COMM_WORLD, plait_last_error());
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the latest first. Libraries clean up
 * that way, with collectives, so plait ends in the same way after them. */
static void stop_at_finalize(void)
{
    int keyval = 0;

    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &keyval, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    PMPI_Comm_free_keyval(&keyval);
}

static int start(int code)
{
    if (code != MPI_SUCCESS || (code = local_open()) != MPI_SUCCESS ||
        (code = PMPI_Comm_dup(MPI_COMM_WORLD, &private_world)) != MPI_SUCCESS)
        return code;
    PMPI_Comm_set_errhandler(private_world, MPI_ERRORS_ARE_FATAL);

    const char *failure = join();
    if (failure)
        return report_failure(MPI_COMM_WORLD, failure);
    stop_at_finalize();
    return MPI_SUCCESS;
}

EXPORTED int MPI_Init(int *argc, char ***argv)
{
    return start(PMPI_Init(argc, argv));
}

EXPORTED int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return start(PMPI_Init_thread(argc, argv, required, provided));
}
