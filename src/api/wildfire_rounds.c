/* Wildfire in a training loop: when rounds are due, and what they do to the weights. */
#include <math.h>
#include <stdlib.h>

#include "api/wildfire.h"
#include "io/clock.h"
#include "reduce/drift.h"

/* In `ready`, a learner waits for a whole subset for this part of the time that it has trained
 * since its last round. Learners of one speed come within that; waiting longer would only stall
 * them. */
enum {
    TRAINING_TO_PATIENCE = 16
};

static size_t bytes_of(const plait_wildfire *self)
{
    return self->count * dtype_size(self->dtype);
}

static bool has_ended(const void *rounds)
{
    return !wildfire_is_busy(rounds);
}

static plait_status wildfire_check(const plait_wildfire *self, const void *weights,
                                   const char *name)
{
    if (!self || (!weights && self->count))
        return refuse("%s: %s is NULL", name, self ? "weights" : "fire");
    if (session_is_inherited(self->learners->owner))
        return refuse_child(name);
    if (progress_is_own_thread(self->learners->owner->driver))
        return refuse("%s: a callback must not wait", name);
    if (!self->everyone)
        return fault_set(&last_error, PLAIT_ERROR_ABORTED, "%s: this learner has dropped out",
                         name);
    return self->has_finished ? refuse("%s: this learner has finished", name) : PLAIT_OK;
}

/* ---- Rounds ---- */

static void begin(plait_wildfire *self, const void *weights)
{
    const plait_wildfire_config *config = &self->config;
    bool is_stale =
        config->max_staleness && self->figures.staleness >= (uint64_t)config->max_staleness;
    int64_t limit_ns = config->max_wait_ms * MILLISECOND_NS, now_ns = 0;

    if (self->snapshot && self->count)
        weights = memcpy(self->snapshot, weights, bytes_of(self));
    comm_lock(self->learners);
    self->asked_ns = now_ns = clock_now_ns();

    const wildfire_round wanted = {
        .number = self->round++,
        .weights = weights,
        .mean = self->mean,
        .now_ns = now_ns,
        .patience_ns = MIN((now_ns - self->begun_ns) / TRAINING_TO_PATIENCE, limit_ns / 2),
        .limit_ns = is_stale ? self->learners->inner.timeout_ns : limit_ns};
    wildfire_begin(self->rounds, &wanted);
    progress_hand_over(self->learners->owner->driver);
    comm_unlock(self->learners);
    self->is_open = true;
    self->begun_ns = now_ns;
    self->snapshot_steps = self->figures.steps;
}

static void count_round(plait_wildfire *self, const wildfire_outcome *result)
{
    wildfire_figures *figures = &self->figures;
    int64_t matched_ns = list_is_empty(&self->on_match.link) ? self->matched_ns : clock_now_ns();

    memcpy(self->members, result->members, (size_t)result->count * sizeof *self->members);
    self->member_count = result->count;
    figures->rounds++;
    figures->rounds_alone += result->count == 1;
    figures->rounds_spoilt += result->was_spoilt;
    figures->sent_bytes += result->sent_bytes;
    figures->longest_match_ns =
        MAX(figures->longest_match_ns, (uint64_t)(matched_ns - self->asked_ns));
    if (result->count > 1)
        figures->staleness = figures->steps - self->snapshot_steps;
    /* Only `ready` can try again, since the other modes number their rounds. The others may be at a
     * barrier for long, so it does so ever more rarely. */
    bool retries = result->count == 1 && self->config.mode == PLAIT_WILDFIRE_READY;
    self->retry_gap = retries ? MIN(MAX(2 * self->retry_gap, 1), (uint64_t)self->config.period) : 0;
    self->retry_step = retries && self->retry_gap < (uint64_t)self->config.period
                           ? figures->steps + self->retry_gap
                           : 0;
}

static plait_status apply(plait_wildfire *self, void *weights)
{
    if (!self->is_open)
        return PLAIT_OK;
    comm_lock(self->learners);
    comm_await(self->learners, has_ended, self->rounds, FOREVER_NS);

    const wildfire_outcome *result = wildfire_result(self->rounds);
    plait_status status = result->failure ? result->failure->status : PLAIT_OK;
    if (status != PLAIT_OK)
        fault_write(&last_error, status, "wildfire: %s", result->failure->text);
    count_round(self, result);
    comm_unlock(self->learners);
    self->is_open = false;
    if (self->member_count > 1 && self->snapshot)
        drift_add(weights, self->snapshot, self->mean, self->count, self->dtype);
    else if (self->member_count > 1 && self->count)
        memcpy(weights, self->mean, bytes_of(self));
    return status;
}

static bool may_apply(const plait_wildfire *self)
{
    if (!self->is_open || session_is_inherited(self->learners->owner))
        return false;
    comm_lock(self->learners);

    bool is_there = has_ended(self->rounds);
    comm_unlock(self->learners);
    return is_there;
}

int plait_wildfire_step(plait_wildfire *fire)
{
    if (!fire || fire->has_finished)
        return 0;

    wildfire_figures *figures = &fire->figures;
    figures->steps++;
    figures->staleness++;
    figures->most_staleness = MAX(figures->most_staleness, figures->staleness);

    bool is_due = figures->steps % (uint64_t)fire->config.period == 0 ||
                  (figures->steps == fire->retry_step && !fire->is_open);
    fire->only_applies = !is_due && may_apply(fire);
    return is_due || fire->only_applies;
}

