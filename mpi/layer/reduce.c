#include "reduce.h"

#include <stdlib.h>
#include <string.h>

#include "arithmetic.h"
#include "local.h"
#include "twin.h"

/* A reduction in plait's terms. */
typedef struct task {
    const reduction *call;
    twin *among;
    arithmetic how;
    size_t *counts; /* if the blocks are uneven */
    size_t send_count, own_count;
    bool receives;
} task;

/* One rank has nothing to combine, so MPI copies, where plait would turn 5 into 1. */
static bool differs_from_mpi(const task *self)
{
    plait_op op = self->how.op;

    return self->among->size == 1 && (op == PLAIT_LAND || op == PLAIT_LOR || op == PLAIT_LXOR);
}

/* Returns false for counts that MPI would refuse. */
static bool read_counts(task *self)
{
    const reduction *call = self->call;

    if (!self->counts) {
        self->own_count = (size_t)call->count * self->how.parts;
        self->send_count =
            self->own_count * (call->kind == REDUCE_SCATTER ? (size_t)self->among->size : 1);
        return call->count >= 0;
    }
    for (int rank = 0; call->counts.first && rank < self->among->size; rank++) {
        MPI_Count count = number_at(call->counts, rank);

        if (count < 0)
            return false;
        self->counts[rank] = (size_t)count * self->how.parts;
        self->send_count += self->counts[rank];
    }
    self->own_count = self->counts[self->among->rank];
    return call->counts.first;
}

static bool has_valid_buffers(const task *self)
{
    const reduction *call = self->call;
    const void *input = is_in_place(call->send) ? call->recv : call->send;

    if (self->receives ? is_in_place(call->recv) : is_in_place(call->send))
        return false;
    if ((self->send_count && !input) || (self->receives && self->own_count && !call->recv))
        return false;
    if (call->send != call->recv || !self->receives || !self->own_count ||
        call->kind == REDUCE_SCATTER)
        return true;
    /* Open MPI always takes an all-reduce of one element. */
    return (call->kind == ALLREDUCE && call->count == 1) || local_accepts_alias();
}

static plait_status call_plait(const task *self, const void *send)
{
    const reduction *call = self->call;
    plait_comm *group = self->among->group;
    plait_dtype dtype = self->how.dtype;
    plait_op op = self->how.op;
    size_t count = self->own_count;

    if (call->kind == ALLREDUCE)
        return plait_allreduce(group, send, call->recv, count, dtype, op, NULL);
    if (call->kind == REDUCE)
        return plait_reduce(group, send, call->recv, count, dtype, op, call->root, NULL);
    if (self->counts)
        return plait_reduce_scatterv(group, send, call->recv, self->counts, NULL, dtype, op, NULL);
    return plait_reduce_scatter(group, send, call->recv, count, dtype, op, NULL);
}

static int run(const task *self)
{
    const void *send = is_in_place(self->call->send) ? self->call->recv : self->call->send;
    plait_status status = call_plait(self, send);

    /* plait refuses buffers that overlap in part, before it starts anything. MPI does not check. */
    if (status == PLAIT_ERROR_ARGUMENT && self->send_count) {
        size_t element_bytes = plait_dtype_size(self->how.dtype);
        void *copy = calloc(self->send_count, element_bytes);

        if (copy)
            status = call_plait(self, memcpy(copy, send, self->send_count * element_bytes));
        free(copy);
    }
    return twin_end_call(self->among, status);
}

int reduce_run(const reduction *call, MPI_Comm comm)
{
    task self = {.call = call, .among = twin_of(comm)};

    if (!self.among || call->root < 0 || call->root >= self.among->size ||
        !arithmetic_find(call->type, call->op, &self.how) || differs_from_mpi(&self))
        return LEFT_TO_MPI;
    self.receives = call->kind != REDUCE || self.among->rank == call->root;
    if (call->counts.width && !(self.counts = calloc((size_t)self.among->size, sizeof(size_t))))
        return twin_give_up(self.among, "there is no memory for the counts of a reduce-scatter");

    int code = read_counts(&self) && has_valid_buffers(&self) ? run(&self) : LEFT_TO_MPI;
    free(self.counts);
    return code;
}
