/* Groups: views of the one engine, each with its own ranks, sequence of calls and cached plans.
 *
 * Whoever may call the engine may call these. */
#ifndef PLAIT_GROUP_GROUP_H
#define PLAIT_GROUP_GROUP_H

#include "group/plans.h"
#include "member/agreement.h"
#include "member/health.h"

typedef struct agent agent;

/* What all groups of a process share. Whoever makes it keeps it until the last group is freed. */
typedef struct context {
    engine *core;
    council *assembly; /* NULL if no group is to shrink, nor to be elastic */
    int rank, size;
    const int *hosts;    /* for each rank of the job; equal numbers share memory */
    const bool *crowded; /* for each rank of the job, whether it has to share a core */
    /* Where the wiring is known: it, and each rank's host in it. Otherwise NULL. */
    const fabric *graph;
    routes *ways;
    const int *sites;  /* FABRIC_NONE for a rank that has joined on some other host */
    health *wellbeing; /* NULL if plans are never to change */
    placement *whole;  /* of the job, if several contexts in one thread share it; or NULL */
    algorithm wanted;
    bool reproducible, elastic;
    bool predicts; /* each request's time */
    tuning grain;
    bins memory;
    struct wildfire *fires; /* each points to the next */
    agent *deputy;          /* or NULL */
} context;

/* How many subgroups have been made from one list of ranks. */
typedef struct offspring {
    uint64_t ranks_hash;
    uint64_t count;
} offspring;

/* Keeps the ways of making a group, and its further scopes, from giving one identifier. */
typedef enum birth {
    BORN_AS_JOB = 1,
    BORN_LISTED,
    BORN_SPLIT,
    BORN_SHRUNK,
    BORN_GROWN,
    SCOPE_TALKS,
    SCOPE_VOTES,
    BORN_FOR_WILDFIRE,
    BORN_FOR_AGENT,
} birth;

typedef struct course course;
typedef struct ledger ledger;

typedef struct group {
    context *shared;
    scope *home;
    uint64_t id;
    int rank, size;
    int *members; /* their ranks in the job */
    int64_t timeout_ns;
    plait_class traffic;
    bool is_job; /* it is the job's first group, or was shrunk or grown from such a one */
    bool is_elastic;
    bool is_fleeting; /* it is one of very many that come and go */
    bool is_inner;    /* only plait itself makes calls on it */
    uint32_t divisor; /* of its averages; 0 stands for its size */
    uint64_t patron;  /* unless 0, the group with which it is aborted */
    plans cache;      /* for the whole fabric */
    course *changes;  /* NULL if it always plans for that */
    ledger *commits;  /* NULL unless it is elastic */
    agreement *shrinking;
    uint32_t shrink_count;
    struct wildfire *fire; /* that ends with it; or NULL */
    struct retinue *kept;  /* what the agent keeps for it; or NULL */
    int mandate_count;     /* of calls that the agent has */
    offspring *children;
    size_t child_count;
} group;

/* A group must stay in place once it is open. */
plait_status group_open_job(context *shared, int64_t timeout_ns, group *out, fault *why);

/* The listed ranks of the parent all call it. Their k-th calls with one list make one group. */
plait_status group_open_listed(group *parent, const int *ranks, int count, group *out, fault *why);

/* From the colors and keys that the parent's latest collective gathered, a pair
 * for each rank. This rank's color is not PLAIT_NO_COLOR. */
plait_status group_open_split(group *parent, const int32_t *pairs, group *out, fault *why);

/* A job's group of these ranks of the job. */
plait_status group_open_given(context *shared, uint64_t id, const int *members, int count,
                              int64_t timeout_ns, group *out, fault *why);
/* The parent's members, and then so many ranks that have joined the job. */
plait_status group_open_grown(group *parent, int first_rank, int count, group *out, fault *why);

/* Fails the calls in flight if a member is known to have failed, whether or not they need it. */
void group_check_members(group *self);
/* Of a group that is settled. It ends the group, and defers the chore when the survivors have
 * agreed, or this rank is out. The chore must last until the group is closed. */
plait_status group_begin_shrink(group *self, chore *ended, fault *why);
/* After that. If only memory is short, it may be tried again. */
plait_status group_open_shrunk(group *parent, group *out, fault *why);

/* Whether nothing is in flight but receives that no message has met. */
bool group_is_settled(const group *self);
/* Fails it on all ranks, and a shrink on this one. An elastic call may still wait for the survivors
 * to agree on it, unless this rank is hasty; then it is not one of them. */
void group_abort(group *self, const fault *why, bool is_hasty);
/* Ends whatever is in flight on this rank, and refuses later calls with that fault. */
void group_end(group *self, const fault *why);
/* After group_end, when all of its requests have been released. */
void group_close(group *self);

/* ---- For the parts of a group ---- */

/* The caller fills in what sets the group apart, from `shared` to `cache`, but for its scope, rank
 * and members. Member i is rank ranks[i] of the parent, or without ranks, rank i. Without a parent,
 * those are ranks of the job. It takes over the cache, which may be all zeros. */
plait_status group_open(group wanted, const group *parent, const int *ranks, group *out,
                        fault *why);
/* On what is left of the fabric, or with NULL, on all of it. */
plait_status group_place(const group *self, const remnant *view, placement **out, fault *why);
plait_status group_open_scope(const group *self, birth purpose, scope **out, fault *why);
/* Its time limit, and the time that it takes to give a frozen member up. */
int64_t group_recovery_ns(const group *self);
motion group_motion(const group *self, uint32_t number, chore *ended);

#endif
