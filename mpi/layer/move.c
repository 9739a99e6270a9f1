#include "move.h"

#include <stdio.h>

#include "twin.h"

typedef struct move {
    movement kind;
    twin *among;
    int root;
    bool uneven;
    bool in_place; /* one buffer serves as both, and the other is not opened */
    buffer send, recv;
} move;

static int open_buffers(move *self, const given *send, const given *recv)
{
    movement kind = self->kind;
    bool at_root = self->among->rank == self->root;
    bool sends = at_root || (kind != BROADCAST && kind != SCATTER);
    bool receives = kind == BROADCAST ? !at_root : at_root || kind != GATHER;
    int size = self->among->size, code = MPI_SUCCESS;

    self->in_place = sends && receives && is_in_place(kind == SCATTER ? recv->base : send->base);
    if (sends && !(self->in_place && kind != SCATTER))
        code = buffer_open(&self->send, send, kind == SCATTER || kind == ALLTOALL ? size : 1);
    if (receives && !(self->in_place && kind == SCATTER) && code == MPI_SUCCESS)
        code = buffer_open(&self->recv, recv, kind == SCATTER || kind == BROADCAST ? 1 : size);
    return code;
}

/* Packs a buffer that is not contiguous, or else every buffer. */
static int pack(move *self, bool always)
{
    buffer *send = &self->send, *recv = &self->recv;
    int rank = self->among->rank, code = MPI_SUCCESS;

    if (send->from && (always || !send->contiguous) && !(code = buffer_use_copy(send)))
        code = buffer_pack(send, 0, send->block_count);
    if (code || !recv->from || (!always && recv->contiguous))
        return code;
    if ((code = buffer_use_copy(recv)) || !self->in_place)
        return code;
    return self->kind == ALLTOALL ? buffer_pack(recv, 0, recv->block_count)
                                  : buffer_pack(recv, rank, rank + 1);
}

static plait_status call_plait(const move *self)
{
    const plait_dtype byte = PLAIT_UINT8;
    const buffer *send = self->send.from ? &self->send : &self->recv;
    const buffer *recv = self->recv.from ? &self->recv : &self->send;
    plait_comm *group = self->among->group;
    int rank = self->among->rank, root = self->root;
    /* In place, the smaller buffer is this rank's block of the larger. */
    int own = self->in_place ? rank : 0;

    switch (self->kind) {
    case BROADCAST:
        return plait_broadcast(group, send->bytes, recv->bytes, send->block_bytes, byte, root,
                               NULL);
    case GATHER:
        return self->uneven ? plait_gatherv(group, buffer_place(send, own), recv->bytes,
                                            buffer_size(send, own), recv->sizes, recv->offsets,
                                            byte, root, NULL)
                            : plait_gather(group, buffer_place(send, own), recv->bytes,
                                           send->block_bytes, byte, root, NULL);
    case SCATTER:
        return self->uneven
                   ? plait_scatterv(group, send->bytes, buffer_place(recv, own), send->sizes,
                                    send->offsets, buffer_size(recv, own), byte, root, NULL)
                   : plait_scatter(group, send->bytes, buffer_place(recv, own), recv->block_bytes,
                                   byte, root, NULL);
    case ALLGATHER:
        return self->uneven ? plait_allgatherv(group, buffer_place(send, own), recv->bytes,
                                               recv->sizes, recv->offsets, byte, NULL)
                            : plait_allgather(group, buffer_place(send, own), recv->bytes,
                                              recv->block_bytes, byte, NULL);
    default:
        return self->uneven
                   ? plait_alltoallv(group, send->bytes, recv->bytes, send->sizes, send->offsets,
                                     recv->sizes, recv->offsets, byte, NULL)
                   : plait_alltoall(group, send->bytes, recv->bytes, recv->block_bytes, byte, NULL);
    }
}

static size_t own_bytes(const move *self, const buffer *in)
{
    return buffer_size(in, in->block_count > 1 ? self->among->rank : 0);
}

static int refuse_sizes(const move *self)
{
    char text[128];

    snprintf(text, sizeof text,
             "rank %d of the communicator sends itself %zu bytes, but expects %zu",
             self->among->rank, own_bytes(self, &self->send), own_bytes(self, &self->recv));
    return twin_give_up(self->among, text);
}

static int fail_to_pack(const move *self, int code)
{
    char cause[MPI_MAX_ERROR_STRING], text[MPI_MAX_ERROR_STRING + 64];
    int length = 0;

    PMPI_Error_string(code, cause, &length);
    snprintf(text, sizeof text, "a buffer could not be packed or unpacked: %s", cause);
    return twin_give_up(self->among, text);
}

static int run(move *self)
{
    if (self->send.from && self->recv.from &&
        own_bytes(self, &self->send) != own_bytes(self, &self->recv))
        return refuse_sizes(self);

    int code = pack(self, false);
    plait_status status = code ? PLAIT_OK : call_plait(self);

    /* plait refuses blocks that overlap, before it starts anything. MPI tolerates many such. */
    if (status == PLAIT_ERROR_ARGUMENT && !(code = pack(self, true)))
        status = call_plait(self);
    if (!code && status == PLAIT_OK)
        code = buffer_unpack(&self->recv);
    return code ? fail_to_pack(self, code) : twin_end_call(self->among, status);
}

int move_run(movement kind, const given *send, const given *recv, int root, MPI_Comm comm)
{
    move self = {.kind = kind, .among = twin_of(comm), .root = root};

    if (!self.among || root < 0 || root >= self.among->size)
        return LEFT_TO_MPI;
    self.uneven = send->counts.width || recv->counts.width;

    int code = open_buffers(&self, send, recv);
    if (code == MPI_SUCCESS)
        code = run(&self);
    else
        code = code == MPI_ERR_ARG ? LEFT_TO_MPI : fail_to_pack(&self, code);
    buffer_close(&self.recv);
    buffer_close(&self.send);
    return code;
}
