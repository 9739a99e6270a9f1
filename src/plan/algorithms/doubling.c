/* Recursive doubling: ranks swap all that they have with partners 1, 2, 4, ... places away.
 * All-reduce takes log2 N hops and a rank sends log2 N * M bytes, with two hops more unless N is a
 * power of two. Thakur, Rabenseifner and Gropp, IJHPCA 2005.
 *
 * The barrier is by dissemination (Hensgen, Finkel and Manber, IJPP 1988), and the all-gather is
 * that of Bruck et al. (IEEE TPDS 1997). Both take ceil(log2 N) hops. */
#include "plan/algorithms/fold.h"

static void swap_and_sum(builder *out, const core *members, holding sum)
{
    for (int bit = 1; bit < members->count; bit *= 2) {
        int partner = core_partner(members, bit);
        bool last = 2 * bit == members->count;

        build_send(out, partner, sum);

        store theirs = build_receive_aside(out, partner, sum.part);

        /* Both partners put the lower one's value first, to get the same bits. */
        build_operand(out, members->me & bit ? theirs : sum.at);
        build_operand(out, members->me & bit ? sum.at : theirs);
        /* A sum in new memory need not wait until the send of the old one has ended. */
        sum = build_reduce(out, sum.part, last ? STORE_OUTPUT : build_temporary(out, sum.part),
                           last ? SUM_FINAL : SUM_PARTIAL);
    }
}

static footprint allreduce(builder *out, const placement *where)
{
    team all = placement_by_host(where, out->who.rank, 0);
    int inner = core_size(all.count);

    fold_allreduce(out, all, SPAN_WHOLE, swap_and_sum);
    return (footprint){1, 2 * doublings_to(inner) - 1 + (inner < all.count)};
}

static footprint barrier(builder *out, const placement *where)
{
    team all = placement_by_host(where, out->who.rank, 0);

    for (int distance = 1; distance < all.count; distance *= 2) {
        build_signal(out, team_rank(all, all.me + distance));
        build_await(out, team_rank(all, all.me - distance));
    }
    return (footprint){.pieces = 1};
}

/* A rank that has this many blocks gains as many again, or the rest. */
static int blocks_gained(int held, int size)
{
    return held < size - held ? held : size - held;
}

static footprint allgather(builder *out, const placement *where)
{
    team all = placement_by_host(where, out->who.rank, 0);

    for (int held = 1; held < all.count; held *= 2) {
        for (int owner = all.me; owner < all.me + blocks_gained(held, all.count); owner++) {
            build_send(out, team_rank(all, all.me - held),
                       build_result(out, team_share(all, SPAN_EACH_BLOCK, owner)));
            build_receive(out, team_rank(all, all.me + held),
                          team_share(all, SPAN_EACH_BLOCK, owner + held), STORE_OUTPUT);
        }
    }
    return (footprint){.pieces = 1};
}

static double allreduce_seconds(const census *group, double bytes)
{
    double seconds = fold_seconds(group, bytes);

    for (int bit = 1; 2 * bit <= group->size; bit *= 2)
        seconds += cost_of(group, phase_pairs(group, bit, bytes, true));
    return seconds;
}

/* Every rank sends some messages to the one at a distance. Some ranks always cross to a host. */
static double shift_seconds(const census *group, int distance, int messages, double bytes)
{
    bool far = group->hosts > 1;
    int crossing = distance < group->most ? distance : group->most;

    return cost_of(group, (phase){.message_bytes = bytes,
                                  .near_hops = !far,
                                  .far_hops = far,
                                  .near_messages = far ? 0 : messages,
                                  .far_messages = far ? messages : 0,
                                  .nic_messages = far ? (double)crossing * messages : 0});
}

static double barrier_seconds(const census *group, double bytes)
{
    (void)bytes;
    return doublings_to(group->size) * shift_seconds(group, 1, 1, 0);
}

static double allgather_seconds(const census *group, double bytes)
{
    double seconds = 0;

    for (int held = 1; held < group->size; held *= 2)
        seconds += shift_seconds(group, held, blocks_gained(held, group->size), bytes);
    return seconds;
}

const planner doubling_planner = {
    .name = "doubling",
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce, .seconds = allreduce_seconds},
    .recipes[COLLECTIVE_BARRIER] = {barrier, .seconds = barrier_seconds},
    .recipes[COLLECTIVE_ALLGATHER] = {allgather, .seconds = allgather_seconds},
};
