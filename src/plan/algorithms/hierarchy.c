/* Hierarchy, for several ranks on each of H hosts. All-reduce cuts the data into a lane for each
 * rank of the smallest host. A host sums each lane at one of its ranks, those ranks all-reduce it
 * in a ring of hosts, and hand it round at home. Takes 2 hops within hosts and 2(H-1) between them,
 * and a host sends 2(H-1)/H * M bytes, the least that is possible.
 *
 * In broadcast and all-gather, data enters each host once, at one rank, which hands it round. */
#include "plan/algorithms/blocks.h"

static team own_host(const builder *out, const placement *where)
{
    return placement_host(where, placement_seat(where, out->who.rank).host, out->who.rank);
}

static span lane_span(int lane, int lanes)
{
    return span_share(SPAN_WHOLE, lane % lanes, lanes);
}

double hierarchy_allreduce(builder *out, const placement *where, lane_allreduce between_hosts)
{
    const census *group = placement_census(where);
    team host = own_host(out, where);
    int lanes = group->fewest;
    holding sum = input_holding(SPAN_WHOLE);

    /* A rank that has a lane sums that one last, and hands it round first. */
    for (int lane = host.me + 1; lane <= host.me + lanes; lane++)
        sum = star_reduce(out, host, lane % lanes, input_holding(lane_span(lane, lanes)),
                          group->hosts == 1 ? SUM_FINAL : SUM_PARTIAL);
    if (host.me < lanes && group->hosts > 1)
        between_hosts(out, where, sum);
    for (int lane = host.me; lane < host.me + lanes; lane++)
        star_broadcast(out, host, lane % lanes, lane_span(lane, lanes));
    return (group->most - (group->hosts == 1)) * span_largest_share(lanes);
}

static void round_the_hosts(builder *out, const placement *where, holding mine)
{
    team ring = placement_lane(where, out->who.rank);

    ring_reduce_scatter(out, ring, one_way(ring), mine, SUM_FINAL);
    ring_allgather(out, ring, one_way(ring), mine.part);
}

static footprint allreduce(builder *out, const placement *where)
{
    const census *group = placement_census(where);

    return (footprint){group->most > 1 ? group->fewest : group->hosts,
                       hierarchy_allreduce(out, where, round_the_hosts)};
}

/* Between hosts it takes a tree along one lane: the root's own, if it has one. */
static footprint broadcast(builder *out, const placement *where)
{
    team host = own_host(out, where);
    seat root = placement_seat(where, out->who.root);
    bool with_root = placement_seat(where, out->who.rank).host == root.host;
    int lane = root.index % placement_census(where)->fewest;

    if (with_root)
        star_broadcast(out, host, root.index, SPAN_WHOLE);
    if (host.me == lane)
        tree_broadcast(out, team_led_by(placement_lane(where, out->who.rank), root.host),
                       SPAN_WHOLE);
    if (!with_root)
        star_broadcast(out, host, lane, SPAN_WHOLE);
    return (footprint){.pieces = 1};
}

/* A block enters a host at the rank with its owner's index, wrapped round. */
static footprint allgather(builder *out, const placement *where)
{
    int hosts = placement_host_count(where);
    int home = placement_seat(where, out->who.rank).host;
    team host = own_host(out, where);

    for (int ahead = 1; ahead < hosts; ahead++) {
        team other = placement_host(where, (home + ahead) % hosts, out->who.rank);

        build_send(out, team_rank(other, other.me), input_holding(span_of_block(out->who.rank)));
    }
    direct_allgather(out, host, SPAN_EACH_BLOCK);
    for (int behind = 1; behind < hosts; behind++) {
        team other = placement_host(where, (home + hosts - behind) % hosts, out->who.rank);

        for (int owner = 0; owner < other.count; owner++) {
            span block = team_share(other, SPAN_EACH_BLOCK, owner);

            if (team_wrap(host, owner) == host.me)
                build_receive(out, team_rank(other, owner), block, STORE_OUTPUT);
            star_broadcast(out, host, owner, block);
        }
    }
    return (footprint){.pieces = 1};
}

static census fullest_host(const census *group)
{
    return (census){group->most, 1, group->most, group->most, group->crowded, 0, 0};
}

static double allreduce_seconds(const census *group, double bytes)
{
    census host = fullest_host(group);
    double lane_bytes = bytes / group->fewest;
    double hops = 2 * (group->hosts - 1);
    phase ring = {.message_bytes = lane_bytes / group->hosts,
                  .far_hops = hops,
                  .far_messages = hops,
                  .nic_messages = hops * group->fewest,
                  .operands = PAIR_OPERANDS * hops / 2};

    return cost_of(group, phase_exchange(&host, lane_bytes, true)) + cost_of(group, ring) +
           cost_of(group, phase_exchange(&host, lane_bytes, false));
}

static double broadcast_seconds(const census *group, double bytes)
{
    census host = fullest_host(group);
    census lane = {group->hosts, group->hosts, 1, 1, group->crowded, group->rate_bps, group->hops};

    return tree_seconds(&lane, bytes, false) + cost_of(group, phase_star(&host, bytes, false));
}

static double allgather_seconds(const census *group, double bytes)
{
    double strangers = group->size - group->fewest;
    phase between = {.message_bytes = bytes,
                     .far_hops = group->hosts > 1,
                     .far_messages = strangers / group->fewest,
                     .nic_messages = (double)group->most * (group->hosts - 1),
                     .incast = group->hosts > 2};
    phase within = {.message_bytes = bytes,
                    .near_hops = 1,
                    .near_messages = group->size - (double)group->size / group->most};

    return cost_of(group, between) + cost_of(group, within);
}

const planner hierarchy_planner = {
    .name = "hierarchy",
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce, .seconds = allreduce_seconds},
    .recipes[COLLECTIVE_BROADCAST] = {broadcast, .seconds = broadcast_seconds},
    .recipes[COLLECTIVE_ALLGATHER] = {allgather, .seconds = allgather_seconds},
};
