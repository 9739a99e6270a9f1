/* One short call on the pool's controller, as `plait pool status` and `plait doctor` make it.
 * It blocks. For the main thread; the caller holds the struct in place, and zeroes it first. */
#ifndef PLAIT_CLI_POOL_VISIT_H
#define PLAIT_CLI_POOL_VISIT_H

#include "base/settings.h"
#include "io/join/address.h"
#include "pool/cord.h"

typedef struct visit {
    cord line;
    bool is_over; /* the cord's rules set it, and `why` if the visit has failed */
    fault why;
} visit;

/* As endpoint_resolve, but it refuses port 0. A fault starts with the source: "--pool". */
plait_status visit_find_controller(const char *source, const char *text, endpoint *out, fault *why);

/* Dials with PLAIT_POOL_KEY, and serves the cord until the visit is over. Then it hangs up. */
plait_status visit_pay(visit *self, const cord_rules *rules, const endpoint *controller,
                       cord_purpose purpose, const settings *options, int rank);

/* For the cord's rules. */
void visit_broken(cord *line, const fault *why);

#endif
