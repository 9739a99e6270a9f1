/* Whether more paths would help a NIC's traffic, found out by trying them. Pure functions. */
#ifndef PLAIT_IO_SPRAY_TRIAL_H
#define PLAIT_IO_SPRAY_TRIAL_H

#include <stdbool.h>

#include "base/units.h"

/* It starts as all zeros. */
typedef struct trial {
    bool sprays, is_proven;
    double alone_bps; /* before this trial */
    double best_bps;
    int streak;
    int64_t next_ns, pause_ns;

    double replaced_at_bps;
    int64_t next_replacement_ns, replacement_pause_ns;
} trial;

static inline bool trial_has_failed(const trial *self)
{
    return self->pause_ns;
}

/* Takes the rate of a spell in which the NIC's traffic was held up, and may change `sprays`. */
void trial_judge(trial *self, double rate_bps, int64_t now_ns);

/* The fabric has changed, so what was found, perhaps in a stall, no longer holds. */
void trial_start_over(trial *self, int64_t now_ns);

/* Whether a bad path may be replaced now. If so, it counts as replaced. */
bool trial_allows_replacing(trial *self, double rate_bps, int64_t now_ns);

#endif
