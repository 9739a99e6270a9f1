#include "plan/assemble.h"

#include <stdlib.h>
#include <string.h>

#include "plan/keys.h"

/* The schedule's arrays, while they may still be written. */
typedef struct layout {
    schedule *head;
    step *steps;
    inflow *inflows;
    span *temporaries;
    store *sources;
    uint32_t *followers, *arrivals;
} layout;

/* The sends or the receives, as sorted keys of peer and step. */
typedef struct message_list {
    uint64_t *keys;
    uint32_t count, peer_count;
} message_list;

typedef struct temporary_use {
    uint32_t touch_count;
    uint32_t last_reader;
} temporary_use;

typedef struct workspace {
    wait_list waits;
    message_list sends, receives;
    temporary_use *uses;
} workspace;

static bool starts_peer(const message_list *list, uint32_t at)
{
    return at == 0 || key_major(list->keys[at]) != key_major(list->keys[at - 1]);
}

static bool list_messages(const builder *draft, step_type type, message_list *out)
{
    const step *steps = draft->steps.items;

    out->keys = calloc((size_t)draft->steps.count + 1, sizeof *out->keys);
    if (!out->keys)
        return false;
    for (uint32_t i = 0; i < draft->steps.count; i++)
        if (steps[i].type == type)
            out->keys[out->count++] = key_of(steps[i].peer, i);
    keys_sort(out->keys, out->count);
    for (uint32_t i = 0; i < out->count; i++)
        out->peer_count += starts_peer(out, i);
    return true;
}

static void copy_items(void *to, const growing *from, size_t item_size)
{
    if (from->count)
        memcpy(to, from->items, from->count * item_size);
}

/* The arrays come by falling alignment, so they need no padding. */
static bool lay_out(const builder *draft, const workspace *work, layout *out)
{
    size_t numbers = draft->sources.count + work->waits.count + work->receives.count;

    out->head = calloc(1, sizeof(schedule) + draft->steps.count * sizeof(step) +
                              work->receives.peer_count * sizeof(inflow) +
                              draft->temporaries.count * sizeof(span) + numbers * sizeof(uint32_t));
    if (!out->head)
        return false;
    out->steps = (step *)(out->head + 1);
    out->inflows = (inflow *)(out->steps + draft->steps.count);
    out->temporaries = (span *)(out->inflows + work->receives.peer_count);
    out->sources = (store *)(out->temporaries + draft->temporaries.count);
    out->followers = out->sources + draft->sources.count;
    out->arrivals = out->followers + work->waits.count;

    copy_items(out->steps, &draft->steps, sizeof(step));
    copy_items(out->temporaries, &draft->temporaries, sizeof(span));
    copy_items(out->sources, &draft->sources, sizeof(store));
    *out->head = (schedule){.steps = out->steps,
                            .step_count = draft->steps.count,
                            .temporaries = out->temporaries,
                            .temporary_count = draft->temporaries.count,
                            .inflows = out->inflows,
                            .inflow_count = work->receives.peer_count};
    return true;
}

static void link_sources(const layout *self)
{
    const store *next = self->sources;

    for (uint32_t i = 0; i < self->head->step_count; i++) {
        step *one = &self->steps[i];

        one->sources = next;
        next += one->source_count;
        if (one->source_count > self->head->widest_reduce)
            self->head->widest_reduce = one->source_count;
    }
}

static void link_followers(const layout *self, const wait_list *waits)
{
    const uint32_t *next = self->followers;

    for (size_t i = 0; i < waits->count; i++)
        self->steps[waits->pairs[i].earlier].follower_count++;
    for (uint32_t i = 0; i < self->head->step_count; i++) {
        self->steps[i].followers = next;
        next += self->steps[i].follower_count;
        self->steps[i].follower_count = 0;
    }
    for (size_t i = 0; i < waits->count; i++) {
        wait_pair pair = waits->pairs[i];
        step *earlier = &self->steps[pair.earlier];

        self->followers[earlier->followers - self->followers + earlier->follower_count++] =
            pair.later;
        self->steps[pair.later].wait_count++;
    }
}

static void link_inflows(const layout *self, const message_list *receives)
{
    uint32_t flows = 0;

    for (uint32_t i = 0; i < receives->count; i++) {
        if (starts_peer(receives, i))
            self->inflows[flows++] =
                (inflow){.peer = (int)key_major(receives->keys[i]), .steps = &self->arrivals[i]};
        self->inflows[flows - 1].count++;
        self->arrivals[i] = key_minor(receives->keys[i]);
    }
}

/* False if an ordinal does not fit. */
static bool number_messages(const layout *self, const message_list *list)
{
    uint32_t ordinal = 0;

    for (uint32_t i = 0; i < list->count; i++) {
        ordinal = starts_peer(list, i) ? 0 : ordinal + 1;
        if (ordinal > UINT16_MAX)
            return false;
        self->steps[key_minor(list->keys[i])].ordinal = (uint16_t)ordinal;
    }
    return true;
}

static void count_uses(const schedule *plan, temporary_use *by_store)
{
    for (uint32_t i = 0; i < plan->step_count; i++) {
        const step *one = &plan->steps[i];

        if (one->type != STEP_SEND)
            by_store[one->target].touch_count++;
        for (uint32_t k = 0; k < one->source_count; k++) {
            by_store[one->sources[k]].touch_count++;
            by_store[one->sources[k]].last_reader = i;
        }
    }
}

static void link_feeds(const layout *self, temporary_use *by_store)
{
    count_uses(self->head, by_store);
    for (uint32_t i = 0; i < self->head->step_count; i++) {
        step *one = &self->steps[i];
        temporary_use use = by_store[one->target];
        const step *reader = &self->steps[use.last_reader];
        bool feeds = one->type == STEP_RECEIVE && one->target >= STORE_TEMPORARY &&
                     use.touch_count == 2 && use.last_reader > i && reader->type == STEP_REDUCE &&
                     span_equals(reader->part, one->part);

        one->feeds = feeds ? use.last_reader : STEP_NONE;
    }
}

static bool workspace_prepare(workspace *self, const builder *draft)
{
    self->uses = calloc((size_t)STORE_TEMPORARY + draft->temporaries.count, sizeof *self->uses);
    return self->uses && list_messages(draft, STEP_SEND, &self->sends) &&
           list_messages(draft, STEP_RECEIVE, &self->receives) &&
           waits_derive(draft->steps.items, draft->steps.count, draft->touches.items,
                        draft->touches.count, &self->waits);
}

static plait_status assemble_in(workspace *work, const builder *draft, footprint needs,
                                schedule **out, fault *why)
{
    layout made;

    if (!workspace_prepare(work, draft) || !lay_out(draft, work, &made))
        return fault_no_memory(why);
    if (!number_messages(&made, &work->sends) || !number_messages(&made, &work->receives)) {
        schedule_free(made.head);
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "the plan for %s has more than %d messages between two ranks; choose "
                         "another algorithm",
                         collective_name(draft->who.kind), UINT16_MAX + 1);
    }
    link_sources(&made);
    link_followers(&made, &work->waits);
    link_inflows(&made, &work->receives);
    link_feeds(&made, work->uses);
    made.head->pieces = needs.pieces;
    made.head->scratch_blocks = needs.scratch_blocks;
    *out = made.head;
    return PLAIT_OK;
}

plait_status assemble(const builder *draft, footprint needs, schedule **out, fault *why)
{
    workspace work = {0};
    plait_status status = assemble_in(&work, draft, needs, out, why);

    free(work.waits.pairs);
    free(work.receives.keys);
    free(work.sends.keys);
    free(work.uses);
    return status;
}
