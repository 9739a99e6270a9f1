#include "sim/agenda.h"

#include <stdlib.h>

#include "base/fault.h"
#include "base/units.h"

/* The events of so small a pile are about to happen. */
enum {
    PREFETCHED_MAX = 32
};

void agenda_add(agenda *self, int64_t at_ns, void (*happen)(void *subject), void *subject)
{
    uint64_t differing = at_ns > self->now_ns ? (uint64_t)(at_ns ^ self->now_ns) : 0;
    pile *onto = &self->piles[differing ? 64 - __builtin_clzll(differing) : 0];

    if (onto->count == onto->capacity) {
        size_t capacity = 2 * onto->capacity + 64;
        event *grown = reallocarray(onto->events, capacity, sizeof *grown);

        self->starved |= !grown;
        if (!grown)
            return;
        onto->events = grown;
        onto->capacity = capacity;
    }
    onto->events[onto->count++] = (event){MAX(at_ns, self->now_ns), happen, subject};
}

/* Moves on to the pile's earliest time, which sends all its events to lower piles. */
static void scatter(agenda *self, pile *nearest)
{
    size_t count = nearest->count;

    self->now_ns = nearest->events[0].at_ns;
    for (size_t i = 1; i < count; i++)
        self->now_ns = MIN(self->now_ns, nearest->events[i].at_ns);
    nearest->count = 0;
    for (const event *each = nearest->events; each < nearest->events + count; each++) {
        if (count <= PREFETCHED_MAX)
            __builtin_prefetch(each->subject);
        agenda_add(self, each->at_ns, each->happen, each->subject);
    }
}

bool agenda_next(agenda *self, event *out)
{
    pile *due = &self->piles[0];

    if (self->taken == due->count)
        self->taken = due->count = 0;
    for (size_t k = 1; !due->count && k < COUNT_OF(self->piles); k++) {
        if (self->piles[k].count)
            scatter(self, &self->piles[k]);
    }
    if (!due->count)
        return false;
    *out = due->events[self->taken++];
    return true;
}

void agenda_clear(agenda *self)
{
    for (size_t k = 0; k < COUNT_OF(self->piles); k++)
        free(self->piles[k].events);
    *self = (agenda){0};
}
