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
     * leaves the NICs to the kernel. All other pairs of ranks have only number 0. */
    CONNECTION_LOOSE = WAYS_MAX,
    /* For routes that are not among the ways: so many for the lower rank to dial, and then as many
     * for the higher. */
    CONNECTION_FIRST_DETOUR,
    DETOUR_NUMBERS = 7,
    CONNECTIONS_MAX = CONNECTION_FIRST_DETOUR + 2 * DETOUR_NUMBERS,
    /* The numbers from here on are for extra connections beside those, on which only the dialer
     * sends. Each end numbers its own, so they never cross. */
    CONNECTION_FIRST_EXTRA = CONNECTIONS_MAX,
    EXTRA_NUMBERS = 64,
};

typedef struct connector connector;

typedef enum answer {
    ANSWER_NONE,
    ANSWER_NO_ROUTE, /* from this host's own kernel */
    ANSWER_RELAY_MUTE,
    ANSWER_RELAY_GONE,
    ANSWER_STRANGER,    /* something else has the peer's port, or no address of it will do */
    ANSWER_MUTE,        /* the peer's host has taken the connection */
    ANSWER_PORT_CLOSED, /* it is gone, unless a firewall guards this one way */
    /* From here on the peer itself has spoken, and no other way would help. */
    ANSWER_LEFT,
    ANSWER_GIVEN_UP,
    ANSWER_EVICTED,
} answer;

typedef struct miss {
    fault why;
    answer answer;
    int hop;   /* the first of the way that was not passed */
    int relay; /* the rank at the far end of that hop, or -1 if that is the peer */
} miss;

typedef struct connection {
    int rank, number;
    int fd;      /* non-blocking and close-on-exec; nothing past the handshake has been read */
    bool dialed; /* at exactly one of the two ends */
    uint32_t route_mark;
} connection;

/* These are called only from connector_advance, but for the last. They may call what asks for a
 * connection or gives one up. All but the first two may be NULL. */
typedef struct connector_events {
    void *context;
    void (*connected)(void *context, const connection *made);
    void (*failed)(void *context, int rank, int number, const miss *how);
    /* A dial has been unanswered for a while, and is still being tried. If this is given, one that
     * stays silent fails long before the patience ends, and is for the owner to ask for again. */
    void (*late)(void *context, int rank, int number, const miss *how);
    /* The rank dials a connection that is still open here. */
    void (*contested)(void *context, int rank, int number);
    /* Whether there is room for another extra connection that a peer dials. */
    bool (*has_room)(void *context);
    bool (*is_evicted)(void *context, int rank);
    /* The rank that is to relay for a host. */
    int (*relay_of)(void *context, int site);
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

/* A digest of a route from this rank, by which both ends know a connection that takes it. */
uint32_t connector_mark_route(const connector *self, int rank, way route);

/* These ask for a connection: number 0 at whichever address answers, or any number along a way.
 * Asking again, or for one that exists, does nothing. False without memory. */
bool connector_dial(connector *self, int rank);
bool connector_dial_way(connector *self, int rank, int number, way route);

/* The connection has been closed, so that another may take its number. */
void connector_release(connector *self, int rank, int number);
/* Stops dialing one connection. */
void connector_cancel(connector *self, int rank, int number);
/* Has the dials to the rank fail at the next advance, each with its cause. */
void connector_expire(connector *self, int rank);
/* Turns the rank away from now on, and dials it only to hear the answer. False without memory. */
bool connector_inquire(connector *self, int rank);
/* Stops dialing the rank, and turns it away from now on. */
void connector_dismiss(connector *self, int rank);

/* Whether something has been asked for since the last advance. */
bool connector_is_due(const connector *self);
/* Readable whenever else connector_advance has something to do. */
int connector_fd(const connector *self);

/* Does what can be done now, and returns when it next wants to be called, or FOREVER_NS. */
int64_t connector_advance(connector *self, int64_t now_ns);

#endif
