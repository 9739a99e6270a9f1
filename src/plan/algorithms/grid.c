/* Grids. A lane reduce-scatters along one level after another, and all-gathers back. With N hosts
 * whose NICs add up to B, all-reduce takes 2(N-1)/N * M/B when the lanes can fill every link.
 *
 *   bml         a BCube: a lane for each level, and direct exchange under each switch. After Wang
 *               et al., IEEE/ACM ToN 2020.
 *   split       a torus: a lane for each dimension, as wide as makes all end together, and both
 *               ways round each ring. Our design for the aim of Zhu et al., VTC2025-Spring, as is
 *   pipelined   in which all data starts on the fastest level, and the levels overlap by chunks.
 *   sequential  the same without the overlap, as their baseline.
 *   rails       a ring on each switch, with a share in proportion to its rate. */
#include <stdlib.h>

#include "base/units.h"
#include "plan/algorithms/lanes.h"

/* Covers the rounding of many spans. */
static const double SCRATCH_MARGIN = 1.001;

/* The ranks of this rank's line on a level, by digit. Sends from now on take that level. */
static team enter_line(builder *out, const placement *where, int level, int *ranks)
{
    const terrain *ground = placement_terrain(where);
    const grid *lattice = ground->lattice;
    team hosts = placement_lane(where, out->who.rank);
    team line = {ranks, lattice->levels[level].size, grid_digit(lattice, hosts.me, level), 0};

    for (int digit = 0; digit < line.count; digit++)
        ranks[digit] = team_rank(hosts, grid_neighbour(lattice, hosts.me, level, digit - line.me));
    out->way =
        (uint8_t)lane_way(ground, hosts.me, grid_neighbour(lattice, hosts.me, level, 1), level);
    return line;
}

static void allreduce_lane(builder *out, const placement *where, const lanes *all, const lane *own,
                           holding mine, int *ranks)
{
    span wholes[GRID_LEVELS_MAX] = {{0}};

    mine.part = span_between(mine.part, own->begin, own->end);
    for (int at = 0; at < own->stage_count; at++) {
        team line = enter_line(out, where, lane_level(all, own, at), ranks);
        reach arms = lane_reach(all, own, lane_level(all, own, at));
        stage reached = at == own->stage_count - 1 ? SUM_FINAL : SUM_PARTIAL;

        wholes[at] = mine.part;
        mine = arms.hops[0] ? ring_reduce_scatter(out, line, arms, mine, reached)
                            : direct_reduce_scatter(out, line, mine, reached);
    }
    for (int at = own->stage_count - 1; at >= 0; at--) {
        team line = enter_line(out, where, lane_level(all, own, at), ranks);
        reach arms = lane_reach(all, own, lane_level(all, own, at));

        if (arms.hops[0])
            ring_allgather(out, line, arms, wholes[at]);
        else
            direct_allgather(out, line, wholes[at]);
    }
}

static void allreduce_lanes(builder *out, const placement *where, holding mine, bool split)
{
    lanes all = lanes_divide(placement_terrain(where)->lattice, split);
    int *ranks = calloc((size_t)placement_host_count(where), sizeof *ranks);

    out->failed |= !ranks;
    for (int i = 0; ranks && i < all.count; i++)
        allreduce_lane(out, where, &all, &all.items[i], mine, ranks);
    out->way = 0;
    free(ranks);
}

static void split_lanes(builder *out, const placement *where, holding mine)
{
    allreduce_lanes(out, where, mine, true);
}

static void single_lane(builder *out, const placement *where, holding mine)
{
    allreduce_lanes(out, where, mine, false);
}

static footprint allreduce_with(builder *out, const placement *where, lane_allreduce between_hosts)
{
    const census *group = placement_census(where);
    lanes all = lanes_divide(placement_terrain(where)->lattice, between_hosts == split_lanes);
    double largest = group->most > 1;

    for (const lane *each = all.items; each < all.items + all.count; each++)
        largest =
            MAX(largest, (each->end - each->begin) / all.lattice->levels[each->first_level].size);
    return (footprint){(uint32_t)(group->fewest / largest + 0.5),
                       SCRATCH_MARGIN * hierarchy_allreduce(out, where, between_hosts)};
}

