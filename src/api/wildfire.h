/* What stands behind a plait_wildfire. Its own fields belong to the thread that uses it. */
#ifndef PLAIT_API_WILDFIRE_H
#define PLAIT_API_WILDFIRE_H

#include "api/session.h"
#include "group/wildfire/wildfire.h"

typedef struct wildfire_figures {
    uint64_t steps, rounds, rounds_alone, rounds_spoilt;
    uint64_t waited_ns, longest_match_ns, sent_bytes;
    uint64_t staleness, most_staleness;
} wildfire_figures;

struct plait_wildfire {
    plait_wildfire_config config;
    size_t count;
    plait_dtype dtype;
    plait_comm *learners; /* it makes no calls, and never shrinks */
    plait_comm *everyone; /* elastic, for the calls that all make; it shrinks */
    wildfire *rounds;
    chore on_match, on_round;
    int64_t asked_ns, matched_ns; /* under the lock */

    void *mean;
    void *snapshot; /* with overlap: the weights as a round found them */
    bool is_open;   /* a round has begun, and has not been applied */
    bool only_applies, has_finished;
    uint64_t retry_gap, retry_step; /* after a round alone, when it tries again; or 0 */
    uint64_t round, snapshot_steps;
    int64_t begun_ns; /* when the training since the last round began */

    int *members, member_count;
    wildfire_figures figures;
};

#endif
