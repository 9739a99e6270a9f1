/* Tells a lab's hosts how to reach each other. */
#ifndef PLAIT_CLI_LAB_ROUTING_H
#define PLAIT_CLI_LAB_ROUTING_H

#include "cli/lab/lab.h"

/* Each NIC reaches those on its own network. With through_hosts, every host also gets a route to
 * each other address of the fabric, which must all be of one family. */
plait_status routing_build(lab *self, bool through_hosts, fault *why);

/* From now on a host's packets reach only the hosts with the same number, on every network. */
plait_status routing_divide(lab *self, const int *sides, fault *why);

#endif
