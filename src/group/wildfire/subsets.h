/* Who averages with whom in each round of the modes `grid` and `random`. The caller owns a
 * rota, and one thread at a time may use it. */
#ifndef PLAIT_GROUP_WILDFIRE_SUBSETS_H
#define PLAIT_GROUP_WILDFIRE_SUBSETS_H

#include "plan/plan.h"

enum {
    /* A note lists a subset's members. */
    SUBSET_MAX = 1024
};

typedef struct rota rota;

/* The placement is read only here. */
plait_status rota_create(const placement *where, plait_wildfire_mode mode, int group_size,
                         uint64_t seed, rota **out, fault *why);
void rota_free(rota *self);

/* Writes the learner's subset, rising, and returns its size. */
int rota_subset(rota *self, uint64_t round, int learner, int members[SUBSET_MAX]);

#endif
