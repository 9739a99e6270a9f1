/* Times below which no schedule can go on a fabric, in seconds for a byte of a block. Pure. */
#ifndef PLAIT_PLAN_BOUNDS_H
#define PLAIT_PLAN_BOUNDS_H

#include "fabric/fabric.h"

/* blocks[i] is more than 0 for each host of the fabric that takes part. */
plait_status bound_allreduce(const fabric *graph, const int *blocks, double *seconds, fault *why);

/* blocks[i] start from host i, and must reach every host whose receives[i] is more than 0. It holds
 * for sums that go the other way too. */
plait_status bound_spread(const fabric *graph, const int *blocks, const int *receives,
                          double *seconds, fault *why);

#endif
