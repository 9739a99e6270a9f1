#include "plan/survey.h"

#include <stdlib.h>

#include "base/units.h"
#include "plan/cost.h"
#include "plan/terrain.h"

/* The longest chains that lead to a step. */
typedef struct mark {
    double path_s, latency_s;
    uint32_t waits_ended;
    int rank;
} mark;

typedef struct survey {
    const placement *where;
    schedule **schedules;
    size_t *first_marks; /* by rank */
    mark *marks;
    size_t *ready, ready_count;
    profile found;
    double *arc_seconds;
} survey;

static void pass_on(survey *self, mark from, int rank, uint32_t index)
{
    const step *next = &self->schedules[rank]->steps[index];
    mark *to = &self->marks[self->first_marks[rank] + index];

    to->path_s = MAX(to->path_s, from.path_s);
    to->latency_s = MAX(to->latency_s, from.latency_s);
    if (++to->waits_ended == next->wait_count + (next->type == STEP_RECEIVE))
        self->ready[self->ready_count++] = self->first_marks[rank] + index;
}

static void follow_send(survey *self, const step *send, mark sent)
{
    const terrain *ground = placement_terrain(self->where);
    int from = placement_seat(self->where, sent.rank).host;
    int to = placement_seat(self->where, send->peer).host;
    const inflow *receives = self->schedules[send->peer]->inflows;
    double blocks = span_blocks(send->part);

    if (from == to) {
        sent.latency_s += cost_near_hop_s();
    } else {
        way taken = terrain_way(ground, from, to, send->way);

        terrain_load(ground, taken, blocks, self->arc_seconds);
        sent.path_s += 8 * blocks / taken.rate_bps;
        sent.latency_s += cost_way_s(taken);
    }
    while (receives->peer != sent.rank)
        receives++;
    pass_on(self, sent, send->peer, receives->steps[send->ordinal]);
}

static void follow(survey *self)
{
    for (size_t i = 0; i < self->ready_count; i++) {
        mark at = self->marks[self->ready[i]];
        const step *now =
            &self->schedules[at.rank]->steps[self->ready[i] - self->first_marks[at.rank]];

        self->found.path_s = MAX(self->found.path_s, at.path_s);
        self->found.latency_s = MAX(self->found.latency_s, at.latency_s);
        if (now->type == STEP_SEND)
            follow_send(self, now, at);
        for (uint32_t k = 0; k < now->follower_count; k++)
            pass_on(self, at, at.rank, now->followers[k]);
    }
}

static void start(survey *self, int size)
{
    double all_messages = 0, all_blocks = 0;

    for (int rank = 0; rank < size; rank++) {
        const schedule *plan = self->schedules[rank];
        double far_messages = 0, near_messages = 0;

        for (uint32_t i = 0; i < plan->step_count; i++) {
            const step *each = &plan->steps[i];
            bool moves = each->type == STEP_SEND || each->type == STEP_RECEIVE;
            bool far = moves && placement_seat(self->where, each->peer).host !=
                                    placement_seat(self->where, rank).host;

            self->marks[self->first_marks[rank] + i].rank = rank;
            if (!each->wait_count && each->type != STEP_RECEIVE)
                self->ready[self->ready_count++] = self->first_marks[rank] + i;
            far_messages += far;
            near_messages += moves && !far;
            all_blocks += far ? span_blocks(each->part) : 0;
        }
        all_messages += far_messages;
        self->found.messages = MAX(self->found.messages, (far_messages + near_messages / 16) / 2);
    }
    self->found.message_blocks = all_blocks / all_messages;
}

static plait_status build_all(survey *self, plan_key key, int size, fault *why)
{
    for (int rank = 0; rank < size; rank++) {
        plait_status status = plan_build(self->where, rank, key, &self->schedules[rank], why);

        if (status != PLAIT_OK)
            return status;
        self->first_marks[rank + 1] = self->first_marks[rank] + self->schedules[rank]->step_count;
    }
    self->marks = calloc(self->first_marks[size] + 1, sizeof *self->marks);
    self->ready = calloc(self->first_marks[size] + 1, sizeof *self->ready);
    return self->marks && self->ready ? PLAIT_OK : fault_no_memory(why);
}

plait_status survey_describe(const placement *where, plan_key key, profile *out,
                             double *arc_seconds, fault *why)
{
    int size = placement_census(where)->size;
    survey self = {.where = where,
                   .schedules = calloc((size_t)size, sizeof(schedule *)),
                   .first_marks = calloc((size_t)size + 1, sizeof(size_t)),
                   .arc_seconds = arc_seconds};
    plait_status status = self.schedules && self.first_marks ? build_all(&self, key, size, why)
                                                             : fault_no_memory(why);

    if (status == PLAIT_OK) {
        start(&self, size);
        follow(&self);
        *out = self.found;
    }
    for (int rank = 0; self.schedules && rank < size; rank++)
        schedule_free(self.schedules[rank]);
    free(self.ready);
    free(self.marks);
    free(self.first_marks);
    free(self.schedules);
    return status;
}
