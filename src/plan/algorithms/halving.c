/* Halving and doubling: partners split what they have, each sums one half with the help of further
 * partners, and they swap the results. Takes 2 log2 N hops, and a rank sends 2(N-1)/N * M bytes.
 * Unless N is a power of two, it takes two hops and M bytes more. Rabenseifner, ICCS 2004.
 *
 * The nearest partner comes first, so that the largest halves stay within a host. */
#include "plan/algorithms/fold.h"

static void halve_from(builder *out, const core *members, holding mine, int bit)
{
    int partner = core_partner(members, bit);
    int side = (members->me & bit) != 0;
    bool last = 2 * bit == members->count;
    holding kept = {span_share(mine.part, side, 2), mine.at};
    holding given = {span_share(mine.part, !side, 2), mine.at};

    build_send(out, partner, given);
    kept = build_absorb(out, partner, kept, last ? SUM_FINAL : SUM_PARTIAL);
    if (!last)
        halve_from(out, members, kept, 2 * bit);
    build_send(out, partner, kept);
    build_receive(out, partner, given.part, STORE_OUTPUT);
}

static void halve(builder *out, const core *members, holding mine)
{
    halve_from(out, members, mine, 1);
}

static footprint allreduce(builder *out, const placement *where)
{
    team all = placement_by_host(where, out->who.rank, 0);
    int inner = core_size(all.count);
    bool folds = inner < all.count;

    fold_allreduce(out, all, SPAN_WHOLE, halve);
    return (footprint){folds ? 1 : 2, folds + 1 - 1.0 / inner};
}

static double allreduce_seconds(const census *group, double bytes)
{
    double seconds = fold_seconds(group, bytes);

    for (int bit = 1; 2 * bit <= group->size; bit *= 2) {
        bytes /= 2;
        seconds += cost_of(group, phase_pairs(group, bit, bytes, true)) +
                   cost_of(group, phase_pairs(group, bit, bytes, false));
    }
    return seconds;
}

const planner halving_planner = {
    .name = "halving",
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce, .seconds = allreduce_seconds},
};
