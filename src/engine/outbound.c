/* Frames on their way out: taken by the driver, and kept until they are acknowledged. */
#include "engine/state.h"

enum {
    /* So many frames go between two requests for an acknowledgement at most. The answer is then
     * back long before the serials run out. */
    SERIALS_AN_ACK = SERIAL_WINDOW / 16
};

shipment *shipment_create(engine *self, peer *to, const frame *head)
{
    if (to->fate != FATE_PRESENT) {
        self->recheck = true;
        return NULL;
    }

    shipment *added = bins_take(&self->memory, sizeof *added);
    if (!added) {
        peer_starve(self, to);
        return NULL;
    }
    added->outside = (parcel){*head, NULL};
    list_init(&added->link);
    added->owner = NULL;
    added->via = NULL;
    added->copy = NULL;
    added->way = 0;
    added->bulk_end = 0;
    added->is_latency = added->with_driver = added->lost = false;
    return added;
}

void shipment_free(engine *self, shipment *done)
{
    list_remove(&done->link);
    payload_give(self, done->copy, done->outside.head.length);
    bins_give(&self->memory, done, sizeof *done);
}

/* Moves the payload out of its owner's buffer. */
static bool copy_payload(engine *self, peer *to, shipment *moved)
{
    uint32_t length = moved->outside.head.length;

    if (!length)
        return true;

    bool is_text = moved->outside.head.type == FRAME_FAIL || moved->outside.head.type == FRAME_NOTE;
    moved->copy = is_text ? bins_take(&self->memory, length) : payload_take(self, length);
    if (!moved->copy)
        return false;
    if (is_text)
        memcpy(moved->copy, moved->outside.payload, length);
    else
        engine_copy(self, moved->copy, moved->outside.payload, length);
    moved->outside.payload = moved->copy;
    to->retained_bytes += length;
    return true;
}

void outbound_tell(engine *self, peer *to, const frame *head, const void *payload)
{
    shipment *told = shipment_create(self, to, head);

    if (!told)
        return;
    told->outside.payload = payload;
    list_append(&to->urgent, &told->link);
    peer_address(self, to);
    if (!copy_payload(self, to, told))
        peer_starve(self, to);
}

bool outbound_spend(engine *self, peer *to, frame *head)
{
    if (head->length > self->eager_max)
        return false;
    head->flags |= FRAME_EAGER;
    if (to->spent - to->refunded + eager_cost(head) > self->limits.allowance_bytes) {
        head->flags &= ~FRAME_EAGER;
        return false;
    }
    to->spent += eager_cost(head);
    return true;
}

bool engine_has_addressee(const engine *self)
{
    return !list_is_empty(&self->addressed_peers);
}

int engine_next_addressee(engine *self)
{
    peer *next = list_pop(&self->addressed_peers, peer, addressed);

    if (next && next->rank == self->rank)
        next = list_pop(&self->addressed_peers, peer, addressed);
    return next ? next->rank : -1;
}

/* ---- Taking ---- */

/* One path takes all that was lost, in order, so that none of it overtakes the rest. */
static shipment *next_lost(peer *to, int path)
{
    if (to->heir >= 0 && to->heir != path)
        return NULL;
    list_each (sent, &to->flight, shipment, link) {
        if (sent->lost) {
            sent->lost = false;
            sent->outside.head.flags |= FRAME_WANTS_ACK;
            to->heir = --to->lost_count ? path : -1;
            return sent;
        }
    }
    return NULL;
}

/* Credit goes before data, unless the first chunk can carry it. */
static shipment *next_new(engine *self, peer *to, int path, const appetite *wanted)
{
    shipment *next = list_pop(&to->urgent, shipment, link);

    if (next)
        return next;

    channel *due = list_first(&to->credits_due, channel, due);
    next = queues_choose(to, path, wanted);
    if (due && (!next || next->via != due)) {
        next = shipment_create(self, to, &due->owner->signature);
        if (next) {
            next->outside.head.type = FRAME_CREDIT;
            channel_stamp(due, &next->outside.head);
        }
    } else if (next && (next = queues_take(self, to, next, wanted))) {
        if (next->via)
            channel_stamp(next->via, &next->outside.head);
        if (!to->lossless && !next->is_latency && next->outside.head.length)
            order_number(to, next, path);
    } else if (to->is_held_back && !to->has_asked) {
        /* Unlike a ping, it is answered again when all before it has arrived. */
        next = shipment_create(self, to, &(frame){.type = FRAME_VOID, .flags = FRAME_WANTS_ACK});
    }
    return next;
}

/* A small payload will be copied, so that its call need not wait for the acknowledgement, and that
 * may ride on a later frame. The rest is asked for in time to keep the copies and serials few. */
static void number(engine *self, peer *to, shipment *next)
{
    frame *head = &next->outside.head;

    head->serial = to->next_serial++;
    if (head->length > self->eager_max || head->serial % SERIALS_AN_ACK == 0 ||
        to->retained_bytes + head->length > self->limits.allowance_bytes / 2)
        head->flags |= FRAME_WANTS_ACK;
    to->has_asked = head->flags & FRAME_WANTS_ACK;
}

