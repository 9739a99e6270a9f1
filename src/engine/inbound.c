/* Frames coming in: checked, counted once each, and handed to their task or held for it. */
#include "engine/state.h"

/* Refunds ride on other frames, unless the peer might run short first. */
static void consider_refund(engine *self, peer *from)
{
    if (from->charged - from->held - from->freed_told > self->limits.allowance_bytes / 2) {
        from->ack_due = true;
        peer_address(self, from);
    }
}

/* ---- Frames that wait for their calls ---- */

held *held_create(engine *self, peer *from, const frame *head)
{
    held *made = bins_take(&self->memory, sizeof *made + head->length);

    if (!made) {
        peer_starve(self, from);
        return NULL;
    }
    made->from = from;
    made->head = *head;
    return made;
}

void held_keep(engine *self, peer *from, const frame *head, const void *payload, list *before)
{
    if (from->held + eager_cost(head) > self->limits.allowance_bytes ||
        (head->length && !(head->flags & FRAME_EAGER))) {
        peer_reject(self, from, "data for which it had neither credit nor allowance");
        return;
    }

    held *kept = held_create(self, from, head);
    if (!kept)
        return;
    engine_copy(self, kept->payload, payload, head->length);
    list_append(before, &kept->link);
    from->held += eager_cost(head);
}

void held_free(engine *self, held *done)
{
    list_remove(&done->link);
    done->from->held -= eager_cost(&done->head);
    consider_refund(self, done->from);
    bins_give(&self->memory, done, sizeof *done + done->head.length);
}

void held_clear(engine *self, list *frames)
{
    list_each (kept, frames, held, link)
        held_free(self, kept);
}

/* ---- Serials ---- */

static bool was_seen(const peer *from, uint32_t serial)
{
    return is_before(serial, from->arrived) ||
           (from->seen[serial % SERIAL_WINDOW / 64] >> serial % 64 & 1);
}

static void flip_seen(peer *from, uint32_t serial)
{
    from->seen[serial % SERIAL_WINDOW / 64] ^= UINT64_C(1) << serial % 64;
}

static void discard(arrival *landing)
{
    landing->target = NULL;
    landing->owner = NULL;
}

/* Returns whether this is the frame's first coming, and the peer is still there. */
static bool count_once(engine *self, peer *from, const frame *head)
{
    bool first = head->type != FRAME_ACK && (from->lossless || !was_seen(from, head->serial));
    uint32_t before = from->arrived;

    from->charged += first ? eager_cost(head) : 0;
    if (first && !from->lossless) {
        flip_seen(from, head->serial);
        while (was_seen(from, from->arrived))
            flip_seen(from, from->arrived++);
        /* A twin that is still landing would write over what becomes of this one's data. */
        list_each (twin, &from->arrivals, arrival, link) {
            if (twin->head.serial == head->serial)
                discard(twin);
        }
    }
    /* When a gap closes, some frame behind it may have been waiting for its acknowledgement. */
    if ((head->flags & FRAME_WANTS_ACK) || from->arrived - before > 1) {
        from->ack_due = true;
        peer_address(self, from);
    }
    if (first && !from->lossless && (head->flags & FRAME_BULK))
        order_count(self, from, head);
    return first && from->fate == FATE_PRESENT;
}

static void note_heard(peer *from, const frame *head)
{
    from->heard = true;
    if (is_before(from->refunded, head->freed))
        from->refunded = head->freed;
}

void inbound_count(engine *self, peer *from, const frame *head)
{
    note_heard(from, head);
    from->charged += eager_cost(head);
    consider_refund(self, from);
}

/* Checks a header and takes in its counters. NULL if the peer is, or now is, gone. */
static peer *hear(engine *self, int rank, const frame *head)
{
    peer *from = self->peers[rank];
    const char *flaw = frame_flaw(head);

    if (!from || from->fate != FATE_PRESENT)
        return NULL;
    if (!from->lossless && head->type != FRAME_ACK &&
        (int32_t)(head->serial - from->arrived) >= SERIAL_WINDOW)
        flaw = "a serial beyond the window";
    if (is_before(from->spent, head->freed))
        flaw = "a refund of allowance that was never spent";
    if (flaw) {
        peer_reject(self, from, flaw);
        return NULL;
    }
    note_heard(from, head);
    if (!from->lossless) {
        order_hear_grant(self, from, head);
        outbound_acknowledge(self, from, head->ack);
    }
    return from->fate == FATE_PRESENT ? from : NULL;
}

