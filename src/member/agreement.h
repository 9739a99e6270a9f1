/* The members of a group that can still reach each other agree on who they are.
 *
 * All that succeed get the same result, whoever dies meanwhile, and only a quorum succeeds. It does
 * no I/O, and whoever may call the engine may call it. docs/architecture.md has the protocol. */
#ifndef PLAIT_MEMBER_AGREEMENT_H
#define PLAIT_MEMBER_AGREEMENT_H

#include "engine/notes.h"
#include "engine/task.h"

/* All of a process's agreements. */
typedef struct council council;
typedef struct agreement agreement;

/* The engine must outlive it. */
plait_status council_create(engine *core, council **out, fault *why);
/* All agreements must have been released. */
void council_free(council *self);

typedef struct motion {
    uint64_t group;
    uint32_t number; /* among the group's agreements */
    const int *members;
    int size, rank;
    bool is_job;  /* whoever is left out is out of the job */
    scope *calls; /* the group's, which fails once a member is known to have */

    /* In number 0, how many collectives it has finished. The result has the least. */
    uint32_t figure;
    int64_t patience_ns; /* after which this rank resigns */
    chore *ended;        /* deferred when there is a result */
} motion;

/* What the motion points to must last until the agreement is released. Once one of a group's
 * agreements has failed on this rank, all later ones fail at once. */
plait_status agreement_start(council *home, const motion *given, agreement **out, fault *why);
/* Ends it with that fault, unless it has ended. The others go on without this rank. */
void agreement_resign(agreement *self, const fault *why);
/* One that has not ended counts as left. It takes NULL. */
void agreement_release(agreement *self);

bool agreement_has_ended(const agreement *self);
/* Once it has: NULL, or why this rank is not among the survivors. */
const fault *agreement_failure(const agreement *self);
bool agreement_includes(const agreement *self, int group_rank);
uint32_t agreement_figure(const agreement *self);

/* Its chore is deferred whenever another rank wants the group's agreement number 0, until that is
 * started. To stop that, remove both from their lists. */
typedef struct standby {
    list link;
    uint64_t group;
    chore on_summons;
} standby;

void council_stand_by(council *self, standby *added);
/* This rank takes no part in the group's agreements, present or future, for that reason. */
void council_abstain(council *self, uint64_t group, const fault *why);

#endif
