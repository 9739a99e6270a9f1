/* Makes the job's connections: dials, accepts, and has both ends prove the job's key.
 *
 * It never blocks. One thread at a time may call it. Connections to a rank have numbers, and two
 * ranks end up with exactly one of a number, also when both dial at once. It is a Unix stream
 * socket if they have one job_host, and TCP if not. */
#ifndef PLAIT_IO_CONNECTOR_H
#define PLAIT_IO_CONNECTOR_H

#include "base/units.h"
#include "fabric/routes.h"
#include "io/job.h"

enum {
    /* Between two hosts of a fabric, connection i takes way i, and is bound to its NICs. This one
     * takes a detour, and leaves the NICs at its ends to the kernel. All other pairs of ranks have
     * only number 0. */
    CONNECTION_DETOUR = WAYS_MAX,
    CONNECTIONS_MAX,
    /* The numbers from here on are for extra connections beside those, on which only the dialer
     * sends. Each end numbers its own, so they never cross. */
    CONNECTION_FIRST_EXTRA = CONNECTIONS_MAX,
    EXTRA_NUMBERS = 64,
};

typedef struct connector connector;

typedef enum answer {
    ANSWER_NONE,        /* the peer was not reached */
    ANSWER_PORT_CLOSED, /* it is gone, unless a firewall guards this one way */
    ANSWER_FINAL,       /* no other way would help */
} answer;

typedef struct miss {
    fault why;
    answer answer;
    int relay; /* the rank to go around, or -1 */
} miss;

/* These are called only from connector_advance. They may call what asks for a connection or gives
 * one up. */
typedef struct connector_events {
    void *context;
    /* Hands over a non-blocking, close-on-exec socket from which nothing past the handshake has
     * been read. Exactly one of the two ends sees dialed set. */
    void (*connected)(void *context, int rank, int number, int fd, bool dialed);
    void (*failed)(void *context, int rank, int number, const miss *how);
    /* A way has been silent for a while, and is still being tried. */
    void (*late)(void *context, int rank, int number);
    /* Whether there is room for another extra connection that a peer dials. */
    bool (*has_room)(void *context);
} connector_events;

/* Takes the job's listening sockets. The job and the options must outlive the connector. */
plait_status connector_create(job *members, const settings *options, connector_events events,
                              connector **out, fault *why);
void connector_free(connector *self);

/* Also takes the visitors that another thread's door sends through this pipe, which is lent. */
plait_status connector_receive(connector *self, int pipe_fd, fault *why);

/* How long a connection may take. The time limit counts half, so that this cause is known before
 * the call that waits for the peer times out. */
static inline int64_t connector_patience_ns(const settings *options)
{
    return MIN(options->peer_timeout_ns, options->timeout_ns / 2);
}

/* Whether the rank is on another host of a fabric, and so is reached by ways. */
bool connector_has_ways(const connector *self, int rank);

/* These ask for a connection: number 0 at whichever address answers, or any number along a way.
 * Asking again, or for one that exists, does nothing. False without memory. */
bool connector_dial(connector *self, int rank);
bool connector_dial_way(connector *self, int rank, int number, way route);

/* The connection has been closed, so that another may take its number. */
void connector_release(connector *self, int rank, int number);
/* Stops dialing one connection. */
void connector_cancel(connector *self, int rank, int number);
/* Stops dialing the rank, and turns it away from now on. */
void connector_dismiss(connector *self, int rank);

/* Whether something has been asked for since the last advance. */
bool connector_is_due(const connector *self);
/* Readable whenever else connector_advance has something to do. */
int connector_fd(const connector *self);

/* Does what can be done now, and returns when it next wants to be called, or FOREVER_NS. */
int64_t connector_advance(connector *self, int64_t now_ns);

#endif
