/* Things that will happen, in the order of their times; those of one time in the order in which
 * they were added. All zeros is an empty agenda. */
#ifndef PLAIT_SIM_AGENDA_H
#define PLAIT_SIM_AGENDA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct event {
    int64_t at_ns;
    uint64_t order;
    void (*happen)(void *subject);
    void *subject;
} event;

typedef struct agenda {
    event *heap;
    size_t count, capacity;
    uint64_t added;
} agenda;

/* False when memory has run out. */
bool agenda_add(agenda *self, int64_t at_ns, void (*happen)(void *subject), void *subject);
/* False if it is empty. */
bool agenda_next(agenda *self, event *out);
void agenda_clear(agenda *self);

#endif
