/* What an algorithm offers to plan.c: a recipe for each collective that it can do. */
#ifndef PLAIT_PLAN_PLANNER_H
#define PLAIT_PLAN_PLANNER_H

#include "plan/builder.h"
#include "plan/cost.h"

/* Neither function sees a group of one rank. */
typedef struct recipe {
    /* Emits the steps of out->who, but for the copy of a block that it has in both its input and
     * its output. The footprint must follow from the census alone. */
    footprint (*build)(builder *out, const placement *where);
    double (*seconds)(const census *group, double block_bytes);
} recipe;

typedef struct planner {
    const char *name;
    bool ordered; /* each element is reduced in one step, over ranks 0, 1, 2, ... */
    recipe recipes[COLLECTIVE_COUNT];
} planner;

extern const planner ring_planner, doubling_planner, halving_planner, direct_planner,
    oneshot_planner, tree_planner, hierarchy_planner;

#endif
