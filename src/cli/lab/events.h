/* What happens to a lab's links while the command runs. The caller owns the struct, and zeroes it
 * first. */
#ifndef PLAIT_CLI_LAB_EVENTS_H
#define PLAIT_CLI_LAB_EVENTS_H

#include "cli/lab/lab.h"

enum {
    EVENTS_MAX = 1024,
};

typedef enum link_action {
    LINK_CUT,
    LINK_SILENCE,
    LINK_SLOW,
    LINK_RESTORE,
} link_action;

typedef struct link_event {
    int64_t at_ns;
    link_action action;
    int link;
    double rate_bps; /* to slow to */
} link_event;

typedef struct events {
    link_event list[EVENTS_MAX]; /* by time, and then as they were added */
    int count, done;
    bool cut[LAYOUT_LINKS_MAX], silent[LAYOUT_LINKS_MAX];
} events;

/* Reads "TIME:ACTION:LINK[:RATE]", and patches the link in the plan if the event needs that. */
plait_status events_add(events *self, layout *plan, const char *text, fault *why);

/* Brings about those that are due, and announces each on the descriptor. Says when the next is. */
plait_status events_run(events *self, lab *in, int64_t elapsed_ns, int messages, int64_t *next_ns,
                        fault *why);

#endif
