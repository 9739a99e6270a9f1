#include "wildfire/camp.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "support/check.h"
#include "support/seed.h"

static int64_t now_ns(const learner *self)
{
    return cluster_now_ns(self->in->job.net);
}

static void begin_round(void *subject)
{
    learner *self = subject;
    const wildfire_round wanted = {
        (uint64_t)self->round_count, self->weights,     self->mean, now_ns(self),
        self->period_ns / 16,        self->in->limit_ns};

    if (self->is_dead)
        return;
    self->asked_ns = now_ns(self);
    wildfire_begin(self->fire, &wanted);
    cluster_wake(self->in->job.net, self->rank);
}

static void train(learner *self, int64_t duration_ns)
{
    camp *in = self->in;

    if (self->round_count < self->rounds_wanted && self->status == PLAIT_OK) {
        duration_ns += (int64_t)seed_below(&in->draws, (uint64_t)in->jitter_ns + 1);
        cluster_schedule(in->job.net, now_ns(self) + duration_ns, begin_round, self);
        return;
    }
    wildfire_retire(self->fire);
    self->is_done = true;
    self->retired_ns = now_ns(self);
    cluster_wake(in->job.net, self->rank);
}

static void on_match(chore *due)
{
    learner *self = OWNER_OF(due, learner, on_match);

    self->longest_match_ns = MAX(self->longest_match_ns, now_ns(self) - self->asked_ns);
}

/* In `ready`, one that has found nobody tries again after a step, as the library does. */
static void on_round(chore *due)
{
    learner *self = OWNER_OF(due, learner, on_round);
    const wildfire_outcome *result = wildfire_result(self->fire);
    bool is_overdue = result->count == 1 && self->in->mode == PLAIT_WILDFIRE_READY;

    self->status = result->failure ? result->failure->status : PLAIT_OK;
    self->round_count++;
    self->spoilt_count += result->was_spoilt;
    self->average_count += result->count > 1;
    if (result->count > 1)
        memcpy(self->weights, self->mean, sizeof self->mean);
    for (int i = 0; i < result->count; i++)
        self->in->met[self->rank] |= UINT32_C(1) << result->members[i];
    train(self, is_overdue ? self->period_ns / 8 : self->period_ns);
}

camp *camp_draw(uint64_t seed, int size, plait_wildfire_mode mode, int rounds)
{
    camp *self = calloc(1, sizeof *self);

    assert_non_null(self);
    self->draws = hash_add(3, seed);
    rig_draw(seed, size ? size : 1 + (int)seed_below(&self->draws, 12), &self->job);
    self->mode = mode;
    self->group_size = 2 + (int)seed_below(&self->draws, 4);
    self->jitter_ns = 20 * MILLISECOND_NS;
    self->limit_ns = 200 * MILLISECOND_NS;
    for (int rank = 0; rank < self->job.size; rank++) {
        learner *it = &self->learners[rank];

        *it = (learner){
            .in = self, .rank = rank, .period_ns = 40 * MILLISECOND_NS, .rounds_wanted = rounds};
        for (int i = 0; i < WEIGHTS; i++)
            it->weights[i] = (double)seed_below(&self->draws, 2001) - 1000;
    }
    return self;
}

void camp_start(camp *self)
{
    fault why;

    rig_start(&self->job);
    for (learner *it = self->learners; it < self->learners + self->job.size; it++) {
        const wildfire_rules rules = {self->mode,    self->group_size, self->job.seed, WEIGHTS,
                                      PLAIT_FLOAT64, &it->on_match,    &it->on_round};

        it->on_match.run = on_match;
        it->on_round.run = on_round;
        list_init(&it->on_match.link);
        list_init(&it->on_round.link);
        assert_ok(wildfire_create(&self->job.jobs[it->rank], &rules, &it->fire, &why), why);
    }
    for (learner *it = self->learners; it < self->learners + self->job.size; it++)
        train(it, it->period_ns);
}

static bool is_over(const camp *self)
{
    for (const learner *it = self->learners; it < self->learners + self->job.size; it++) {
        if (!it->is_done && !it->is_dead)
            return false;
    }
    return true;
}

void camp_run(camp *self, int64_t until_ns)
{
    cluster *net = self->job.net;

    while (!is_over(self) && cluster_now_ns(net) < until_ns) {
        if (!cluster_step(net) || cluster_now_ns(net) > 1000 * SECOND_NS)
            fail_msg("seed %" PRIu64 ": the learners hang", self->job.seed);
    }
}

void camp_kill(camp *self, int rank)
{
    self->learners[rank].is_dead = true;
    cluster_kill(self->job.net, rank);
}

void camp_free(camp *self)
{
    for (learner *it = self->learners; it < self->learners + self->job.size; it++) {
        wildfire_end(it->fire, &(fault){PLAIT_ERROR_ABORTED, "the test is over"});
        wildfire_free(it->fire);
    }
    rig_stop(&self->job);
    free(self);
}

double camp_mean(const camp *self, int index)
{
    double sum = 0, count = 0;

    for (const learner *it = self->learners; it < self->learners + self->job.size; it++) {
        sum += it->is_dead ? 0 : it->weights[index];
        count += !it->is_dead;
    }
    return sum / count;
}

double camp_spread(const camp *self)
{
    double sum = 0;

    for (int i = 0; i < WEIGHTS; i++) {
        double mean = camp_mean(self, i);

        for (const learner *it = self->learners; it < self->learners + self->job.size; it++)
            sum += it->is_dead ? 0 : (it->weights[i] - mean) * (it->weights[i] - mean);
    }
    return sqrt(sum / self->job.size);
}
