#include "cli/harness/trial.h"

#include <string.h>

#include "cli/harness/pattern.h"
#include "reduce/reduce.h"

static size_t block_bytes(const trial *self)
{
    return self->call.count * dtype_size(self->call.dtype);
}

static size_t count_blocks(const trial *self, bool root_only, bool wide)
{
    if (root_only && self->member->rank != self->call.root)
        return 0;
    return wide ? (size_t)self->member->size : 1;
}

void trial_place(trial *self, const bench_backend *backend, unsigned char *const areas[2])
{
    const collective *shape = self->collective;
    size_t own_offset = (size_t)self->member->rank * block_bytes(self);
    bool to_front = shape->kind == BENCH_REDUCE_SCATTER && backend->reduce_scatter_to_front;

    self->input_blocks = count_blocks(self, shape->from_root, shape->wide_send);
    self->output_blocks = count_blocks(self, shape->to_root, shape->wide_recv);
    self->input = areas[0];
    self->output = areas[self->call.in_place ? 0 : 1];
    if (self->call.in_place && shape->wide_recv && !shape->wide_send)
        self->input += own_offset;
    if (self->call.in_place && shape->wide_send && !shape->wide_recv && !to_front)
        self->output += own_offset;
    self->call.send = self->input_blocks ? self->input : NULL;
    self->call.recv = self->output_blocks ? self->output : NULL;
}

static pattern input_pattern(const trial *self, int rank, size_t block, uint64_t round)
{
    /* Data that is only moved has no sum to keep exact, so it may span the type's range. */
    plait_op op = self->collective->reduces ? self->call.op : PLAIT_MAX;

    return (pattern){self->call.dtype, op, self->member->size, rank, round << 32 | block};
}

static int source_rank(const trial *self, size_t block)
{
    const collective *shape = self->collective;

    if (shape->reduces)
        return ALL_RANKS;
    if (shape->wide_recv)
        return (int)block;
    if (shape->from_root)
        return self->call.root;
    return (self->member->rank + self->member->size -
            bench_distance(shape->kind, self->member->size)) %
           self->member->size;
}

static pattern output_pattern(const trial *self, size_t block, uint64_t round)
{
    size_t source_block = self->collective->wide_send ? (size_t)self->member->rank : 0;

    return input_pattern(self, source_rank(self, block), source_block, round);
}

void trial_load(const trial *self, uint64_t round)
{
    for (size_t block = 0; block < self->output_blocks; block++) {
        pattern expected = output_pattern(self, block, round);
        pattern_poison(&expected, self->call.count, self->output + block * block_bytes(self));
    }
    for (size_t block = 0; block < self->input_blocks; block++) {
        pattern own = input_pattern(self, self->member->rank, block, round);
        pattern_fill(&own, self->call.count, self->input + block * block_bytes(self));
    }
}

void trial_load_for_timing(const trial *self)
{
    const bench_call *call = &self->call;

    /* In place, each result is the next input. Floats would drift to infinities or denormals,
     * which some kernels take a slow path for. Zero stays zero under every operation. */
    if (call->in_place && self->collective->reduces && !dtype_is_integer(call->dtype))
        memset(self->input, 0, self->input_blocks * block_bytes(self));
    else
        trial_load(self, 0);
}

size_t trial_count_wrong(const trial *self, uint64_t round)
{
    size_t count = self->call.count, wrong = 0;

    for (size_t block = 0; block < self->output_blocks; block++) {
        pattern expected = output_pattern(self, block, round);
        wrong += pattern_count_wrong(&expected, count, self->output + block * block_bytes(self));
    }
    for (size_t block = 0; block < self->input_blocks && !self->call.in_place; block++) {
        pattern own = input_pattern(self, self->member->rank, block, round);
        wrong += pattern_count_wrong(&own, count, self->input + block * block_bytes(self));
    }
    return wrong;
}
