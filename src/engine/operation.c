/* An operation's life: posted, activated when there is room, advanced round by round, and ended. */
#include "engine/run.h"

/* More at once would only share the same links, and lengthen the search for a frame's owner. */
enum {
    ACTIVE_MAX = 64
};

/* With 32 MiB of cache, writing past it gains 10 to 20% for a call whose buffers have this much
 * between them, and loses up to 35% for one whose buffers have 16 MiB. */
#define COLD_BYTES (24 * MIB)

/* ---- Activation ---- */

/* Returns the bytes that a slot needs. No round is longer than the first, but each cut of a later
 * one may round the other way. */
static size_t place_temporaries(const operation *self, size_t *offsets)
{
    const schedule *plan = self->code->plan;
    size_t used = 0;

    for (uint32_t i = 0; i < plan->temporary_count; i++) {
        range first =
            layout_range(&self->buffers, plan->temporaries[i], self->slice, 0, plan->pieces);
        size_t slack = self->rounds > 1 ? 3 * CACHE_LINE : 0;

        offsets[i] = used;
        used += ROUND_UP(first.count * self->buffers.element_bytes + slack, CACHE_LINE);
    }
    return used;
}

static run *allocate_run(engine *owner, operation *self)
{
    const schedule *plan = self->code->plan;
    size_t step_count = (size_t)self->window * plan->step_count;
    size_t bytes = sizeof(run) + self->code->contact_count * sizeof(channel) +
                   self->window * sizeof(slot) + plan->temporary_count * sizeof(size_t) +
                   plan->widest_reduce * sizeof(void *) +
                   step_count * (sizeof(ready_step) + sizeof(uint32_t));
    run *state = bins_take(&owner->memory, bytes);

    if (!state)
        return NULL;
    state->owner = self;
    state->engine = owner;
    state->plan = plan;
    list_init(&state->busy);
    list_init(&state->early);
    state->early_changed = state->lacks_peer = false;
    state->outgrows_cache = self->rounds > 1 && layout_bytes(&self->buffers) >= COLD_BYTES;
    state->opened = state->finished = state->next_slot = 0;
    state->channels = (channel *)(state + 1);
    state->slots = (slot *)(state->channels + self->code->contact_count);
    state->temporary_offsets = (size_t *)(state->slots + self->window);
    state->sources = (const void **)(state->temporary_offsets + plan->temporary_count);
    state->ready = (ready_step *)(state->sources + plan->widest_reduce);
    state->ready_first = state->ready_count = 0;
    state->ready_capacity = (uint32_t)step_count;
    state->bytes = bytes;
    return state;
}

static bool equip(run *state)
{
    operation *self = state->owner;
    engine *owner = state->engine;
    size_t slot_bytes = place_temporaries(self, state->temporary_offsets);
    uint32_t *states = (uint32_t *)(state->ready + state->ready_capacity);

    for (uint32_t i = 0; i < self->code->contact_count; i++) {
        channel *via = &state->channels[i];

        *via = (channel){.owner = self, .to = peer_get(owner, self->code->contacts[i].rank)};
        list_init(&via->due);
        list_init(&via->waiting);
        if (!via->to)
            return false;
    }
    if (owner->scratch_bytes + slot_bytes * self->window > owner->limits.scratch_bytes)
        self->window = 1;
    state->scratch_bytes = slot_bytes * self->window;
    if (!(state->scratch = payload_take(owner, state->scratch_bytes)))
        return false;
    for (size_t i = 0; i < self->window; i++)
        state->slots[i] = (slot){.round = UINT32_MAX,
                                 .states = states + i * state->plan->step_count,
                                 .scratch = state->scratch + i * slot_bytes};
    return true;
}

