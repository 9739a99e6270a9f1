/* The leader's part in an agreement: it waits until every member has reported or is out, proposes
 * the survivors, and decides when they have all accepted. */
#include <stdlib.h>

#include "member/state.h"

/* Of two members that have lost each other, one must go. The accused is the likelier fault. */
enum {
    ACCUSER_WEIGHT = 2,
    ACCUSED_WEIGHT = 3,
};

static void inherit(agreement *self, uint64_t ballot, const uint8_t *value)
{
    if (ballot > self->inherited_ballot && ballot >> 32 <= (uint64_t)self->given.rank) {
        self->inherited_ballot = ballot;
        memcpy(self->inherited, value, value_bytes(self->given.size));
    }
}

/* Keeps those that this rank has not given up itself, and checks on them. */
static bool keep_suspects(agreement *self, delegate *from, const uint8_t *suspects)
{
    for (int i = 0; i < self->given.size; i++) {
        delegate *accused = &self->delegates[i];

        if (!set_has(suspects, i) || accused->is_out || accused == from || i == self->given.rank)
            continue;
        if (!from->suspects && !(from->suspects = calloc(1, set_bytes(self->given.size))))
            return false;
        if (!set_has(from->suspects, i))
            set_flip(from->suspects, i);
        if (!accused->was_doubted)
            engine_doubt(self->home->core, self->given.members[i]);
        accused->was_doubted = true;
    }
    return true;
}

/* Without memory it drops the report, and asks for it again. */
void leader_hear_report(agreement *self, const note_head *head, const uint8_t *body)
{
    delegate *from = &self->delegates[head->from];

    if (!keep_suspects(self, from, body + value_bytes(self->given.size)))
        return;
    from->has_reported = true;
    from->figure = head->figure;
    inherit(self, head->ballot, body);
}

/* ---- The value ---- */

/* Returns the survivor that has lost most others or was lost by them, or -1 if none has. */
static int find_odd_one(agreement *self, const uint8_t *survivors)
{
    int size = self->given.size, worst = -1;

    for (int i = 0; i < size; i++)
        self->delegates[i].conflicts *= !set_has(survivors, i);
    for (int i = 0; i < size; i++) {
        const uint8_t *suspects = set_has(survivors, i) ? self->delegates[i].suspects : NULL;

        for (int j = 0; suspects && j < size; j++) {
            if (set_has(suspects, j) && set_has(survivors, j)) {
                self->delegates[i].conflicts += ACCUSER_WEIGHT;
                self->delegates[j].conflicts += ACCUSED_WEIGHT;
            }
        }
    }
    for (int i = 0, most = 1; i < size; i++) {
        if (set_has(survivors, i) && self->delegates[i].conflicts >= most)
            most = self->delegates[worst = i].conflicts;
    }
    return worst;
}

static void draft(agreement *self)
{
    uint8_t *survivors = value_set_of(self, self->draft, SET_SURVIVORS);
    uint32_t least = self->given.figure;

    memset(self->draft, 0, value_bytes(self->given.size));
    for (int i = 0; i < self->given.size; i++) {
        if (!self->delegates[i].is_out)
            set_flip(survivors, i);
        else if (self->delegates[i].is_spared)
            set_flip(value_set_of(self, self->draft, SET_SPARED), i);
        else if (engine_fate(self->home->core, self->given.members[i]) == FATE_EXITED)
            set_flip(value_set_of(self, self->draft, SET_EXITED), i);
    }
    for (int odd; (odd = find_odd_one(self, survivors)) >= 0;)
        set_flip(survivors, odd);
    for (int i = 0; i < self->given.size; i++) {
        if (set_has(survivors, i) && is_before(self->delegates[i].figure, least))
            least = self->delegates[i].figure;
    }
    if (self->has_left_figure && is_before(self->left_figure, least))
        least = self->left_figure;
    store_u32(self->draft, least);
}

/* ---- Rounds ---- */

/* An earlier leader's value may have been decided, so it stands, and all that are left accept it.
 */
static bool must_accept(const agreement *self, int member)
{
    return member != self->given.rank && !self->delegates[member].is_out &&
           (self->inherited_ballot ||
            set_has(value_set_of(self, self->proposed, SET_SURVIVORS), member));
}

void leader_remind(agreement *self)
{
    for (int i = 0; i < self->given.size; i++) {
        if (i != self->given.rank && !self->delegates[i].is_out && !self->delegates[i].has_reported)
            agreement_send(self, i, NOTE_ASK);
        else if (self->own_ballot && must_accept(self, i) && !self->delegates[i].has_accepted)
            agreement_send(self, i, NOTE_PROPOSE);
    }
}

static void take_the_lead(agreement *self)
{
    delegate *own = &self->delegates[self->given.rank];

    own->has_reported = true;
    own->figure = self->given.figure;
    inherit(self, self->accepted_ballot, self->accepted);
    leader_remind(self);
}

static bool has_heard_all(const agreement *self)
{
    for (int i = 0; i < self->given.size; i++) {
        const delegate *it = &self->delegates[i];

        if (!it->is_out &&
            (!it->has_reported || engine_doubts(self->home->core, self->given.members[i])))
            return false;
    }
    return true;
}

static void propose(agreement *self)
{
    self->own_ballot = MAX(self->own_ballot, (uint64_t)(self->given.rank + 1) << 32) + 1;
    memcpy(self->proposed, self->draft, value_bytes(self->given.size));
    for (int i = 0; i < self->given.size; i++)
        self->delegates[i].has_accepted = false;
    leader_remind(self);
}

static void decide(agreement *self)
{
    for (int i = 0; i < self->given.size; i++) {
        if (must_accept(self, i) && !self->delegates[i].has_accepted)
            return;
    }
    for (int i = 0; i < self->given.size; i++) {
        if (i != self->given.rank && !self->delegates[i].is_out)
            agreement_send(self, i, NOTE_DECIDE);
    }
    agreement_conclude(self, self->proposed);
}

/* A value of its own is dropped for a new one if a survivor fails before it has accepted. */
void leader_advance(agreement *self)
{
    size_t bytes = value_bytes(self->given.size);

    if (!self->delegates[self->given.rank].has_reported)
        take_the_lead(self);
    if (!has_heard_all(self))
        return;
    if (self->inherited_ballot)
        memcpy(self->draft, self->inherited, bytes);
    else
        draft(self);
    if (!self->inherited_ballot &&
        !agreement_has_quorum(self, value_set_of(self, self->draft, SET_SURVIVORS))) {
        agreement_lack_quorum(self);
        return;
    }
    if (!self->own_ballot || memcmp(self->draft, self->proposed, bytes) != 0)
        propose(self);
    decide(self);
}