static footprint allreduce(builder *out, const placement *where)
{
    return allreduce_with(out, where, split_lanes);
}

static footprint allreduce_unsplit(builder *out, const placement *where)
{
    return allreduce_with(out, where, single_lane);
}

/* All-gather and reduce-scatter. Each block is a message of its own, so each follows its tree. */
static footprint move_blocks(builder *out, const placement *where)
{
    const terrain *ground = placement_terrain(where);
    const census *group = placement_census(where);
    lanes all = lanes_divide(ground->lattice, true);
    bool sums = collective_reduces(out->who.kind);
    double widest = 0;
    branch own;

    if (!branch_open(out, where, &own))
        return (footprint){0};
    for (const lane *each = all.items; each < all.items + all.count; each++) {
        widest = MAX(widest, each->end - each->begin);
        for (int owner = 0; owner < group->size; owner++) {
            lane_branch(ground, &all, each, placement_seat(where, owner).host,
                        placement_seat(where, out->who.rank).host, &own);
            (sums ? branch_reduce : branch_spread)(
                out, where, &own, owner,
                span_between(span_of_block((uint32_t)owner), each->begin, each->end));
        }
    }
    free(own.children);

    /* For each host's blocks that a rank stands for: one child on average, the rest of its own
     * host, and the sum. */
    int stood_for = (group->most + group->fewest - 1) / group->fewest;
    double scratch = (double)stood_for * group->hosts * (group->most + 1) + group->most;
    return (footprint){(uint32_t)(1 / widest + 0.5), sums ? SCRATCH_MARGIN * scratch : 0};
}

static plait_status describe(const placement *where, plan_key key, profile *out,
                             double *arc_seconds, fault *why)
{
    bool split = key.method != ALGORITHM_PIPELINED && key.method != ALGORITHM_SEQUENTIAL;
    lanes all = lanes_divide(placement_terrain(where)->lattice, split);

    (void)why;
    lanes_describe(where, &all, key.kind, out, arc_seconds);
    out->fenced = key.method == ALGORITHM_SEQUENTIAL;
    return PLAIT_OK;
}

static bool is_rails(const placement *where)
{
    const grid *lattice = placement_terrain(where)->lattice;

    return lattice && lattice->rails;
}

static bool is_product(const placement *where)
{
    return placement_terrain(where)->lattice && !is_rails(where);
}

static bool is_bcube(const placement *where)
{
    const grid *lattice = placement_terrain(where)->lattice;

    for (int level = 0; lattice && level < lattice->level_count; level++) {
        if (lattice->levels[level].wired != WIRING_SWITCH)
            return false;
    }
    return is_product(where);
}

#define LANE_RECIPES                                                                               \
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce, .describe = describe},                            \
    .recipes[COLLECTIVE_ALLGATHER] = {move_blocks, .describe = describe},                          \
    .recipes[COLLECTIVE_REDUCE_SCATTER] = {move_blocks, .describe = describe}

static const char TORUS[] = "hosts that form a torus or a BCube";

const planner rails_planner = {
    .name = "rails", .fits = is_rails, .needs = "switches that each join all hosts", LANE_RECIPES};
const planner bml_planner = {
    .name = "bml", .fits = is_bcube, .needs = "hosts that form a BCube", LANE_RECIPES};
const planner split_planner = {.name = "split", .fits = is_product, .needs = TORUS, LANE_RECIPES};

const planner pipelined_planner = {
    .name = "pipelined",
    .fits = is_product,
    .needs = TORUS,
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce_unsplit, .describe = describe},
};

const planner sequential_planner = {
    .name = "sequential",
    .baseline = true,
    .fits = is_product,
    .needs = TORUS,
    .recipes[COLLECTIVE_ALLREDUCE] = {allreduce_unsplit, .describe = describe},
};
