#include "sim/packets/wheel.h"

#include <stdlib.h>

#include "base/units.h"

typedef struct batch {
    entry entries[1024];
    struct batch *next;
} batch;

static void put_in_slot(wheel *self, entry *added)
{
    size_t slot = (size_t)added->due.at_ns % LAP_NS;
    entry *last = self->lasts[slot];

    added->next = last ? last->next : added;
    if (last)
        last->next = added;
    self->lasts[slot] = added;
    self->used[slot / 64] |= UINT64_C(1) << slot % 64;
    self->used_words |= UINT64_C(1) << slot / 64;
}

static bool add_batch(wheel *self)
{
    batch *added = malloc(sizeof *added);

    self->later.starved |= !added;
    if (!added)
        return false;
    added->next = self->batches;
    self->batches = added;
    for (size_t i = 0; i < COUNT_OF(added->entries); i++) {
        added->entries[i].next = self->spare;
        self->spare = &added->entries[i];
    }
    return true;
}

void wheel_add(wheel *self, int64_t at_ns, void (*happen)(void *subject), void *subject)
{
    if (!self->spare && !add_batch(self))
        return;

    entry *added = self->spare;
    self->spare = added->next;
    added->due = (event){MAX(at_ns, self->now_ns), happen, subject};
    if (added->due.at_ns / LAP_NS == self->later.now_ns)
        put_in_slot(self, added);
    else
        agenda_add(&self->later, added->due.at_ns / LAP_NS, NULL, added);
}

/* An event with no subject, added behind the lap's own, shows where they end. */
static bool begin_lap(wheel *self)
{
    event next;

    if (!agenda_next(&self->later, &next))
        return false;
    agenda_add(&self->later, next.at_ns, NULL, NULL);
    do
        put_in_slot(self, next.subject);
    while (agenda_next(&self->later, &next) && next.subject);
    return true;
}

static entry **earliest_slot(wheel *self)
{
    int word = __builtin_ctzll(self->used_words);

    return &self->lasts[64 * word + __builtin_ctzll(self->used[word])];
}

bool wheel_next(wheel *self, event *out)
{
    if (!self->used_words && !begin_lap(self))
        return false;

    int word = __builtin_ctzll(self->used_words);
    entry **last = earliest_slot(self);
    entry *first = (*last)->next;

    (*last)->next = first->next;
    if (first == *last) {
        *last = NULL;
        self->used[word] &= self->used[word] - 1;
        self->used_words ^= (uint64_t)!self->used[word] << word;
    }
    /* Packets outgrow the nearest cache, and waiting for them took a sixth of the time. */
    if (self->used_words)
        __builtin_prefetch((*earliest_slot(self))->next->due.subject);
    *out = first->due;
    self->now_ns = out->at_ns;
    first->next = self->spare;
    self->spare = first;
    return true;
}

void wheel_clear(wheel *self)
{
    for (batch *each = self->batches, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    agenda_clear(&self->later);
    *self = (wheel){0};
}
