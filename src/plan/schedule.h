/* A schedule: one rank's steps in a collective, as data. Once built it is only read.
 *
 * A collective works on blocks of elements. All-reduce, reduce, broadcast and barrier have block 0
 * alone. In all-to-all, block from * size + to is what one rank has for another. In the rest, block
 * i is rank i's. A step works on one span, which is a fraction of one block. It reads and writes
 * that span in stores: the caller's input, the caller's output, or a temporary. So an element keeps
 * its block and its place in it from the first step to the last.
 *
 * The engine cuts every block into slices and runs the whole schedule once for each slice, with the
 * spans taken as fractions of that slice. Such a run is a round. Rounds are independent, and
 * several are under way at once.
 *
 * The k-th send from rank a to rank b meets the k-th receive that b has from a. */
#ifndef PLAIT_PLAN_SCHEDULE_H
#define PLAIT_PLAN_SCHEDULE_H

#include <stdbool.h>

#include "base/fault.h"

/* The values of both enumerations go over the wire. */
typedef enum collective {
    COLLECTIVE_ALLREDUCE,
    COLLECTIVE_REDUCE,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_BARRIER,
    COLLECTIVE_ALLGATHER,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_ALLTOALL,
    COLLECTIVE_COUNT,
} collective;

typedef enum algorithm {
    ALGORITHM_RING,
    ALGORITHM_DOUBLING,
    ALGORITHM_HALVING,
    ALGORITHM_DIRECT,
    ALGORITHM_ONESHOT,
    ALGORITHM_TREE,
    ALGORITHM_HIERARCHY,
    ALGORITHM_RAILS,
    ALGORITHM_BML,
    ALGORITHM_SPLIT,
    ALGORITHM_PIPELINED,
    ALGORITHM_PACKING,
    ALGORITHM_SEQUENTIAL,
    ALGORITHM_SERVER,
    ALGORITHM_SHARDED,
    ALGORITHM_COUNT,
    ALGORITHM_ANY = ALGORITHM_COUNT,
} algorithm;

/* "allreduce", "reduce_scatter"; "unknown" for a value out of range. */
const char *collective_name(collective kind);

static inline bool collective_reduces(collective kind)
{
    return kind == COLLECTIVE_ALLREDUCE || kind == COLLECTIVE_REDUCE ||
           kind == COLLECTIVE_REDUCE_SCATTER;
}

static inline bool collective_has_root(collective kind)
{
    return kind == COLLECTIVE_REDUCE || kind == COLLECTIVE_BROADCAST || kind == COLLECTIVE_GATHER ||
           kind == COLLECTIVE_SCATTER;
}

#define SPAN_END (UINT32_C(1) << 31)

/* From begin / SPAN_END of the block up to end / SPAN_END of it. */
typedef struct span {
    uint32_t block;
    uint32_t begin, end;
} span;

/* STORE_TEMPORARY + k is the schedule's k-th temporary. */
typedef uint32_t store;
enum {
    STORE_INPUT,
    STORE_OUTPUT,
    STORE_TEMPORARY,
};

typedef enum step_type {
    STEP_SEND,    /* its one source, to the peer */
    STEP_RECEIVE, /* from the peer, into the target */
    STEP_REDUCE,  /* its sources from left to right, into the target, which may be one of them */
    STEP_COPY,    /* its one source, into the target, which is other memory */
} step_type;

#define STEP_NONE UINT32_MAX

/* A step may start when all that it waits for have ended. A send ends when its source may be
 * overwritten, which can be as late as its arrival.
 *
 * A receive waits for nothing, so the receiver never has to hold a frame back: by the time that its
 * data can arrive, whatever the target held has been used, as the verifier proves. */
typedef struct step {
    step_type type;
    span part;
    store target;
    const store *sources;
    uint32_t source_count;

    int peer;         /* a rank of the group */
    uint16_t ordinal; /* among this rank's sends to the peer, or its receives from it */
    uint8_t way;      /* of a send: which of the fabric's ways to the peer's host it takes */
    bool final;       /* a reduce whose result holds all ranks' shares: an average divides here */

    uint32_t wait_count;
    const uint32_t *followers; /* the steps that wait for this one, in rising order */
    uint32_t follower_count;

    /* For a receive into a temporary that one reduce reads, once and on the same span, and that no
     * other step touches: that reduce. It may then read the data where it arrived. Or STEP_NONE. */
    uint32_t feeds;
} step;

/* The receives from one peer, by ordinal. */
typedef struct inflow {
    int peer;
    uint32_t count;
    const uint32_t *steps;
} inflow;

typedef struct schedule {
    /* In an order in which each step comes after all that it waits for. */
    const step *steps;
    uint32_t step_count;
    /* The span that each temporary holds. Steps use all or part of it. */
    const span *temporaries;
    uint32_t temporary_count;
    /* By rising peer. */
    const inflow *inflows;
    uint32_t inflow_count;
    uint32_t widest_reduce; /* the most sources of any step */

    /* These two are the same on all ranks, in place or not, so that all cut the same slices. */
    uint32_t pieces;       /* the largest span that is sent is about 1 / pieces of a block */
    double scratch_blocks; /* no rank's temporaries add up to more than this many blocks */
} schedule;

void schedule_free(schedule *self);

#endif
