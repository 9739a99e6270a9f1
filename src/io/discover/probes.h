/* Runs the errands of one order, as many at once as descriptors allow, and writes their results
 * into it. It never blocks.
 *
 * The owner dispatches the poller; one thread at a time. */
#ifndef PLAIT_IO_DISCOVER_PROBES_H
#define PLAIT_IO_DISCOVER_PROBES_H

#include "base/units.h"
#include "io/discover/order.h"
#include "io/join/handshake.h"

/* Where the kernel at the far end has answered, a rank that is slow to do so gets this much more
 * than the order's patience. No probe takes longer. */
#define PROBE_GRACE_NS SECOND_NS

typedef struct probes probes;

/* The order, the roster and the key must outlive the probes. */
plait_status probes_start(order *given, const roster *all, const secret *key, int poller,
                          probes **out, fault *why);
void probes_free(probes *self);

/* Returns when it next wants to be called, or FOREVER_NS once all results are in. */
int64_t probes_advance(probes *self, int64_t now_ns);

#endif
