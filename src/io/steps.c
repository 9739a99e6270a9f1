/* The steps of a network: what moves its frames, and what it sees to as time passes. */
#include <sys/epoll.h>

#include "io/clock.h"
#include "io/patrol.h"
#include "pool/client.h"

enum {
    EVENTS_AT_ONCE = 32
};

static void note_time(network *self, int64_t now_ns)
{
    if (self->ran_ns && now_ns - self->ran_ns >= self->patience_ns)
        self->revived_ns = now_ns;
    self->ran_ns = MAX(self->ran_ns, now_ns);
}

/* So that idleness is not taken for having been stopped. */
static int64_t next_reading_ns(const network *self)
{
    if (!self->dialer || self->patience_ns >= FOREVER_NS / 2)
        return FOREVER_NS;
    return self->ran_ns + MIN(SECOND_NS, self->patience_ns / 2);
}

static void advance_dialer(network *self, int64_t now_ns)
{
    note_time(self, now_ns);
    self->dialer_due = false;
    self->dialer_deadline_ns = connector_advance(self->dialer, now_ns);
    self->is_stirred = true;
    peers_follow_up(self);
}

static bool flush(network *self)
{
    bool any = false;

    for (;;) {
        int rank = engine_next_addressee(self->core);

        if (rank >= 0 && self->spraying)
            peers_spray(self, rank);

        path *to = rank < 0 ? NULL : self->paths[rank];

        if (to) {
            to->kind->flush(to);
            peers_check(self, to);
        } else if (rank >= 0) {
            peers_reach(self, rank);
        } else if (self->dialer_due) {
            advance_dialer(self, clock_now_ns());
        } else if (self->has_closed) {
            peers_free_paths(self, true);
        } else {
            break;
        }
        any = true;
    }
    return (self->board && switchboard_flush(self->board)) || any;
}

static bool serve_descriptors(network *self)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(self->epoll_fd, events, EVENTS_AT_ONCE, 0);
    bool moved = false;

    for (int i = 0; i < count; i++) {
        path *ready = events[i].data.ptr;

        if (!ready) {
            self->dialer_due = true;
        } else if (events[i].data.ptr == &self->board) {
            moved |= switchboard_serve(self->board);
        } else if (!ready->closed) {
            moved |= ready->kind->serve(ready, events[i].events) || ready->broken;
            self->is_stirred |= !ready->kind->poll;
            peers_check(self, ready);
        }
    }
    return moved;
}

static int64_t advance_sprayer(network *self, int64_t now_ns)
{
    int64_t deadline_ns = sprayer_advance(self->spraying, now_ns);

    peers_follow_up(self);
    return deadline_ns;
}

static int64_t advance_pool(network *self, int64_t now_ns)
{
    int64_t client_ns = client_tick(self->pooling);
    int64_t board_ns = switchboard_advance(self->board, now_ns);

    return MIN(client_ns, board_ns);
}

static bool poll_paths(network *self)
{
    bool moved = false;

    if (self->spraying && sprayer_is_waiting(self->spraying))
        advance_sprayer(self, clock_now_ns());
    list_each (each, &self->polled, path, link) {
        moved |= !each->closed && (each->kind->poll(each) || each->broken);
        peers_check(self, each);
    }
    return (!list_is_empty(&self->streams) && serve_descriptors(self)) || moved;
}

/* A rank that uses TCP takes one step on a frame before it answers. The acknowledgement then rides
 * on the sum or the credit that follows, and needs no packet of its own. */
static bool take_in(network *self)
{
    bool moved = poll_paths(self);

    if (moved && !network_is_local(self))
        engine_work(self->core);
    return moved;
}

bool network_step(network *self)
{
    bool moved = engine_work(self->core) || flush(self) || take_in(self);

    return flush(self) || moved;
}

bool network_look(network *self, int64_t now_ns, int64_t *deadline_ns)
{
    note_time(self, now_ns);

    bool moved = serve_descriptors(self);
    int64_t next_ns = engine_tick(self->core, now_ns);
    int64_t sprayer_deadline_ns = self->spraying ? advance_sprayer(self, now_ns) : FOREVER_NS;
    int64_t pool_deadline_ns = self->board ? advance_pool(self, now_ns) : FOREVER_NS;

    if (self->watcher.look) {
        int64_t watcher_ns = self->watcher.look(self->watcher.context, now_ns);

        next_ns = MIN(next_ns, watcher_ns);
    }
    if (self->bundled) {
        patrol_advance(self, now_ns);
        bundles_advance(self->bundled, now_ns);
        peers_follow_up(self);
    }
    self->dialer_due |= now_ns >= self->dialer_deadline_ns;
    moved |= flush(self);
    if (self->bundled)
        next_ns = MIN(next_ns, MIN(patrol_deadline_ns(self), bundles_deadline_ns(self->bundled)));
    next_ns = MIN(next_ns, MIN(next_reading_ns(self), pool_deadline_ns));
    *deadline_ns = MIN(MIN(next_ns, sprayer_deadline_ns), self->dialer_deadline_ns);
    return moved;
}

bool network_doze(network *self)
{
    list_each (each, &self->polled, path, link) {
        if (!each->kind->doze(each))
            return false;
    }
    return true;
}

void network_rouse(network *self)
{
    list_each (each, &self->polled, path, link)
        each->kind->rouse(each);
}
