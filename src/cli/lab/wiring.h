/* Makes a lab's devices, limits their rates, and breaks and mends its links. */
#ifndef PLAIT_CLI_LAB_WIRING_H
#define PLAIT_CLI_LAB_WIRING_H

#include "cli/lab/lab.h"

/* Returns once every link carries packets. Each port's queue has the handle arc + 1. */
plait_status wiring_build(lab *self, fault *why);

plait_status wiring_set_rate(lab *self, int link, double rate_bps, fault *why);

/* For a patched link: whether its ends see carrier, and whether packets get across. */
plait_status wiring_set_state(lab *self, int link, bool carrier, bool passes, fault *why);

#endif
