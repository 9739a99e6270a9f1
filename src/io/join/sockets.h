/* Non-blocking, close-on-exec sockets that raise no SIGPIPE. A child of fork does not keep them.
 * The caller owns each descriptor. A failure is a negative errno. */
#ifndef PLAIT_IO_JOIN_SOCKETS_H
#define PLAIT_IO_JOIN_SOCKETS_H

#include <errno.h>

#include "base/units.h"
#include "io/join/address.h"

int socket_listen(const endpoint *at);
/* On all addresses of both families, or of IPv4 where the kernel has no other. */
int socket_listen_everywhere(uint16_t port);
uint16_t socket_port(int fd);

/* Starts to connect. */
int socket_dial(const endpoint *target);
/* Likewise from one of this host's addresses, and through its NIC if it names one. */
int socket_dial_from(const address *source, const endpoint *target);
/* Has the socket use only the address's NIC, whatever the routing table prefers. Before Linux 5.7
 * that takes a privilege, and without it this does nothing. */
void socket_pin(int fd, const address *own);
/* Once a dial has connected: makes up for a tcp_wmem that is too low for loopback. */
void socket_fit_buffer(int fd);
int socket_accept(int listener);
/* False while the socket is not connected. */
bool socket_peer(int fd, endpoint *out);
bool socket_own_address(int fd, address *out);
/* The errno with which a connect has ended, or 0. The kernel tells it once. */
int socket_take_error(int fd);
/* Whether an accepted connection's packets came in on the address's NIC. */
bool socket_came_through(int fd, const address *own);
/* Ends a connection so that the other end sees a reset, also if a forked child has a copy. */
void socket_reset(int fd);
/* Has the connection fail once the other host has been silent for that long, also while it is idle.
 * With FOREVER_NS this does nothing. */
void socket_limit_silence(int fd, int64_t silence_ns);
/* Such a limit for an end that waits to be closed by the other, whose reset a dead link may
 * swallow. It is there to free descriptors, so it is long, and costs an idle connection a probe in
 * 15 s. */
#define SOCKET_STALE_NS (60 * SECOND_NS)
/* Has the kernel probe the other end every second. A dialer says nothing until it is spoken to, so
 * without that it would not learn of a connection that a dying listener has dropped. */
void socket_nudge(int fd, bool is_on);

/* After a call on a non-blocking socket has failed: whether errno only says to try again. */
static inline bool errno_is_passing(void)
{
    return errno == EAGAIN || errno == EINTR;
}

/* These wait, and give 0, -ETIMEDOUT, -ECONNRESET if the other end has closed, or another error. */
int socket_send_all(int fd, const void *bytes, size_t size, int64_t deadline_ns);
int socket_receive_all(int fd, void *bytes, size_t size, int64_t deadline_ns);

/* ---- descriptors.c ---- */

/* Closes it unless it is negative, and sets it to -1. */
void descriptor_close(int *fd);

/* Makes room for a descriptor a peer and a few more, by raising the soft limit if need be. */
plait_status descriptors_reserve(int ranks, fault *why);
/* Likewise for so many connections, and if the limit allows for some more: it sets how many. */
plait_status descriptors_reserve_more(int ranks, size_t connections, size_t *more, fault *why);

/* Whether a positive errno says that this host is short of descriptors or memory. */
bool error_is_shortage(int error);

#endif
