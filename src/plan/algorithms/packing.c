/* Tree packing, for any fabric: each of several spanning trees carries a share of the data, and the
 * shares are such that the links fill evenly. All-reduce sums up each tree and sends the result
 * down. The other collectives go one way alone, over trees that start at the block's owner. It
 * takes twice the trees' depth in hops, or once. plan/packing finds the trees. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"
#include "plan/algorithms/branch.h"

/* Covers the rounding of many spans. */
static const double SCRATCH_MARGIN = 1.001;

static plait_status find_forest(const placement *where, collective kind, int root,
                                const forest **out, fault *why)
{
    study *known = NULL;
    plait_status status = terrain_study(placement_terrain(where), kind,
                                        placement_seat(where, root).host, true, &known, why);

    *out = status == PLAIT_OK ? known->trees : NULL;
    return status;
}

static int blocks_on(const placement *where, collective kind, const tree *carrier)
{
    bool each_block = kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_REDUCE_SCATTER;

    return each_block ? placement_terrain(where)->rank_counts[carrier->root] : 1;
}

static void take_branch(const placement *where, const tree *from, int host, branch *out)
{
    out->parent = from->parents[host];
    out->child_count = 0;
    for (int other = 0; other < placement_host_count(where); other++) {
        if (from->parents[other].host == host)
            out->children[out->child_count++] = (bond){other, from->parents[other].way};
    }
}

/* ---- Building ---- */

/* Moves one block over the trees that start at a rank, or in all-reduce over all. */
static void emit_block(builder *out, const placement *where, const forest *trees, branch *own,
                       int owner, uint32_t block, bool upwards)
{
    bool any_root = out->who.kind == COLLECTIVE_ALLREDUCE;
    int host = placement_seat(where, out->who.rank).host, last = trees->tree_count - 1;
    double begin = 0;

    for (int i = 0; i <= last; i++) {
        const tree *each = &trees->trees[i];

        if (!any_root && each->root != placement_seat(where, owner).host)
            continue;

        bool closes = i == last || (!any_root && each[1].root != each->root);
        span part = span_between(span_of_block(block), begin, closes ? 1 : begin + each->weight);
        int root =
            any_root
                ? placement_host(where, each->root, 0).ranks[i % placement_census(where)->fewest]
                : owner;
        begin += each->weight;
        take_branch(where, each, host, own);
        if (part.begin < part.end)
            (upwards ? branch_reduce : branch_spread)(out, where, own, root, part);
    }
}

/* No rank needs more than it would if it stood for its host in every tree. */
static footprint measure(const builder *out, const placement *where, const forest *trees)
{
    const terrain *ground = placement_terrain(where);
    collective kind = out->who.kind;
    double *blocks = calloc((size_t)ground->host_count, sizeof *blocks), most = 0, heaviest = 0;

    for (const tree *each = trees->trees; blocks && each < trees->trees + trees->tree_count;
         each++) {
        double carried = each->weight * blocks_on(where, kind, each);

        heaviest = MAX(heaviest, each->weight);
        for (int host = 0; host < ground->host_count; host++) {
            blocks[host] += carried * (ground->rank_counts[host] - (kind == COLLECTIVE_ALLREDUCE));
            if (host != each->root)
                blocks[each->parents[host].host] += carried;
        }
    }
    for (int host = 0; blocks && collective_reduces(kind) && host < ground->host_count; host++)
        most = MAX(most, blocks[host]);
    free(blocks);
    return (footprint){blocks ? (uint32_t)(1 / heaviest + 0.5) : 0, most * SCRATCH_MARGIN};
}

static footprint build(builder *out, const placement *where)
{
    collective kind = out->who.kind;
    const forest *trees = NULL;
    fault ignored;
    branch own;

    out->failed |= find_forest(where, kind, out->who.root, &trees, &ignored) || !trees;
    if (!trees || !branch_open(out, where, &own))
        return (footprint){0};
    if (kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_REDUCE_SCATTER) {
        for (int rank = 0; rank < out->who.size; rank++)
            emit_block(out, where, trees, &own, rank, (uint32_t)rank, collective_reduces(kind));
    } else {
        emit_block(out, where, trees, &own, out->who.root, 0, collective_reduces(kind));
    }
    if (kind == COLLECTIVE_ALLREDUCE)
        emit_block(out, where, trees, &own, 0, 0, false);
    free(own.children);

    footprint needs = measure(out, where, trees);
    out->failed |= !needs.pieces;
    return needs;
}

