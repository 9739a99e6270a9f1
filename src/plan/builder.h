/* Turns one rank's steps, given in an order in which they could run, into a schedule. It numbers
 * the messages and works out what waits for what from the memory that each step touches.
 *
 * No call but builder_finish can fail: after a failed allocation the others do nothing, and
 * builder_finish reports it. A builder belongs to the thread that made it. */
#ifndef PLAIT_PLAN_BUILDER_H
#define PLAIT_PLAN_BUILDER_H

#include "plan/role.h"
#include "plan/span.h"

/* A span, and the store in which this rank has its latest value. */
typedef struct holding {
    span part;
    store at;
} holding;

static inline holding input_holding(span part)
{
    return (holding){part, STORE_INPUT};
}

/* Whether a sum will hold the shares of all ranks. */
typedef enum stage {
    SUM_PARTIAL,
    SUM_FINAL,
} stage;

/* The schedule's fields of the same names. */
typedef struct footprint {
    uint32_t pieces;
    double scratch_blocks;
} footprint;

typedef struct growing {
    void *items;
    uint32_t count, capacity;
} growing;

/* Planners read `who`, may set `way` and `failed`, and leave the rest alone. */
typedef struct builder {
    role who;
    uint8_t way; /* of the sends from now on */
    growing steps, sources, temporaries, touches;
    growing operands; /* of the next reduce */
    uint32_t await_count;
    bool failed;
} builder;

static inline builder builder_start(role who)
{
    return (builder){.who = who};
}

/* Frees all that the builder holds, whatever the result. */
plait_status builder_finish(builder *self, footprint needs, schedule **out, fault *why);

store build_temporary(builder *self, span part);

void build_send(builder *self, int peer, holding data);
/* A receive waits for nothing. It is up to the planner that the peer cannot send before the
 * target's old contents have been used. */
void build_receive(builder *self, int peer, span part, store target);
/* Receives into a new temporary, which is always safe. */
store build_receive_aside(builder *self, int peer, span part);
/* Does nothing if the two are the same memory. */
void build_copy(builder *self, holding data, store target);

/* Adds a source to the next reduce. */
void build_operand(builder *self, store source);
holding build_reduce(builder *self, span part, store target, stage reached);
/* Where best to add to a value: in the output if this rank has one for it, else in the temporary
 * where it is, else in a new one. */
store build_sum_store(builder *self, holding mine);
/* Receives the peer's value for a span, and adds it to this rank's. */
holding build_absorb(builder *self, int peer, holding mine, stage reached);

/* Where this rank has data that needs no more summing, to pass it on. */
holding build_result(const builder *self, span part);

/* The empty messages of a barrier. A signal waits for every await before it. */
void build_signal(builder *self, int peer);
void build_await(builder *self, int peer);

#endif
