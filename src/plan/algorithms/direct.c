/* Direct exchange: each rank owns a share, and all data goes straight to or from its owner.
 * All-reduce takes 2 hops, and a rank sends 2(N-1) messages and 2(N-1)/N * M bytes, the least that
 * is possible. Each rank starts with the peer after it, so that no peer has all at once. */
#include "plan/algorithms/blocks.h"

holding direct_reduce_scatter(builder *out, team members, holding mine, stage reached)
{
    holding owned = mine;

    /* This member's own star is the last. */
    for (int hub = members.me + 1; hub <= members.me + members.count; hub++) {
        holding share = {team_share(members, mine.part, hub), mine.at};

        owned = star_reduce(out, members, hub, share, reached);
    }
    return owned;
}

void direct_allgather(builder *out, team members, span whole)
{
    for (int hub = members.me; hub < members.me + members.count; hub++)
        star_broadcast(out, members, hub, team_share(members, whole, hub));
}

static void direct_gather(builder *out, team members, int hub, span whole, holding owned)
{
    if (members.me != hub) {
        build_send(out, team_rank(members, hub), owned);
        return;
    }
    for (int member = hub + 1; member < hub + members.count; member++)
        build_receive(out, team_rank(members, member), team_share(members, whole, member),
                      STORE_OUTPUT);
}

static footprint allreduce(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    direct_reduce_scatter(out, all, input_holding(SPAN_WHOLE), SUM_FINAL);
    direct_allgather(out, all, SPAN_WHOLE);
    return (footprint){all.count, (all.count - 1) * span_largest_share(all.count)};
}

static footprint reduce(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);
    holding owned = direct_reduce_scatter(out, all, input_holding(SPAN_WHOLE), SUM_FINAL);

    direct_gather(out, all, out->who.root, SPAN_WHOLE, owned);
    return (footprint){all.count, all.count * span_largest_share(all.count)};
}

/* The root owns no share, so that it sends each byte once. */
static footprint broadcast(builder *out, const placement *where)
{
    team all = team_led_by(placement_by_rank(where, out->who.rank), out->who.root);
    int owners = all.count - 1;

    if (all.me == 0) {
        for (int i = 0; i < owners; i++)
            build_send(out, team_rank(all, 1 + i),
                       input_holding(span_share(SPAN_WHOLE, i, owners)));
        return (footprint){.pieces = owners};
    }

    span own = span_share(SPAN_WHOLE, all.me - 1, owners);

    build_receive(out, out->who.root, own, STORE_OUTPUT);
    for (int ahead = 1; ahead < owners; ahead++) {
        int other = (all.me - 1 + ahead) % owners;
        int peer = team_rank(all, 1 + other);

        build_send(out, peer, build_result(out, own));
        build_receive(out, peer, span_share(SPAN_WHOLE, other, owners), STORE_OUTPUT);
    }
    return (footprint){.pieces = owners};
}

footprint direct_barrier(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    for (int ahead = 1; ahead < all.count; ahead++)
        build_signal(out, team_rank(all, all.me + ahead));
    for (int behind = 1; behind < all.count; behind++)
        build_await(out, team_rank(all, all.me - behind));
    return (footprint){.pieces = 1};
}

static footprint allgather(builder *out, const placement *where)
{
    direct_allgather(out, placement_by_rank(where, out->who.rank), SPAN_EACH_BLOCK);
    return (footprint){.pieces = 1};
}

static footprint reduce_scatter(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    direct_reduce_scatter(out, all, input_holding(SPAN_EACH_BLOCK), SUM_FINAL);
    return (footprint){1, all.count - 1};
}

static footprint gather(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    direct_gather(out, all, out->who.root, SPAN_EACH_BLOCK, input_holding(span_of_block(all.me)));
    return (footprint){.pieces = 1};
}

static footprint scatter(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    if (all.me != out->who.root)
        build_receive(out, out->who.root, span_of_block(all.me), STORE_OUTPUT);
    else
        for (int member = all.me + 1; member < all.me + all.count; member++)
            build_send(out, team_rank(all, member),
                       input_holding(team_share(all, SPAN_EACH_BLOCK, member)));
    return (footprint){.pieces = 1};
}

/* In place, a peer's block may come before the one for it has left, so it waits in a temporary. */
static footprint alltoall(builder *out, const placement *where)
{
    team all = placement_by_rank(where, out->who.rank);

    for (int ahead = 1; ahead < all.count; ahead++) {
        int peer = team_rank(all, all.me + ahead);

        build_send(out, peer, input_holding(span_of_block(block_between(all.me, peer, all.count))));
    }
    for (int behind = 1; behind < all.count; behind++) {
        int peer = team_rank(all, all.me - behind);
        span part = span_of_block(block_between(peer, all.me, all.count));

        if (out->who.in_place)
            build_copy(out, (holding){part, build_receive_aside(out, peer, part)}, STORE_OUTPUT);
        else
            build_receive(out, peer, part, STORE_OUTPUT);
    }
    return (footprint){1, all.count - 1};
}

static double exchange_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_exchange(group, bytes, false));
}

static double reduce_scatter_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_exchange(group, bytes, true));
}

static double star_seconds(const census *group, double bytes)
{
    return cost_of(group, phase_star(group, bytes, false));
}

static double allreduce_seconds(const census *group, double bytes)
{
    double share = bytes / group->size;

    return reduce_scatter_seconds(group, share) + exchange_seconds(group, share);
}

static double reduce_seconds(const census *group, double bytes)
{
    double share = bytes / group->size;

    return reduce_scatter_seconds(group, share) + star_seconds(group, share);
}

static double broadcast_seconds(const census *group, double bytes)
{
    double share = bytes / (group->size - 1);

    return star_seconds(group, share) + (group->size > 2 ? exchange_seconds(group, share) : 0);
}

double direct_barrier_seconds(const census *group, double bytes)
{
    (void)bytes;
    return exchange_seconds(group, 0);
}

const planner direct_planner = {
    .name = "direct",
    .ordered = true,
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce, .seconds = allreduce_seconds},
    .recipes[COLLECTIVE_REDUCE] = {reduce, .seconds = reduce_seconds},
    .recipes[COLLECTIVE_BROADCAST] = {broadcast, .seconds = broadcast_seconds},
    .recipes[COLLECTIVE_BARRIER] = {direct_barrier, .seconds = direct_barrier_seconds},
    .recipes[COLLECTIVE_ALLGATHER] = {allgather, .seconds = exchange_seconds},
    .recipes[COLLECTIVE_REDUCE_SCATTER] = {reduce_scatter, .seconds = reduce_scatter_seconds},
    .recipes[COLLECTIVE_GATHER] = {gather, .seconds = star_seconds},
    .recipes[COLLECTIVE_SCATTER] = {scatter, .seconds = star_seconds},
    .recipes[COLLECTIVE_ALLTOALL] = {alltoall, .seconds = exchange_seconds},
};
