/* What Wildfire's own files share. */
#ifndef PLAIT_GROUP_WILDFIRE_STATE_H
#define PLAIT_GROUP_WILDFIRE_STATE_H

#include "group/request.h"
#include "group/wildfire/subsets.h"
#include "group/wildfire/wildfire.h"

enum {
    /* A subset that names an older ticket than these ends at the time limit. */
    TICKETS_REMEMBERED = 1 << 16,
    /* Eight learners have 35 subsets of four each. */
    SUBSETS_KEPT = 48,
};

typedef enum word_kind {
    WORD_ARRIVE, /* the sender wants a subset for this ticket */
    WORD_HURRY,  /* the same, and a smaller subset will do */
    WORD_WITHDRAW,
    WORD_NOTED,  /* the convener has the ticket, and so is running */
    WORD_COMMIT, /* a place follows for each member */
    WORD_ASK,    /* the sender convenes this round, and waits for the receiver */
    WORD_PASS,   /* the sender has left this round behind; in `ready`, nobody else is left */
    WORD_RETIRE, /* the sender takes part in no more rounds */
    WORD_PAUSE,  /* in `ready`, nor in any until its next ticket */
    WORD_GONE,   /* nor does it convene, nor is it in this subset */
    WORD_KIND_COUNT,
} word_kind;

/* The wire format of a note. */
typedef struct word {
    uint64_t fire;
    uint64_t round;
    uint64_t subset; /* the identifier of its group */
    uint32_t ticket;
    uint16_t from, to; /* learners */
    uint32_t kind;
    uint32_t count; /* of places */
} word;

_Static_assert(sizeof(word) == 40, "it has no padding, which would be sent unwritten");

typedef struct place {
    uint32_t learner, ticket;
} place;

/* What this learner knows of another, mostly as a convener. */
typedef struct fellow {
    uint32_t ticket;
    bool is_waiting, is_hurried, has_asked;
    uint64_t round;   /* that it waits for */
    uint64_t passed;  /* it takes part in no round before this */
    uint64_t arrival; /* in the order of all */
    bool has_retired, is_paused, is_gone;
    bool is_missed; /* another has waited in vain, and it has not spoken since */
    bool is_mute;   /* it has left a ticket unanswered, and not spoken since */

    int circle;       /* those in one have been linked by subsets of late */
    int inward_count; /* of its rounds since its circle last grew */
} fellow;

typedef enum stage {
    STAGE_IDLE,
    STAGE_MATCHING,
    STAGE_AVERAGING,
} stage;

typedef struct kept_plans {
    uint64_t members_hash;
    plans cache;
} kept_plans;

struct wildfire {
    group *learners;
    engine *core;
    wildfire *next;
    wildfire_rules rules;
    rota *turns; /* NULL in `ready` */

    stage doing;
    wildfire_round round;
    wildfire_outcome outcome;
    fault failure;
    bool has_begun;
    uint32_t ticket;
    int convener; /* that has the ticket */
    bool is_noted, is_hurried;
    int64_t unsent_ns;
    lookout watch;
    alarm_clock deadline;
    chore averaged;

    group subset;
    uint64_t members_hash;
    struct request averaging;
    int planned[SUBSET_MAX], planned_count;
    int members[SUBSET_MAX];
    struct commit {
        word head;
        place places[SUBSET_MAX];
    } committed, passing;          /* the round's own; and one that is being sent or heard */
    kept_plans kept[SUBSETS_KEPT]; /* the latest used first */
    int kept_count;
    uint64_t abandoned[TICKETS_REMEMBERED / 64];

    uint64_t arrival_count, commit_count;
    int *scratch; /* a number for each learner */
    fellow fellows[];
};

static inline bool is_lost(const wildfire *self, int learner)
{
    return self->fellows[learner].is_gone ||
           engine_fate(self->core, self->learners->members[learner]) != FATE_PRESENT;
}

static inline bool is_active(const wildfire *self, int learner)
{
    return !self->fellows[learner].has_retired && !self->fellows[learner].is_paused &&
           !is_lost(self, learner);
}

/* ---- wildfire.c ---- */
/* It fills in the fire and the two learners. */
void word_send(wildfire *self, int learner, word said);
void commit_send(wildfire *self, int learner, struct commit *said);

/* ---- learner.c ---- */
void learner_open(wildfire *self);
/* Has it look out, for as long as there is any need. */
void learner_watch(wildfire *self);
void learner_hear(wildfire *self, const word *heard);
void learner_hear_commit(wildfire *self, const struct commit *heard);
/* The round ends with this learner alone, unless it has been given members. */
void learner_end_round(wildfire *self);

/* ---- averaging.c ---- */
void averaging_open(wildfire *self);
void averaging_begin(wildfire *self, const struct commit *given);
/* Spoils a subset that counts on a ticket which this learner has walked away from. */
void averaging_decline(wildfire *self, const struct commit *given);
/* Ends the round in flight at once. */
void averaging_stop(wildfire *self);
void averaging_close(wildfire *self);

/* ---- convener.c ---- */
void convener_hear(wildfire *self, const word *heard);
/* Commits whatever it can now. */
void convener_advance(wildfire *self);
/* In `grid` and `random`: asks those that it still waits for. */
void convener_ask(wildfire *self);

/* ---- circles.c ---- */
/* Whether these waiting learners should not be a subset, since they have kept among themselves. */
bool circles_forbid(const wildfire *self, const int *learners, int count);
void circles_join(wildfire *self, const int *learners, int count);

#endif
