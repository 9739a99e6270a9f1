/* The steps of an operation's open rounds: starting each when it may, and ending it. */
#include "engine/run.h"

/* Where a step's elements lie in one of its stores. */
static char *locate(const run *self, const slot *in, store which, span part, range elements)
{
    const layout *buffers = &self->owner->buffers;

    if (which < STORE_TEMPORARY)
        return layout_address(buffers, which, part.block, elements.first);

    span whole = self->plan->temporaries[which - STORE_TEMPORARY];
    size_t skipped =
        whole.begin == part.begin ? 0 : elements.first - run_range(self, whole, in->round).first;
    return in->scratch + self->temporary_offsets[which - STORE_TEMPORARY] +
           skipped * buffers->element_bytes;
}

static channel *channel_of(const run *self, uint32_t index)
{
    return &self->channels[self->owner->code->step_contacts[index]];
}

static void queue_locally(run *self, slot *in, uint32_t index)
{
    uint32_t at = self->ready_first + self->ready_count++;

    at -= at < self->ready_capacity ? 0 : self->ready_capacity;
    self->ready[at] = (ready_step){(uint32_t)(in - self->slots), index};
    in->states[index] = STEP_QUEUED;
    run_wake(self);
}

/* The planners of these leave the choice of ways open. */
static bool goes_straight(collective kind)
{
    return kind == COLLECTIVE_ALLTOALL || kind == COLLECTIVE_GATHER || kind == COLLECTIVE_SCATTER;
}

static void start_send(run *self, slot *in, uint32_t index, range elements)
{
    const step *send = &self->plan->steps[index];
    const layout *buffers = &self->owner->buffers;
    channel *via = channel_of(self, index);
    shipment *chunk = shipment_create(self->engine, via->to, &self->owner->signature);

    if (!chunk)
        return;

    frame *head = &chunk->outside.head;
    head->type = FRAME_DATA;
    head->round = in->round;
    head->step = send->ordinal;
    head->length = (uint32_t)(elements.count * buffers->element_bytes);
    if (head->shape == SHAPE_PAIRWISE)
        head->count = layout_count(buffers, send->part.block);
    if (elements.count)
        chunk->outside.payload = locate(self, in, send->sources[0], send->part, elements);
    self->owner->sent_bytes += head->length;
    chunk->owner = &self->owner->base;
    chunk->via = via;
    chunk->step = index;
    chunk->is_latency = self->owner->base.is_latency;
    chunk->way = goes_straight(head->kind) ? free_way(self->engine, via->to)
                 : via->to->lossless       ? 0
                                           : send->way;
    channel_send(via, chunk);
}

static void start_receive(run *self, const slot *in, uint32_t index, range elements)
{
    channel *via = channel_of(self, index);

    if (via->was_asked || in->round >= EAGER_ROUNDS ||
        elements.count * self->owner->buffers.element_bytes > self->engine->eager_max)
        channel_offer_credit(via);
}

/* Empty chunks travel in round 0 alone. There they carry the signature, so that ranks which differ
 * on whether there is anything to send find out. */
static void start(run *self, slot *in, uint32_t index)
{
    const step *next = &self->plan->steps[index];

    if (next->type == STEP_RECEIVE ||
        (next->type == STEP_SEND && index >= self->owner->sent_below)) {
        range elements = run_range(self, next->part, in->round);

        if (elements.count || in->round == 0) {
            if (next->type == STEP_SEND)
                start_send(self, in, index, elements);
            else
                start_receive(self, in, index, elements);
            return;
        }
    }
    queue_locally(self, in, index);
}

static void end(run *self, slot *in, uint32_t index)
{
    const step *ended = &self->plan->steps[index];

    in->states[index] = STEP_ENDED;
    for (uint32_t i = 0; i < ended->follower_count; i++) {
        if (--in->states[ended->followers[i]] == 0)
            start(self, in, ended->followers[i]);
    }
    if (--in->steps_left == 0) {
        self->finished++;
        run_wake(self);
    }
}

void run_open_round(run *self)
{
    const schedule *plan = self->plan;
    slot *in = &self->slots[self->next_slot];

    self->next_slot = self->next_slot + 1 < self->owner->window ? self->next_slot + 1 : 0;
    in->round = self->opened++;
    in->steps_left = plan->step_count;
    self->finished += plan->step_count == 0;
    for (uint32_t i = 0; i < plan->step_count; i++) {
        in->states[i] = plan->steps[i].wait_count;
        if (in->states[i] == 0)
            start(self, in, i);
    }
}

