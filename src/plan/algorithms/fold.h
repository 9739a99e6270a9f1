/* Runs an all-reduce that needs a power of two on a team of any size. Each surplus member hands its
 * value to its neighbour beforehand, and gets the result from it afterwards. The rest are the core.
 */
#ifndef PLAIT_PLAN_FOLD_H
#define PLAIT_PLAN_FOLD_H

#include "plan/planner.h"

typedef struct core {
    team all;
    int count; /* a power of two */
    int me;    /* in the core */
} core;

/* The largest power of two that is not above the count. */
int core_size(int count);
/* The rank of the member whose number in the core differs from this one's in the given bit. */
int core_partner(const core *self, int bit);

/* Must leave the final sum in the output. */
typedef void core_allreduce(builder *out, const core *members, holding mine);

void fold_allreduce(builder *out, team members, span part, core_allreduce *inner);
/* What the fold adds. */
double fold_seconds(const census *group, double bytes);

#endif
