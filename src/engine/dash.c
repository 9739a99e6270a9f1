/* The one fast path: a blocking collective of one round and one hop, within a host, while nothing
 * else is in flight. It writes and reads the same frames as any other call, with no state.
 *
 * It takes nothing from a peer until all that it needs is there. So it can give up at any point,
 * and the ordinary path has only to leave out the sends that were made. */
#include "engine/run.h"

enum {
    CONTACTS_MAX = 15
};

static bool is_temporary(store which)
{
    return which >= STORE_TEMPORARY;
}

bool program_can_dash(const program *self)
{
    const schedule *plan = self->plan;

    if (self->contact_count > CONTACTS_MAX || plan->temporary_count > CONTACTS_MAX ||
        plan->widest_reduce > CONTACTS_MAX + 1)
        return false;
    for (const step *each = plan->steps; each < plan->steps + plan->step_count; each++) {
        if (each->type == STEP_SEND ? each->wait_count > 0
            : each->type == STEP_RECEIVE
                ? each->ordinal > 0 || (is_temporary(each->target) && each->feeds == STEP_NONE)
                : is_temporary(each->target))
            return false;
    }
    return true;
}

static range elements_of(const operation *self, const step *of)
{
    return layout_range(&self->buffers, of->part, self->slice, 0, self->code->plan->pieces);
}

static char *address_of(const operation *self, store which, const step *of, range elements)
{
    return layout_address(&self->buffers, which, of->part.block, elements.first);
}

/* NULL unless it is there, and shares memory. */
static peer *peer_of(const engine *owner, const operation *self, uint32_t index)
{
    peer *with = owner->peers[self->code->contacts[self->code->step_contacts[index]].rank];

    return with && with->lossless && with->fate == FATE_PRESENT ? with : NULL;
}

static bool send_ahead(engine *owner, operation *self, uint32_t index)
{
    const step *send = &self->code->plan->steps[index];
    range elements = elements_of(self, send);
    peer *to = peer_of(owner, self, index);
    frame head = self->signature;

    head.type = FRAME_DATA;
    head.step = send->ordinal;
    head.length = (uint32_t)(elements.count * self->buffers.element_bytes);
    if (!to || !outbound_spend(owner, to, &head))
        return false;
    head.freed = to->charged - to->held;
    if (!owner->driver.shortcut->put(
            owner->driver.context, to->rank, &head,
            head.length ? address_of(self, send->sources[0], send, elements) : NULL)) {
        to->spent -= eager_cost(&head);
        return false;
    }
    to->freed_told = head.freed;
    self->sent_below = index + 1;
    return true;
}

/* The payload, if the peer's next frame is just this chunk and asks for nothing. */
static const void *look_ahead(const engine *owner, const operation *self, uint32_t index,
                              frame *head)
{
    const step *receive = &self->code->plan->steps[index];
    const frame *ours = &self->signature;
    const peer *from = peer_of(owner, self, index);
    const void *payload =
        from ? owner->driver.shortcut->peek(owner->driver.context, from->rank, head) : NULL;

    return payload && head->type == FRAME_DATA && head->flags == FRAME_EAGER &&
                   head->group == ours->group && head->sequence == ours->sequence &&
                   head->round == 0 && head->step == 0 && frame_agrees(head, ours) &&
                   head->length == elements_of(self, receive).count * self->buffers.element_bytes &&
                   !is_before(from->spent, head->freed)
               ? payload
               : NULL;
}

static void run_locally(engine *owner, const operation *self, const step *local,
                        const void *const *temporaries)
{
    range elements = elements_of(self, local);
    const void *sources[CONTACTS_MAX + 1] = {NULL};

    if (!elements.count)
        return;
    for (uint32_t i = 0; i < local->source_count; i++)
        sources[i] = is_temporary(local->sources[i])
                         ? temporaries[local->sources[i] - STORE_TEMPORARY]
                         : address_of(self, local->sources[i], local, elements);

    char *target = address_of(self, local->target, local, elements);
    if (local->type == STEP_COPY)
        engine_copy(owner, target, sources[0], elements.count * self->buffers.element_bytes);
    else
        operation_reduce(owner, self, local, target, sources, elements.count);
}

bool operation_dash(scope *home, operation *self)
{
    engine *owner = home->owner;
    const program *code = self->code;
    const step *steps = code->plan->steps;
    uint32_t step_count = code->plan->step_count;
    const void *payloads[CONTACTS_MAX], *temporaries[CONTACTS_MAX];
    frame heads[CONTACTS_MAX];

    if (!owner->driver.shortcut || !code->can_dash || self->rounds > 1 ||
        self->signature.shape == SHAPE_PAIRWISE || !engine_is_idle(owner) ||
        !list_is_empty(&home->early))
        return false;
    for (uint32_t i = 0; i < step_count; i++) {
        if (steps[i].type == STEP_SEND && !send_ahead(owner, self, i))
            return false;
    }
    for (uint32_t i = 0, k = 0; i < step_count; i++) {
        if (steps[i].type != STEP_RECEIVE)
            continue;
        if (!(payloads[k] = look_ahead(owner, self, i, &heads[k])))
            return false;
        if (is_temporary(steps[i].target))
            temporaries[steps[i].target - STORE_TEMPORARY] = payloads[k];
        k++;
    }
    for (uint32_t i = 0, k = 0; i < step_count; i++) {
        const step *each = &steps[i];

        if (each->type == STEP_REDUCE || each->type == STEP_COPY)
            run_locally(owner, self, each, temporaries);
        else if (each->type == STEP_RECEIVE && !is_temporary(each->target) && heads[k].length)
            engine_copy(owner, address_of(self, each->target, each, elements_of(self, each)),
                        payloads[k], heads[k].length);
        k += each->type == STEP_RECEIVE;
    }
    for (uint32_t i = 0, k = 0; i < step_count; i++) {
        if (steps[i].type != STEP_RECEIVE)
            continue;

        peer *from = peer_of(owner, self, i);
        inbound_count(owner, from, &heads[k++]);
        owner->driver.shortcut->pass(owner->driver.context, from->rank);
    }
    return true;
}
