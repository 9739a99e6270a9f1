/* Chooses an algorithm by its cost, and builds a rank's schedule. No I/O.
 *
 * The choice rests only on what all ranks of the group know alike, so they agree without a word. */
#ifndef PLAIT_PLAN_PLAN_H
#define PLAIT_PLAN_PLAN_H

#include "fabric/routes.h"
#include "plan/schedule.h"

/* Where a group's ranks are. It keeps what planners work out about the fabric, so one thread at a
 * time may use it. */
typedef struct placement placement;

/* Ranks with equal hosts[i] share memory; any numbers will do. A group is crowded if any of its
 * ranks has to share a core. */
plait_status placement_create(const int *hosts, int size, bool crowded, placement **out,
                              fault *why);
/* On a known fabric, in which rank i is on host sites[i]. The routes must outlive it. */
plait_status placement_create_on(const fabric *graph, routes *ways, const int *sites, int size,
                                 bool crowded, placement **out, fault *why);
/* Each hold needs a placement_free of its own. */
placement *placement_hold(placement *self);
void placement_free(placement *self);
int placement_host_count(const placement *self);

typedef struct demand {
    collective kind;
    size_t block_bytes; /* of the largest block; unused when pairwise */
    bool pairwise;      /* only a block's two ends know its size, so nobody else may carry it */
    bool ordered;       /* each element is reduced in one step, over ranks 0, 1, 2, ... */
    algorithm wanted;   /* taken if it can meet the demand; or ALGORITHM_ANY */
    int root;
} demand;

/* Whether the algorithm can do the collective on these terms. `wanted` plays no part. */
bool algorithm_meets(algorithm method, const demand *need);

/* A baseline is there to be compared with, and runs only when asked for. */
bool algorithm_is_baseline(algorithm method);
/* NULL, or what the algorithm needs of the fabric and does not find. */
const char *algorithm_misfit(algorithm method, const placement *where);

plait_status plan_choose(const placement *where, const demand *need, algorithm *out, fault *why);

/* The time of an algorithm that is out of the question. */
#define PLAN_NEVER_S 1e300

/* The predictions that a choice rests on. They leave out baselines, and a packing that could not
 * gain enough to be worth the search. */
plait_status plan_weigh(const placement *where, const demand *need, double seconds[ALGORITHM_COUNT],
                        fault *why);
plait_status plan_predict(const placement *where, const demand *need, algorithm method,
                          double *seconds, fault *why);
/* The highest bound that has been proved so far, which a packing may raise; or 0. */
plait_status plan_bound(const placement *where, const demand *need, double *seconds, fault *why);

typedef struct plan_key {
    collective kind;
    algorithm method;
    int root; /* 0 if the collective has none */

    /* On this rank, a block that is in both the input and the output lies at one address. In
     * all-to-all, the block for a peer and the block from it do. What a rank sends and receives
     * does not depend on this, so ranks may differ in it. */
    bool in_place;
} plan_key;

plait_status plan_build(const placement *where, int rank, plan_key key, schedule **out, fault *why);

/* What a schedule asks of a fabric. Times that grow with the size are for one byte of a block. */
typedef struct profile {
    double link_s;         /* of the busiest arc */
    double path_s;         /* of the longest chain of messages, each alone on its way */
    double latency_s;      /* of the longest chain */
    double messages;       /* that the busiest rank sends in a round; 0 if nothing is known */
    double message_blocks; /* their mean length */
    bool fenced;           /* one round must end before the next begins */
    uint64_t digest;       /* of what a search has found, on which ranks must agree */

    /* The pace that suits it: each block's bytes in a round, and the rounds open at once. */
    double slice_bytes;
    uint32_t window;
} profile;

/* Nothing is known without a fabric, nor of a large group's algorithms that take no note of it. */
plait_status plan_profile(const placement *where, plan_key key, profile *out, fault *why);
/* The same, worked out anew. It adds each arc's time to an array of zeros. */
plait_status plan_describe(const placement *where, plan_key key, profile *out, double *arc_seconds,
                           fault *why);

/* "ring"; "unknown" for a value out of range. */
const char *algorithm_name(algorithm method);
/* An empty name gives ALGORITHM_ANY. */
plait_status algorithm_parse(const char *name, algorithm *out, fault *why);

#endif
