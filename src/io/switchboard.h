/* Drives the pool's cords with TCP connections: dials, accepts, and moves their frames. It never
 * blocks, and one thread at a time may call it and its cords. */
#ifndef PLAIT_IO_SWITCHBOARD_H
#define PLAIT_IO_SWITCHBOARD_H

#include "io/join/address.h"
#include "pool/cord.h"

typedef struct switchboard switchboard;

plait_status switchboard_create(logger log, switchboard **out, fault *why);
/* All its cords must have been closed. */
void switchboard_free(switchboard *self);

/* A dial that fails for another key or protocol version breaks its cord with PLAIT_ERROR_MISMATCH.
 * One that nobody answers is left to the station's time limit. No fault names the address. */
cord_driver switchboard_driver(switchboard *self);
/* Takes a listening socket, also on failure. It may have one. */
plait_status switchboard_listen(switchboard *self, int fd, reception desk, fault *why);

/* From now on it is shown each TCP path when that has opened, and before its socket is closed. */
struct path;
typedef void (*path_viewer)(void *context, const struct path *stream, bool is_open);
void switchboard_admit(switchboard *self, path_viewer see, void *context);

/* Has long payloads sent without a copy, where the system allows it, on the terms of lender.h. It
 * may be called once, before there is a cord. */
void switchboard_lend(switchboard *self);

/* How many callers have been dropped without having proved a key. */
uint64_t switchboard_strangers(const switchboard *self);

/* It is readable when switchboard_serve has something to do. */
int switchboard_fd(const switchboard *self);
/* Sees to the sockets that are ready, and flushes. Returns whether anything moved. */
bool switchboard_serve(switchboard *self);
/* Sends for the cords that were woken, starts dials, and reports those that failed at once. With
 * nothing to do it makes no system call. Returns whether there was anything. */
bool switchboard_flush(switchboard *self);
/* Sees to time limits, and returns when it next wants to be called. Serving and flushing may bring
 * that forward. */
int64_t switchboard_advance(switchboard *self, int64_t now_ns);

/* "HOST:PORT" or "[IPV6]:PORT". For a name it asks the resolver, which may block. A text of the
 * wrong form is PLAIT_ERROR_ARGUMENT, and a name that is not found PLAIT_ERROR_SYSTEM. */
plait_status endpoint_resolve(const char *text, endpoint *out, fault *why);

#endif
