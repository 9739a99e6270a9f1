/* Holds two neighbouring TCP ports for a job: MASTER_PORT for torch's store, and the next for
 * plait's rendezvous. A server with SO_REUSEADDR can listen on them; no other reservation and no
 * outgoing connection can take them. The caller owns the struct. */
#ifndef PLAIT_CLI_LAUNCH_PORTS_H
#define PLAIT_CLI_LAUNCH_PORTS_H

#include "base/fault.h"

typedef struct port_pair {
    int first;
    int sockets[2];
} port_pair;

plait_status ports_reserve(port_pair *out, fault *why);
void ports_release(port_pair *pair);

#endif
