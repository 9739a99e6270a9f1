/* Chooses an algorithm by its cost, and builds a rank's schedule. Pure functions.
 *
 * The choice rests only on what all ranks of the group know alike, so they agree without a word. */
#ifndef PLAIT_PLAN_PLAN_H
#define PLAIT_PLAN_PLAN_H

#include "plan/schedule.h"

/* Where a group's ranks are. */
typedef struct placement placement;

/* Ranks with equal hosts[i] share memory; any numbers will do. A group is crowded if any of its
 * ranks has to share a core. */
plait_status placement_create(const int *hosts, int size, bool crowded, placement **out,
                              fault *why);
void placement_free(placement *self);
int placement_host_count(const placement *self);

typedef struct demand {
    collective kind;
    size_t block_bytes; /* of the largest block; unused when pairwise */
    bool pairwise;      /* only a block's two ends know its size, so nobody else may carry it */
    bool ordered;       /* each element is reduced in one step, over ranks 0, 1, 2, ... */
    algorithm wanted;   /* taken if it can meet the demand; or ALGORITHM_ANY */
} demand;

/* Whether the algorithm can do the collective on these terms. `wanted` plays no part. */
bool algorithm_meets(algorithm method, const demand *need);

algorithm plan_choose(const placement *where, const demand *need);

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

/* "ring"; "unknown" for a value out of range. */
const char *algorithm_name(algorithm method);
/* An empty name gives ALGORITHM_ANY. */
plait_status algorithm_parse(const char *name, algorithm *out, fault *why);

#endif
