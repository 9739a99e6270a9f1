/* A subset's group, which lives for one all-reduce. Its plans are kept for the next time that the
 * same learners meet. */
#include "base/hash.h"
#include "group/wildfire/state.h"

static plans take_plans(wildfire *self, uint64_t members_hash)
{
    for (kept_plans *it = self->kept; it < self->kept + self->kept_count; it++) {
        if (it->members_hash == members_hash) {
            plans found = it->cache;

            memmove(it, it + 1, (size_t)(self->kept + --self->kept_count - it) * sizeof *it);
            return found;
        }
    }
    return (plans){0};
}

static void keep_plans(wildfire *self, uint64_t members_hash, plans *cache)
{
    if (self->kept_count == SUBSETS_KEPT)
        plans_close(&self->kept[--self->kept_count].cache);
    memmove(self->kept + 1, self->kept, (size_t)self->kept_count++ * sizeof *self->kept);
    self->kept[0] = (kept_plans){members_hash, *cache};
    *cache = (plans){0};
}

/* Writes the members, and returns their hash. */
static uint64_t list_members(const struct commit *given, int *members)
{
    uint64_t hash = 0;

    for (uint32_t i = 0; i < given->head.count; i++) {
        members[i] = (int)given->places[i].learner;
        hash = hash_add(hash, given->places[i].learner);
    }
    return hash;
}

static plait_status open_subset(wildfire *self, const struct commit *given, const int *members,
                                uint64_t members_hash, group *out, fault *why)
{
    const group *learners = self->learners;
    const group wanted = {.shared = learners->shared,
                          .id = given->head.subset,
                          .size = (int)given->head.count,
                          .timeout_ns = group_recovery_ns(learners),
                          .is_fleeting = true,
                          .traffic = learners->traffic,
                          .cache = take_plans(self, members_hash)};

    return group_open(wanted, learners, members, out, why);
}

static void close_subset(wildfire *self, group *done, uint64_t members_hash)
{
    group_end(done, &(fault){PLAIT_ERROR_PEER, "the round is over"});
    keep_plans(self, members_hash, &done->cache);
    group_close(done);
}

static void end_averaging(wildfire *self)
{
    const fault *failure = scope_failure(self->subset.home);
    bool has_mean = self->averaging.done && self->averaging.status == PLAIT_OK;

    if (!has_mean && failure->status == PLAIT_ERROR_TIMEOUT && !self->outcome.failure) {
        self->failure = *failure;
        self->outcome.failure = &self->failure;
    }
    self->outcome.count = has_mean ? self->subset.size : 0;
    self->outcome.was_spoilt = !has_mean;
    self->outcome.sent_bytes = self->averaging.collective.sent_bytes;
    list_remove(&self->averaged.link);
    close_subset(self, &self->subset, self->members_hash);
    learner_end_round(self);
}

static void on_averaged(chore *due)
{
    end_averaging(OWNER_OF(due, wildfire, averaged));
}

static void on_end(struct request *ended)
{
    wildfire *self = OWNER_OF(ended, wildfire, averaging);

    engine_defer(self->core, &self->averaged);
}

/* The others see only that a learner has dropped out. */
static void spoil(const wildfire *self, group *subset)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) has dropped out of the round",
                WHO(self->core, engine_rank(self->core)));
    scope_fail(subset->home, &why);
}

void averaging_begin(wildfire *self, const struct commit *given)
{
    const call mean = {.kind = COLLECTIVE_ALLREDUCE,
                       .send.base = self->round.weights,
                       .recv.base = self->round.mean,
                       .count = self->rules.count,
                       .dtype = self->rules.dtype,
                       .op = PLAIT_AVG};
    fault why;

    if (given->head.count < 2) {
        learner_end_round(self);
        return;
    }
    memcpy(&self->committed, given, sizeof given->head + given->head.count * sizeof(place));
    self->members_hash = list_members(given, self->members);
    if (open_subset(self, given, self->members, self->members_hash, &self->subset, &why)) {
        wildfire_end(self, &why);
        return;
    }
    self->doing = STAGE_AVERAGING;
    self->averaging = (struct request){0};
    if (request_collective(&self->subset, &mean, false, &self->averaging, &why) == PLAIT_OK) {
        self->averaging.ended = on_end;
        if (self->averaging.done)
            end_averaging(self);
    } else if (scope_failure(self->subset.home)) {
        end_averaging(self);
    } else {
        wildfire_end(self, &why);
    }
}

void averaging_decline(wildfire *self, const struct commit *given)
{
    uint64_t members_hash = list_members(given, self->scratch);
    group declined;
    fault why;

    if (open_subset(self, given, self->scratch, members_hash, &declined, &why) != PLAIT_OK) {
        wildfire_end(self, &why);
        return;
    }
    spoil(self, &declined);
    close_subset(self, &declined, members_hash);
}

void averaging_stop(wildfire *self)
{
    if (!self->averaging.done)
        spoil(self, &self->subset);
    end_averaging(self);
}

void averaging_open(wildfire *self)
{
    list_init(&self->averaged.link);
    self->averaged.run = on_averaged;
}

void averaging_close(wildfire *self)
{
    for (int i = 0; i < self->kept_count; i++)
        plans_close(&self->kept[i].cache);
}
