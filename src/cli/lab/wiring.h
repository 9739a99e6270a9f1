/* Makes a lab's devices, limits their rates, and breaks and mends its links. */
#ifndef PLAIT_CLI_LAB_WIRING_H
#define PLAIT_CLI_LAB_WIRING_H

#include "cli/lab/lab.h"

/* Returns once every link carries packets. Each port's queue has the handle arc + 1. */
plait_status wiring_build(lab *self, fault *why);

plait_status wiring_set_rate(lab *self, int link, double rate_bps, fault *why);

/* For the patched links whose flags are set: whether their ends see carrier. */
plait_status wiring_set_carrier(lab *self, const bool *links, bool carrier, fault *why);

/* For the arcs of patched links whose flags are set, none of which may be in that state yet. */
plait_status wiring_set_silent(lab *self, const bool *arcs, bool silent, fault *why);

#endif
