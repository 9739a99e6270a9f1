/* A NIC's receiving side. It holds what comes early in one buffer for all its flows, and refuses a
 * packet that does not fit. It answers every packet. */
#include "sim/packets/model.h"

/* It is kept free for the bulk flows from when they connect, even while they do not use it. */
static size_t set_aside_bytes(const flow *self)
{
    const packet_rules *rules = &self->home->rules;

    if (rules->policies[PRIORITY_BULK] != POLICY_DFS || !self->in->bulk_flows)
        return 0;
    return rules->reorder_bytes - MIN(rules->reserve_bytes, rules->reorder_bytes);
}

size_t receiver_grant(flow *self)
{
    if (self->level == PRIORITY_LATENCY)
        return self->home->rules.reorder_bytes - set_aside_bytes(self);
    if (self->path_count == 1)
        return 0;

    size_t all_bytes = set_aside_bytes(self);
    size_t share_bytes = all_bytes / (size_t)MAX(self->in->bulk_flows, self->home->expected_flows);
    size_t bytes = MIN(share_bytes, all_bytes - self->in->granted_bytes);
    self->in->granted_bytes += bytes;
    return bytes;
}

static bool has_room(const flow *self, size_t bytes)
{
    const size_t *held_bytes = self->in->held_bytes;
    size_t bulk_bytes = held_bytes[PRIORITY_BULK];

    if (self->level == PRIORITY_LATENCY)
        bulk_bytes = MAX(bulk_bytes, set_aside_bytes(self));
    return held_bytes[PRIORITY_LATENCY] + bulk_bytes + bytes <= self->home->rules.reorder_bytes;
}

/* False if it is refused. */
static bool hold(flow *self, const packet *early)
{
    tally *counts = tally_of(self->home, self->level);
    bool is_last = self->held && self->last_held->offset < early->offset;
    packet **at = is_last ? &self->last_held->next : &self->held;

    while (*at && (*at)->offset < early->offset)
        at = &(*at)->next;
    if (*at && (*at)->offset == early->offset && (*at)->bytes >= early->bytes)
        return true;
    counts->reordered++;

    packet *copy = has_room(self, early->bytes) ? packet_take(self->home) : NULL;
    counts->overflows += !copy;
    if (!copy)
        return false;
    *copy = (packet){.next = *at, .offset = early->offset, .bytes = early->bytes};
    *at = copy;
    if (!copy->next)
        self->last_held = copy;
    self->in->held_bytes[self->level] += copy->bytes;
    counts->depth_bytes = MAX(counts->depth_bytes, (int64_t)self->in->held_bytes[self->level]);
    return true;
}

/* A packet that is sent again may be cut differently, so pieces can overlap. */
static void advance(flow *self, uint64_t end)
{
    for (packet *next; (next = self->held) && next->offset <= end;) {
        end = MAX(end, next->offset + next->bytes);
        self->held = next->next;
        self->in->held_bytes[self->level] -= next->bytes;
        packet_give(self->home, next);
    }

    size_t bytes = end - self->expected;
    self->expected = end;
    if (self->onward)
        sender_post(self->onward, bytes);
    else
        ledger_add_bytes(self->home, self->level, bytes);
    for (letter *whole; (whole = self->letters) && whole->end <= end;) {
        self->letters = whole->next;
        ledger_add_message(self->home, whole);
        letter_deliver(whole);
    }
}

void receiver_take(packet *come)
{
    flow *self = come->of;
    wheel *future = &self->home->future;

    if (come->offset > self->expected)
        come->refused = !hold(self, come);
    else if (come->offset + come->bytes > self->expected)
        advance(self, come->offset + come->bytes);
    come->acked = self->expected;
    tally_of(self->home, self->level)->marks += come->marked;
    wheel_add(future, future->now_ns + self->paths[come->path].return_ns, sender_hear, come);
}
