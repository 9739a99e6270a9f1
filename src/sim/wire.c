/* Frames in flight. A payload is read piece by piece as it is written, as a socket would, so that a
 * buffer which is reused too early shows as a wrong result. */
#include <stdlib.h>

#include "sim/state.h"

typedef struct piece {
    list link;
    bool lost;
    frame head;
    size_t bytes;
    char payload[];
} piece;

wire *wire_create(tie *over, int path)
{
    cluster *home = over->from->home;
    wire *self = reallocarray(NULL, 1, sizeof *self);

    home->starved |= !self;
    if (self) {
        *self = (wire){.over = over, .path = path};
        list_init(&self->pieces);
        list_append(&home->wires, &self->link);
    }
    return self;
}

void wire_free(wire *self)
{
    list_each (unread, &self->pieces, piece, link)
        free(unread);
    free(self);
}

/* ---- Arriving ---- */

static void land(wire *self, const piece *next)
{
    const tie *back = tie_back(self->over);
    engine *core = back->from->core;
    int sender = back->to->rank;

    if (!self->landing && next->bytes == next->head.length) {
        tally_land(self->over, &next->head);
        engine_deliver(core, sender, &next->head, next->payload);
        return;
    }
    if (!self->landing) {
        self->coming.head = next->head;
        self->landed_bytes = 0;
        self->landing = true;
        engine_arrive(core, sender, &self->coming);
        if (back->forgotten)
            return;
    }
    if (self->coming.target)
        memcpy((char *)self->coming.target + self->landed_bytes, next->payload, next->bytes);
    self->landed_bytes += next->bytes;
    if (self->landed_bytes == next->head.length) {
        self->landing = false;
        tally_land(self->over, &self->coming.head);
        engine_landed(core, sender, &self->coming);
    }
}

static void arrive(void *subject)
{
    wire *self = subject;
    node *receiver = self->over->to;

    if (receiver->frozen && !receiver->dead) {
        self->overdue_count++;
        return;
    }

    piece *next = list_pop(&self->pieces, piece, link);
    if (!receiver->frozen && !tie_back(self->over)->forgotten) {
        if (!next->lost)
            land(self, next);
        if (self->cut && list_is_empty(&self->pieces) && self->landing &&
            !tie_back(self->over)->forgotten)
            engine_abandon(receiver->core, &self->coming);
        cluster_wake(receiver->home, receiver->rank);
    }
    free(next);
}

void wire_catch_up(wire *self)
{
    for (; self->overdue_count; self->overdue_count--)
        arrive(self);
}

/* ---- Leaving ---- */

static piece *launch(wire *self, size_t bytes, int64_t delay_ns)
{
    cluster *home = self->over->from->home;
    piece *added = reallocarray(NULL, 1, sizeof *added + bytes);

    home->starved |= !added;
    if (!added)
        return NULL;
    *added = (piece){.bytes = bytes, .lost = self->is_silent};
    list_append(&self->pieces, &added->link);
    self->last_arrival_ns = MAX(self->last_arrival_ns, home->now_ns + delay_ns);
    cluster_plan(home, self->last_arrival_ns, arrive, self);
    return added;
}

/* The paths take the ways in turn. */
static uint32_t ways_served(const wire *self)
{
    uint32_t ways = 0;

    for (int i = self->path; i < 32; i += self->over->from->home->shape.path_count)
        ways |= UINT32_C(1) << i;
    return self->over->from->home->shape.follows_ways ? ways : ALL_WAYS;
}

/* Now and then it cuts a message's piece, as a driver that sprays does. */
static parcel *take(const wire *self)
{
    const tie *over = self->over;
    cluster *home = over->from->home;
    uint32_t ways = ways_served(self);
    appetite wanted = {{ways, ways},
                       cluster_draw(home, 2) ? SIZE_MAX : 16 + cluster_draw(home, 500)};

    return engine_take_some(over->from->core, over->to->rank, self->path, &wanted);
}

static void write_piece(void *subject)
{
    wire *self = subject;
    const tie *over = self->over;
    node *sender = over->from;
    cluster *home = sender->home;

    self->will_write = false;
    if (self->cut || sender->frozen || over->forgotten || over->is_severed)
        return;
    if (!self->sending && (self->sending = take(self)))
        tally_send(self->over, &self->sending->head);
    cluster_wake(home, sender->rank);
    if (!self->sending)
        return;

    parcel *next = self->sending;
    size_t left = next->head.length - self->sent_bytes;
    size_t bytes = cluster_draw(home, 2) ? left : cluster_draw(home, left + 1);
    /* Now and then a path stalls, and the others get far ahead of it. */
    int64_t delay_ns = cluster_delay_ns(home) * (cluster_draw(home, 50) ? 4 : 100);
    piece *out = launch(self, bytes, home->shape.is_skewed ? delay_ns << self->path : delay_ns);
    if (!out)
        return;
    out->head = next->head;
    if (bytes)
        memcpy(out->payload, (const char *)next->payload + self->sent_bytes, bytes);
    self->sent_bytes += bytes;
    if (bytes == left) {
        self->sending = NULL;
        self->sent_bytes = 0;
        engine_sent(sender->core, over->to->rank, next);
    }
    wire_wake(self);
}

void wire_wake(wire *self)
{
    cluster *home = self->over->from->home;

    if (!self->will_write)
        cluster_plan(home, home->now_ns + cluster_delay_ns(home), write_piece, self);
    self->will_write = true;
}

void wire_cut(wire *self)
{
    cluster *home = self->over->from->home;
    bool lost = false;

    self->cut = true;
    list_each (unread, &self->pieces, piece, link) {
        lost |= unread->lost || cluster_draw(home, 4) == 0;
        unread->lost = lost;
    }

    /* The receiver finds out later, and meanwhile a half-landed frame stays open. */
    piece *end = launch(self, 0, 50 * cluster_delay_ns(home));
    if (end)
        end->lost = true;
}

/* ---- The shortcut ---- */

static bool put(void *context, int rank, const frame *head, const void *payload)
{
    wire *self = ((node *)context)->ties[rank].wires[0];
    cluster *home = ((node *)context)->home;
    piece *out = self && !self->sending && cluster_draw(home, 16)
                     ? launch(self, head->length, 4 * cluster_delay_ns(home))
                     : NULL;

    if (out)
        out->head = *head;
    if (out && head->length)
        memcpy(out->payload, payload, head->length);
    return out;
}

/* It is as good as there, if only the receiver has yet to look. */
static piece *next_unread(const node *reader, int rank)
{
    const wire *from = tie_back(&reader->ties[rank])->wires[0];

    if (!from || from->landing)
        return NULL;
    list_each (each, &from->pieces, piece, link) {
        if (!each->lost)
            return each;
    }
    return NULL;
}

static const void *peek(void *context, int rank, frame *head)
{
    const piece *next = next_unread(context, rank);

    if (!next || next->bytes != next->head.length)
        return NULL;
    *head = next->head;
    return next->payload;
}

static void pass(void *context, int rank)
{
    next_unread(context, rank)->lost = true;
}

const shortcut wire_shortcut = {put, peek, pass};
