/* Things that will happen, in the order of their times; those of one time in the order in which
 * they were added. All zeros is an empty agenda, at time 0.
 *
 * It is a radix heap, which unlike a binary one stays fast when it outgrows the cache. */
#ifndef PLAIT_SIM_AGENDA_H
#define PLAIT_SIM_AGENDA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct event {
    int64_t at_ns;
    void (*happen)(void *subject);
    void *subject;
} event;

typedef struct pile {
    event *events;
    size_t count, capacity;
} pile;

typedef struct agenda {
    int64_t now_ns; /* of the latest event that was taken */
    pile piles[64]; /* pile k is for times whose highest bit that differs from now is k - 1 */
    size_t taken;   /* from pile 0 */
    bool starved;   /* memory has run out, and events are lost */
} agenda;

/* A time in the past counts as now. */
void agenda_add(agenda *self, int64_t at_ns, void (*happen)(void *subject), void *subject);
/* False if it is empty. */
bool agenda_next(agenda *self, event *out);
void agenda_clear(agenda *self);

#endif
