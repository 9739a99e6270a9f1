/* Gives all ranks the same fabric, from a file or by probes. docs/discovery.md tells how. */
#ifndef PLAIT_IO_DISCOVER_DISCOVER_H
#define PLAIT_IO_DISCOVER_DISCOVER_H

#include "io/discover/chart.h"
#include "io/join/rendezvous.h"

/* Every rank calls it once it has the roster, and it blocks. The TCP listener is only lent. */
plait_status discover(const meeting *meet, const roster *all, const secret *key, int listener,
                      chart *out, fault *why);

#endif
