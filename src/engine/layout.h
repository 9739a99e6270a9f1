/* Where a collective's blocks lie in the caller's buffers, and how a round cuts them. Pure. */
#ifndef PLAIT_ENGINE_LAYOUT_H
#define PLAIT_ENGINE_LAYOUT_H

#include "base/bins.h"
#include "plan/schedule.h"

/* The input or the output. */
typedef struct side {
    char *base;
    bool per_rank; /* it holds a block for each rank, not just one */
    /* In elements, for each rank. Both are NULL if the blocks are even and packed. */
    const size_t *counts, *offsets;
} side;

typedef struct layout {
    side sides[2]; /* by store: STORE_INPUT, STORE_OUTPUT */
    size_t count;  /* of a block that no list covers */
    size_t element_bytes;
    bool paired; /* blocks are numbered from * size + to */
    int rank, size;
} layout;

/* Elements of a block, counted from its start. */
typedef struct range {
    size_t first, count;
} range;

static inline uint32_t layout_index(const layout *self, store which, uint32_t block)
{
    if (!self->paired)
        return block;
    return which == STORE_INPUT ? block % (uint32_t)self->size : block / (uint32_t)self->size;
}

static inline size_t layout_count(const layout *self, uint32_t block)
{
    const size_t *inputs = self->sides[STORE_INPUT].counts;
    const size_t *outputs = self->sides[STORE_OUTPUT].counts;

    if (inputs &&
        (!self->paired || layout_index(self, STORE_OUTPUT, block) == (uint32_t)self->rank))
        return inputs[layout_index(self, STORE_INPUT, block)];
    return outputs ? outputs[layout_index(self, STORE_OUTPUT, block)] : self->count;
}

static inline size_t layout_side_bytes(const layout *self, store which)
{
    const side *buffer = &self->sides[which];
    size_t count = 0;

    if (!buffer->per_rank)
        return layout_count(self, (uint32_t)self->rank) * self->element_bytes;
    for (int i = 0; i < self->size; i++)
        count += buffer->counts ? buffer->counts[i] : self->count;
    return count * self->element_bytes;
}

/* Of both sides, or of the larger if the other starts within it. A side that this rank lacks
 * counts as one block, for the peer's. */
static inline size_t layout_bytes(const layout *self)
{
    uintptr_t input = (uintptr_t)self->sides[STORE_INPUT].base;
    uintptr_t output = (uintptr_t)self->sides[STORE_OUTPUT].base;
    size_t input_bytes = layout_side_bytes(self, STORE_INPUT);
    size_t output_bytes = layout_side_bytes(self, STORE_OUTPUT);
    bool in_place = input - output < output_bytes || output - input < input_bytes;

    return in_place ? MAX(input_bytes, output_bytes) : input_bytes + output_bytes;
}

static inline char *layout_address(const layout *self, store which, uint32_t block, size_t element)
{
    const side *buffer = &self->sides[which];

    if (buffer->per_rank) {
        uint32_t index = layout_index(self, which, block);

        element += buffer->offsets ? buffer->offsets[index] : index * self->count;
    }
    return buffer->base + element * self->element_bytes;
}

/* The element at a fraction of a slice. Cuts fall on cache lines, unless the pieces are so short
 * that this would leave some ranks with all the work. */
static inline size_t layout_cut(const layout *self, uint32_t fraction, size_t length,
                                uint32_t pieces)
{
    if (fraction == 0 || fraction == SPAN_END)
        return fraction ? length : 0;

    size_t at = (length * fraction + SPAN_END / 2) / SPAN_END;
    if (length * self->element_bytes < 4 * CACHE_LINE * pieces)
        return at;
    size_t line = CACHE_LINE >> __builtin_ctzll(self->element_bytes);
    return MIN((at + line / 2) & ~(line - 1), length);
}

/* What a span means in one round. */
static inline range layout_range(const layout *self, span part, size_t slice, uint32_t round,
                                 uint32_t pieces)
{
    size_t count = layout_count(self, part.block), start = slice * round;

    if (start >= count)
        return (range){0, 0};

    size_t length = MIN(slice, count - start);
    size_t begin = layout_cut(self, part.begin, length, pieces);
    return (range){start + begin, layout_cut(self, part.end, length, pieces) - begin};
}

#endif