static void activate(scope *home, operation *self)
{
    engine *owner = home->owner;

    self->window = MIN(self->window, self->rounds);

    run *state = allocate_run(owner, self);

    if (!state || !equip(state)) {
        bins_give(&owner->memory, state, state ? state->bytes : 0);
        scope_starve(home);
        return;
    }
    self->state = state;
    owner->scratch_bytes += state->scratch_bytes;
    owner->active_count++;
    home->activated++;
    home->first_inactive = list_item_or_null(&home->operations, self->base.in_scope.next,
                                             offsetof(operation, base.in_scope));
    list_each (kept, &home->early, held, link) {
        if (kept->head.sequence != self->signature.sequence)
            break;
        list_remove(&kept->link);
        list_append(&state->early, &kept->link);
    }
    task_watch(&self->base);
    run_wake(state);
}

/* A scope's oldest operation never waits for room. All ranks have the same oldest, so whatever the
 * order in which they post to different scopes, each scope gets on. */
static void activate_more(scope *home)
{
    const engine *owner = home->owner;

    while (home->first_inactive && !home->is_held &&
           (home->operations.next == &home->first_inactive->base.in_scope ||
            (owner->active_count < ACTIVE_MAX &&
             owner->scratch_bytes < owner->limits.scratch_bytes / 2)))
        activate(home, home->first_inactive);
}

static void succeed(operation *self)
{
    self->base.home->history[self->signature.sequence % HISTORY_LENGTH] = self->signature;
    self->base.home->owner->is_accused = false;
    task_end(&self->base, PLAIT_OK);
}

void operation_post(scope *home, operation *self)
{
    self->base.is_message = false;
    self->state = NULL;
    self->signature.group = home->id;
    self->signature.sequence = home->posted++;
    home->made = home->posted;
    self->sent_below = 0;
    self->sent_bytes = 0;
    task_enter(home, &self->base, &home->operations);
    if (self->hasty && !home->is_held && operation_dash(home, self)) {
        home->activated++;
        succeed(self);
        return;
    }
    if (!home->first_inactive)
        home->first_inactive = self;
    activate_more(home);
}

uint32_t scope_hold(scope *self)
{
    self->is_held = true;
    return self->activated;
}

void scope_resume(scope *self)
{
    self->is_held = false;
    activate_more(self);
}

operation *scope_next_waiting(const scope *self, const operation *after)
{
    return after ? list_item_or_null(&self->operations, after->base.in_scope.next,
                                     offsetof(operation, base.in_scope))
                 : self->first_inactive;
}

bool operation_lacks_peer(operation *self)
{
    run *state = self->state;

    for (uint32_t i = 0; i < self->code->contact_count; i++)
        state->lacks_peer |= state->channels[i].to->fate != FATE_PRESENT;
    return state->lacks_peer;
}

void operation_release(operation *self)
{
    run *state = self->state;

    if (!state)
        return;

    engine *owner = state->engine;
    for (uint32_t i = 0; i < self->code->contact_count; i++) {
        list_remove(&state->channels[i].due);
        list_each (unsent, &state->channels[i].waiting, shipment, link)
            shipment_free(owner, unsent);
    }
    held_clear(owner, &state->early);
    list_remove(&state->busy);
    owner->scratch_bytes -= state->scratch_bytes;
    owner->active_count--;
    payload_give(owner, state->scratch, state->scratch_bytes);
    bins_give(&owner->memory, state, state->bytes);
    self->state = NULL;
}

/* ---- Advancing ---- */

static void finish(operation *self)
{
    scope *home = self->base.home;

    operation_release(self);
    succeed(self);
    activate_more(home);
}

static bool can_open(const run *state)
{
    return state->opened < state->owner->rounds && !state->slots[state->next_slot].steps_left;
}

/* Opening comes first and alone, so that its sends are on their way while local steps run. */
void operation_work(engine *self)
{
    run *state = list_pop(&self->busy, run, busy);
    operation *call = state->owner;

    if (can_open(state)) {
        while (can_open(state))
            run_open_round(state);
        state->early_changed = !list_is_empty(&state->early);
    } else if (state->early_changed) {
        state->early_changed = false;
        operation_admit_early(call);
        if (call->base.done)
            return;
    } else {
        run_ready_step(state);
    }
    self->recheck |= state->lacks_peer;
    if (state->finished == call->rounds && !state->early_changed)
        finish(call);
    else if (state->ready_count || state->early_changed || can_open(state))
        run_wake(state);
}
