/* Making and freeing a plait_wildfire, and what it tells of itself. */
#include "api/wildfire.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/config.h"
#include "base/hash.h"
#include "group/wildfire/subsets.h"
#include "io/clock.h"

CONFIG_ENDS_WITH(plait_wildfire_config, max_staleness);
static const config_form form = {sizeof(plait_wildfire_config), 40, "PLAIT_WILDFIRE_CONFIG_INIT"};

static plait_status read_config(const plait_wildfire_config *given, plait_wildfire_config *out)
{
    *out = (plait_wildfire_config)PLAIT_WILDFIRE_CONFIG_INIT;
    if (config_read(given, form, out, &last_error) != PLAIT_OK)
        return PLAIT_ERROR_ARGUMENT;
    if ((unsigned)out->mode > PLAIT_WILDFIRE_RANDOM)
        return refuse("%d is not a plait_wildfire_mode", (int)out->mode);
    if (out->group_size < 2 || out->group_size > SUBSET_MAX)
        return refuse("group_size is %d; give 2 to %d", out->group_size, SUBSET_MAX);
    if (out->period < 1 || out->max_wait_ms < 1)
        return refuse("%s is %d; give 1 or more", out->period < 1 ? "period" : "max_wait_ms",
                      out->period < 1 ? out->period : out->max_wait_ms);
    if (out->max_staleness < 0)
        return refuse("max_staleness is %d; give 0 or more", out->max_staleness);
    return PLAIT_OK;
}

static plait_status allocate(plait_wildfire *self, int size)
{
    size_t element_bytes = dtype_size(self->dtype);

    if (!element_bytes || dtype_is_integer(self->dtype))
        return refuse("the weights must be of a floating-point type");
    if (self->count > BUFFER_BYTES_MAX / element_bytes)
        return refuse("a count of %zu elements reaches past 64 TiB; is it negative?", self->count);
    self->mean = malloc(self->count * element_bytes + 1);
    self->snapshot = self->config.overlap ? malloc(self->count * element_bytes + 1) : NULL;
    self->members = calloc((size_t)size, sizeof *self->members);
    return self->mean && self->members && (self->snapshot || !self->config.overlap)
               ? PLAIT_OK
               : fault_no_memory(&last_error);
}

static plait_status open_copy(plait_comm *comm, uint64_t id, bool is_for_all, plait_comm **out)
{
    const group *parent = &comm->inner;
    const group wanted = {.shared = parent->shared,
                          .id = id,
                          .size = parent->size,
                          .timeout_ns = parent->timeout_ns,
                          .traffic = parent->traffic,
                          .is_elastic = is_for_all,
                          .is_inner = true,
                          .patron = parent->id};
    plait_comm *made = calloc(1, sizeof *made);
    plait_status status = made ? group_open(wanted, parent, NULL, &made->inner, &last_error)
                               : fault_no_memory(&last_error);

    return comm_adopt(comm->owner, made, ORIGIN_SUBGROUP, status, out);
}

static void note_match(chore *due)
{
    OWNER_OF(due, plait_wildfire, on_match)->matched_ns = clock_now_ns();
}

static void announce(chore *due)
{
    progress_announce(OWNER_OF(due, plait_wildfire, on_round)->learners->owner->driver);
}

static plait_status open_groups(plait_wildfire *self, plait_comm *comm)
{
    const plait_wildfire_config *config = &self->config;
    const wildfire_rules rules = {config->mode, config->group_size, config->seed,   self->count,
                                  self->dtype,  &self->on_match,    &self->on_round};

    comm_lock(comm);

    uint64_t id = hash_add(hash_add(comm->inner.id, BORN_FOR_WILDFIRE), comm->fire_count++);
    plait_status status = session_check_present(comm->owner, &last_error);
    if (status == PLAIT_OK)
        status = open_copy(comm, id, false, &self->learners);
    if (status == PLAIT_OK)
        status = open_copy(comm, hash_add(id, BORN_FOR_WILDFIRE), true, &self->everyone);
    if (status == PLAIT_OK)
        status = wildfire_create(&self->learners->inner, &rules, &self->rounds, &last_error);
    comm_unlock(comm);
    return status;
}

