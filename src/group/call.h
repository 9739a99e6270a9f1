/* A collective's arguments: checked, and turned into the engine's view of the buffers. Pure. */
#ifndef PLAIT_GROUP_CALL_H
#define PLAIT_GROUP_CALL_H

#include "engine/frame.h"
#include "engine/layout.h"

/* No buffer is this large, so a larger count is a mistake such as a negative number. */
#define BUFFER_BYTES_MAX ((size_t)1 << 46)

/* One of the two buffers, as the caller passed it. */
typedef struct given_buffer {
    const void *base;
    const size_t *counts, *offsets;
} given_buffer;

typedef struct call {
    collective kind;
    shape blocks;
    given_buffer send, recv;
    size_t count; /* of a block that no list covers */
    plait_dtype dtype;
    plait_op op;
    int root;
} call;

typedef struct move {
    void *to;
    const void *from;
    size_t bytes;
} move;

typedef struct checked_call {
    layout buffers;
    bool in_place;
    size_t longest, total; /* of the blocks' elements; the total only if all ranks know it */
    uint32_t counts_digest;

    /* With send == recv, the single block lies at the start of the buffer. It is moved to its place
     * among the others before the collective, or from there after it. */
    move before, after;
} checked_call;

/* The room that call_check needs for its copies of the lists, in bytes; often none. For each rank
 * and each of the two buffers, it holds a count, an offset and an extent of three words. */
static inline size_t call_room_bytes(const call *self, int size)
{
    return self->blocks == SHAPE_EVEN ? 0 : 10 * (size_t)size * sizeof(size_t);
}

/* The result points into the room. It changes none of the caller's data. */
plait_status call_check(const call *self, int rank, int size, size_t *room, checked_call *out,
                        fault *why);

#endif
