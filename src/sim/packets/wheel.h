/* An agenda for events that lie close together, as those of packets do. Time is cut into laps. The
 * present lap has a slot for each nanosecond, and a plain agenda keeps the later laps in order.
 * Events of one time keep the order in which they were added. All zeros is an empty wheel. */
#ifndef PLAIT_SIM_PACKETS_WHEEL_H
#define PLAIT_SIM_PACKETS_WHEEL_H

#include "sim/agenda.h"

enum {
    LAP_NS = 64 * 64
};

typedef struct entry {
    struct entry *next;
    event due;
} entry;

typedef struct wheel {
    int64_t now_ns;
    uint64_t used_words, used[LAP_NS / 64]; /* a bit for each word, and for each slot */
    entry *lasts[LAP_NS];                   /* of circular lists */
    entry *spare;
    struct batch *batches;
    agenda later; /* its time counts laps. It is starved if any event has been lost */
} wheel;

/* As their likes in agenda.h. */
void wheel_add(wheel *self, int64_t at_ns, void (*happen)(void *subject), void *subject);
bool wheel_next(wheel *self, event *out);
void wheel_clear(wheel *self);

#endif
