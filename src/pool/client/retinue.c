/* What the client keeps for a group: its workers, its inner groups, and when the pool may pay. */
#include <stdlib.h>

#include "base/float_mode.h"
#include "base/hash.h"
#include "base/limits.h"
#include "plan/placement.h"
#include "pool/client/state.h"

enum {
    /* A call is offered to the pool if it lasts as long as so many openings. */
    OPENINGS_A_CALL = 10,
};

/* The least call that is offered lies between these. The second also prices the steps in a host. */
#define LEAST_BYTES (64 * KIB)
#define LONG_CALL_BYTES (16 * MIB)

/* ---- Costs ---- */

static plait_status predict(const placement *where, collective kind, algorithm method, size_t bytes,
                            double *seconds, fault *why)
{
    const demand need = {.kind = kind, .block_bytes = bytes, .wanted = ALGORITHM_ANY};

    if (method == ALGORITHM_ANY && plan_choose(where, &need, &method, why) != PLAIT_OK)
        return why->status;
    return plan_predict(where, &need, method, seconds, why);
}

/* On the host that has the most ranks. */
static plait_status price_hosts(const census *counts, double *byte_s, fault *why)
{
    int *hosts = calloc((size_t)counts->most, sizeof *hosts);
    placement *where = NULL;
    double in_s = 0, out_s = 0;
    plait_status status = hosts
                              ? placement_create(hosts, counts->most, counts->crowded, &where, why)
                              : fault_no_memory(why);

    if (status == PLAIT_OK &&
        !(status = predict(where, COLLECTIVE_REDUCE, ALGORITHM_ANY, LONG_CALL_BYTES, &in_s, why)))
        status = predict(where, COLLECTIVE_BROADCAST, ALGORITHM_ANY, LONG_CALL_BYTES, &out_s, why);
    *byte_s = (in_s + out_s) / LONG_CALL_BYTES;
    placement_free(where);
    free(hosts);
    return status;
}

/* It names plain algorithms, so that no search for a packing is set off. */
static plait_status price(retinue *self, fault *why)
{
    const placement *where = self->owner->cache.where;
    double call_s = 0;

    if (predict(where, COLLECTIVE_ALLREDUCE, ALGORITHM_DOUBLING, 8, &self->costs.tally_s, why) ||
        (retinue_shares_hosts(self) &&
         price_hosts(placement_census(where), &self->costs.host_byte_s, why)))
        return why->status;
    self->least_bytes = self->client->least_bytes;
    self->costs.are_borne = self->least_bytes > 0;
    if (self->costs.are_borne)
        return PLAIT_OK;
    for (self->least_bytes = LEAST_BYTES; self->least_bytes < LONG_CALL_BYTES;
         self->least_bytes *= 2) {
        if (predict(where, COLLECTIVE_ALLREDUCE, ALGORITHM_RING, self->least_bytes, &call_s, why))
            return why->status;
        if (call_s >= OPENINGS_A_CALL * self->costs.tally_s)
            break;
    }
    return PLAIT_OK;
}

/* ---- Time ---- */

static void on_review(chore *due)
{
    mandates_advance(OWNER_OF(due, retinue, review));
}

static void on_impatience(chore *due)
{
    mandates_advance(OWNER_OF(due, retinue, patience.ring));
}

/* While only strands run, nothing else would notice that the group has failed. */
static void look(lookout *watch, int64_t elapsed_ns)
{
    retinue *self = OWNER_OF(watch, retinue, watch);

    if (self->tenant && self->tenant->load)
        strands_watch(self->tenant, elapsed_ns);
    engine_defer(self->client->shared->core, &self->review);
}

/* ---- Life ---- */

/* A host's worker is its first rank. The placement numbers hosts in that order. */
static void find_workers(retinue *self)
{
    const placement *where = self->owner->cache.where;
    seat own = placement_seat(where, self->owner->rank);

    self->worker_count = placement_census(where)->hosts;
    self->worker = own.index == 0 ? own.host : -1;
}

retinue *retinue_create(pool_client *client, group *owner)
{
    retinue *self = malloc(sizeof *self);
    fault why;

    if (!self)
        return NULL;
    *self = (retinue){.client = client, .owner = owner, .least_bytes = SIZE_MAX};
    list_init(&self->mandates);
    list_init(&self->review.link);
    list_init(&self->watch.link);
    self->review.run = on_review;
    list_init(&self->patience.link);
    list_init(&self->patience.ring.link);
    self->patience.ring.run = on_impatience;
    self->watch.look = look;
    find_workers(self);
    if (self->worker_count < WORKERS_TO_GAIN || self->worker_count > WORKERS_MAX)
        return self;

    uint64_t mode = float_mode_enter();
    plait_status status = price(self, &why);
    float_mode_leave(mode);
    if (status == PLAIT_OK)
        return self;
    free(self);
    return NULL;
}

void retinue_ask(retinue *self)
{
    if (!self->tenant && self->worker >= 0)
        self->tenant = tenancy_create(self->client, hash_add(self->client->job, self->owner->id),
                                      self->worker, self->worker_count, &self->review);
}

/* With no ranks, it has all. The name tells it from its like on other hosts. */
static plait_status open_inner(retinue *self, const int *ranks, int count, int name,
                               uint32_t divisor, fault *why)
{
    group *owner = self->owner, *opened = &self->inner[self->inner_count];
    uint64_t id = hash_add(hash_add(owner->id, BORN_FOR_AGENT), (uint64_t)self->inner_count);
    group wanted = {.shared = owner->shared,
                    .id = hash_add(id, (uint64_t)name),
                    .size = count,
                    .is_inner = true,
                    .divisor = divisor};

    if (!ranks)
        wanted.cache = plans_open(placement_hold(owner->cache.where), owner->cache.speed,
                                  owner->cache.scratch_bytes);
    if (group_open(wanted, owner, ranks, opened, why) != PLAIT_OK)
        return why->status;
    self->inner_count++;
    scope_tie(owner->home, opened->home);
    return PLAIT_OK;
}

/* An average is divided once, by the whole group's size, where the hosts' sums meet. */
static plait_status open_tiers(retinue *self, fault *why)
{
    const group *owner = self->owner;
    const placement *where = owner->cache.where;
    int host = placement_seat(where, owner->rank).host;
    team near = placement_host(where, host, owner->rank);
    team workers = placement_lane(where, owner->rank);

    if (open_inner(self, near.ranks, near.count, host, 1, why) != PLAIT_OK)
        return why->status;
    return self->worker < 0
               ? PLAIT_OK
               : open_inner(self, workers.ranks, workers.count, 0, (uint32_t)owner->size, why);
}

plait_status retinue_muster(retinue *self, fault *why)
{
    scope *home = self->owner->home;

    if (!self->inner_count && (open_inner(self, NULL, self->owner->size, 0, 0, why) ||
                               (retinue_shares_hosts(self) && open_tiers(self, why))))
        scope_starve(home);
    if (!scope_failure(home))
        return PLAIT_OK;
    *why = *scope_failure(home);
    return why->status;
}

void retinue_end(retinue *self, const fault *why)
{
    for (int i = 0; i < self->inner_count; i++)
        group_end(&self->inner[i], why);
    mandates_advance(self);
}

void retinue_close(retinue *self)
{
    for (int i = 0; i < self->inner_count; i++)
        group_close(&self->inner[i]);
    list_remove(&self->review.link);
    list_remove(&self->patience.link);
    list_remove(&self->patience.ring.link);
    free(self);
}