/* The greatest of each setting and of its complement give its range. It is a barrier too. */
static plait_status compare_settings(plait_wildfire *self)
{
    static const char *const names[] = {"count", "dtype", "mode", "group_size", "seed"};
    const plait_wildfire_config *config = &self->config;
    uint64_t ranges[2][COUNT_OF(names)] = {
        {self->count, self->dtype, config->mode, (uint64_t)config->group_size, config->seed}};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        ranges[1][i] = ~ranges[0][i];

    plait_status status = plait_allreduce(self->everyone, ranges, ranges, 2 * COUNT_OF(names),
                                          PLAIT_UINT64, PLAIT_MAX, NULL);
    for (size_t i = 0; status == PLAIT_OK && i < COUNT_OF(names); i++) {
        if (ranges[0][i] != ~ranges[1][i])
            status = fault_set(&last_error, PLAIT_ERROR_MISMATCH,
                               "the learners differ in %s, from %" PRIu64 " to %" PRIu64, names[i],
                               ~ranges[1][i], ranges[0][i]);
    }
    /* One that has finished waits for as long as the others train. */
    return status == PLAIT_OK ? plait_set_timeout(self->everyone, PLAIT_NO_TIMEOUT) : status;
}

plait_status plait_wildfire_create(plait_comm *comm, size_t count, plait_dtype dtype,
                                   const plait_wildfire_config *config, plait_wildfire **fire)
{
    if (!comm || !fire)
        return refuse("wildfire_create: %s is NULL", comm ? "fire" : "comm");
    if (session_is_inherited(comm->owner))
        return refuse_child("wildfire_create");

    plait_wildfire *self = calloc(1, sizeof *self);
    plait_status status = self ? read_config(config, &self->config) : fault_no_memory(&last_error);
    if (self) {
        self->count = count;
        self->dtype = dtype;
        self->on_round.run = announce;
        self->on_match.run = note_match;
        list_init(&self->on_round.link);
        list_init(&self->on_match.link);
    }
    if (status != PLAIT_OK || (status = allocate(self, comm->inner.size)) != PLAIT_OK ||
        (status = open_groups(self, comm)) != PLAIT_OK ||
        (status = compare_settings(self)) != PLAIT_OK) {
        fault cause = last_error;

        plait_wildfire_free(self);
        return fault_set(&last_error, status, "wildfire_create: %s", cause.text);
    }
    self->members[self->member_count++] = comm->inner.rank;
    self->begun_ns = clock_now_ns();
    *fire = self;
    return PLAIT_OK;
}

void plait_wildfire_free(plait_wildfire *fire)
{
    if (!fire || (fire->learners && session_is_inherited(fire->learners->owner)))
        return;
    if (fire->learners && fire->rounds) {
        comm_lock(fire->learners);
        wildfire_end(fire->rounds, &(fault){PLAIT_ERROR_ABORTED, "it has been freed"});
        wildfire_free(fire->rounds);
        progress_hand_over(fire->learners->owner->driver);
        list_remove(&fire->on_round.link);
        list_remove(&fire->on_match.link);
        comm_unlock(fire->learners);
    }
    plait_finalize(fire->everyone);
    plait_finalize(fire->learners);
    free(fire->members);
    free(fire->snapshot);
    free(fire->mean);
    free(fire);
}

plait_status plait_wildfire_seek(plait_wildfire *fire, uint64_t steps)
{
    if (!fire)
        return refuse("wildfire_seek: fire is NULL");
    if (fire->figures.rounds || fire->is_open)
        return refuse("wildfire_seek: this learner has begun a round; seek before that");
    fire->figures.steps = steps;
    fire->round = steps / (uint64_t)fire->config.period;
    return PLAIT_OK;
}

int plait_wildfire_members(const plait_wildfire *fire, int *ranks, int capacity)
{
    for (int i = 0; fire && ranks && i < MIN(capacity, fire->member_count); i++)
        ranks[i] = fire->members[i];
    return fire ? fire->member_count : 0;
}
