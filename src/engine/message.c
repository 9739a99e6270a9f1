/* Tagged messages between two ranks.
 *
 * A send makes an offer, which holds the data if that is small. Offers from one rank are admitted
 * in their order, and meet receives in theirs. A large message then waits to be accepted, and its
 * pieces land straight in the receive's buffer. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/state.h"

/* Pieces that are queued at once: enough to fill a path, without starving other calls. */
enum {
    PIECES_IN_FLIGHT = 8
};

static size_t bytes_of(const message *self)
{
    return self->count * dtype_size(self->dtype);
}

static peer *peer_of(const message *self)
{
    const scope *home = self->base.home;

    return home->owner->peers[home->members[self->rank]];
}

static bool have_mail(scope *home)
{
    if (!home->mail && !(home->mail = calloc((size_t)home->size, sizeof *home->mail)))
        scope_starve(home);
    return home->mail;
}

static frame head_for(const message *self, frame_type type)
{
    return (frame){.type = type, .group = self->base.home->id, .sequence = self->sequence};
}

static void send_data(message *self, const frame *head)
{
    engine *owner = self->base.home->owner;
    shipment *data = shipment_create(owner, peer_of(self), head);

    if (data) {
        data->outside.payload = head->length ? self->buffer + self->queued_bytes : NULL;
        data->owner = head->type == FRAME_PIECE || self->matched ? &self->base : NULL;
        data->is_latency = self->base.is_latency;
        data->way = free_way(owner, peer_of(self));
        shipment_queue(owner, peer_of(self), data);
    }
    self->queued_bytes += head->length;
}

/* ---- Sending ---- */

static void offer(scope *home, message *self)
{
    size_t bytes = bytes_of(self);

    self->sequence = home->mail[self->rank].sent++;

    frame head = head_for(self, FRAME_OFFER);
    head.count = self->count;
    head.dtype = (uint8_t)self->dtype;
    head.digest = (uint32_t)self->tag;
    head.root = (uint16_t)home->rank;
    head.length = (uint32_t)MIN(bytes, FRAME_PAYLOAD_MAX);
    self->matched = outbound_spend(home->owner, peer_of(self), &head);
    if (!self->matched)
        head.length = 0;
    send_data(self, &head);
}

void message_advance(message *self, size_t bytes)
{
    size_t total = bytes_of(self);

    self->ended_bytes += bytes;
    if (self->ended_bytes >= total) {
        /* Only a faulty sender has more on the way, but the buffer is the caller's again. */
        inbound_withdraw(peer_of(self), &self->base);
        task_end(&self->base, PLAIT_OK);
        return;
    }
    while (self->sending && self->queued_bytes < total &&
           self->queued_bytes - self->ended_bytes < PIECES_IN_FLIGHT * self->piece_bytes) {
        frame head = head_for(self, FRAME_PIECE);

        head.count = self->queued_bytes;
        head.length = (uint32_t)MIN(self->piece_bytes, total - self->queued_bytes);
        send_data(self, &head);
    }
}

/* A send that waits to be accepted, or a receive that waits for pieces. */
static message *find(scope *home, peer *from, const frame *head, bool sending)
{
    list_each (posted, &home->messages, message, base.in_scope) {
        if (posted->sending == sending && posted->matched != sending &&
            posted->sequence == head->sequence && home->members[posted->rank] == from->rank)
            return posted;
    }
    peer_reject(home->owner, from, "the number of no message");
    return NULL;
}

void message_hear_accept(scope *home, peer *from, const frame *head)
{
    message *accepted = find(home, from, head, true);

    if (accepted) {
        accepted->matched = true;
        message_advance(accepted, 0);
    }
}

/* ---- Receiving ---- */

static bool wants(const message *self, const frame *head)
{
    return !self->sending && !self->matched &&
           (self->rank == PLAIT_ANY_RANK || self->rank == head->root) &&
           (self->tag == PLAIT_ANY_TAG || (uint32_t)self->tag == head->digest);
}

