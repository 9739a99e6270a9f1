#include "group/plans.h"

#include <stdlib.h>

#include "base/hash.h"

plait_status plans_open(const int *hosts, int size, bool crowded, const tuning *grain, plans *out,
                        fault *why)
{
    placement *where = NULL;
    plait_status status = placement_create(hosts, size, crowded, &where, why);

    if (status != PLAIT_OK)
        return status;
    *out = (plans){.where = where, .scratch_bytes = grain->scratch_bytes};
    out->speed = placement_host_count(where) > 1 ? grain->across_hosts
                 : crowded                       ? grain->crowded_host
                                                 : grain->within_host;
    return PLAIT_OK;
}

void plans_close(plans *self)
{
    for (int i = 0; i < self->kept_count; i++)
        plan_release(self->kept[i]);
    placement_free(self->where);
}

void plan_release(plan *self)
{
    if (--self->holders == 0) {
        program_free(self->code);
        free(self);
    }
}

/* A slice is as long as gives chunks of the right size, unless its scratch would be too large. */
static size_t choose_slice(const plans *self, const schedule *steps)
{
    size_t bytes = self->speed.chunk_bytes * steps->pieces;
    double room = (double)self->scratch_bytes / self->speed.window;
    size_t unit = CACHE_LINE * steps->pieces;

    /* What is not used of the room covers each temporary's rounding. */
    room *= 0.95;
    if ((double)bytes * steps->scratch_blocks > room)
        bytes = (size_t)(room / steps->scratch_blocks);
    return bytes >= unit ? bytes / unit * unit : MAX(bytes / 8 * 8, 8);
}

static plait_status build(const plans *self, const int *members, int rank, plan_key key, plan **out,
                          fault *why)
{
    plan *built = calloc(1, sizeof *built);
    schedule *steps = NULL;
    plait_status status =
        built ? plan_build(self->where, rank, key, &steps, why) : fault_no_memory(why);

    if (status == PLAIT_OK) {
        built->key = key;
        built->slice_bytes = choose_slice(self, steps);
        built->digest = (uint32_t)hash_add(hash_add(0, key.method), built->slice_bytes);
        built->holders = 1;
        status = program_create(steps, members, &built->code, why);
    }
    if (status == PLAIT_OK)
        *out = built;
    else
        free(built);
    return status;
}

static bool same_key(plan_key a, plan_key b)
{
    return a.kind == b.kind && a.method == b.method && a.root == b.root && a.in_place == b.in_place;
}

static void evict_oldest(plans *self)
{
    plan *oldest = self->kept[--self->kept_count];

    if (self->latest[oldest->key.kind].chosen == oldest)
        self->latest[oldest->key.kind].chosen = NULL;
    plan_release(oldest);
}

static plait_status find_or_build(plans *self, const int *members, int rank, plan_key key,
                                  plan **out, fault *why)
{
    int at = 0;

    while (at < self->kept_count && !same_key(self->kept[at]->key, key))
        at++;
    if (at < self->kept_count) {
        *out = self->kept[at];
    } else {
        plait_status status = build(self, members, rank, key, out, why);

        if (status != PLAIT_OK)
            return status;
        if (self->kept_count == PLANS_KEPT)
            evict_oldest(self);
        at = self->kept_count++;
    }
    memmove(self->kept + 1, self->kept, (size_t)at * sizeof(plan *));
    self->kept[0] = *out;
    return PLAIT_OK;
}

plait_status plans_get(plans *self, const int *members, int rank, const demand *need, plan_key key,
                       plan **out, fault *why)
{
    choice *last = &self->latest[need->kind];
    bool same_need = last->chosen && last->need.block_bytes == need->block_bytes &&
                     last->need.pairwise == need->pairwise && last->need.ordered == need->ordered;

    key.method = same_need ? last->chosen->key.method : plan_choose(self->where, need);
    if (!same_need || !same_key(last->chosen->key, key)) {
        plan *found = NULL;
        plait_status status = find_or_build(self, members, rank, key, &found, why);

        if (status != PLAIT_OK)
            return status;
        *last = (choice){*need, found};
    }
    last->chosen->holders++;
    *out = last->chosen;
    return PLAIT_OK;
}
