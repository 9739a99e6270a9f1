/* Learners on the virtual-time network. They only average, at a pace of their own. */
#ifndef PLAIT_TESTS_CAMP_H
#define PLAIT_TESTS_CAMP_H

#include "engine/rig.h"
#include "group/wildfire/wildfire.h"

enum {
    WEIGHTS = 24
};

typedef struct learner {
    struct camp *in;
    int rank;
    int64_t period_ns;
    int rounds_wanted; /* and then it retires */

    wildfire *fire;
    chore on_match, on_round;
    double weights[WEIGHTS], mean[WEIGHTS];
    int round_count, average_count, spoilt_count;
    int64_t asked_ns, longest_match_ns, retired_ns;
    bool is_done, is_dead;
    plait_status status;
} learner;

/* Draw it, change what the test wants, and start it. */
typedef struct camp {
    rig job;
    uint64_t draws;
    plait_wildfire_mode mode;
    int group_size;
    int64_t jitter_ns, limit_ns;
    learner learners[TRIAL_RANKS_MAX];
    uint32_t met[TRIAL_RANKS_MAX]; /* with whom each has averaged */
} camp;

/* A size of 0 is drawn. */
camp *camp_draw(uint64_t seed, int size, plait_wildfire_mode mode, int rounds);
void camp_start(camp *self);
/* Until all that live have retired, or with a time, until then. */
void camp_run(camp *self, int64_t until_ns);
void camp_kill(camp *self, int rank);
void camp_free(camp *self);

/* Over the learners that live. */
double camp_mean(const camp *self, int index);
double camp_spread(const camp *self);

#endif