static plait_status advance(plait_wildfire *self, void *weights, bool begins)
{
    int64_t called_ns = clock_now_ns();
    plait_status status = apply(self, weights);

    if (status == PLAIT_OK && begins)
        begin(self, weights);
    if (status == PLAIT_OK && begins && !self->snapshot) {
        status = apply(self, weights);
        self->begun_ns = clock_now_ns();
    }
    self->only_applies = false;
    self->figures.waited_ns += (uint64_t)(clock_now_ns() - called_ns);
    return status;
}

plait_status plait_wildfire_average(plait_wildfire *fire, void *weights)
{
    plait_status status = wildfire_check(fire, weights, "wildfire_average");

    return status != PLAIT_OK ? status : advance(fire, weights, !fire->only_applies);
}

plait_status plait_wildfire_wait(plait_wildfire *fire, void *weights)
{
    plait_status status = wildfire_check(fire, weights, "wildfire_wait");

    return status != PLAIT_OK ? status : advance(fire, weights, false);
}

/* ---- All learners ---- */

/* Gives their mean. The sums are of squared distances from it, and of those that are still
 * training. */
static plait_status try_census(plait_wildfire *self, const void *weights, void *mean,
                               double sums[2])
{
    plait_status status =
        plait_allreduce(self->everyone, weights, mean, self->count, self->dtype, PLAIT_AVG, NULL);

    if (status != PLAIT_OK)
        return status;
    sums[0] = drift_squared(weights, mean, self->count, self->dtype);
    sums[1] = !self->has_finished;
    return plait_allreduce(self->everyone, sums, sums, 2, PLAIT_FLOAT64, PLAIT_SUM, NULL);
}

static bool is_others_fault(const plait_wildfire *self, plait_status status)
{
    comm_lock(self->everyone);

    bool is_own = self->everyone->was_aborted_here || self->everyone->owner->leaving;
    comm_unlock(self->everyone);
    return !is_own && (status == PLAIT_ERROR_PEER || status == PLAIT_ERROR_ABORTED);
}

/* A learner that fails here leaves at once, so that the others can go on without it. */
static plait_status take_census(plait_wildfire *self, const void *weights, void *mean,
                                double sums[2])
{
    plait_status status = PLAIT_OK;

    while ((status = try_census(self, weights, mean, sums)) != PLAIT_OK &&
           is_others_fault(self, status)) {
        plait_comm *survivors = NULL;

        if ((status = plait_shrink(self->everyone, &survivors)) != PLAIT_OK)
            break;
        comm_lock(self->learners);
        /* An abort may have come between the two. */
        if (self->learners->was_aborted_here)
            comm_fail(survivors, "has aborted the group", false);
        comm_unlock(self->learners);
        plait_finalize(self->everyone);
        self->everyone = survivors;
    }
    if (status == PLAIT_OK)
        return PLAIT_OK;

    fault cause = last_error;
    plait_finalize(self->everyone);
    self->everyone = NULL;
    comm_lock(self->learners);
    wildfire_end(self->rounds, &cause);
    progress_hand_over(self->learners->owner->driver);
    comm_unlock(self->learners);
    return fault_set(&last_error, status, "wildfire: %s", cause.text);
}

plait_status plait_wildfire_spread(plait_wildfire *fire, const void *weights, double *spread)
{
    plait_status status = spread ? wildfire_check(fire, weights, "wildfire_spread")
                                 : refuse("wildfire_spread: spread is NULL");
    double sums[2] = {0, 0};

    if (status != PLAIT_OK)
        return status;

    /* A round that is open has the usual buffer. */
    void *mean = fire->is_open ? malloc(bytes_of(fire) + 1) : fire->mean;
    if (!mean)
        return fault_no_memory(&last_error);
    comm_lock(fire->learners);
    wildfire_pause(fire->rounds);
    comm_unlock(fire->learners);
    status = take_census(fire, weights, mean, sums);
    if (mean != fire->mean)
        free(mean);
    if (status == PLAIT_OK)
        *spread = sqrt(sums[0] / plait_size(fire->everyone));
    return status;
}

static void list_everyone(plait_wildfire *self)
{
    const group *left = &self->everyone->inner, *all = &self->learners->inner;

    self->member_count = 0;
    for (int i = 0; i < all->size && self->member_count < left->size; i++) {
        if (all->members[i] == left->members[self->member_count])
            self->members[self->member_count++] = i;
    }
}

/* Meanwhile it takes part whenever the others ask for the spread. */
plait_status plait_wildfire_finish(plait_wildfire *fire, void *weights)
{
    plait_status status = wildfire_check(fire, weights, "wildfire_finish");
    double sums[2] = {0, 1};

    if (status != PLAIT_OK || (status = apply(fire, weights)) != PLAIT_OK)
        return status;
    comm_lock(fire->learners);
    wildfire_retire(fire->rounds);
    progress_hand_over(fire->learners->owner->driver);
    comm_unlock(fire->learners);
    fire->has_finished = true;
    while (status == PLAIT_OK && sums[1] > 0)
        status = take_census(fire, weights, fire->mean, sums);
    if (status != PLAIT_OK)
        return status;
    if (fire->count)
        memcpy(weights, fire->mean, bytes_of(fire));
    list_everyone(fire);
    fire->figures.staleness = 0;
    return PLAIT_OK;
}
