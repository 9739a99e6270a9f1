/* Proves that the schedules of all ranks together do a collective, in whatever order their steps
 * run. docs/algorithms.md lists what is proved. A pure function, which trusts nothing in a schedule
 * but that its arrays are as long as it says. */
#ifndef PLAIT_PLAN_VERIFY_H
#define PLAIT_PLAN_VERIFY_H

#include "plan/schedule.h"

typedef struct claim {
    collective kind;
    int size, root;
    const schedule *const *schedules; /* by rank */
    const bool *in_place;             /* by rank */
    bool ordered; /* each element is reduced in one step, over ranks 0, 1, 2, ... */
} claim;

/* A false claim gives PLAIT_ERROR_ARGUMENT, with the first flaw found and where it is. */
plait_status verify_claim(const claim *said, fault *why);

#endif
