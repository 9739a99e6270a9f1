/* A socket in an epoll set, with the function to call when it is readable. One thread at a time. */
#ifndef PLAIT_IO_JOIN_WATCH_H
#define PLAIT_IO_JOIN_WATCH_H

#include "base/fault.h"
#include "io/join/handshake.h"

typedef struct watch {
    int poller;
    int fd; /* -1 for none */
    void (*ready)(struct watch *self, int64_t now_ns);
} watch;

plait_status poller_create(int *poller, fault *why);
/* Returns by the deadline, or sooner if a socket is readable or a signal comes. */
void poller_wait(int poller, int64_t deadline_ns);
/* Calls the ready functions, which may close and free any watch. It leaves some for the next call
 * if there are many. */
void poller_dispatch(int poller, int64_t now_ns);
/* Waits in the same way, and calls at most one, with a single system call. */
void poller_serve(int poller, int64_t deadline_ns);

/* Takes the socket, and closes it on failure. Gives 0 or a negative errno. */
int watch_start(watch *self, int fd);
/* Gives the socket back. */
int watch_release(watch *self);
void watch_close(watch *self);

/* Sends what the handshake has to say, and reads what it wants, as far as that goes without
 * waiting. Gives 0 or a negative errno. */
int watch_shake(watch *self, handshake *shake);

#endif
