/* What this rank knows of the fabric's links and hosts. Any rank's news reaches all the others.
 *
 * Each end of a link, and each host, has a mark that only ever grows. So news may come in any
 * order, and the greatest of each mark over a group is something that the group can agree on. It
 * does no I/O, and whoever may call the engine may call it. */
#ifndef PLAIT_MEMBER_HEALTH_H
#define PLAIT_MEMBER_HEALTH_H

#include "engine/notes.h"
#include "fabric/remnant.h"

typedef struct health health;

/* The engine and the fabric must outlive it. */
plait_status health_create(engine *core, const fabric *graph, health **out, fault *why);
void health_free(health *self);

/* A link's end is named by the arc that leaves it. The share of the link's rate that is left runs
 * from 0, if it is down, to 1. A link has the lesser share of its two ends. */
void health_report_end(health *self, int arc, double share);
double health_of_end(const health *self, int arc);
double health_of_link(const health *self, int link);

/* A host is down if no rank is left on it to relay. */
void health_report_host(health *self, int host, bool is_up);
bool health_host_is_up(const health *self, int host);

/* 0 until there is any news, and then greater with each. */
uint64_t health_stamp(const health *self);

/* The fabric as this rank now knows it, to be released; or NULL if nothing is wrong with it. */
plait_status health_remnant(health *self, remnant **out, fault *why);

/* Its chore is deferred after any news. To stop that, remove both from their lists. */
typedef struct subscriber {
    list link;
    chore on_news;
} subscriber;

void health_subscribe(health *self, subscriber *added);

/* ---- For agreeing ---- */

size_t health_mark_count(const health *self);
const uint32_t *health_marks(const health *self);
/* Takes in a whole set of marks, and gives their stamp and their remnant. */
plait_status health_adopt(health *self, const uint32_t *marks, uint64_t *stamp, remnant **out,
                          fault *why);

#endif
