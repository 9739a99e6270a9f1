/* What an algorithm offers to plan.c: a recipe for each collective that it can do. */
#ifndef PLAIT_PLAN_PLANNER_H
#define PLAIT_PLAN_PLANNER_H

#include "plan/builder.h"
#include "plan/cost.h"

/* No function sees a group of one rank. An algorithm for any network has `seconds`, and one for a
 * known fabric has `describe`. */
typedef struct recipe {
    /* Emits the steps of out->who, but for the copy of a block that it has in both its input and
     * its output. The footprint must follow from the census alone. */
    footprint (*build)(builder *out, const placement *where);
    double (*seconds)(const census *group, double block_bytes);
    /* Adds each arc's time to the array, and fills in the profile but for link_s and the pace. */
    plait_status (*describe)(const placement *where, plan_key key, profile *out,
                             double *arc_seconds, fault *why);
} recipe;

typedef struct planner {
    const char *name;
    bool ordered; /* each element is reduced in one step, over ranks 0, 1, 2, ... */
    bool baseline;
    /* Unless it is NULL, the algorithm needs a fabric of which this is true. */
    bool (*fits)(const placement *where);
    const char *needs;
    recipe recipes[COLLECTIVE_COUNT];
} planner;

extern const planner ring_planner, doubling_planner, halving_planner, direct_planner,
    oneshot_planner, tree_planner, hierarchy_planner, rails_planner, bml_planner, split_planner,
    pipelined_planner, packing_planner, sequential_planner, server_planner, sharded_planner;
extern const planner *const planners[ALGORITHM_COUNT];

#endif
