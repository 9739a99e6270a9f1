/* What the config and the launcher's variables say about this rank. A pure function. */
#ifndef PLAIT_IO_JOIN_LAUNCH_H
#define PLAIT_IO_JOIN_LAUNCH_H

#include "base/settings.h"

typedef struct launch {
    int rank, size;
    bool loopback_only; /* all ranks are known to be on this host */
    /* Where rank 0 collects the cards, and where an elastic job has its porches. Unless it is
     * elastic, they are unset for a job of one, and with a store. */
    char master[256];
    uint16_t port;          /* one past MASTER_PORT */
    uint16_t firewall_port; /* a second way in, within PLAIT_PORTS; or 0 */
} launch;

/* With PLAIT_JOIN it gives only the port, for hosts that are listed without one. */
plait_status launch_read(const plait_config *config, const settings *options,
                         char *const *environment, launch *out, fault *why);

/* Sets the port, and the second way in if that is needed. */
void launch_set_port(launch *self, const settings *options, uint16_t port);

#endif
