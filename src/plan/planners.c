/* The algorithms by number and by name, and the building of a rank's schedule with one. */
#include <strings.h>

#include "plan/planner.h"

const planner *const planners[ALGORITHM_COUNT] = {
    [ALGORITHM_RING] = &ring_planner,
    [ALGORITHM_DOUBLING] = &doubling_planner,
    [ALGORITHM_HALVING] = &halving_planner,
    [ALGORITHM_DIRECT] = &direct_planner,
    [ALGORITHM_ONESHOT] = &oneshot_planner,
    [ALGORITHM_TREE] = &tree_planner,
    [ALGORITHM_HIERARCHY] = &hierarchy_planner,
    [ALGORITHM_RAILS] = &rails_planner,
    [ALGORITHM_BML] = &bml_planner,
    [ALGORITHM_SPLIT] = &split_planner,
    [ALGORITHM_PIPELINED] = &pipelined_planner,
    [ALGORITHM_PACKING] = &packing_planner,
    [ALGORITHM_SEQUENTIAL] = &sequential_planner,
    [ALGORITHM_SERVER] = &server_planner,
    [ALGORITHM_SHARDED] = &sharded_planner,
};

bool algorithm_meets(algorithm method, const demand *need)
{
    if ((unsigned)method >= ALGORITHM_COUNT || (unsigned)need->kind >= COLLECTIVE_COUNT)
        return false;
    if (need->pairwise && method != ALGORITHM_DIRECT)
        return false;
    if (need->ordered && collective_reduces(need->kind) && !planners[method]->ordered)
        return false;
    return planners[method]->recipes[need->kind].build != NULL;
}

bool algorithm_is_baseline(algorithm method)
{
    return planners[method]->baseline;
}

const char *algorithm_misfit(algorithm method, const placement *where)
{
    const planner *by = planners[method];

    return by->fits && !(placement_terrain(where) && by->fits(where)) ? by->needs : NULL;
}

/* A lone rank still reduces, since a logical operation turns every value into 0 or 1. */
static footprint build_alone(builder *out)
{
    if (collective_reduces(out->who.kind)) {
        build_operand(out, STORE_INPUT);
        build_reduce(out, SPAN_WHOLE, STORE_OUTPUT, SUM_FINAL);
    }
    return (footprint){.pieces = 1};
}

/* Comes last, so that no peer waits while it runs. */
static void copy_own_block(builder *out)
{
    const role *who = &out->who;
    uint32_t block = role_block_at(who, STORE_INPUT, who->rank % role_slot_count(who));

    if (collective_reduces(who->kind) || who->kind == COLLECTIVE_BARRIER)
        return;
    if (role_has(who, STORE_INPUT, block) && role_has(who, STORE_OUTPUT, block))
        build_copy(out, input_holding(span_of_block(block)), STORE_OUTPUT);
}

plait_status plan_build(const placement *where, int rank, plan_key key, schedule **out, fault *why)
{
    int size = placement_census(where)->size;

    if (!algorithm_meets(key.method, &(demand){.kind = key.kind}))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "the %s algorithm has no plan for %s",
                         algorithm_name(key.method), collective_name(key.kind));
    if (algorithm_misfit(key.method, where))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "the %s algorithm needs %s",
                         algorithm_name(key.method), algorithm_misfit(key.method, where));
    if (rank < 0 || rank >= size || key.root < 0 || key.root >= size)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "rank %d and root %d must both be in the group, which has ranks 0 to %d",
                         rank, key.root, size - 1);

    builder draft = builder_start((role){key.kind, rank, size, key.root, key.in_place});
    footprint needs = size == 1 ? build_alone(&draft)
                                : planners[key.method]->recipes[key.kind].build(&draft, where);

    copy_own_block(&draft);
    return builder_finish(&draft, needs, out, why);
}

const char *algorithm_name(algorithm method)
{
    return (unsigned)method < ALGORITHM_COUNT ? planners[method]->name : "unknown";
}

plait_status algorithm_parse(const char *name, algorithm *out, fault *why)
{
    if (!*name) {
        *out = ALGORITHM_ANY;
        return PLAIT_OK;
    }
    for (algorithm method = 0; method < ALGORITHM_COUNT; method++) {
        if (strcasecmp(name, planners[method]->name) == 0) {
            *out = method;
            return PLAIT_OK;
        }
    }
    fault_write(why, PLAIT_ERROR_ARGUMENT, "no algorithm is named \"%.64s\"; use one of", name);
    for (algorithm method = 0; method < ALGORITHM_COUNT; method++)
        fault_append(why, "%s %s", method ? "," : "", planners[method]->name);
    return PLAIT_ERROR_ARGUMENT;
}
