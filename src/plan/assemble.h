/* The builder's last stage: lays its steps out as a schedule in one allocation, and fills in
 * ordinals, inflows, followers and feeds. */
#ifndef PLAIT_PLAN_ASSEMBLE_H
#define PLAIT_PLAN_ASSEMBLE_H

#include "plan/builder.h"
#include "plan/waits.h"

plait_status assemble(const builder *draft, footprint needs, schedule **out, fault *why);

#endif
