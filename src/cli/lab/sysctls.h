/* The kernel's settings for each kind of node. They go to the calling thread's network namespace,
 * which must be new: devices copy their settings when they are made. */
#ifndef PLAIT_CLI_LAB_SYSCTLS_H
#define PLAIT_CLI_LAB_SYSCTLS_H

#include <stdbool.h>

#include "base/fault.h"

plait_status sysctls_set_closet(fault *why);
plait_status sysctls_set_host(bool ipv6, bool forwards, fault *why);
/* Routers with different seeds, which must not be 0, spread the same flows differently. */
plait_status sysctls_set_router(bool ipv6, int seed, fault *why);

/* For a device that exists, in a namespace of any age. */
plait_status sysctls_disable_ipv6(const char *device, fault *why);

/* In one write, as /proc wants it. The flags are added to open's. A failure sets errno. */
bool write_text(const char *path, const char *text, int flags);

#endif
