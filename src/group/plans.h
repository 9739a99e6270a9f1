/* One group's plans: chosen by cost, built on first use, and kept for the next call. The
 * caller owns the struct, and one thread at a time may use it and its plans. */
#ifndef PLAIT_GROUP_PLANS_H
#define PLAIT_GROUP_PLANS_H

#include "engine/task.h"
#include "group/tuning.h"
#include "plan/plan.h"

/* A ring with a root has a plan for each root, so this bounds memory in a large group. */
enum {
    PLANS_KEPT = 32
};

typedef struct plan {
    plan_key key;
    program *code;
    size_t slice_bytes;
    uint32_t window, digest;
    int holders; /* the cache, and calls in flight */
} plan;

/* The last choice for a kind of collective. Training repeats its calls. */
typedef struct choice {
    demand need;
    plan *chosen;
    int64_t planned_ns; /* negative until it is asked for */
} choice;

typedef struct plans {
    placement *where;
    pace speed;
    size_t scratch_bytes;
    plan *kept[PLANS_KEPT]; /* the latest used first */
    int kept_count;
    choice latest[COLLECTIVE_COUNT];
} plans;

/* Takes over the placement. On a known fabric, each plan sets a pace of its own. */
static inline plans plans_open(placement *where, pace speed, size_t scratch_bytes)
{
    return (plans){.where = where, .speed = speed, .scratch_bytes = scratch_bytes};
}

void plans_close(plans *self);

/* The key's method is left to the cost model. Pass the plan to plan_release when the call ends. */
plait_status plans_get(plans *self, const int *members, int rank, const demand *need, plan_key key,
                       plan **out, fault *why);
/* The time of the plan that was last got for that kind, at that size; or 0 if it is not known. */
int64_t plans_predict_ns(plans *self, collective kind);
void plan_release(plan *self);

#endif
