/* Binomial tree: a member's parent is its number without the lowest bit. Reduce and broadcast take
 * ceil(log2 N) hops, in which the root moves ceil(log2 N) * M bytes; all-reduce and barrier go up
 * and then down. Each way needs N-1 messages in all, the fewest that are possible. */
#include "plan/algorithms/blocks.h"

static int parent_rank(team members)
{
    return team_rank(members, members.me & (members.me - 1));
}

/* The children are 1, 2, 4, ... places after this member. The last one's distance, or 0. */
static int farthest_child(team members)
{
    int farthest = 0;

    for (int next = 1; !(members.me & next) && members.me + next < members.count; next *= 2)
        farthest = next;
    return farthest;
}

/* The smallest subtree is the first to be ready. */
static void tree_reduce(builder *out, team members, holding sum)
{
    int farthest = farthest_child(members);

    for (int ahead = 1; ahead <= farthest; ahead *= 2)
        sum = build_absorb(out, team_rank(members, members.me + ahead), sum,
                           members.me == 0 && ahead == farthest ? SUM_FINAL : SUM_PARTIAL);
    if (members.me > 0)
        build_send(out, parent_rank(members), sum);
}

/* The largest subtree has the longest way to go. */
void tree_broadcast(builder *out, team members, span part)
{
    if (members.me > 0)
        build_receive(out, parent_rank(members), part, STORE_OUTPUT);
    for (int ahead = farthest_child(members); ahead > 0; ahead /= 2)
        build_send(out, team_rank(members, members.me + ahead), build_result(out, part));
}

static team tree_from_root(const builder *out, const placement *where)
{
    return placement_by_host(where, out->who.rank, out->who.root);
}

static footprint reduce(builder *out, const placement *where)
{
    tree_reduce(out, tree_from_root(out, where), input_holding(SPAN_WHOLE));
    return (footprint){1, doublings_to(out->who.size)};
}

static footprint broadcast(builder *out, const placement *where)
{
    tree_broadcast(out, tree_from_root(out, where), SPAN_WHOLE);
    return (footprint){.pieces = 1};
}

static footprint allreduce(builder *out, const placement *where)
{
    footprint needs = reduce(out, where);

    broadcast(out, where);
    return needs;
}

static footprint barrier(builder *out, const placement *where)
{
    team all = tree_from_root(out, where);
    int farthest = farthest_child(all);

    for (int ahead = 1; ahead <= farthest; ahead *= 2)
        build_await(out, team_rank(all, all.me + ahead));
    if (all.me > 0) {
        build_signal(out, parent_rank(all));
        build_await(out, parent_rank(all));
    }
    for (int ahead = farthest; ahead > 0; ahead /= 2)
        build_signal(out, team_rank(all, all.me + ahead));
    return (footprint){.pieces = 1};
}

double tree_seconds(const census *group, double bytes, bool sums)
{
    double seconds = 0;

    for (int distance = 1; distance < group->size; distance *= 2) {
        phase level = phase_pairs(group, distance, bytes, sums);

        /* Only one rank in twice the distance sends. */
        level.idle = 1 - 0.5 / distance;
        level.nic_messages = level.far_messages;
        seconds += cost_of(group, level);
    }
    return seconds;
}

static double reduce_seconds(const census *group, double bytes)
{
    return tree_seconds(group, bytes, true);
}

static double broadcast_seconds(const census *group, double bytes)
{
    return tree_seconds(group, bytes, false);
}

static double allreduce_seconds(const census *group, double bytes)
{
    return reduce_seconds(group, bytes) + broadcast_seconds(group, bytes);
}

static double barrier_seconds(const census *group, double bytes)
{
    (void)bytes;
    return 2 * broadcast_seconds(group, 0);
}

const planner tree_planner = {
    .name = "tree",
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce, .seconds = allreduce_seconds},
    .recipes[COLLECTIVE_REDUCE] = {reduce, .seconds = reduce_seconds},
    .recipes[COLLECTIVE_BROADCAST] = {broadcast, .seconds = broadcast_seconds},
    .recipes[COLLECTIVE_BARRIER] = {barrier, .seconds = barrier_seconds},
};
