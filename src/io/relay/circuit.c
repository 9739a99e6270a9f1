#include "io/relay/circuit.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "io/join/legs.h"
#include "io/join/sockets.h"

/* What an end sent before its reset gets so long to go on. It may have reset the circuit just
 * because the next hop is silent. */
static const int64_t draining_ns = 2 * SECOND_NS;

typedef struct side {
    watch watch;
    struct circuit *owner;
    struct side *opposite;
    turnover *counted;
    uint32_t events; /* that it is watched for */
    bool clogged;    /* the opposite side has bytes for which this one has no room */
    bool hung_up;
    bool was_reset; /* the kernel says so once, and to a later read it looks like a hang-up */
} side;

typedef struct circuit {
    list link;
    circuits *all;
    side back, onward;
    handshake shake; /* of the request */
    int next_rank;
    bool is_nudged; /* the next rank has yet to speak */
} circuit;

/* If this process dies, the ends must not take that for each other's hang-up. */
static void reset_on_close(const circuit *self, bool wanted)
{
    struct linger abrupt = {wanted, 0};

    setsockopt(self->back.watch.fd, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
    setsockopt(self->onward.watch.fd, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
}

static void limit_silence(const circuit *self)
{
    socket_limit_silence(self->back.watch.fd, self->all->silence_ns);
    socket_limit_silence(self->onward.watch.fd, self->all->silence_ns);
}

static void discard(circuit *self)
{
    watch_close(&self->back.watch);
    watch_close(&self->onward.watch);
    list_remove(&self->link);
    self->all->count--;
    free(self);
}

static void cut(circuit *self)
{
    socket_reset(self->back.watch.fd);
    socket_reset(self->onward.watch.fd);
    discard(self);
}

/* A dead socket is reported whatever is asked for, but only once with EPOLLONESHOT. */
static bool await(side *self, uint32_t events)
{
    struct epoll_event wanted = {events ? events : EPOLLONESHOT, {&self->watch}};
    bool same = events == self->events;

    self->events = events;
    return same || epoll_ctl(self->watch.poller, EPOLL_CTL_MOD, self->watch.fd, &wanted) == 0;
}

/* ---- Passing bytes on ---- */

turnover *circuits_turnover(circuits *self, int nic)
{
    const fabric *graph = job_fabric(self->members);
    int host = job_site(self->members, job_rank(self->members));
    bool is_own = nic != FABRIC_NONE && graph->nics[nic].host == host;

    return &self->nics[is_own ? nic_place(graph, nic) : FABRIC_HOST_NICS_MAX];
}

/* Returns whether the circuit still stands. */
static bool pass_on(side *from)
{
    side *to = from->opposite;
    char *buffer = from->owner->all->buffer;
    ssize_t got = recv(from->watch.fd, buffer, CIRCUIT_TURN_BYTES, MSG_PEEK);

    to->clogged = false;
    if (got < 0)
        return errno_is_passing();
    if (got == 0) {
        from->hung_up = true;
        if (!from->was_reset)
            shutdown(to->watch.fd, SHUT_WR);
        return !from->was_reset;
    }

    ssize_t sent = send(to->watch.fd, buffer, (size_t)got, MSG_NOSIGNAL);

    if (sent > 0) {
        atomic_fetch_add_explicit(&from->counted->received_bytes, (size_t)sent,
                                  memory_order_relaxed);
        atomic_fetch_add_explicit(&to->counted->sent_bytes, (size_t)sent, memory_order_relaxed);
    }
    /* What that side sent before it went is still to be passed on, and the end shows there. */
    if (sent < 0 && !errno_is_passing()) {
        to->was_reset |= errno != EPIPE;
        sent = got;
    }
    to->clogged = sent < got;
    return sent <= 0 || recv(from->watch.fd, buffer, (size_t)sent, MSG_TRUNC) == sent;
}

static bool may_read(const side *self)
{
    return !self->hung_up && !self->opposite->clogged;
}

static bool has_room(const side *self)
{
    return poll(&(struct pollfd){.fd = self->watch.fd, .events = POLLOUT}, 1, 0) == 1;
}

static bool is_dead(const side *self)
{
    return poll(&(struct pollfd){.fd = self->watch.fd}, 1, 0) == 1;
}

static bool await_traffic(side *self)
{
    return await(self, (may_read(self) ? EPOLLIN : 0) | (self->clogged ? EPOLLOUT : 0));
}

static void side_ready(watch *woken, int64_t now_ns)
{
    side *it = OWNER_OF(woken, side, watch);

    (void)now_ns;
    if (it == &it->owner->onward && it->owner->is_nudged) {
        it->owner->is_nudged = false;
        socket_nudge(it->watch.fd, false);
        limit_silence(it->owner);
    }
    if (!may_read(it) && it->opposite->clogged && is_dead(it))
        socket_limit_silence(it->opposite->watch.fd, draining_ns);
    if ((may_read(it) && !pass_on(it)) || (it->clogged && has_room(it) && !pass_on(it->opposite)) ||
        !await_traffic(it) || !await_traffic(it->opposite)) {
        cut(it->owner);
    } else if (it->hung_up && it->opposite->hung_up) {
        reset_on_close(it->owner, false);
        discard(it->owner);
    }
}

/* ---- Making the next hop ---- */

static void turn_down(circuit *self, int error)
{
    visitor asking = {watch_release(&self->back.watch), self->shake};
    bool no_room = error_is_shortage(error);

    /* A reset may come from a rank that is dying, but only the next try can tell. */
    visitor_answer(&asking, error == ECONNREFUSED            ? VERDICT_PORT_CLOSED
                            : no_room || error == ECONNRESET ? VERDICT_LATER
                                                             : VERDICT_NO_ROUTE);
    discard(self);
}

static void hop_ready(watch *woken, int64_t now_ns)
{
    circuit *self = OWNER_OF(woken, circuit, onward.watch);
    int error = socket_take_error(woken->fd);

    (void)now_ns;
    if (error) {
        turn_down(self, error);
        return;
    }
    reset_on_close(self, true);
    socket_nudge(woken->fd, self->is_nudged = true);
    self->back.watch.ready = self->onward.watch.ready = side_ready;
    handshake_answer(&self->shake, VERDICT_WELCOME);
    if (watch_shake(&self->back.watch, &self->shake) || !await_traffic(&self->onward))
        cut(self);
}

/* It has nothing to say before the answer. */
static void dialer_gave_up(watch *woken, int64_t now_ns)
{
    (void)now_ns;
    discard(OWNER_OF(woken, circuit, back.watch));
}

static void dial_onward(circuit *self, hop taken, int rank)
{
    const job *members = self->all->members;
    endpoint target = nic_endpoint(members, taken.to, rank);
    int fd = socket_dial_from(job_nic_address(members, taken.from), &target);
    int error = fd < 0 ? fd : watch_start(&self->onward.watch, fd);

    if (error || !await(&self->onward, EPOLLOUT))
        turn_down(self, error ? -error : ENOMEM);
    else
        limit_silence(self);
}

void circuits_extend(circuits *self, visitor *asking)
{
    hop taken;
    int rank = 0;
    uint32_t verdict = legs_read_request(self->members, &asking->shake.hello, &taken, &rank);

    if (verdict != VERDICT_WELCOME) {
        visitor_answer(asking, verdict);
        return;
    }

    circuit *added = self->count < self->count_max ? malloc(sizeof *added) : NULL;

    if (!added) {
        visitor_answer(asking, VERDICT_LATER);
        return;
    }
    *added = (circuit){
        .all = self,
        .back = {{self->poller, -1, dialer_gave_up}, added, &added->onward, .events = EPOLLIN},
        .onward = {{self->poller, -1, hop_ready}, added, &added->back, .events = EPOLLIN},
        .shake = asking->shake,
        .next_rank = rank,
    };
    added->back.counted = circuits_turnover(self, nic_of_socket(self->members, asking->fd));
    added->onward.counted = circuits_turnover(self, taken.from);
    list_append(&self->all, &added->link);
    self->count++;
    legs_pin_accepted(self->members, asking->fd, &self->log);
    if (watch_start(&added->back.watch, asking->fd))
        discard(added);
    else
        dial_onward(added, taken, rank);
}

void circuits_open(circuits *self, const job *members, logger log, int poller, size_t count_max)
{
    self->members = members;
    self->log = log;
    self->poller = poller;
    self->count = 0;
    self->count_max = count_max;
    self->silence_ns = SOCKET_STALE_NS;
    list_init(&self->all);
}

void circuits_limit_silence(circuits *self, int64_t silence_ns)
{
    self->silence_ns = silence_ns;
    list_each (each, &self->all, circuit, link)
        limit_silence(each);
}

void circuits_drop(circuits *self, const bool *ranks)
{
    list_each (each, &self->all, circuit, link) {
        uint32_t dialer = each->shake.hello.from;

        if (ranks[each->next_rank] || (dialer < (uint32_t)job_size(self->members) && ranks[dialer]))
            cut(each);
    }
}

bool circuits_are_closing(const circuits *self)
{
    list_each (each, &self->all, circuit, link) {
        if (!each->back.hung_up && !each->onward.hung_up)
            return false;
    }
    return true;
}

void circuits_close(circuits *self)
{
    list_each (each, &self->all, circuit, link)
        cut(each);
}
