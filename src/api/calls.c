/* The collectives and messages: each only puts its arguments into a description. */
#include "api/session.h"

static inline plait_status call_even(plait_comm *comm, collective kind, const void *send,
                                     void *recv, size_t count, plait_dtype dtype, plait_op op,
                                     int root, plait_request **out)
{
    const call given = {kind, SHAPE_EVEN, {.base = send}, {.base = recv}, count, dtype, op, root};

    return comm_call(comm, &given, NULL, out);
}

plait_status plait_allreduce(plait_comm *comm, const void *send, void *recv, size_t count,
                             plait_dtype dtype, plait_op op, plait_request **request)
{
    return call_even(comm, COLLECTIVE_ALLREDUCE, send, recv, count, dtype, op, 0, request);
}

plait_status plait_reduce(plait_comm *comm, const void *send, void *recv, size_t count,
                          plait_dtype dtype, plait_op op, int root, plait_request **request)
{
    return call_even(comm, COLLECTIVE_REDUCE, send, recv, count, dtype, op, root, request);
}

plait_status plait_broadcast(plait_comm *comm, const void *send, void *recv, size_t count,
                             plait_dtype dtype, int root, plait_request **request)
{
    return call_even(comm, COLLECTIVE_BROADCAST, send, recv, count, dtype, PLAIT_SUM, root,
                     request);
}

plait_status plait_barrier(plait_comm *comm, plait_request **request)
{
    return call_even(comm, COLLECTIVE_BARRIER, NULL, NULL, 0, PLAIT_UINT8, PLAIT_SUM, 0, request);
}

plait_status plait_allgather(plait_comm *comm, const void *send, void *recv, size_t count,
                             plait_dtype dtype, plait_request **request)
{
    return call_even(comm, COLLECTIVE_ALLGATHER, send, recv, count, dtype, PLAIT_SUM, 0, request);
}

plait_status plait_reduce_scatter(plait_comm *comm, const void *send, void *recv, size_t count,
                                  plait_dtype dtype, plait_op op, plait_request **request)
{
    return call_even(comm, COLLECTIVE_REDUCE_SCATTER, send, recv, count, dtype, op, 0, request);
}

plait_status plait_gather(plait_comm *comm, const void *send, void *recv, size_t count,
                          plait_dtype dtype, int root, plait_request **request)
{
    return call_even(comm, COLLECTIVE_GATHER, send, recv, count, dtype, PLAIT_SUM, root, request);
}

plait_status plait_scatter(plait_comm *comm, const void *send, void *recv, size_t count,
                           plait_dtype dtype, int root, plait_request **request)
{
    return call_even(comm, COLLECTIVE_SCATTER, send, recv, count, dtype, PLAIT_SUM, root, request);
}

plait_status plait_alltoall(plait_comm *comm, const void *send, void *recv, size_t count,
                            plait_dtype dtype, plait_request **request)
{
    return call_even(comm, COLLECTIVE_ALLTOALL, send, recv, count, dtype, PLAIT_SUM, 0, request);
}

plait_status plait_allgatherv(plait_comm *comm, const void *send, void *recv, const size_t *counts,
                              const size_t *offsets, plait_dtype dtype, plait_request **request)
{
    const call given = {.kind = COLLECTIVE_ALLGATHER,
                        .blocks = SHAPE_LISTED,
                        .send = {.base = send},
                        .recv = {recv, counts, offsets},
                        .dtype = dtype};

    return comm_call(comm, &given, NULL, request);
}

plait_status plait_reduce_scatterv(plait_comm *comm, const void *send, void *recv,
                                   const size_t *counts, const size_t *offsets, plait_dtype dtype,
                                   plait_op op, plait_request **request)
{
    const call given = {.kind = COLLECTIVE_REDUCE_SCATTER,
                        .blocks = SHAPE_LISTED,
                        .send = {send, counts, offsets},
                        .recv = {.base = recv},
                        .dtype = dtype,
                        .op = op};

    return comm_call(comm, &given, NULL, request);
}

plait_status plait_gatherv(plait_comm *comm, const void *send, void *recv, size_t send_count,
                           const size_t *recv_counts, const size_t *recv_offsets, plait_dtype dtype,
                           int root, plait_request **request)
{
    const call given = {.kind = COLLECTIVE_GATHER,
                        .blocks = SHAPE_PAIRWISE,
                        .send = {.base = send},
                        .recv = {recv, recv_counts, recv_offsets},
                        .count = send_count,
                        .dtype = dtype,
                        .root = root};

    return comm_call(comm, &given, NULL, request);
}

plait_status plait_scatterv(plait_comm *comm, const void *send, void *recv,
                            const size_t *send_counts, const size_t *send_offsets,
                            size_t recv_count, plait_dtype dtype, int root, plait_request **request)
{
    const call given = {.kind = COLLECTIVE_SCATTER,
                        .blocks = SHAPE_PAIRWISE,
                        .send = {send, send_counts, send_offsets},
                        .recv = {.base = recv},
                        .count = recv_count,
                        .dtype = dtype,
                        .root = root};

    return comm_call(comm, &given, NULL, request);
}

plait_status plait_alltoallv(plait_comm *comm, const void *send, void *recv,
                             const size_t *send_counts, const size_t *send_offsets,
                             const size_t *recv_counts, const size_t *recv_offsets,
                             plait_dtype dtype, plait_request **request)
{
    const call given = {.kind = COLLECTIVE_ALLTOALL,
                        .blocks = SHAPE_PAIRWISE,
                        .send = {send, send_counts, send_offsets},
                        .recv = {recv, recv_counts, recv_offsets},
                        .dtype = dtype};

    return comm_call(comm, &given, NULL, request);
}

plait_status plait_send(plait_comm *comm, const void *send, size_t count, plait_dtype dtype,
                        int rank, int tag, plait_request **request)
{
    return comm_call(comm, NULL, &(post){true, send, count, dtype, rank, tag, NULL}, request);
}

plait_status plait_recv(plait_comm *comm, void *recv, size_t count, plait_dtype dtype, int rank,
                        int tag, plait_envelope *envelope, plait_request **request)
{
    return comm_call(comm, NULL, &(post){false, recv, count, dtype, rank, tag, envelope}, request);
}
