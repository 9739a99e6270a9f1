/* Answers other sites' probes on this rank's own port. It never blocks.
 *
 * After the handshake, the dialer sends requests of one byte. The owner holds the struct in place,
 * and dispatches the poller; one thread at a time. */
#ifndef PLAIT_IO_DISCOVER_RESPONDER_H
#define PLAIT_IO_DISCOVER_RESPONDER_H

#include "io/join/card.h"
#include "io/join/door.h"

enum {
    REQUEST_ECHO = 1, /* send one byte */
    REQUEST_POUR = 2, /* send zeros until the connection is closed */
    REQUEST_PIN = 4,  /* with either: first hold to the NIC of the address that was dialed */
};

typedef struct responder {
    const card *own;
    door door;
    list spouts;
    int count;
    void *zeros;
} responder;

/* The listener is only lent; with -1, nothing is answered. Close the responder also on failure. */
plait_status responder_open(responder *self, int poller, int listener, const card *own,
                            const secret *key, logger log, fault *why);
/* It may be called again. */
void responder_close(responder *self);

/* Returns when it next wants to be called. */
int64_t responder_advance(responder *self, int64_t now_ns);

/* The payload of a full segment. */
int segment_bytes(int fd);

#endif
