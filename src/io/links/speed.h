/* Whether the link at a NIC of this host has become slower than it was.
 *
 * A NIC that is backed up at a low rate may only be waiting for a slow peer. So it is tried: for a
 * moment it sends filler to several hosts, and its total rate is measured. The owner holds the
 * struct; it follows the network's one-thread rule. */
#ifndef PLAIT_IO_LINKS_SPEED_H
#define PLAIT_IO_LINKS_SPEED_H

#include "io/path.h"
#include "member/health.h"

/* What the NIC had sent at one time. */
typedef struct reading {
    int64_t at_ns; /* 0 for none */
    uint64_t device_bytes;
    uint64_t filled_bytes, window_limited_us; /* of the paths that carry filler */
    int filling_count;
} reading;

/* All but the first five start as zeros. */
typedef struct speed {
    const fabric *graph;
    const health *wellbeing;
    list *streams;
    int nic;
    const char *device;

    double best_bps;  /* that it has ever kept up */
    double usual_bps; /* likewise since a trial last cleared it */
    double recent_bps;
    int strikes;
    uint64_t written_bytes; /* by its paths, at the last look */
    int64_t looked_ns, trial_due_ns, pause_ns;
    int64_t trial_ns; /* when the present one began, or 0 */
    reading last;
} speed;

/* For each round while the link is up. Returns the share of its rate that is left if that is news,
 * and otherwise 0. */
double speed_advance(speed *self, int64_t now_ns, bool is_busy);
void speed_stop(speed *self);

static inline bool speed_is_on_trial(const speed *self)
{
    return self->trial_ns;
}

#endif
