/* What collectives and messages have in common. */
#include <inttypes.h>

#include "engine/state.h"

void task_enter(scope *home, task *self, list *queue)
{
    self->done = self->extended = false;
    self->status = PLAIT_OK;
    self->home = home;
    self->started_ns = -1;
    list_init(&self->watched);
    list_append(queue, &self->in_scope);
}

void task_watch(task *self)
{
    engine *owner = self->home->owner;

    list_append(&owner->watched, &self->watched);
    owner->recheck |= owner->gone_count > 0 && scope_lacks_member(self->home);
}

void task_end(task *self, plait_status status)
{
    list_remove(&self->in_scope);
    list_remove(&self->watched);
    self->status = status;
    self->done = true;
    self->ended(self);
}

void task_introduce(const task *self, plait_status status, fault *out)
{
    if (self->title) {
        fault_write(out, status, "%s: ", self->title);
        return;
    }
    if (self->is_message) {
        fault_write(out, status, "%s: ", ((const message *)self)->sending ? "send" : "recv");
        return;
    }

    const frame *call = &operation_subject((const operation *)self)->signature;
    fault_write(out, status, "%s%s #%" PRIu32 ": ", collective_name(call->kind),
                shape_suffix(call->shape), call->sequence);
}

void task_each_awaited(task *self, rank_visitor visit, void *context)
{
    const scope *home = self->home;

    if (!self->is_message) {
        operation_each_awaited((operation *)self, visit, context);
    } else if (((message *)self)->rank != PLAIT_ANY_RANK) {
        visit(context, home->members[((message *)self)->rank], NULL);
    } else {
        for (int i = 0; i < home->size; i++) {
            if (i != home->rank)
                visit(context, home->members[i], NULL);
        }
    }
}

typedef struct unheard {
    int *ranks;
    int count, capacity;
} unheard;

static void add_unheard(void *context, int rank, channel *via)
{
    unheard *found = context;

    if (via->heard || found->count == found->capacity)
        return;
    for (int i = 0; i < found->count; i++) {
        if (found->ranks[i] == rank)
            return;
    }
    found->ranks[found->count++] = rank;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the visitor writes the ranks */
int operation_list_unheard(operation *self, int *ranks, int capacity)
{
    unheard found = {ranks, 0, capacity};

    if (self->state)
        operation_each_awaited(self, add_unheard, &found);
    return found.count;
}
