/* The convener's part, which plait's own thread plays while the learner trains. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"
#include "group/wildfire/state.h"

static void commit(wildfire *self, int *learners, int count)
{
    struct commit *said = &self->passing;
    uint64_t own = hash_add(self->learners->id, (uint64_t)self->learners->rank << 32);

    sort_ints(learners, (size_t)count);
    said->head = (word){.kind = WORD_COMMIT,
                        .subset = hash_add(own, self->commit_count++),
                        .count = (uint32_t)count};
    for (int i = 0; i < count; i++) {
        said->places[i] = (place){(uint32_t)learners[i], self->fellows[learners[i]].ticket};
        self->fellows[learners[i]].is_waiting = false;
    }
    for (int i = 0; i < count; i++)
        commit_send(self, learners[i], said);
}

/* ---- Planned subsets ---- */

static bool is_behind(const wildfire *self, uint64_t round)
{
    return self->has_begun && (round < self->round.number ||
                               (round == self->round.number && self->doing != STAGE_MATCHING));
}

static bool is_expected(const wildfire *self, int learner)
{
    return is_active(self, learner) && self->fellows[learner].passed <= self->round.number;
}

static bool has_come(const wildfire *self, int learner)
{
    return self->fellows[learner].is_waiting && self->fellows[learner].round == self->round.number;
}

void convener_ask(wildfire *self)
{
    for (const int *it = self->planned; it < self->planned + self->planned_count; it++) {
        if (*it != self->learners->rank && is_expected(self, *it) && !has_come(self, *it))
            word_send(self, *it, (word){.kind = WORD_ASK, .round = self->round.number});
    }
}

static void convene_planned(wildfire *self)
{
    int count = 0;

    if (self->doing != STAGE_MATCHING || self->convener != self->learners->rank ||
        self->fellows[self->convener].ticket != self->ticket)
        return;
    for (const int *it = self->planned; it < self->planned + self->planned_count; it++) {
        if (!is_expected(self, *it))
            continue;
        if (!has_come(self, *it))
            return;
        self->scratch[count++] = *it;
    }
    commit(self, self->scratch, count);
}

/* ---- Those that are ready ---- */

static int by_arrival(const void *a, const void *b, void *fellows)
{
    const fellow *all = fellows;

    return all[*(const int *)a].arrival < all[*(const int *)b].arrival ? -1 : 1;
}

/* Some may have gone or frozen between two rounds, and would be waited for ever. */
static void look_for_the_rest(wildfire *self)
{
    for (int i = 0; !self->turns && i < self->learners->size; i++) {
        fellow *it = &self->fellows[i];

        if (i == self->learners->rank || !is_active(self, i) || it->is_waiting)
            continue;
        it->is_missed = true;
        word_send(self, i, (word){.kind = WORD_ASK});
        learner_watch(self);
    }
}

static void tell_alone(wildfire *self, int learner)
{
    self->fellows[learner].is_waiting = false;
    word_send(self, learner, (word){.kind = WORD_PASS, .ticket = self->fellows[learner].ticket});
}

/* The first to have come, if they are enough or two of them are in a hurry. A circle that has kept
 * to itself leaves the first of its learners behind, to be there when any other comes. */
static bool convene_ready(wildfire *self)
{
    int *queue = self->scratch, count = 0, active_count = 0;

    for (int i = 0; i < self->learners->size; i++) {
        active_count += is_active(self, i);
        if (is_active(self, i) && self->fellows[i].is_waiting)
            queue[count++] = i;
    }
    if (count == 1 && active_count == 1)
        tell_alone(self, *queue);
    qsort_r(queue, (size_t)count, sizeof *queue, by_arrival, self->fellows);

    int left_behind = count > 1 && circles_forbid(self, queue, MIN(count, self->rules.group_size));
    int taken = MIN(count - left_behind, self->rules.group_size);
    bool is_due = taken == MIN(self->rules.group_size, active_count - left_behind);

    queue += left_behind;
    /* One is not enough: it would take the first of a batch, and subsets would decay into pairs. */
    for (int i = 0, hurried = 0; i < taken; i++)
        is_due |= self->fellows[queue[i]].is_hurried && ++hurried >= 2;
    if (taken < 2 || !is_due)
        return false;
    circles_join(self, queue, taken);
    commit(self, queue, taken);
    return true;
}

/* ---- Both ---- */

void convener_advance(wildfire *self)
{
    if (self->turns)
        convene_planned(self);
    while (!self->turns && convene_ready(self))
        continue;
}

/* Returns whether it has said that it is not to be waited for. */
static bool excuse_itself(wildfire *self, const word *heard)
{
    bool has_retired = self->fellows[self->learners->rank].has_retired;

    if (self->turns ? !has_retired && !is_behind(self, heard->round)
                    : !has_retired || heard->kind != WORD_ASK)
        return false;
    word_send(self, heard->from,
              (word){.kind = has_retired ? WORD_RETIRE : WORD_PASS, .round = heard->round});
    return true;
}

/* Words may overtake each other, so the latest ticket counts. */
static void take_ticket(wildfire *self, fellow *from, const word *heard)
{
    bool is_new = is_before(from->ticket, heard->ticket);

    if (is_new) {
        from->ticket = heard->ticket;
        from->round = heard->round;
        from->arrival = self->arrival_count++;
        from->is_waiting = true;
        from->is_hurried = from->is_paused = false;
    }
    if (heard->ticket != from->ticket)
        return;
    from->is_hurried |= heard->kind == WORD_HURRY;
    from->is_waiting &= heard->kind != WORD_WITHDRAW;
    if (is_new && !self->turns)
        word_send(self, heard->from, (word){.kind = WORD_NOTED, .ticket = heard->ticket});
}

void convener_hear(wildfire *self, const word *heard)
{
    fellow *from = &self->fellows[heard->from];

    switch (heard->kind) {
    case WORD_ARRIVE:
    case WORD_HURRY:
        take_ticket(self, from, heard);
        /* A ticket that it has committed needs no excuse, which could overtake the subset. */
        if (from->is_waiting && excuse_itself(self, heard))
            from->is_waiting = false;
        break;
    case WORD_WITHDRAW:
        from->inward_count = 0; /* it has been left behind in vain, so next it is another's turn */
        take_ticket(self, from, heard);
        look_for_the_rest(self);
        break;
    case WORD_PAUSE:
        from->is_paused |= !is_before(heard->ticket, from->ticket);
        break;
    case WORD_ASK:
        from->has_asked = !excuse_itself(self, heard);
        break;
    case WORD_PASS:
        from->passed = MAX(from->passed, heard->round + 1);
        break;
    default:
        from->has_retired |= heard->kind == WORD_RETIRE;
        from->is_gone |= heard->kind == WORD_GONE;
    }
}
