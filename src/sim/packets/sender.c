/* A NIC's sending side. Its flows take turns, a packet each, as their rates allow. A flow goes back
 * to its first missing byte when the receiver has refused a packet, or after a timeout. */
#include "sim/packets/model.h"

enum {
    BACKOFFS_MAX = 8 /* doublings of the timeout */
};

static void wake(void *subject);

static void offer(flow *self)
{
    wheel *future = &self->home->future;

    if (self->sleeps || self->bytes.sent == self->posted || !list_is_empty(&self->link))
        return;
    self->sleeps = self->due_ns > future->now_ns;
    if (self->sleeps) {
        wheel_add(future, self->due_ns, wake, self);
        return;
    }
    list_append(&self->out->queues[self->level].flows, &self->link);
    port_wake(self->out);
}

static void wake(void *subject)
{
    flow *self = subject;

    self->sleeps = false;
    offer(self);
}

void sender_post(flow *self, size_t bytes)
{
    if (!self->posted)
        self->bytes.window_bytes = receiver_grant(self);
    self->posted += bytes;
    offer(self);
}

/* ---- Go-back-N ---- */

static void go_back(flow *self)
{
    self->attempt++;
    self->bytes.sent = self->bytes.first_turn = self->bytes.last_turn = self->bytes.acked;
    for (int i = 0; i < self->path_count; i++)
        self->gauges[i].queued_bytes = 0;
}

static int64_t deadline_ns(const flow *self)
{
    return self->progress_ns + (self->timeout_ns << self->backoffs);
}

static void check_timeout(void *subject)
{
    flow *self = subject;
    wheel *future = &self->home->future;

    self->timed = self->bytes.acked < self->bytes.sent && future->now_ns < deadline_ns(self);
    if (self->timed) {
        wheel_add(future, deadline_ns(self), check_timeout, self);
    } else if (self->bytes.acked < self->bytes.sent) {
        tally_of(self->home, self->level)->timeouts++;
        self->backoffs = MIN(self->backoffs + 1, BACKOFFS_MAX);
        /* Flows that time out together would otherwise lose the same packets again, for ever. */
        self->due_ns =
            future->now_ns + (int64_t)dice_below(&self->home->luck, (uint64_t)self->timeout_ns);
        go_back(self);
        offer(self);
    }
}

/* Under PFC nothing is lost unnoticed, and a timer would only hide a deadlock. */
static void watch(flow *self)
{
    if (self->bytes.sent == self->bytes.acked)
        self->progress_ns = self->home->future.now_ns;
    if (!self->timed && !self->home->rules.pfc)
        wheel_add(&self->home->future, deadline_ns(self), check_timeout, self);
    self->timed = true;
}

/* ---- Sending ---- */

/* A flow that has waited for its turn may catch up by one packet. */
static void pace(flow *self, size_t bytes)
{
    int64_t now_ns = self->home->future.now_ns;
    double rate_bps = throttle_rate_bps(&self->pace, now_ns);

    if (rate_bps < self->pace.line_bps) {
        int64_t gap_ns = (int64_t)((double)(bytes + OVERHEAD_BYTES) * 8e9 / rate_bps);

        self->due_ns = MAX(self->due_ns, now_ns - gap_ns) + gap_ns;
    }
}

static packet *emit(flow *self)
{
    net *home = self->home;
    size_t bytes = MIN(self->posted - self->bytes.sent, PAYLOAD_BYTES);
    int path = bytes ? policy_choose(self, bytes) : -1;
    packet *made = path < 0 ? NULL : packet_take(home);

    if (!made)
        return NULL;
    *made = (packet){.of = self,
                     .at = self->paths[path].ports,
                     .offset = self->bytes.sent,
                     .sent_ns = home->future.now_ns,
                     .attempt = self->attempt,
                     .bytes = (uint16_t)bytes,
                     .path = (uint8_t)path,
                     .level = (uint8_t)self->level};
    home->packet_count++;
    tally_of(home, self->level)->packets++;
    tally_of(home, self->level)->retransmissions += made->offset < self->ever_sent;
    watch(self);
    stream_send(&self->bytes, path, bytes);
    self->gauges[path].queued_bytes += bytes;
    self->ever_sent = MAX(self->ever_sent, self->bytes.sent);
    self->sent_ns = made->sent_ns;
    pace(self, bytes);
    offer(self);
    return made;
}

/* A flow that cannot send leaves the list, until an acknowledgement brings it back. */
packet *sender_next(queue *from)
{
    packet *made = NULL;

    for (flow *next; !made && (next = list_pop(&from->flows, flow, link));)
        made = emit(next);
    return made;
}

void sender_hear(void *acknowledgement)
{
    packet *back = acknowledgement;
    flow *self = back->of;
    net *home = self->home;

    if (back->acked > self->bytes.acked) {
        self->bytes.acked = back->acked;
        self->bytes.sent = MAX(self->bytes.sent, back->acked);
        self->progress_ns = home->future.now_ns;
        self->backoffs = 0;
    }
    if (back->marked && home->rules.dcqcn)
        throttle_mark(&self->pace, home->future.now_ns);
    policy_learn(self, back);
    /* What was sent before the flow last went back is being sent again anyway. */
    if (back->attempt == self->attempt) {
        self->gauges[back->path].queued_bytes -= back->bytes;
        if (back->refused)
            go_back(self);
    }
    packet_give(home, back);
    offer(self);
}
