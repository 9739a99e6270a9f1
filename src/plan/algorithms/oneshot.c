/* One shot: everybody sends everything to whoever needs it, who sums it in the order of ranks.
 * Takes 1 hop, and a rank sends up to N-1 messages and (N-1) * M bytes. */
#include "plan/algorithms/blocks.h"

static footprint allreduce(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    /* This rank's own star is the last, since in place its sum replaces the input. */
    for (int hub = all.me + 1; hub <= all.me + all.count; hub++)
        star_reduce(out, all, hub, input_holding(SPAN_WHOLE), SUM_FINAL);
    return (footprint){1, all.count - 1};
}

static footprint reduce(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    star_reduce(out, all, out->who.root, input_holding(SPAN_WHOLE), SUM_FINAL);
    return (footprint){1, all.count - 1};
}

static footprint broadcast(builder *out, const placement *where)
{
    star_broadcast(out, placement_by_rank(where, out->who.rank), out->who.root, SPAN_WHOLE);
    return (footprint){.pieces = 1};
}

static double allreduce_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_exchange(group, bytes, true));
}

static double reduce_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_star(group, bytes, true));
}

static double broadcast_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_star(group, bytes, false));
}

const planner oneshot_planner = {
    .name = "oneshot",
    .ordered = true,
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce, .seconds = allreduce_seconds},
    .recipes[COLLECTIVE_REDUCE] = {reduce, .seconds = reduce_seconds},
    .recipes[COLLECTIVE_BROADCAST] = {broadcast, .seconds = broadcast_seconds},
    .recipes[COLLECTIVE_BARRIER] = {direct_barrier, .seconds = direct_barrier_seconds},
};
