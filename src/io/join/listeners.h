/* The sockets on which a rank listens. For the thread that joins, or for a porch. */
#ifndef PLAIT_IO_JOIN_LISTENERS_H
#define PLAIT_IO_JOIN_LISTENERS_H

#include "io/join/joined.h"
#include "io/join/rendezvous.h"

/* Opens the job's two, and writes where they are, under a new name of the process, into the card.
 * They stay the job's also on failure. */
plait_status listeners_open(job *self, meeting *meet, fault *why);
void listeners_close(job *self);

/* On the port of the rendezvous. The caller owns the socket; a failure is a negative errno. */
int listen_as_master(const launch *place);
/* Whether that socket is only for this host. */
bool listens_on_loopback(const launch *place);

#endif
