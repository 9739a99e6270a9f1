/* A learner's search for a subset: its tickets, its choice of a convener, and its time limits. */
#include "group/wildfire/state.h"
#include "member/quorum.h"

/* Notes are not lost, but their sender may die halfway through a list of receivers. */
#define REMINDER_NS (250 * MILLISECOND_NS)

enum {
    /* So many of the next conveners are told at once that a learner has retired. */
    HEIRS = 4
};

#define WHO_LEARNER(self, learner) WHO((self)->core, (self)->learners->members[learner])

static int own_number(const wildfire *self)
{
    return self->learners->rank;
}

/* ---- Tickets ---- */

static uint64_t *abandoned_word(wildfire *self, uint32_t ticket)
{
    return &self->abandoned[ticket % TICKETS_REMEMBERED / 64];
}

static void set_abandoned(wildfire *self, uint32_t ticket, bool is_abandoned)
{
    uint64_t bit = UINT64_C(1) << ticket % 64, *bits = abandoned_word(self, ticket);

    *bits = is_abandoned ? *bits | bit : *bits & ~bit;
}

static void walk_away(wildfire *self)
{
    set_abandoned(self, self->ticket, true);
    word_send(self, self->convener, (word){.kind = WORD_WITHDRAW, .ticket = self->ticket});
}

static void show_ticket(wildfire *self)
{
    word_send(self, self->convener,
              (word){.kind = self->is_hurried ? WORD_HURRY : WORD_ARRIVE,
                     .ticket = self->ticket,
                     .round = self->round.number});
}

/* The lowest that can. In `ready` any learner can, even one that has retired. */
static int choose_convener(const wildfire *self)
{
    for (int i = 0; !self->turns; i++) {
        if (i == own_number(self) || (!is_lost(self, i) && !self->fellows[i].is_mute))
            return i;
    }
    for (const int *it = self->planned;; it++) {
        if (*it == own_number(self) ||
            (is_active(self, *it) && self->fellows[*it].passed <= self->round.number))
            return *it;
    }
}

static void take_ticket(wildfire *self)
{
    self->convener = choose_convener(self);
    self->is_noted = false;
    set_abandoned(self, ++self->ticket, false);
    show_ticket(self);
    if (self->turns && self->convener == own_number(self))
        convener_ask(self);
}

static void reconsider(wildfire *self)
{
    if (self->doing == STAGE_MATCHING && choose_convener(self) != self->convener) {
        walk_away(self);
        take_ticket(self);
    }
}

/* ---- The ends of rounds ---- */

static void stop_matching(wildfire *self)
{
    engine_defer(self->core, self->rules.matched);
    list_remove(&self->deadline.link);
    list_remove(&self->deadline.ring.link);
}

/* As for a shrink, the learners that go on must be more than those that might do so elsewhere. */
static void check_quorum(wildfire *self)
{
    quorum sides = {0};
    bool is_evicted = false;

    for (int i = 0; i < self->learners->size; i++) {
        int rank = self->learners->members[i];
        fate known = engine_fate(self->core, rank);

        is_evicted |= known == FATE_EVICTING;
        if (known != FATE_EXITED && !self->fellows[i].is_gone &&
            !engine_has_evicted(self->core, rank))
            quorum_count(&sides, known == FATE_PRESENT);
    }
    if (!is_evicted && quorum_is_met(&sides))
        return;
    fault_write(
        &self->failure, is_evicted ? PLAIT_ERROR_EVICTED : PLAIT_ERROR_NO_QUORUM,
        "rank %d (%s) is out: it was stopped or cut off, and has lost most of the other learners",
        WHO_LEARNER(self, own_number(self)));
    self->outcome.failure = &self->failure;
}

void learner_end_round(wildfire *self)
{
    if (self->doing == STAGE_MATCHING)
        stop_matching(self);
    if (!self->outcome.count) {
        self->members[0] = own_number(self);
        self->outcome.count = 1;
    }
    if (!self->outcome.failure)
        check_quorum(self);
    self->doing = STAGE_IDLE;
    engine_defer(self->core, self->rules.ended);
}

/* Any other learner is told when it asks. */
static void take_leave(wildfire *self, word_kind kind)
{
    for (int i = 0, told = 0; i < self->learners->size; i++) {
        const fellow *it = &self->fellows[i];
        bool is_heir = !self->turns && !is_lost(self, i) && told++ < HEIRS;

        if (is_heir || it->is_waiting || it->has_asked)
            word_send(self, i, (word){.kind = kind});
    }
}

void wildfire_end(wildfire *self, const fault *why)
{
    if (!self->outcome.failure) {
        if (!self->fellows[own_number(self)].has_retired)
            take_leave(self, WORD_GONE);
        self->failure = *why;
        self->outcome.failure = &self->failure;
    }
    list_remove(&self->watch.link);
    if (self->doing == STAGE_AVERAGING) {
        averaging_stop(self);
    } else if (self->doing == STAGE_MATCHING) {
        walk_away(self);
        learner_end_round(self);
    }
}

static void time_out(wildfire *self)
{
    int late = self->convener;
    fault why;

    for (int i = 0; late == own_number(self) && i < self->planned_count; i++) {
        if (is_active(self, self->planned[i]) && !self->fellows[self->planned[i]].is_waiting)
            late = self->planned[i];
    }
    fault_write(
        &why, PLAIT_ERROR_TIMEOUT,
        "rank %d (%s) timed out after %s waiting for rank %d (%s) or the rest of its subset",
        WHO_LEARNER(self, own_number(self)), duration_text(self->round.limit_ns),
        WHO_LEARNER(self, late));
    wildfire_end(self, &why);
}

