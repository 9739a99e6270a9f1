#include "sim/agenda.h"

#include <stdlib.h>

static bool precedes(const event *a, const event *b)
{
    return a->at_ns != b->at_ns ? a->at_ns < b->at_ns : a->order < b->order;
}

bool agenda_add(agenda *self, int64_t at_ns, void (*happen)(void *subject), void *subject)
{
    const event added = {at_ns, self->added++, happen, subject};

    if (self->count == self->capacity) {
        size_t capacity = 2 * self->capacity + 64;
        event *grown = reallocarray(self->heap, capacity, sizeof *grown);

        if (!grown)
            return false;
        self->heap = grown;
        self->capacity = capacity;
    }

    size_t at = self->count++;
    for (; at && precedes(&added, &self->heap[(at - 1) / 2]); at = (at - 1) / 2)
        self->heap[at] = self->heap[(at - 1) / 2];
    self->heap[at] = added;
    return true;
}

bool agenda_next(agenda *self, event *out)
{
    if (!self->count)
        return false;
    *out = self->heap[0];

    const event last = self->heap[--self->count];
    size_t at = 0;
    for (size_t child = 1; child < self->count; at = child, child = 2 * at + 1) {
        child += child + 1 < self->count && precedes(&self->heap[child + 1], &self->heap[child]);
        if (!precedes(&self->heap[child], &last))
            break;
        self->heap[at] = self->heap[child];
    }
    self->heap[at] = last;
    return true;
}

void agenda_clear(agenda *self)
{
    free(self->heap);
    *self = (agenda){0};
}
