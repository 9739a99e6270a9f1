/* Credit: a chunk is sent only when its receiver has a place for it, so that nobody ever has to
 * stop reading. An open round is such a place, and so is the allowance. */
#include "engine/run.h"

void channel_offer_credit(channel *self)
{
    if (list_is_empty(&self->due) && self->to->fate == FATE_PRESENT) {
        list_append(&self->to->credits_due, &self->due);
        peer_address(self->owner->state->engine, self->to);
    }
}

void channel_ask(channel *self)
{
    if (self->has_asked)
        return;
    self->asking = self->has_asked = true;
    channel_offer_credit(self);
}

void channel_stamp(channel *self, frame *head)
{
    uint32_t opened = self->owner->state->opened;

    if (head->type == FRAME_CREDIT)
        head->round = opened;
    head->ahead = (uint8_t)(opened - head->round);
    head->flags |= self->asking ? FRAME_WANTS_CREDIT : 0;
    self->asking = false;
    list_remove(&self->due);
}

void channel_send(channel *self, shipment *chunk)
{
    engine *owner = self->owner->state->engine;
    frame *head = &chunk->outside.head;
    bool early_round = head->round < EAGER_ROUNDS;

    if (head->round < self->granted || (early_round && outbound_spend(owner, self->to, head))) {
        shipment_queue(owner, self->to, chunk);
        return;
    }
    list_append(&self->waiting, &chunk->link);
    /* The receiver expects such a chunk to come eagerly, and gives no credit unasked. */
    if (early_round && head->length <= owner->eager_max)
        channel_ask(self);
}

void channel_hear(channel *self, const frame *head)
{
    uint32_t granted = head->round + head->ahead;

    self->heard = true;
    if ((head->flags & FRAME_WANTS_CREDIT) && !self->was_asked) {
        self->was_asked = true;
        channel_offer_credit(self);
    }
    if (granted <= self->granted || self->to->fate != FATE_PRESENT)
        return;
    self->granted = granted;
    list_each (chunk, &self->waiting, shipment, link) {
        if (chunk->outside.head.round < granted) {
            list_remove(&chunk->link);
            shipment_queue(self->owner->state->engine, self->to, chunk);
        }
    }
}
