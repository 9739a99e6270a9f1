#include "io/discover/responder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "io/clock.h"
#include "io/discover/order.h"
#include "io/join/sockets.h"

enum {
    ZEROS_BYTES = 1 << 20,
    LEAST_FLIGHT_BYTES = 16384,
};

/* A spout keeps so much time's worth in flight. That bridges a turn of another process on its
 * core, and yet fills no switch's queue, which would drop frames and delay the next order. */
static const int64_t horizon_ns = 12 * MILLISECOND_NS;
static const int64_t top_up_ns = MILLISECOND_NS;

typedef struct spout {
    watch watch;
    list link;
    responder *owner;
    int64_t began_ns; /* to pour; or 0 */
    int64_t horizon_ns, poured, segment;
    bool blocked; /* by the socket's buffer */
} spout;

int segment_bytes(int fd)
{
    int size = 0;

    getsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &size, &(socklen_t){sizeof size});
    return MAX(size, 1);
}

/* The reset discards what is still unsent. */
static void drop(responder *self, spout *gone)
{
    setsockopt(gone->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){gone->began_ns != 0, 0},
               sizeof(struct linger));
    watch_close(&gone->watch);
    list_remove(&gone->link);
    free(gone);
    self->count--;
}

static void pour(spout *it, int64_t now_ns)
{
    int flying = 0;

    ioctl(it->watch.fd, SIOCOUTQ, &flying);

    double share = (double)it->horizon_ns / (double)MAX(now_ns - it->began_ns, it->horizon_ns);
    int64_t room = MAX(LEAST_FLIGHT_BYTES, 2 * it->segment) - flying +
                   (int64_t)((double)(it->poured - flying) * share);
    int64_t size = MIN(room, ZEROS_BYTES) / it->segment * it->segment;
    ssize_t sent = size > 0 ? send(it->watch.fd, it->owner->zeros, (size_t)size, MSG_NOSIGNAL) : 0;
    bool blocked = room - MAX(sent, 0) >= it->segment;
    struct epoll_event event = {EPOLLIN | (blocked ? EPOLLOUT : 0), {.ptr = &it->watch}};

    it->poured += MAX(sent, 0);
    if (blocked != it->blocked)
        epoll_ctl(it->watch.poller, EPOLL_CTL_MOD, it->watch.fd, &event);
    it->blocked = blocked;
}

static void start_pouring(spout *it)
{
    struct tcp_info info = {0};

    getsockopt(it->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    it->horizon_ns = horizon_ns + 2 * (int64_t)info.tcpi_rtt * MICROSECOND_NS;
    it->segment = segment_bytes(it->watch.fd);
    it->began_ns = clock_now_ns();
}

static void pin(const card *own, int fd)
{
    address dialed;
    const address *published =
        socket_own_address(fd, &dialed) ? card_find_address(own, &dialed) : NULL;

    if (published)
        socket_pin(fd, published);
}

static void spout_ready(watch *woken, int64_t now_ns)
{
    spout *it = OWNER_OF(woken, spout, watch);
    uint8_t request = 0;
    ssize_t got = recv(woken->fd, &request, 1, 0);
    bool is_open = got < 0 && errno_is_passing();

    (void)now_ns;
    if (got > 0 && !it->began_ns) {
        if (request & REQUEST_PIN)
            pin(it->owner->own, woken->fd);
        if (request & REQUEST_POUR)
            start_pouring(it);
        is_open = it->began_ns ||
                  (request & REQUEST_ECHO && send(woken->fd, &request, 1, MSG_NOSIGNAL) == 1);
    }
    if (!is_open)
        drop(it->owner, it);
    else if (it->began_ns)
        pour(it, clock_now_ns());
}

static uint32_t judge(void *context, const handshake *shake, int fd)
{
    const responder *self = context;

    (void)fd;
    if (shake->hello.version != PROTOCOL_VERSION)
        return VERDICT_VERSION;
    return self->count < ERRANDS_MAX ? VERDICT_WELCOME : VERDICT_LATER;
}

static void admit(void *context, const hello *claims, int fd)
{
    responder *self = context;
    spout *it = malloc(sizeof *it);

    (void)claims;
    if (!it) {
        descriptor_close(&fd);
        return;
    }
    *it = (spout){.watch = {self->door.poller, -1, spout_ready}, .owner = self};
    list_append(&self->spouts, &it->link);
    self->count++;
    if (watch_start(&it->watch, fd))
        drop(self, it);
}

plait_status responder_open(responder *self, int poller, int listener, const card *own,
                            const secret *key, logger log, fault *why)
{
    *self = (responder){.own = own};
    list_init(&self->spouts);
    door_open(&self->door, poller,
              (door_rules){key, PURPOSE_PROBE, (uint32_t)own->rank, log, self, judge, admit});
    if (listener < 0)
        return PLAIT_OK;
    self->zeros = calloc(1, ZEROS_BYTES);
    if (!self->zeros)
        return fault_no_memory(why);

    int copy = fcntl(listener, F_DUPFD_CLOEXEC, 0);

    if (copy < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot answer probes: %s", errno_text(errno));
    return door_listen(&self->door, copy, why);
}

void responder_close(responder *self)
{
    /* The door would shut the listener down, which data connections still need. */
    if (self->door.listener_count)
        watch_close(&self->door.listeners[0].watch);
    door_close(&self->door);
    for (spout *it; (it = list_pop(&self->spouts, spout, link));)
        drop(self, it);
    free(self->zeros);
    self->zeros = NULL;
}

int64_t responder_advance(responder *self, int64_t now_ns)
{
    int64_t next_ns = door_advance(&self->door, now_ns);

    list_each (it, &self->spouts, spout, link) {
        if (it->began_ns && !it->blocked) {
            pour(it, now_ns);
            next_ns = MIN(next_ns, now_ns + top_up_ns);
        }
    }
    return next_ns;
}
