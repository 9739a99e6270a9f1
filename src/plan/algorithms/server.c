/* Parameter servers, as baselines. Every rank sends its gradient to a server, which sums and sends
 * the result back, in 2 hops. The central server is rank 0, which moves (N-1) * M bytes each way.
 * Sharded, the first rank of each host serves an equal share.
 *
 * A server answers for one chunk while the next arrives, which is the best that it can do. */
#include "plan/algorithms/blocks.h"

static footprint central(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    star_reduce(out, all, 0, input_holding(SPAN_WHOLE), SUM_FINAL);
    star_broadcast(out, all, 0, SPAN_WHOLE);
    return (footprint){1, all.count - 1};
}

static footprint sharded(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);
    int hosts = placement_host_count(where), home = placement_seat(where, all.me).host;

    for (int host = home + 1; host <= home + hosts; host++)
        star_reduce(out, all, placement_host(where, host % hosts, all.me).ranks[0],
                    input_holding(span_share(SPAN_WHOLE, host % hosts, hosts)), SUM_FINAL);
    for (int host = home; host < home + hosts; host++)
        star_broadcast(out, all, placement_host(where, host % hosts, all.me).ranks[0],
                       span_share(SPAN_WHOLE, host % hosts, hosts));
    return (footprint){hosts, (all.count - 1) * span_largest_share(hosts)};
}

static double central_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_star(group, bytes, true)) +
           cost_of(group, phase_star(group, 0, false));
}

static double sharded_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_star(group, bytes / group->hosts, true)) +
           cost_of(group, phase_star(group, bytes / group->hosts, false));
}

const planner server_planner = {
    .name = "server",
    .ordered = true,
    .baseline = true,
    .recipes[COLLECTIVE_ALLREDUCE] = {central, .seconds = central_seconds},
};

const planner sharded_planner = {
    .name = "sharded",
    .ordered = true,
    .baseline = true,
    .recipes[COLLECTIVE_ALLREDUCE] = {sharded, .seconds = sharded_seconds},
};
