/* Resets TCP connections on a lab's hosts. */
#ifndef PLAIT_CLI_LAB_RESETS_H
#define PLAIT_CLI_LAB_RESETS_H

#include "cli/lab/lab.h"

/* Aborts those that have the address of a NIC whose flag is set, and counts them. That end sees
 * ECONNABORTED, and the other is sent a reset. Listening sockets stay. */
plait_status resets_abort(const lab *in, const bool *nics, int *count, fault *why);

#endif