/* The last thing that is done with each frame that counted. */
static void conclude(engine *self, peer *from, const frame *head)
{
    if (head->flags & FRAME_EAGER)
        consider_refund(self, from);
    if (head->type == FRAME_GOODBYE) {
        from->leaving = true;
        from->goodbye_serial = head->serial;
    }
    if (from->leaving && (from->lossless || is_before(from->goodbye_serial, from->arrived))) {
        fault why;

        fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) has finalized and left the job",
                    WHO(self, from->rank));
        outbound_trust(from);
        peer_lose(self, from, FATE_EXITED, &why);
    }
}

/* ---- Whole frames ---- */

static void dispatch_to_scope(engine *self, peer *from, const frame *head, const void *payload)
{
    scope *home = scope_admit(self, from, head);

    if (!home)
        return;
    if (head->type == FRAME_DATA || head->type == FRAME_CREDIT) {
        list *hold_before = NULL;
        operation *taker = operation_admit(home, from, head, &hold_before);

        if (taker)
            operation_receive(taker, from, head, payload);
        else if (hold_before)
            held_keep(self, from, head, payload, hold_before);
    } else if (head->type == FRAME_OFFER) {
        message_hear_offer(home, from, head, payload);
    } else if (head->type == FRAME_ACCEPT) {
        message_hear_accept(home, from, head);
    } else if (head->type == FRAME_PIECE) {
        message *taker = message_admit_piece(home, from, head);

        if (taker) {
            engine_copy(self, taker->buffer + head->count, payload, head->length);
            message_advance(taker, head->length);
        }
    } else {
        scope_hear_failure(home, head, payload);
    }
}

static void dispatch(engine *self, peer *from, const frame *head, const void *payload)
{
    switch (head->type) {
    case FRAME_VOID:
    case FRAME_GOODBYE:
        break;
    case FRAME_NOTE:
        note_keep(self, from, head, payload);
        break;
    case FRAME_DOUBT:
        silence_hear_doubt(self, from, head);
        break;
    case FRAME_ROLL:
    case FRAME_PRESENT:
        roll_hear(self, from, head);
        break;
    default:
        dispatch_to_scope(self, from, head, payload);
    }
}

void engine_deliver(engine *self, int rank, const frame *head, const void *payload)
{
    /* Acting on the header may free it, if it is this rank's own. */
    const frame copy = *head;
    peer *from = hear(self, rank, &copy);

    if (from && count_once(self, from, &copy)) {
        dispatch(self, from, &copy, payload);
        conclude(self, from, &copy);
    }
}

/* ---- Frames that come in parts ---- */

/* Aims the arrival at its place in a task's buffers. Returns whether it should be kept instead. */
static bool aim(engine *self, peer *from, arrival *coming)
{
    const frame *head = &coming->head;

    if (!head->length || (head->type != FRAME_DATA && head->type != FRAME_PIECE))
        return true;

    scope *home = scope_admit(self, from, head);
    list *hold_before = NULL;
    if (home && head->type == FRAME_DATA) {
        operation *taker = operation_admit(home, from, head, &hold_before);

        if (taker) {
            coming->owner = &taker->base;
            coming->target = operation_target(taker, from, head);
        }
    } else if (home) {
        message *taker = message_admit_piece(home, from, head);

        if (taker) {
            coming->owner = &taker->base;
            coming->target = taker->buffer + head->count;
        }
    }
    if (hold_before && head->length > FRAME_EAGER_MAX)
        peer_reject(self, from, "data for which it had no credit");
    return hold_before;
}

void engine_arrive(engine *self, int rank, arrival *coming)
{
    peer *from = hear(self, rank, &coming->head);

    discard(coming);
    coming->bounce = NULL;
    list_init(&coming->link);
    if (!from)
        return;

    bool keep = (from->lossless || !was_seen(from, coming->head.serial)) && aim(self, from, coming);
    if (from->fate != FATE_PRESENT)
        return;
    list_append(&from->arrivals, &coming->link);
    if (keep && !(coming->target = coming->bounce = bins_take(&self->memory, coming->head.length)))
        peer_starve(self, from);
}

void engine_landed(engine *self, int rank, arrival *come)
{
    peer *from = self->peers[rank];
    const frame *head = &come->head;

    list_remove(&come->link);
    from->heard = true;
    if (count_once(self, from, head)) {
        if (come->bounce)
            dispatch(self, from, head, come->bounce);
        else if (come->owner && come->owner->is_message)
            message_advance((message *)come->owner, head->length);
        else if (come->owner)
            operation_receive((operation *)come->owner, from, head, NULL);
        conclude(self, from, head);
    }
    engine_abandon(self, come);
}

void engine_abandon(engine *self, arrival *broken)
{
    list_remove(&broken->link);
    bins_give(&self->memory, broken->bounce, broken->head.length);
    broken->bounce = NULL;
    discard(broken);
}

void inbound_withdraw(peer *from, const task *failed)
{
    list_each (landing, &from->arrivals, arrival, link) {
        if (landing->owner == failed)
            discard(landing);
    }
}
