/* The harness of `plait bench` over MPI. MPI's default error handler ends the job with a message
 * of its own, so no call here can return a failure. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <mpi.h>

#include "cli/harness/harness.h"
#include "reduce/reduce.h"

#define WORLD MPI_COMM_WORLD
/* Without it, 5 of 25 jobs hung on a busy machine. */
#define PARTING_NS 30000000

static const MPI_Datatype types[DTYPE_COUNT] = {
    [PLAIT_INT8] = MPI_INT8_T,     [PLAIT_UINT8] = MPI_UINT8_T,   [PLAIT_INT16] = MPI_INT16_T,
    [PLAIT_UINT16] = MPI_UINT16_T, [PLAIT_INT32] = MPI_INT32_T,   [PLAIT_UINT32] = MPI_UINT32_T,
    [PLAIT_INT64] = MPI_INT64_T,   [PLAIT_UINT64] = MPI_UINT64_T, [PLAIT_FLOAT32] = MPI_FLOAT,
    [PLAIT_FLOAT64] = MPI_DOUBLE,
};

static const MPI_Op ops[OP_COUNT] = {
    [PLAIT_SUM] = MPI_SUM,   [PLAIT_PROD] = MPI_PROD, [PLAIT_MIN] = MPI_MIN,
    [PLAIT_MAX] = MPI_MAX,   [PLAIT_LAND] = MPI_LAND, [PLAIT_LOR] = MPI_LOR,
    [PLAIT_LXOR] = MPI_LXOR, [PLAIT_BAND] = MPI_BAND, [PLAIT_BOR] = MPI_BOR,
    [PLAIT_BXOR] = MPI_BXOR,
};

/* NOLINTNEXTLINE(performance-no-int-to-ptr): MPI defines it as a cast integer */
static void *const in_place = MPI_IN_PLACE;

static int rank, size;

static plait_status start(bench_member *self, __attribute__((unused)) fault *why)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Get_library_version(version, &length);
    self->rank = rank;
    self->size = size;
    snprintf(self->library, sizeof self->library, "%.*s", (int)strcspn(version, ",\n"), version);
    for (char *tab; (tab = strchr(self->library, '\t'));)
        *tab = ' ';
    return PLAIT_OK;
}

/* MPI_Bcast has one buffer, so out of place the root copies. It sends first, so that no rank waits
 * for the copy. */
static void broadcast(const bench_call *c)
{
    bool copies = rank == c->root && !c->in_place;

    MPI_Bcast(copies ? (void *)c->send : c->recv, (int)c->count, types[c->dtype], c->root, WORLD);
    if (copies)
        memcpy(c->recv, c->send, c->count * dtype_size(c->dtype));
}

static void dispatch(const bench_call *c)
{
    MPI_Datatype type = types[c->dtype];
    int count = (int)c->count, far = bench_distance(c->kind, size);
    bool merged = c->in_place && c->send && c->recv;
    const void *send = merged ? in_place : c->send;

    switch (c->kind) {
    case BENCH_ALLREDUCE:
        MPI_Allreduce(send, c->recv, count, type, ops[c->op], WORLD);
        break;
    case BENCH_REDUCE:
        MPI_Reduce(send, c->recv, count, type, ops[c->op], c->root, WORLD);
        break;
    case BENCH_BROADCAST:
        broadcast(c);
        break;
    case BENCH_ALLGATHER:
        MPI_Allgather(send, count, type, c->recv, count, type, WORLD);
        break;
    case BENCH_REDUCE_SCATTER:
        MPI_Reduce_scatter_block(send, c->recv, count, type, ops[c->op], WORLD);
        break;
    case BENCH_GATHER:
        MPI_Gather(send, count, type, c->recv, count, type, c->root, WORLD);
        break;
    case BENCH_SCATTER:
        MPI_Scatter(c->send, count, type, merged ? in_place : c->recv, count, type, c->root, WORLD);
        break;
    case BENCH_ALLTOALL:
        MPI_Alltoall(send, count, type, c->recv, count, type, WORLD);
        break;
    case BENCH_BARRIER:
        MPI_Barrier(WORLD);
        break;
    case BENCH_SENDRECV:
    case BENCH_BISECTION:
        MPI_Sendrecv(c->send, count, type, (rank + far) % size, 0, c->recv, count, type,
                     (rank + size - far) % size, 0, WORLD, MPI_STATUS_IGNORE);
        break;
    }
}

static plait_status call(const bench_call *c, fault *why)
{
    if (c->count > INT_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "MPI takes at most %d elements, not %zu",
                         INT_MAX, c->count);
    dispatch(c);
    return PLAIT_OK;
}

static plait_status stop(bool failed, __attribute__((unused)) fault *why)
{
    if (failed)
        MPI_Abort(WORLD, EXIT_FAILURE);
#ifdef MPICH_VERSION
    /* On UCX's TCP, it can hang if one rank finalizes while another is still in its last call. */
    nanosleep(&(struct timespec){.tv_nsec = PARTING_NS}, NULL);
#endif
    MPI_Finalize();
    return PLAIT_OK;
}

int main(int argc, char **argv)
{
    static const bench_backend backend = {
        .program = BENCH_PROGRAM,
        .missing_dtypes = 1U << PLAIT_FLOAT16 | 1U << PLAIT_BFLOAT16,
        .missing_ops = 1U << PLAIT_AVG,
        .reduce_scatter_to_front = true,
        .start = start,
        .call = call,
        .stop = stop,
    };

    return harness_main(&backend, argc, argv);
}