/* ---- Describing ---- */

/* The time from a host to the root, and half the messages of a round on all trees so far. */
typedef struct climb {
    double path_s, latency_s, messages;
    const tree *known_in;
} climb;

static void climb_from(const terrain *ground, const tree *in, int host, climb *climbs)
{
    while (host != in->root && climbs[host].known_in != in) {
        int low = host;

        while (in->parents[low].host != in->root && climbs[in->parents[low].host].known_in != in)
            low = in->parents[low].host;

        bond up = in->parents[low];
        way taken = terrain_way(ground, low, up.host, up.way);
        climb above = up.host == in->root ? (climb){0} : climbs[up.host];
        climbs[low] = (climb){above.path_s + 8 * in->weight / taken.rate_bps,
                              above.latency_s + cost_way_s(taken), climbs[low].messages, in};
    }
}

static void describe_tree(const placement *where, collective kind, const tree *each, climb *climbs,
                          profile *out, double *arc_seconds)
{
    const terrain *ground = placement_terrain(where);
    int passes = kind == COLLECTIVE_ALLREDUCE ? 2 : 1, blocks = blocks_on(where, kind, each);

    for (int host = 0; host < ground->host_count; host++) {
        bond up = each->parents[host];

        if (host == each->root)
            continue;
        if (collective_reduces(kind))
            terrain_load(ground, terrain_way(ground, host, up.host, up.way), blocks * each->weight,
                         arc_seconds);
        if (!collective_reduces(kind) || passes == 2)
            terrain_load(ground, terrain_way(ground, up.host, host, up.way), blocks * each->weight,
                         arc_seconds);
        out->digest = hash_add(out->digest, (uint64_t)up.host * WAYS_MAX + (uint64_t)up.way);
        climb_from(ground, each, host, climbs);
        climbs[host].messages += 0.5 * passes * blocks;
        climbs[up.host].messages += 0.5 * passes * blocks;
        out->path_s = MAX(out->path_s, passes * climbs[host].path_s);
        out->latency_s = MAX(out->latency_s, passes * climbs[host].latency_s);
    }
}

static plait_status describe(const placement *where, plan_key key, profile *out,
                             double *arc_seconds, fault *why)
{
    const census *group = placement_census(where);
    const forest *trees = NULL;
    plait_status status = find_forest(where, key.kind, key.root, &trees, why);
    climb *climbs = trees ? calloc((size_t)group->hosts, sizeof *climbs) : NULL;
    double weights = 0;

    if (!climbs)
        return trees ? fault_no_memory(why) : status;
    for (const tree *each = trees->trees; each < trees->trees + trees->tree_count; each++) {
        describe_tree(where, key.kind, each, climbs, out, arc_seconds);
        weights += each->weight;
        out->digest = hash_add(out->digest, (uint64_t)(weights * SPAN_END));
    }
    for (int host = 0; host < group->hosts; host++)
        out->messages = MAX(out->messages, climbs[host].messages / group->fewest);
    out->message_blocks = weights / trees->tree_count;
    free(climbs);
    return PLAIT_OK;
}

static bool fits(const placement *where)
{
    (void)where;
    return true;
}

const planner packing_planner = {
    .name = "packing",
    .fits = fits,
    .needs = "several hosts on a known fabric",
    .recipes[COLLECTIVE_ALLREDUCE] = {build, .describe = describe},
    .recipes[COLLECTIVE_REDUCE] = {build, .describe = describe},
    .recipes[COLLECTIVE_BROADCAST] = {build, .describe = describe},
    .recipes[COLLECTIVE_ALLGATHER] = {build, .describe = describe},
    .recipes[COLLECTIVE_REDUCE_SCATTER] = {build, .describe = describe},
};
