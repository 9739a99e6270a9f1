/* The header that goes before everything that one rank sends another. Pure functions.
 *
 * The struct is the wire format: little-endian, with no padding. A frame says all about itself, so
 * it may come on any path, in any order, or twice. */
#ifndef PLAIT_ENGINE_FRAME_H
#define PLAIT_ENGINE_FRAME_H

#include <stddef.h>

#include "base/bytes.h"
#include "base/units.h"
#include "plan/schedule.h"

typedef enum frame_type {
    FRAME_ACK,    /* only the counters that all frames carry; the one type with no serial */
    FRAME_VOID,   /* stands in for a frame that was withdrawn after it got its serial */
    FRAME_DATA,   /* a chunk: one step of one round of a collective */
    FRAME_CREDIT, /* the sender has opened a collective's rounds below round + ahead */
    FRAME_OFFER,  /* announces a message, and holds it if it is eager */
    FRAME_ACCEPT, /* the offered message has met its receive */
    FRAME_PIECE,  /* part of an accepted message, from byte number count */
    FRAME_FAIL, /* the group has failed with status op, and the payload says why. Count is 1 if only
                   because a rank has left it */
    FRAME_GOODBYE, /* the sender leaves, once its earlier serials have arrived */
    FRAME_NOTE,    /* for the listener to topic number step */
    FRAME_DOUBT,   /* rank number count has been silent to rank number root for too long */
    FRAME_ROLL,    /* asks whether the receiver has made this collective call */
    FRAME_PRESENT, /* answers that: count is 1 if it has */
    FRAME_TYPE_COUNT,
} frame_type;

enum {
    FRAME_EAGER = 1 << 0,        /* sent without credit, from the allowance */
    FRAME_WANTS_ACK = 1 << 1,    /* answer at once, with any frame */
    FRAME_WANTS_CREDIT = 1 << 2, /* answer with this collective's credit, now and as it grows */
    FRAME_BULK = 1 << 3, /* it has a place; if void, so has what it stands for, of count bytes */
    FRAME_ALL_FLAGS = (1 << 4) - 1,
};

/* Who knows the sizes of a collective's blocks. */
typedef enum shape {
    SHAPE_EVEN,     /* all blocks have count elements */
    SHAPE_LISTED,   /* all ranks know all sizes: count is their sum, and the digest covers them */
    SHAPE_PAIRWISE, /* only a block's two ends do: count is that of a chunk's own block */
    SHAPE_COUNT,
} shape;

/* What follows the collective's name in that of the public function. */
static inline const char *shape_suffix(shape blocks)
{
    return blocks == SHAPE_EVEN ? "" : "v";
}

typedef struct frame {
    uint64_t group;
    uint64_t count;
    uint32_t sequence; /* of the collective in its group, or of the message between two ranks */
    uint32_t round;
    uint32_t length; /* of the payload, in bytes */
    uint32_t digest; /* of the plan; in an offer, the tag */
    uint32_t freed;  /* all the allowance that the sender has given back so far */
    uint16_t root;   /* in an offer, the sender's rank in the group */
    uint16_t step;   /* the ordinal of the send */
    uint8_t type, flags;
    uint8_t ahead;
    uint8_t kind, shape, dtype, op, algorithm;

    /* Paths that lose nothing leave these out. */
    uint32_t serial;
    uint32_t ack;    /* all serials below it have arrived */
    uint32_t place;  /* how many bulk bytes were sent before its own */
    uint32_t window; /* how many bulk bytes the sender takes out of order */
} frame;

#define FRAME_BYTES sizeof(frame)
#define FRAME_LOSSLESS_BYTES offsetof(frame, serial)
#define FRAME_EAGER_MAX (64 * KIB)
#define FRAME_NOTE_MAX (32 * KIB)
#define FRAME_PAYLOAD_MAX (16 * MIB)

/* This length keeps payloads aligned in the kernel, which gains about 3%. */
_Static_assert(FRAME_BYTES == 64, "the header has no padding");

/* Whether a sound rank could have sent the header: NULL, or what is wrong with it. */
const char *frame_flaw(const frame *head);

static inline uint64_t frame_bulk_bytes(const frame *head)
{
    return head->type == FRAME_VOID ? head->count : head->length;
}

/* Whether two frames come from the same collective call, planned alike. */
static inline bool frame_agrees(const frame *a, const frame *b)
{
    return (a->count == b->count || a->shape == SHAPE_PAIRWISE) && a->digest == b->digest &&
           a->root == b->root && a->kind == b->kind && a->shape == b->shape &&
           a->dtype == b->dtype && a->op == b->op;
}

/* Appends the call that the frame comes from: "allreduce (sum) of 1000 float32 elements". */
void frame_describe(const frame *head, fault *out);

/* Counters wrap, so order is judged by distance. */
static inline bool is_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

#endif
