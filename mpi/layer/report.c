#include "report.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static atomic_ullong run_count, left_count;

/* Codes cannot be freed, so one serves for all failures. It is a class, since MPICH 4.0 gives the
 * wrong string for a code that is added to one of its own classes. */
int report_code(const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int code = MPI_ERR_OTHER;
    char string[MPI_MAX_ERROR_STRING - 1];

    snprintf(string, sizeof string, "plait: %s", text);
    pthread_mutex_lock(&lock);
    if (code != MPI_ERR_OTHER || PMPI_Add_error_class(&code) == MPI_SUCCESS)
        PMPI_Add_error_string(code, string);

    int result = code;
    pthread_mutex_unlock(&lock);
    return result;
}

int report_failure(MPI_Comm comm, const char *text)
{
    MPI_Errhandler handler;
    int code = report_code(text);

    /* MPI cuts a long text short, and may lose its own message as it ends the job. */
    PMPI_Comm_get_errhandler(comm, &handler);
    if (handler == MPI_ERRORS_ARE_FATAL)
        fprintf(stderr, "plait error: %s\n", text);
    PMPI_Errhandler_free(&handler);
    PMPI_Comm_call_errhandler(comm, code);
    return code;
}

bool report_call(int code)
{
    bool left = code == LEFT_TO_MPI;

    atomic_fetch_add_explicit(left ? &left_count : &run_count, 1, memory_order_relaxed);
    return left;
}

void report_counts(int rank)
{
    const char *level = getenv("PLAIT_LOG");

    if (level && (strcasecmp(level, "info") == 0 || strcasecmp(level, "debug") == 0))
        fprintf(stderr, "plait info: rank %d: ran %llu collectives, and left %llu to MPI\n", rank,
                atomic_load(&run_count), atomic_load(&left_count));
}
