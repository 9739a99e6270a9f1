/* Placements to test on, and the schedules of a whole group. */
#ifndef PLAIT_TESTS_PLAN_FIXTURE_H
#define PLAIT_TESTS_PLAN_FIXTURE_H

#include "plan/plan.h"
#include "plan/verify.h"
#include "support/check.h"

enum {
    FIXTURE_RANKS_MAX = 33
};

typedef enum spread {
    SPREAD_ONE_HOST,
    SPREAD_HOST_EACH,
    SPREAD_FOURS,       /* ranks 0 to 3, 4 to 7, ...: even if the size allows */
    SPREAD_UNEVEN,      /* hosts of 2, 3, 4, ... */
    SPREAD_INTERLEAVED, /* over three hosts, with odd numbers for names */
    SPREAD_COUNT,
} spread;

placement *place(spread how, int size, bool crowded);

typedef struct group_plan {
    schedule *schedules[FIXTURE_RANKS_MAX];
    bool in_place[FIXTURE_RANKS_MAX];
    claim said;
} group_plan;

/* Bit r of the mask says whether rank r works in place. The schedules are left for the caller. */
void group_plan_start(group_plan *out, collective kind, int size, int root, uint64_t in_place_mask);
void group_plan_build(group_plan *self, const placement *where, algorithm method);
void group_plan_free(group_plan *self);

#endif
