#include "group/plans.h"

#include <stdlib.h>

#include "base/float_mode.h"
#include "base/hash.h"

/* Of a collective's scratch. The rest covers the rounding of each temporary. */
static const double PLANNED_SHARE = 0.95;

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
static void set_pace(const plans *self, const schedule *steps, const profile *described, plan *out)
{
    double bytes = (double)self->speed.chunk_bytes * steps->pieces;
    size_t unit = CACHE_LINE * steps->pieces;

    out->window = self->speed.window;
    if (self->speed.slice_bytes && bytes > (double)self->speed.slice_bytes)
        bytes = MAX(bytes / 4, (double)self->speed.slice_bytes);
    if (described->messages > 0) {
        bytes = MIN(described->slice_bytes, (double)FRAME_PAYLOAD_MAX / 4 * steps->pieces);
        out->window = MIN(described->window, WINDOW_MAX);
    }

    double room = PLANNED_SHARE * (double)self->scratch_bytes / out->window;
    size_t whole =
        (size_t)(bytes * steps->scratch_blocks > room ? room / steps->scratch_blocks : bytes);
    out->slice_bytes = whole >= unit ? whole / unit * unit : MAX(whole / 8 * 8, 8);
}

static plait_status build(const plans *self, const int *members, int rank, plan_key key, plan **out,
                          fault *why)
{
    plan *built = calloc(1, sizeof *built);
    schedule *steps = NULL;
    profile described;
    plait_status status =
        built ? plan_profile(self->where, key, &described, why) : fault_no_memory(why);

    if (status == PLAIT_OK)
        status = plan_build(self->where, rank, key, &steps, why);
    if (status == PLAIT_OK) {
        built->key = key;
        set_pace(self, steps, &described, built);
        built->digest =
            (uint32_t)hash_add(hash_add(described.digest, key.method), built->slice_bytes);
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
                     last->need.pairwise == need->pairwise && last->need.ordered == need->ordered &&
                     last->need.root == need->root && last->need.wanted == need->wanted;

    if (!same_need || last->chosen->key.in_place != key.in_place) {
        uint64_t mode = float_mode_enter(); /* or this rank might plan differently */
        plan *found = NULL;
        plait_status status = plan_choose(self->where, need, &key.method, why);

        if (status == PLAIT_OK)
            status = find_or_build(self, members, rank, key, &found, why);
        float_mode_leave(mode);
        if (status != PLAIT_OK)
            return status;
        *last = (choice){*need, found, -1};
    }
    last->chosen->holders++;
    *out = last->chosen;
    return PLAIT_OK;
}

int64_t plans_predict_ns(plans *self, collective kind)
{
    choice *last = &self->latest[kind];
    double seconds = 0;
    fault ignored;

    if (last->planned_ns >= 0)
        return last->planned_ns;

    uint64_t mode = float_mode_enter();
    bool is_known = !last->need.pairwise &&
                    plan_predict(self->where, &last->need, last->chosen->key.method, &seconds,
                                 &ignored) == PLAIT_OK &&
                    seconds < (double)FOREVER_NS / SECOND_NS;

    last->planned_ns = is_known ? nearest_whole(seconds * SECOND_NS) : 0;
    float_mode_leave(mode);
    return last->planned_ns;
}
