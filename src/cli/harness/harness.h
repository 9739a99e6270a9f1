/* The benchmark of collectives, over any library: `plait bench` and the MPI programs in bench/ are
 * this code with different backends. It runs on the main thread of every rank. */
#ifndef PLAIT_CLI_HARNESS_HARNESS_H
#define PLAIT_CLI_HARNESS_HARNESS_H

#include <stdbool.h>

#include "base/fault.h"

typedef enum bench_kind {
    BENCH_ALLREDUCE,
    BENCH_REDUCE,
    BENCH_BROADCAST,
    BENCH_ALLGATHER,
    BENCH_REDUCE_SCATTER,
    BENCH_GATHER,
    BENCH_SCATTER,
    BENCH_ALLTOALL,
    BENCH_BARRIER,
    BENCH_SENDRECV,  /* to the next rank, and from the one before */
    BENCH_BISECTION, /* likewise, with the ranks that are half the job away */
} bench_kind;

/* How many ranks further on those two send. */
static inline int bench_distance(bench_kind kind, int size)
{
    return kind == BENCH_BISECTION ? size / 2 : 1;
}

/* The arguments mean what they do in plait.h. A buffer that this rank does not use is NULL. */
typedef struct bench_call {
    bench_kind kind;
    const void *send;
    void *recv;
    size_t count;
    plait_dtype dtype;
    plait_op op;
    int root;
    bool in_place;
} bench_call;

typedef struct bench_member {
    int rank, size;
    char library[128]; /* its name and version */
} bench_member;

typedef struct bench_backend {
    const char *program; /* for help and messages: "plait bench" */
    /* Bit sets, by plait_dtype and plait_op, of what the library lacks. */
    unsigned missing_dtypes, missing_ops;
    /* In place, reduce_scatter leaves its result in the first block rather than the rank's own. */
    bool reduce_scatter_to_front;

    plait_status (*start)(bench_member *self, fault *why);
    plait_status (*call)(const bench_call *call, fault *why);
    /* Follows a successful start. After a failure, other ranks may still be inside a call. */
    plait_status (*stop)(bool failed, fault *why);
} bench_backend;

/* Reads the arguments after argv[0], runs what they ask for, and returns the exit status. */
int harness_main(const bench_backend *backend, int argc, char **argv);

#endif
