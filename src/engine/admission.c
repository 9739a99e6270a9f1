/* Finds the operation that a frame is for, and checks the frame against it, which turns a mismatch
 * into an error. */
#include <inttypes.h>

#include "engine/run.h"

static void fail_mismatch(scope *home, const peer *from, const frame *ours, const frame *theirs)
{
    const engine *owner = home->owner;
    frame alike = *theirs;
    fault why;

    fault_write(&why, PLAIT_ERROR_MISMATCH, "collective #%" PRIu32 ": rank %d (%s) called ",
                theirs->sequence, WHO(owner, from->rank));
    frame_describe(theirs, &why);
    fault_append(&why, ", but rank %d (%s) ", WHO(owner, owner->rank));
    alike.digest = ours->digest;
    if (ours->sequence != theirs->sequence || ours->group != theirs->group) {
        fault_append(&why, "made a call that takes nothing from it");
    } else if (frame_agrees(&alike, ours)) {
        fault_append(&why, "passed other counts for the blocks");
    } else {
        fault_append(&why, "called ");
        frame_describe(ours, &why);
    }
    scope_fail(home, &why);
}

static void fail_pair_mismatch(operation *self, const peer *from, const frame *head, size_t count)
{
    const engine *owner = self->state->engine;
    fault why;

    task_introduce(&self->base, PLAIT_ERROR_MISMATCH, &why);
    fault_append(&why,
                 "rank %d (%s) sends %" PRIu64 " %s elements to rank %d (%s), which expects %zu",
                 WHO(owner, from->rank), head->count, dtype_name(head->dtype),
                 WHO(owner, owner->rank), count);
    scope_fail(self->base.home, &why);
}

/* Whether the chunk fits a receive of the schedule, whether or not its round is open. */
static bool check_chunk(operation *self, peer *from, const inflow *receives, const frame *head)
{
    run *state = self->state;

    if (receives && head->step < receives->count) {
        span part = state->plan->steps[receives->steps[head->step]].part;
        size_t count = layout_count(&self->buffers, part.block);

        if (head->shape == SHAPE_PAIRWISE && head->count != count) {
            fail_pair_mismatch(self, from, head, count);
            return false;
        }
        if (head->round < self->rounds &&
            head->length == run_range(state, part, head->round).count * self->buffers.element_bytes)
            return true;
    }
    peer_reject(state->engine, from, "a chunk that fits no step");
    return false;
}

/* Returns whether the frame is a chunk to be received now. */
static bool admit_to_active(operation *self, peer *from, const frame *head, list **hold_before)
{
    run *state = self->state;

    if (!frame_agrees(head, &self->signature)) {
        fail_mismatch(self->base.home, from, &self->signature, head);
        return false;
    }

    uint32_t index = program_find(self->code, from->rank);
    if (index == STEP_NONE) {
        peer_reject(state->engine, from, "no part in the plan");
        return false;
    }
    channel_hear(&state->channels[index], head);
    if (head->type != FRAME_DATA ||
        !check_chunk(self, from, self->code->contacts[index].receives, head))
        return false;
    if (head->round >= state->opened) {
        *hold_before = &state->early;
        return false;
    }
    if (run_find_receive(state, index, head) != STEP_NONE)
        return true;
    peer_reject(state->engine, from, "a chunk that had come before");
    return false;
}

/* Credit may cross with the last chunk, but a chunk is never left over. */
static void check_late(scope *home, const peer *from, const frame *head)
{
    const frame *ours = &home->history[head->sequence % HISTORY_LENGTH];

    if (head->type == FRAME_DATA || (ours->sequence == head->sequence && !frame_agrees(head, ours)))
        fail_mismatch(home, from, ours, head);
}

operation *operation_admit(scope *home, peer *from, const frame *head, list **hold_before)
{
    if (!is_before(head->sequence, home->activated)) {
        list *after = home->early.previous;

        while (after != &home->early &&
               is_before(head->sequence, OWNER_OF(after, held, link)->head.sequence))
            after = after->previous;
        *hold_before = after->next;
        return NULL;
    }
    list_each (active, &home->operations, operation, base.in_scope) {
        if (active->signature.sequence == head->sequence)
            return admit_to_active(active, from, head, hold_before) ? active : NULL;
        if (!active->state)
            break;
    }
    check_late(home, from, head);
    return NULL;
}

void operation_admit_early(operation *self)
{
    engine *owner = self->state->engine;
    list frames;

    list_init(&frames);
    list_each (kept, &self->state->early, held, link) {
        list_remove(&kept->link);
        list_append(&frames, &kept->link);
    }
    list_each (kept, &frames, held, link) {
        list *hold_before = NULL;

        if (!self->base.done && admit_to_active(self, kept->from, &kept->head, &hold_before))
            operation_receive(self, kept->from, &kept->head, kept->payload);
        list_remove(&kept->link);
        if (hold_before)
            list_append(hold_before, &kept->link);
        else
            held_free(owner, kept);
    }
}
