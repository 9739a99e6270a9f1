/* Judges the links at this host's own NICs, and reports them to health. What health says is the
 * state, so all ranks of a host may do this side by side. It follows the network's one-thread rule.
 */
#ifndef PLAIT_IO_LINKS_LINKS_H
#define PLAIT_IO_LINKS_LINKS_H

#include "base/log.h"
#include "io/job.h"
#include "member/health.h"

typedef struct links links;

/* For a rank on a host of the fabric. The job, the health and the list of TCP paths must outlive
 * it. */
plait_status links_create(const job *members, health *wellbeing, list *streams, logger log,
                          links **out, fault *why);
void links_free(links *self);

/* Both ignore a NIC that is not this host's. A suspect's carrier is checked at once. */
void links_note_life(links *self, int nic);
void links_suspect(links *self, int nic);
/* After any news from health. It reports nothing before the next round. */
void links_take_news(links *self);

/* For each round of the patrol. Returns when it wants the next, or FOREVER_NS. */
int64_t links_advance(links *self, int64_t now_ns, bool is_busy);

/* Of any NIC of the fabric that is plugged in; false for FABRIC_NONE. */
static inline bool nic_is_down(const fabric *graph, const health *wellbeing, int nic)
{
    return nic != FABRIC_NONE && health_of_link(wellbeing, graph->nics[nic].link) <= 0;
}

#endif
