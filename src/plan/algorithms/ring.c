/* Ring: every rank sends to the next alone, and the ranks of a host stand together, so that one
 * stream enters each host and one leaves. All-reduce takes 2(N-1) hops, and a rank sends
 * 2(N-1)/N * M bytes, the least that is possible. Patarasuk and Yuan, JPDC 2009.
 *
 * Broadcast and reduce are chains of N-1 hops, which the engine's slices turn into pipelines. */
#include "plan/algorithms/blocks.h"

/* A share starts at the farthest members, and grows on its way to its owner. */
holding ring_reduce_scatter(builder *out, team members, reach arms, holding mine, stage reached)
{
    span own = team_share(members, mine.part, members.me);
    store arrived[2];

    if (members.count == 1)
        return star_reduce(out, members, 0, (holding){own, mine.at}, reached);
    for (int side = 0; side < 2 && arms.hops[side]; side++) {
        int ahead = side ? -1 : 1, owner = members.me + ahead * arms.hops[side];
        int next = team_rank(members, members.me + ahead);
        int before = team_rank(members, members.me - ahead);

        build_send(out, next, (holding){team_share(members, mine.part, owner), mine.at});
        for (owner -= ahead; owner != members.me; owner -= ahead) {
            holding share = {team_share(members, mine.part, owner), mine.at};

            build_send(out, next, build_absorb(out, before, share, SUM_PARTIAL));
        }
        arrived[side] = build_receive_aside(out, before, own);
    }
    build_operand(out, mine.at);
    for (int side = 0; side < 2 && arms.hops[side]; side++)
        build_operand(out, arrived[side]);
    return build_reduce(out, own, build_sum_store(out, (holding){own, mine.at}), reached);
}

void ring_allgather(builder *out, team members, reach arms, span whole)
{
    for (int side = 0; side < 2; side++) {
        int ahead = side ? -1 : 1;

        for (int left = arms.hops[side], owner = members.me; left; left--, owner -= ahead) {
            build_send(out, team_rank(members, members.me + ahead),
                       build_result(out, team_share(members, whole, owner)));
            build_receive(out, team_rank(members, members.me - ahead),
                          team_share(members, whole, owner - ahead), STORE_OUTPUT);
        }
    }
}

static team ring_from_root(const builder *out, const placement *where)
{
    return placement_by_host(where, out->who.rank, out->who.root);
}

static footprint allreduce(builder *out, const placement *where)
{
    team ring = ring_from_root(out, where);

    ring_reduce_scatter(out, ring, one_way(ring), input_holding(SPAN_WHOLE), SUM_FINAL);
    ring_allgather(out, ring, one_way(ring), SPAN_WHOLE);
    return (footprint){ring.count, (ring.count - 1) * span_largest_share(ring.count)};
}

static footprint reduce(builder *out, const placement *where)
{
    team chain = ring_from_root(out, where);
    holding sum = input_holding(SPAN_WHOLE);

    if (chain.me < chain.count - 1)
        sum = build_absorb(out, team_rank(chain, chain.me + 1), sum,
                           chain.me == 0 ? SUM_FINAL : SUM_PARTIAL);
    if (chain.me > 0)
        build_send(out, team_rank(chain, chain.me - 1), sum);
    return (footprint){1, chain.count > 2 ? 2 : 1};
}

static footprint broadcast(builder *out, const placement *where)
{
    team chain = ring_from_root(out, where);

    if (chain.me > 0)
        build_receive(out, team_rank(chain, chain.me - 1), SPAN_WHOLE, STORE_OUTPUT);
    if (chain.me < chain.count - 1)
        build_send(out, team_rank(chain, chain.me + 1), build_result(out, SPAN_WHOLE));
    return (footprint){.pieces = 1};
}

static footprint allgather(builder *out, const placement *where)
{
    team ring = ring_from_root(out, where);

    ring_allgather(out, ring, one_way(ring), SPAN_EACH_BLOCK);
    return (footprint){.pieces = 1};
}

/* N-1 blocks are received into temporaries, and all but the last are summed into others. */
static footprint reduce_scatter(builder *out, const placement *where)
{
    team ring = ring_from_root(out, where);

    ring_reduce_scatter(out, ring, one_way(ring), input_holding(SPAN_EACH_BLOCK), SUM_FINAL);
    return (footprint){1, 2 * ring.count - 3};
}

/* N-1 hops, over which every rank passes on this many messages. */
static phase phase_ring(const census *group, int messages, double message_bytes, bool sums)
{
    bool far = group->hosts > 1;

    return (phase){.message_bytes = message_bytes,
                   .near_hops = group->size - group->hosts,
                   .far_hops = group->hosts - 1,
                   .near_messages = far ? 0 : messages,
                   .far_messages = far ? messages : 0,
                   .nic_messages = far ? messages : 0,
                   .operands = sums ? PAIR_OPERANDS * messages : 0};
}

static double allgather_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_ring(group, group->size - 1, bytes, false));
}

static double reduce_scatter_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_ring(group, group->size - 1, bytes, true));
}

static double allreduce_seconds(const census *group, double bytes)
{
    double share = bytes / group->size;

    return reduce_scatter_seconds(group, share) + allgather_seconds(group, share);
}

static double chain_seconds(const census *group, double bytes, bool sums)
{
    phase work = phase_ring(group, 1, bytes, sums);

    work.relayed = true;
    work.idle = 1.0 / group->size;
    return cost_of(group, work);
}

static double reduce_seconds(const census *group, double bytes)
{
    return chain_seconds(group, bytes, true);
}

static double broadcast_seconds(const census *group, double bytes)
{
    return chain_seconds(group, bytes, false);
}

const planner ring_planner = {
    .name = "ring",
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce, .seconds = allreduce_seconds},
    .recipes[COLLECTIVE_REDUCE] = {reduce, .seconds = reduce_seconds},
    .recipes[COLLECTIVE_BROADCAST] = {broadcast, .seconds = broadcast_seconds},
    .recipes[COLLECTIVE_ALLGATHER] = {allgather, .seconds = allgather_seconds},
    .recipes[COLLECTIVE_REDUCE_SCATTER] = {reduce_scatter, .seconds = reduce_scatter_seconds},
};
