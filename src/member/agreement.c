/* Every member's part in an agreement. It is Paxos, whose leader is the lowest member that is not
 * out. A member that is out stays out, so each rank's leader only rises, and no two compete. */
#include <stdlib.h>

#include "member/quorum.h"
#include "member/state.h"

/* A note for an agreement that has not started there is dropped, so it is sent again. */
#define REMINDER_NS (500 * MILLISECOND_NS)
/* By then any rank that waits for this one has sent its probe. */
#define STUCK_NS SECOND_NS

enum {
    /* When it takes long, all watch so many of the lowest members, and those watch all. Then the
     * ranks beyond a partition time out together, and not one leader after another. */
    DEPUTIES = 32,
    NAMED_MAX = 8,
};

#define WHO_MEMBER(self, member) WHO((self)->home->core, (self)->given.members[member])

/* ---- Ending ---- */

void agreement_stop(agreement *self)
{
    self->has_ended = true;
    list_remove(&self->watch.link);
    list_remove(&self->advance.link);
    for (int i = 0; i < self->given.size; i++) {
        free(self->delegates[i].suspects);
        self->delegates[i].suspects = NULL;
    }
}

static void end(agreement *self)
{
    agreement_stop(self);
    engine_defer(self->home->core, self->given.ended);
}

/* The rest are told when they next ask. */
void agreement_resign(agreement *self, const fault *why)
{
    if (self->has_ended)
        return;
    self->failure = *why;
    for (int i = 0; i < self->given.size; i++) {
        if (i != self->given.rank && !self->delegates[i].is_out &&
            (i == self->leader || self->delegates[i].has_reported))
            agreement_send(self, i, NOTE_RESIGN);
    }
    end(self);
}

static void be_evicted(agreement *self)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_EVICTED,
                "rank %d (%s) is out of the %s: it was stopped or cut off, and the others have "
                "gone on without it",
                WHO_MEMBER(self, self->given.rank), self->given.is_job ? "job" : "group");
    agreement_resign(self, &why);
}

void agreement_conclude(agreement *self, const uint8_t *value)
{
    const motion *given = &self->given;

    memcpy(self->accepted, value, value_bytes(given->size));
    if (!agreement_includes(self, given->rank)) {
        be_evicted(self);
        return;
    }
    for (int i = 0; i < given->size; i++) {
        if (agreement_includes(self, i) ||
            set_has(value_set_of(self, self->accepted, SET_SPARED), i))
            continue;
        if (set_has(value_set_of(self, self->accepted, SET_EXITED), i))
            engine_note_exit(self->home->core, given->members[i]);
        engine_exclude(self->home->core, given->members[i], given->is_job);
    }
    end(self);
}

typedef bool (*member_test)(const delegate *it);

static void append_members(const agreement *self, member_test is_named, fault *why)
{
    int count = 0;

    for (int i = 0; i < self->given.size; i++) {
        if (is_named(&self->delegates[i]) && count++ < NAMED_MAX)
            fault_append(why, "%s rank %d (%s)", count > 1 ? "," : "", WHO_MEMBER(self, i));
    }
    if (count > NAMED_MAX)
        fault_append(why, " and %d others", count - NAMED_MAX);
}

static bool may_go_on_elsewhere(const delegate *it)
{
    return (it->is_out && !it->has_exited) || it->conflicts;
}

void agreement_lack_quorum(agreement *self)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_NO_QUORUM,
                "rank %d (%s) has no quorum, so it is out: it cannot go on with",
                WHO_MEMBER(self, self->given.rank));
    append_members(self, may_go_on_elsewhere, &why);
    fault_append(&why, ", which may be going on without it");
    agreement_resign(self, &why);
}

static bool is_late(const delegate *it)
{
    return !it->is_out && !it->has_reported;
}

static void time_out(agreement *self)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_TIMEOUT, "rank %d (%s) timed out after %s waiting for",
                WHO_MEMBER(self, self->given.rank), duration_text(self->given.patience_ns));
    if (self->leader == self->given.rank)
        append_members(self, is_late, &why);
    else
        fault_append(&why, " rank %d (%s), which leads, or for a rank that it waits for",
                     WHO_MEMBER(self, self->leader));
    fault_append(&why, "; all ranks that are running must make this call");
    agreement_resign(self, &why);
}

/* ---- Advancing ---- */

bool agreement_has_quorum(const agreement *self, const uint8_t *set)
{
    quorum sides = {0};

    for (int i = 0; i < self->given.size; i++) {
        if (!self->delegates[i].has_exited)
            quorum_count(&sides, set ? set_has(set, i) : !self->delegates[i].is_out);
    }
    return quorum_is_met(&sides);
}

