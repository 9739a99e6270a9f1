/* The ends of all touches cut memory into atoms, which a touch covers wholly or not at all. The
 * touches are then replayed in order, with a history for each atom. */
#include "plan/waits.h"

#include <stdlib.h>

#include "plan/keys.h"

/* Steps and readings count from 1 here, so that zeroed memory means none. */
typedef struct history {
    uint32_t writer;
    size_t last_reading;
} history;

typedef struct reading {
    uint32_t reader;
    size_t previous;
} reading;

typedef struct replay {
    uint64_t *cuts;
    size_t cut_count;
    history *atoms;
    reading *readings;
    size_t reading_count;
    uint32_t *last_follower; /* by step */
    wait_list waits;
} replay;

static size_t atom_at(const replay *self, uint64_t cut)
{
    return keys_below(self->cuts, self->cut_count, cut);
}

static void add_wait(replay *self, uint32_t earlier, uint32_t later)
{
    if (!earlier || earlier == later || self->last_follower[earlier] == later)
        return;
    self->last_follower[earlier] = later;
    self->waits.pairs[self->waits.count++] = (wait_pair){earlier - 1, later - 1};
}

static void wait_for_history(replay *self, const history *atom, const touch *made)
{
    add_wait(self, atom->writer, made->step + 1);
    if (made->writes)
        for (size_t at = atom->last_reading; at; at = self->readings[at].previous)
            add_wait(self, self->readings[at].reader, made->step + 1);
}

static void replay_touch(replay *self, const touch *made, bool may_wait)
{
    size_t end = atom_at(self, made->end);

    for (size_t i = atom_at(self, made->begin); i < end; i++) {
        history *atom = &self->atoms[i];

        if (may_wait)
            wait_for_history(self, atom, made);
        if (made->writes) {
            *atom = (history){.writer = made->step + 1};
        } else {
            self->readings[++self->reading_count] = (reading){made->step + 1, atom->last_reading};
            atom->last_reading = self->reading_count;
        }
    }
}

static bool replay_prepare(replay *self, uint32_t step_count, const touch *touches, size_t count)
{
    size_t visits = 0;

    self->cuts = calloc(2 * count + 1, sizeof *self->cuts);
    if (!self->cuts)
        return false;
    for (size_t i = 0; i < count; i++) {
        self->cuts[2 * i] = touches[i].begin;
        self->cuts[2 * i + 1] = touches[i].end;
    }
    self->cut_count = keys_sort(self->cuts, 2 * count);
    for (size_t i = 0; i < count; i++)
        visits += atom_at(self, touches[i].end) - atom_at(self, touches[i].begin);

    self->atoms = calloc(self->cut_count + 1, sizeof *self->atoms);
    self->readings = calloc(visits + 1, sizeof *self->readings);
    self->last_follower = calloc((size_t)step_count + 1, sizeof *self->last_follower);
    /* A visit to an atom waits for one writer, and a read is waited for by one writer. */
    self->waits.pairs = calloc(2 * visits + 1, sizeof *self->waits.pairs);
    return self->atoms && self->readings && self->last_follower && self->waits.pairs;
}

bool waits_derive(const step *steps, uint32_t step_count, const touch *touches, size_t touch_count,
                  wait_list *out)
{
    replay self = {0};
    bool prepared = replay_prepare(&self, step_count, touches, touch_count);

    if (prepared) {
        for (size_t i = 0; i < touch_count; i++)
            replay_touch(&self, &touches[i], steps[touches[i].step].type != STEP_RECEIVE);
        *out = self.waits;
    } else {
        free(self.waits.pairs);
    }
    free(self.last_follower);
    free(self.readings);
    free(self.atoms);
    free(self.cuts);
    return prepared;
}