void operation_reduce(engine *owner, const operation *self, const step *sum, void *target,
                      const void *const *sources, size_t count)
{
    bool divides = sum->final && self->signature.op == PLAIT_AVG;
    const reduction job = {
        .target = target,
        .sources = sources,
        .source_count = sum->source_count,
        .count = count,
        .dtype = self->signature.dtype,
        .op = self->signature.op,
        .divisor = divides ? self->divisor : 1,
    };

    owner->driver.reduce(owner->driver.context, &job);
}

/* The store named by fresh, if any, is read from the payload instead. */
static void reduce(run *self, const slot *in, const step *sum, range elements, store fresh,
                   const void *payload)
{
    for (uint32_t i = 0; i < sum->source_count; i++) {
        store source = sum->sources[i];

        self->sources[i] =
            source == fresh ? payload : locate(self, in, source, sum->part, elements);
    }
    operation_reduce(self->engine, self->owner, sum,
                     locate(self, in, sum->target, sum->part, elements), self->sources,
                     elements.count);
}

static void copy(const run *self, const slot *in, const step *by, range elements, const void *from)
{
    const operation *call = self->owner;
    const engine_driver *driver = &self->engine->driver;

    driver->copy(driver->context, locate(self, in, by->target, by->part, elements), from,
                 elements.count * call->buffers.element_bytes,
                 !by->follower_count && self->outgrows_cache);
}

void run_ready_step(run *self)
{
    range elements = {0, 0};

    while (self->ready_count && !elements.count) {
        ready_step next = self->ready[self->ready_first];
        slot *in = &self->slots[next.slot];
        const step *local = &self->plan->steps[next.step];

        self->ready_first =
            self->ready_first + 1 < self->ready_capacity ? self->ready_first + 1 : 0;
        self->ready_count--;
        if (local->type == STEP_REDUCE || local->type == STEP_COPY)
            elements = run_range(self, local->part, in->round);
        if (elements.count && local->type == STEP_REDUCE)
            reduce(self, in, local, elements, STEP_NONE, NULL);
        else if (elements.count)
            copy(self, in, local, elements,
                 locate(self, in, local->sources[0], local->part, elements));
        end(self, in, next.step);
    }
}

uint32_t run_find_receive(const run *self, uint32_t contact_index, const frame *head)
{
    const inflow *receives = self->owner->code->contacts[contact_index].receives;
    const slot *in = run_slot(self, head->round);

    if (!receives || head->step >= receives->count || in->round != head->round ||
        in->states[receives->steps[head->step]] != STEP_STARTED)
        return STEP_NONE;
    return receives->steps[head->step];
}

void *operation_target(operation *self, const peer *from, const frame *head)
{
    const run *state = self->state;
    uint32_t index = run_find_receive(state, program_find(self->code, from->rank), head);
    const step *receive = &state->plan->steps[index];

    return locate(state, run_slot(state, head->round), receive->target, receive->part,
                  run_range(state, receive->part, head->round));
}

void operation_receive(operation *self, const peer *from, const frame *head, const void *payload)
{
    run *state = self->state;
    uint32_t index = run_find_receive(state, program_find(self->code, from->rank), head);

    if (index == STEP_NONE) {
        peer_reject(state->engine, state->engine->peers[from->rank],
                    "a chunk that had come before");
        return;
    }

    const step *receive = &state->plan->steps[index];
    slot *in = run_slot(state, head->round);
    range elements = run_range(state, receive->part, head->round);
    if (!payload || !elements.count) {
        end(state, in, index);
    } else if (receive->feeds != STEP_NONE && in->states[receive->feeds] == 1) {
        reduce(state, in, &state->plan->steps[receive->feeds], elements, receive->target, payload);
        in->states[receive->feeds]++; /* or the receive's end would start it again */
        end(state, in, index);
        end(state, in, receive->feeds);
    } else {
        copy(state, in, receive, elements, payload);
        end(state, in, index);
    }
}

void operation_sent(operation *self, const shipment *done)
{
    end(self->state, run_slot(self->state, done->outside.head.round), done->step);
}

void operation_each_awaited(operation *self, rank_visitor visit, void *context)
{
    const run *state = self->state;

    for (const slot *in = state->slots; in < state->slots + self->window; in++) {
        for (uint32_t i = 0; in->steps_left && i < state->plan->step_count; i++) {
            if (in->states[i] == STEP_STARTED)
                visit(context, channel_of(state, i)->to->rank, channel_of(state, i));
        }
    }
}
