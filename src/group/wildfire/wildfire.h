/* Wildfire's rounds: finding a subset, and averaging within it. Nair and Gupta, IBM J. Res. Dev.
 * 2017.
 *
 * A learner hands a ticket to a convener, which commits a subset and tells its members. They open a
 * group by its identifier and run one all-reduce. That cannot end anywhere without all of them, so
 * a learner may walk away from a ticket whenever it likes: a subset that names it is only spoilt.
 *
 * It does no I/O, and whoever may call the engine may call it. Learners are the ranks of a group.
 */
#ifndef PLAIT_GROUP_WILDFIRE_WILDFIRE_H
#define PLAIT_GROUP_WILDFIRE_WILDFIRE_H

#include "group/group.h"

typedef struct wildfire wildfire;

typedef struct wildfire_rules {
    plait_wildfire_mode mode;
    int group_size;
    uint64_t seed;
    size_t count;
    plait_dtype dtype;
    chore *matched, *ended; /* deferred when the search for a subset is over, and the round */
} wildfire_rules;

/* The group must outlive it, and is used for nothing else. All learners must have got this far
 * before any begins a round. */
plait_status wildfire_create(group *learners, const wildfire_rules *rules, wildfire **out,
                             fault *why);
/* Ends the round in flight, and all later ones, with that fault. */
void wildfire_end(wildfire *self, const fault *why);
/* After that. */
void wildfire_free(wildfire *self);

typedef struct wildfire_round {
    uint64_t number; /* it rises, and says who meets, unless the mode is `ready` */
    const void *weights;
    void *mean;
    int64_t now_ns;
    /* In `ready`: how long it waits for a whole subset, and how long for any. */
    int64_t patience_ns, limit_ns;
} wildfire_round;

/* When no round is in flight. Both buffers belong to it until it has ended. */
void wildfire_begin(wildfire *self, const wildfire_round *wanted);
bool wildfire_is_busy(const wildfire *self);

typedef struct wildfire_outcome {
    const fault *failure; /* NULL unless this learner cannot go on */
    const int *members;   /* rising. If it is alone, the mean is undefined */
    int count;
    bool was_spoilt;
    uint64_t sent_bytes;
} wildfire_outcome;

/* Of the latest round, which has ended. It is valid until the next begins. */
const wildfire_outcome *wildfire_result(const wildfire *self);

/* It will begin no round for a while, so that in `ready` nobody need wait for it. */
void wildfire_pause(wildfire *self);
/* When no round is in flight: this learner begins no more, and nobody is to wait for it. */
void wildfire_retire(wildfire *self);

#endif