static void on_deadline(chore *due)
{
    wildfire *self = OWNER_OF(due, wildfire, deadline.ring);

    if (self->turns) {
        time_out(self);
    } else if (!self->is_hurried) {
        self->is_hurried = true;
        show_ticket(self);
        engine_set_alarm(self->core, &self->deadline, self->round.now_ns + self->round.limit_ns);
    } else {
        self->fellows[self->convener].is_mute = !self->is_noted;
        walk_away(self);
        learner_end_round(self);
    }
}

/* ---- Watching ---- */

static void remind(wildfire *self)
{
    if (self->doing == STAGE_AVERAGING) {
        int size = self->subset.size;

        /* It passes round the ring, since those that hear it remind in their turn. */
        commit_send(self, self->members[(self->subset.rank + 1) % size], &self->committed);
        commit_send(self, self->members[(self->subset.rank + size - 1) % size], &self->committed);
    } else if (self->turns && self->convener == own_number(self)) {
        convener_ask(self);
    } else {
        show_ticket(self);
    }
}

/* One that is mute or missed is watched between rounds too, until it speaks or is given up. */
static void look(lookout *watch, int64_t elapsed_ns)
{
    wildfire *self = OWNER_OF(watch, wildfire, watch);
    bool is_needed = self->doing != STAGE_IDLE;
    bool is_slow = engine_now_ns(self->core) - self->round.now_ns >= REMINDER_NS;

    reconsider(self);
    convener_advance(self);
    for (int i = 0; !self->turns && i < self->learners->size; i++) {
        if ((self->fellows[i].is_mute || self->fellows[i].is_missed) && !is_lost(self, i)) {
            engine_await(self->core, self->learners->members[i]);
            is_needed = true;
        }
    }
    if (is_slow && self->doing == STAGE_MATCHING) {
        engine_await(self->core, self->learners->members[self->convener]);
        for (int i = 0; self->convener == own_number(self) && i < self->planned_count; i++) {
            if (is_active(self, self->planned[i]))
                engine_await(self->core, self->learners->members[self->planned[i]]);
        }
    }
    self->unsent_ns += elapsed_ns;
    if (self->doing != STAGE_IDLE && self->unsent_ns >= REMINDER_NS) {
        self->unsent_ns = 0;
        remind(self);
    }
    if (!is_needed)
        list_remove(&watch->link);
}

/* ---- Hearing ---- */

void learner_hear_commit(wildfire *self, const struct commit *heard)
{
    const place *own = heard->places, *end = own + heard->head.count;

    while (own < end && own->learner != (uint32_t)own_number(self))
        own++;
    if (own == end)
        return;
    if (self->doing == STAGE_MATCHING && own->ticket == self->ticket) {
        stop_matching(self);
        self->unsent_ns = 0;
        averaging_begin(self, heard);
    } else if (self->ticket - own->ticket < TICKETS_REMEMBERED &&
               *abandoned_word(self, own->ticket) >> own->ticket % 64 & 1) {
        set_abandoned(self, own->ticket, false);
        averaging_decline(self, heard);
    }
}

void learner_hear(wildfire *self, const word *heard)
{
    bool is_for_ticket = self->doing == STAGE_MATCHING && heard->ticket == self->ticket &&
                         heard->from == self->convener;

    if (heard->kind == WORD_NOTED) {
        self->is_noted |= is_for_ticket;
    } else if (heard->kind == WORD_PASS && !self->turns && is_for_ticket) {
        learner_end_round(self);
    } else if (heard->kind == WORD_GONE && self->doing == STAGE_AVERAGING &&
               heard->subset == self->subset.id) {
        averaging_stop(self);
    }
    reconsider(self);
}

/* ---- Beginning ---- */

void learner_open(wildfire *self)
{
    list_init(&self->watch.link);
    list_init(&self->deadline.link);
    list_init(&self->deadline.ring.link);
    self->watch.look = look;
    self->deadline.ring.run = on_deadline;
    self->outcome.members = self->members;
}

void learner_watch(wildfire *self)
{
    if (list_is_empty(&self->watch.link))
        engine_post_lookout(self->core, &self->watch);
}

void wildfire_begin(wildfire *self, const wildfire_round *wanted)
{
    self->outcome = (wildfire_outcome){.failure = self->outcome.failure, .members = self->members};
    self->round = *wanted;
    self->has_begun = true;
    self->doing = STAGE_MATCHING;
    self->is_hurried = false;
    self->unsent_ns = 0;
    if (self->outcome.failure) {
        learner_end_round(self);
        return;
    }
    if (self->turns) {
        self->planned_count =
            rota_subset(self->turns, wanted->number, own_number(self), self->planned);
        self->round.patience_ns = self->round.limit_ns = self->learners->timeout_ns;
    }
    learner_watch(self);
    engine_set_alarm(self->core, &self->deadline,
                     wanted->now_ns + MIN(self->round.patience_ns, self->round.limit_ns));
    take_ticket(self);
}

void wildfire_pause(wildfire *self)
{
    if (!self->turns && self->doing == STAGE_IDLE)
        word_send(self, choose_convener(self), (word){.kind = WORD_PAUSE, .ticket = self->ticket});
}

void wildfire_retire(wildfire *self)
{
    self->fellows[own_number(self)].has_retired = true;
    take_leave(self, WORD_RETIRE);
}