static void fail_mismatch(message *self, const peer *from, const frame *head)
{
    const engine *owner = self->base.home->owner;
    fault why;

    task_introduce(&self->base, PLAIT_ERROR_MISMATCH, &why);
    fault_append(&why,
                 "rank %d (%s) sent %" PRIu64 " %s elements with tag %" PRIu32
                 ", but rank %d (%s) takes at most %zu %s elements",
                 WHO(owner, from->rank), head->count, dtype_name(head->dtype), head->digest,
                 WHO(owner, owner->rank), self->count, dtype_name(self->dtype));
    scope_fail(self->base.home, &why);
}

static void match(message *self, peer *from, const frame *head, const void *payload)
{
    engine *owner = self->base.home->owner;
    bool eager = head->flags & FRAME_EAGER;

    if (head->dtype != self->dtype || head->count > self->count) {
        fail_mismatch(self, from, head);
        return;
    }
    self->matched = true;
    self->rank = head->root;
    self->sequence = head->sequence;
    self->count = head->count;
    if (self->envelope)
        *self->envelope = (plait_envelope){self->rank, (int)head->digest, self->count};
    if (eager && head->length != bytes_of(self)) {
        peer_reject(owner, from, "a message of another length than its count");
    } else if (eager) {
        engine_copy(owner, self->buffer, payload, head->length);
        message_advance(self, head->length);
    } else {
        frame accept = head_for(self, FRAME_ACCEPT);

        outbound_tell(owner, from, &accept, NULL);
        message_advance(self, 0);
        owner->recheck |= from->fate != FATE_PRESENT;
    }
}

static void match_held(message *self, held *kept)
{
    engine *owner = self->base.home->owner;

    list_remove(&kept->link);
    match(self, kept->from, &kept->head, kept->payload);
    held_free(owner, kept);
}

static message *find_receive(scope *home, const frame *head)
{
    list_each (posted, &home->messages, message, base.in_scope) {
        if (wants(posted, head))
            return posted;
    }
    return NULL;
}

/* Counts the offer if it is the next one from its sender. */
static bool take_turn(scope *home, peer *from, const frame *head)
{
    if (head->root >= home->size || home->members[head->root] != from->rank) {
        peer_reject(home->owner, from, "another rank's name");
        return false;
    }
    if (head->sequence != home->mail[head->root].admitted)
        return false;
    home->mail[head->root].admitted++;
    return true;
}

static held *next_in_turn(scope *home)
{
    list_each (kept, &home->offers_out_of_turn, held, link) {
        if (take_turn(home, kept->from, &kept->head))
            return kept;
    }
    return NULL;
}

void message_admit_offers(scope *home)
{
    if (list_is_empty(&home->offers_out_of_turn) || !have_mail(home))
        return;
    for (held *kept; (kept = next_in_turn(home));) {
        message *receive = find_receive(home, &kept->head);

        list_remove(&kept->link);
        list_append(&home->offers, &kept->link);
        if (receive)
            match_held(receive, kept);
    }
}

void message_hear_offer(scope *home, peer *from, const frame *head, const void *payload)
{
    if (home->members && !have_mail(home))
        return;
    if (!home->members || !take_turn(home, from, head)) {
        held_keep(home->owner, from, head, payload, &home->offers_out_of_turn);
        return;
    }

    message *receive = find_receive(home, head);
    if (receive)
        match(receive, from, head, payload);
    else
        held_keep(home->owner, from, head, payload, &home->offers);
    message_admit_offers(home);
}

message *message_admit_piece(scope *home, peer *from, const frame *head)
{
    message *receive = find(home, from, head, false);

    if (!receive)
        return NULL;

    size_t total = bytes_of(receive);
    if (head->count <= total && head->length <= total - head->count && head->length > 0)
        return receive;
    peer_reject(home->owner, from, "a piece beyond its message");
    return NULL;
}

void message_post(scope *home, message *self)
{
    self->base.is_message = true;
    self->matched = false;
    self->queued_bytes = self->ended_bytes = 0;
    task_enter(home, &self->base, &home->messages);
    task_watch(&self->base);
    if (!have_mail(home))
        return;
    if (self->rank != PLAIT_ANY_RANK && !peer_get(home->owner, home->members[self->rank])) {
        scope_starve(home);
    } else if (self->sending) {
        offer(home, self);
    } else {
        list_each (kept, &home->offers, held, link) {
            if (wants(self, &kept->head)) {
                match_held(self, kept);
                break;
            }
        }
    }
}