/* Returns whether any says that this rank is out of the job. */
static bool learn_fates(agreement *self)
{
    engine *core = self->home->core;
    bool is_evicted = false;

    for (int i = 0; i < self->given.size; i++) {
        delegate *it = &self->delegates[i];
        int rank = self->given.members[i];
        fate known = engine_fate(core, rank);

        is_evicted |= known == FATE_EVICTING;
        /* A subgroup need not fear a side that the whole job has left behind. */
        it->has_exited |=
            known == FATE_EXITED || (!self->given.is_job && engine_has_evicted(core, rank));
        if (known == FATE_PRESENT || it->is_out)
            continue;
        it->is_out = self->has_news = true;
        /* Some may be waiting for this rank in a call, and would never come to agree. */
        if (!self->cause) {
            self->cause = engine_cause(core, rank);
            scope_revoke(self->given.calls, self->cause);
        }
    }
    return is_evicted;
}

static void advance(chore *due)
{
    agreement *self = OWNER_OF(due, agreement, advance);

    if (learn_fates(self)) {
        be_evicted(self);
        return;
    }
    if (!agreement_has_quorum(self, NULL)) {
        agreement_lack_quorum(self);
        return;
    }
    while (self->delegates[self->leader].is_out)
        self->leader++;
    if (self->leader == self->given.rank)
        leader_advance(self);
    else if (self->has_news)
        agreement_send(self, self->leader, NOTE_REPORT);
    self->has_news = false;
}

/* A member may be waiting for this rank in a receive, or in a call on another group. */
static void release_waiters(agreement *self)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) is shrinking the group",
                WHO_MEMBER(self, self->given.rank));
    if (!self->cause && self->waited_ns < STUCK_NS + REMINDER_NS)
        scope_revoke(self->given.calls, &why);
    if (self->cause && self->given.is_job)
        engine_fail_awaited(self->home->core, self->cause);
}

static void look(lookout *watch, int64_t elapsed_ns)
{
    agreement *self = OWNER_OF(watch, agreement, watch);
    const motion *given = &self->given;
    bool leads = self->leader == given->rank;

    self->waited_ns += elapsed_ns;
    self->unsent_ns += elapsed_ns;
    if (self->waited_ns >= given->patience_ns) {
        time_out(self);
        return;
    }
    for (int i = 0; i < given->size; i++) {
        if (!self->delegates[i].is_out &&
            (leads || i == self->leader ||
             (self->waited_ns >= REMINDER_NS && MIN(i, given->rank) < DEPUTIES)))
            engine_await(self->home->core, given->members[i]);
    }
    if (self->unsent_ns >= REMINDER_NS) {
        self->unsent_ns = 0;
        self->has_news = true;
        if (leads)
            leader_remind(self);
        if (given->number > 0 && self->waited_ns >= STUCK_NS)
            release_waiters(self);
    }
    engine_defer(self->home->core, &self->advance);
}

void agreement_begin(agreement *self)
{
    self->watch.look = look;
    self->advance.run = advance;
    self->has_news = true;
    engine_post_lookout(self->home->core, &self->watch);
    engine_defer(self->home->core, &self->advance);
}

/* ---- Hearing ---- */

static void hear_departure(agreement *self, delegate *from, const note_head *head)
{
    bool has_left = head->kind == NOTE_LEAVE;

    from->is_out = self->has_news = true;
    from->has_exited = has_left;
    from->is_spared = has_left || !self->given.is_job;
    if (has_left && head->has_figure &&
        (!self->has_left_figure || is_before(head->figure, self->left_figure))) {
        self->has_left_figure = true;
        self->left_figure = head->figure;
    }
}

static void hear_proposal(agreement *self, const note_head *head, const uint8_t *value)
{
    if (head->ballot < self->accepted_ballot)
        return;
    self->accepted_ballot = head->ballot;
    memcpy(self->accepted, value, value_bytes(self->given.size));
    agreement_send(self, head->from, NOTE_ACCEPT);
}

void agreement_hear(agreement *self, const note_head *head, const uint8_t *body)
{
    delegate *from = &self->delegates[head->from];
    bool leads = self->delegates[self->given.rank].has_reported;

    if (head->kind == NOTE_DECIDE) {
        agreement_conclude(self, body);
        return;
    }
    if (from->is_out || head->from == self->given.rank)
        return;
    if (head->kind == NOTE_RESIGN || head->kind == NOTE_LEAVE)
        hear_departure(self, from, head);
    else if (head->kind == NOTE_ASK)
        self->has_news |= head->from == self->leader;
    else if (head->kind == NOTE_PROPOSE && head->from == self->leader)
        hear_proposal(self, head, body);
    else if (head->kind == NOTE_REPORT && leads)
        leader_hear_report(self, head, body);
    else if (head->kind == NOTE_ACCEPT && leads)
        from->has_accepted |= head->ballot == self->own_ballot;
    if (!self->has_ended)
        engine_defer(self->home->core, &self->advance);
}

/* ---- The result ---- */

bool agreement_has_ended(const agreement *self)
{
    return self->has_ended;
}

const fault *agreement_failure(const agreement *self)
{
    return self->failure.status == PLAIT_OK ? NULL : &self->failure;
}

bool agreement_includes(const agreement *self, int group_rank)
{
    return set_has(value_set_of(self, self->accepted, SET_SURVIVORS), group_rank);
}

uint32_t agreement_figure(const agreement *self)
{
    return load_u32(self->accepted);
}