parcel *engine_take_some(engine *self, int rank, int path, const appetite *wanted)
{
    peer *to = self->peers[rank];

    if (!to || to->fate != FATE_PRESENT)
        return NULL;

    shipment *next = to->lost_count ? next_lost(to, path) : NULL;
    if (!next && to->next_serial - to->acked < SERIAL_WINDOW &&
        (next = next_new(self, to, path, wanted))) {
        if (!to->lossless)
            number(self, to, next);
        list_append(&to->flight, &next->link);
    }
    if (!next && (to->ack_due || to->ping_due) &&
        (next = shipment_create(self, to, &(frame){.type = FRAME_ACK})))
        list_append(&to->flight, &next->link);
    if (!next)
        return NULL;

    frame *head = &next->outside.head;
    head->ack = to->arrived;
    head->window = (uint32_t)self->limits.reorder_bytes;
    head->freed = to->freed_told = to->charged - to->held;
    head->flags |= to->ping_due ? FRAME_WANTS_ACK : 0;
    to->ack_due = to->ping_due = false;
    next->path = path;
    next->with_driver = true;
    return &next->outside;
}

/* ---- After the driver ---- */

static void release_owner(shipment *done)
{
    task *owner = done->owner;

    done->owner = NULL;
    done->via = NULL;
    if (owner && owner->is_message)
        message_advance((message *)owner, done->outside.head.length);
    else if (owner)
        operation_sent((operation *)owner, done);
}

static void settle(engine *self, peer *to, shipment *done)
{
    list_remove(&done->link);
    if (done->lost && --to->lost_count == 0)
        to->heir = -1;
    if (done->bulk_end)
        order_acknowledge(self, to, done);
    to->retained_bytes -= done->copy ? done->outside.head.length : 0;
    release_owner(done);
    shipment_free(self, done);
}

void engine_sent(engine *self, int rank, parcel *sent)
{
    peer *to = self->peers[rank];
    shipment *done = OWNER_OF(sent, shipment, outside);
    uint32_t length = sent->head.length;

    done->with_driver = false;
    if (to->lossless || sent->head.type == FRAME_ACK || is_before(sent->head.serial, to->acked)) {
        settle(self, to, done);
    } else if (done->owner && length <= self->eager_max &&
               (to->retained_bytes + length <= self->limits.allowance_bytes ||
                !(sent->head.flags & FRAME_WANTS_ACK))) {
        if (copy_payload(self, to, done))
            release_owner(done);
        else
            peer_starve(self, to);
    }
}

void outbound_acknowledge(engine *self, peer *to, uint32_t ack)
{
    if (!is_before(to->acked, ack))
        return;
    if (is_before(to->next_serial, ack)) {
        peer_reject(self, to, "an acknowledgement of what was never sent");
        return;
    }
    if (to->next_serial - to->acked >= SERIAL_WINDOW)
        peer_address(self, to);
    to->acked = ack;
    list_each (sent, &to->flight, shipment, link) {
        if (sent->with_driver)
            continue;
        if (!is_before(sent->outside.head.serial, ack))
            break;
        settle(self, to, sent);
        if (to->fate != FATE_PRESENT)
            break;
    }
}

void outbound_trust(peer *to)
{
    list_each (sent, &to->flight, shipment, link) {
        release_owner(sent);
        if (to->fate != FATE_PRESENT)
            return;
    }
}

void engine_lose_path(engine *self, int rank, int path)
{
    peer *to = self->peers[rank];

    if (!to)
        return;
    list_each (sent, &to->flight, shipment, link) {
        if (sent->path != path || sent->lost)
            continue;
        sent->with_driver = false;
        sent->lost = true;
        to->lost_count++;
        if (sent->outside.head.type == FRAME_ACK)
            settle(self, to, sent);
    }
    if (to->heir == path)
        to->heir = -1;
    to->bulk.path = -1;
    /* Either side's last acknowledgement may have gone down with the path. */
    to->ping_due = true;
    peer_address(self, to);
}

/* ---- Giving up ---- */

static void make_void(shipment *withdrawn)
{
    frame *head = &withdrawn->outside.head;

    *head = (frame){.type = FRAME_VOID,
                    .flags = head->flags & FRAME_BULK,
                    .count = head->length,
                    .serial = head->serial,
                    .place = head->place};
    withdrawn->outside.payload = NULL;
}

void outbound_withdraw(engine *self, peer *to, const task *failed)
{
    bool starved = false;

    queues_drop(self, to, failed);
    list_each (sent, &to->flight, shipment, link) {
        if (sent->owner != failed)
            continue;
        sent->owner = NULL;
        sent->via = NULL;
        /* Half of it may be on the wire, and the receiver will take what follows for the rest. */
        if (sent->with_driver)
            starved |= !copy_payload(self, to, sent);
        else
            make_void(sent);
    }
    if (starved)
        peer_starve(self, to);
}

static void drop_all(engine *self, list *shipments)
{
    list_each (dropped, shipments, shipment, link)
        shipment_free(self, dropped);
}

void outbound_clear(engine *self, peer *to)
{
    drop_all(self, &to->urgent);
    drop_all(self, &to->flight);
    queues_drop(self, to, NULL);
    while (list_pop(&to->credits_due, channel, due))
        continue;
    to->lost_count = 0;
}
