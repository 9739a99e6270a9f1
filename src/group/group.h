/* Groups: views of the one engine, each with its own ranks, sequence of calls and cached plans.
 *
 * Whoever may call the engine may call these. */
#ifndef PLAIT_GROUP_GROUP_H
#define PLAIT_GROUP_GROUP_H

#include "group/plans.h"

/* What all groups of a process share. Whoever makes it keeps it until the last group is freed. */
typedef struct context {
    engine *core;
    int rank, size;
    const int *hosts;    /* for each rank of the job; equal numbers share memory */
    const bool *crowded; /* for each rank of the job, whether it has to share a core */
    /* Where the wiring is known: it, and each rank's host in it. Otherwise NULL. */
    const fabric *graph;
    routes *ways;
    const int *sites;
    placement *whole; /* of the job, if several contexts in one thread share it; or NULL */
    algorithm wanted;
    bool reproducible;
    tuning grain;
    bins memory;
} context;

/* How many subgroups have been made from one list of ranks. */
typedef struct offspring {
    uint64_t ranks_hash;
    uint64_t count;
} offspring;

typedef struct group {
    context *shared;
    scope *home;
    uint64_t id;
    int rank, size;
    int *members; /* their ranks in the job */
    int64_t timeout_ns;
    plait_class traffic;
    plans cache;
    offspring *children;
    size_t child_count;
} group;

/* Each of these fills in the struct only when it succeeds. */
plait_status group_open_job(context *shared, int64_t timeout_ns, group *out, fault *why);

/* The listed ranks of the parent all call it. Their k-th calls with one list make one group. */
plait_status group_open_listed(group *parent, const int *ranks, int count, group *out, fault *why);

/* From the colors and keys that the parent's latest collective gathered, a pair
 * for each rank. This rank's color is not PLAIT_NO_COLOR. */
plait_status group_open_split(group *parent, const int32_t *pairs, group *out, fault *why);

/* Ends whatever is in flight on this rank, and refuses later calls with that fault. */
void group_end(group *self, const fault *why);
/* After group_end, when all of its requests have been released. */
void group_close(group *self);

#endif
