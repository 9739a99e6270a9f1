/* Makes the job's connections: dials, accepts, and has both ends prove the job's key.
 *
 * It never blocks. One thread at a time may call it. Two ranks end up with exactly one connection,
 * also when both dial at once: a Unix stream socket if they have one job_host, and TCP if not. */
#ifndef PLAIT_IO_CONNECTOR_H
#define PLAIT_IO_CONNECTOR_H

#include "io/job.h"

typedef struct connector connector;

/* These are called only from connector_advance, and at most one of them once for each rank. They
 * may call connector_dial. */
typedef struct connector_events {
    void *context;
    /* Hands over a non-blocking, close-on-exec socket from which nothing past the handshake has
     * been read. Exactly one of the two ends sees dialed set. */
    void (*connected)(void *context, int rank, int fd, bool dialed);
    void (*failed)(void *context, int rank, const fault *why);
} connector_events;

/* Takes the job's listening sockets. The job and the options must outlive the connector. */
plait_status connector_create(job *members, const settings *options, connector_events events,
                              connector **out, fault *why);
void connector_free(connector *self);

/* Asks for a connection. Asking again, or for one that exists, does nothing. Call
 * connector_advance soon after. */
void connector_dial(connector *self, int rank);

/* Readable whenever connector_advance has something to do. */
int connector_fd(const connector *self);

/* Does what can be done now, and returns when it next wants to be called, or FOREVER_NS. */
int64_t connector_advance(connector *self, int64_t now_ns);

#endif
