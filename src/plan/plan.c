/* Predicts how long each algorithm takes, and chooses. */
#include "plan/plan.h"

#include <stdlib.h>

#include "base/units.h"
#include "plan/planner.h"
#include "plan/survey.h"
#include "plan/terrain.h"

enum {
    /* A larger group's ring or tree is priced from averages over the fabric. */
    SURVEYED_RANKS_MAX = 128,
    /* Shorter blocks would reach each tree in crumbs, so they are not worth the search. */
    PACKED_BYTES_MIN = 16 * 1024,
};

/* Nor is it worth it when another algorithm comes this near the bound. */
static const double NEAR_THE_BOUND = 1.03;
/* Averages miss narrow links, so a price from them is never less than this much of the bound. */
static const double UNSURVEYED_DOUBT = 1.2;

plait_status plan_describe(const placement *where, plan_key key, profile *out, double *arc_seconds,
                           fault *why)
{
    const terrain *ground = placement_terrain(where);
    const recipe *how = &planners[key.method]->recipes[key.kind];
    profile found = {0};

    if (ground && (how->describe || placement_census(where)->size <= SURVEYED_RANKS_MAX)) {
        plait_status status =
            (how->describe ? how->describe : survey_describe)(where, key, &found, arc_seconds, why);

        if (status != PLAIT_OK)
            return status;
        for (int arc = 0; arc < 2 * ground->graph->link_count; arc++)
            found.link_s = MAX(found.link_s, arc_seconds[arc]);
        if (found.messages > 0)
            cost_set_pace(placement_census(where), key.kind, &found);
    }
    *out = found;
    return PLAIT_OK;
}

/* A host's first rank stands for all as a root, so that the answer does not depend on who asks. */
plait_status plan_profile(const placement *where, plan_key key, profile *out, fault *why)
{
    terrain *ground = placement_terrain(where);
    int root_host = placement_seat(where, key.root).host;
    dossier *kept = ground ? terrain_dossier(ground, key.kind, root_host) : NULL;
    plait_status status = ground && !kept ? fault_no_memory(why) : PLAIT_OK;

    if (kept && !kept->known[key.method]) {
        double *arc_seconds = calloc(2 * (size_t)ground->graph->link_count, sizeof *arc_seconds);

        key.in_place = false;
        key.root = placement_host(where, root_host, 0).ranks[0];
        status = arc_seconds
                     ? plan_describe(where, key, &kept->profiles[key.method], arc_seconds, why)
                     : fault_no_memory(why);
        kept->known[key.method] = status == PLAIT_OK;
        free(arc_seconds);
    }
    if (status == PLAIT_OK)
        *out = kept ? kept->profiles[key.method] : (profile){0};
    return status;
}

/* Gives NULL where there is no bound. */
static plait_status find_study(const placement *where, const demand *need, study **out, fault *why)
{
    terrain *ground = placement_terrain(where);

    *out = NULL;
    if (!ground || !planners[ALGORITHM_PACKING]->recipes[need->kind].build)
        return PLAIT_OK;
    return terrain_study(ground, need->kind, placement_seat(where, need->root).host, false, out,
                         why);
}

static plait_status predict(const placement *where, const demand *need, algorithm method,
                            double *seconds, profile *described, fault *why)
{
    const recipe *how = &planners[method]->recipes[need->kind];
    const census *group = placement_census(where);
    double bytes = (double)need->block_bytes;
    study *known = NULL;

    *seconds = PLAN_NEVER_S;
    *described = (profile){0};
    if (!algorithm_meets(method, need) || algorithm_misfit(method, where))
        return PLAIT_OK;

    plait_status status =
        plan_profile(where, (plan_key){need->kind, method, need->root, false}, described, why);
    if (described->messages > 0) {
        *seconds = cost_on_fabric(described, bytes);
    } else if (status == PLAIT_OK && how->seconds) {
        *seconds = group->size > 1 ? how->seconds(group, bytes) : 0;
        status = find_study(where, need, &known, why);
        *seconds = MAX(*seconds, known ? UNSURVEYED_DOUBT * known->bound_s * bytes : 0);
    }
    return status;
}

plait_status plan_predict(const placement *where, const demand *need, algorithm method,
                          double *seconds, fault *why)
{
    profile ignored;

    return predict(where, need, method, seconds, &ignored, why);
}

plait_status plan_bound(const placement *where, const demand *need, double *seconds, fault *why)
{
    study *known = NULL;
    plait_status status = find_study(where, need, &known, why);
    double byte_s = !known ? 0 : known->trees ? known->trees->bound_s : known->bound_s;

    *seconds = (double)need->block_bytes * byte_s;
    return status;
}

static plait_status weigh_packing(const placement *where, const demand *need, double least_link_s,
                                  double *seconds, fault *why)
{
    study *known = NULL;

    if (need->block_bytes < PACKED_BYTES_MIN || !algorithm_meets(ALGORITHM_PACKING, need))
        return PLAIT_OK;

    plait_status status = find_study(where, need, &known, why);
    if (!known || least_link_s <= NEAR_THE_BOUND * known->bound_s)
        return status;
    return plan_predict(where, need, ALGORITHM_PACKING, seconds, why);
}

plait_status plan_weigh(const placement *where, const demand *need, double seconds[ALGORITHM_COUNT],
                        fault *why)
{
    double least_link_s = PLAN_NEVER_S;

    for (algorithm method = 0; method < ALGORITHM_COUNT; method++) {
        profile described;

        seconds[method] = PLAN_NEVER_S;
        if (method == ALGORITHM_PACKING || planners[method]->baseline)
            continue;

        plait_status status = predict(where, need, method, &seconds[method], &described, why);
        if (status != PLAIT_OK)
            return status;
        if (described.messages > 0)
            least_link_s = MIN(least_link_s, described.link_s);
    }
    return weigh_packing(where, need, least_link_s, &seconds[ALGORITHM_PACKING], why);
}

plait_status plan_choose(const placement *where, const demand *need, algorithm *out, fault *why)
{
    algorithm best = ALGORITHM_DIRECT; /* which meets every demand */
    double seconds[ALGORITHM_COUNT + 1] = {[ALGORITHM_ANY] = PLAN_NEVER_S};
    plait_status status = PLAIT_OK;

    if (need->wanted != ALGORITHM_ANY)
        status = plan_predict(where, need, need->wanted, &seconds[need->wanted], why);
    if (status == PLAIT_OK && seconds[need->wanted] < PLAN_NEVER_S) {
        best = need->wanted;
    } else if (status == PLAIT_OK && !need->pairwise) {
        status = plan_weigh(where, need, seconds, why);
        for (algorithm method = 0; status == PLAIT_OK && method < ALGORITHM_COUNT; method++)
            best = seconds[method] < seconds[best] ? method : best;
    }
    if (status == PLAIT_OK)
        *out = best;
    return status;
}
