/* Tells a lab's switches where each NIC is: bridges by its MAC address, routers by its IP address.
 * So nothing is flooded, and a link's counters hold only what was meant for it. */
#ifndef PLAIT_CLI_LAB_SWITCHING_H
#define PLAIT_CLI_LAB_SWITCHING_H

#include "cli/lab/lab.h"

plait_status switching_build(lab *self, fault *why);

/* After a link has lost or regained carrier, leads routers round the links whose flags are set, as
 * a routing protocol would. */
plait_status switching_reroute(lab *self, int changed_link, const bool *cut, fault *why);

#endif
