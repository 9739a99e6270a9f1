#include "plan/algorithms/branch.h"

#include <stdlib.h>

/* This rank's place in one tree. */
typedef struct post {
    team home;
    int lane; /* the index on each host of the rank that talks to other hosts */
    int hub;  /* the member of this host at which the others' data meets */
    int parent, parent_way;
} post;

bool branch_open(builder *out, const placement *where, branch *made)
{
    made->children = calloc((size_t)placement_host_count(where), sizeof *made->children);
    out->failed |= !made->children;
    return made->children;
}

static int rank_across(const placement *where, const post *at, bond tie)
{
    return placement_host(where, tie.host, 0).ranks[at->lane];
}

static post find_post(const builder *out, const placement *where, const branch *own, int root)
{
    seat top = placement_seat(where, root);
    int host = placement_seat(where, out->who.rank).host;
    post at = {.home = placement_host(where, host, out->who.rank),
               .lane = top.index % placement_census(where)->fewest,
               .parent = FABRIC_NONE};

    at.hub = host == top.host ? top.index : at.lane;
    if (at.home.me != at.hub) {
        at.parent = team_rank(at.home, at.hub);
    } else if (host != top.host) {
        at.parent = rank_across(where, &at, own->parent);
        at.parent_way = own->parent.way;
    }
    return at;
}

void branch_reduce(builder *out, const placement *where, const branch *own, int root, span part)
{
    post at = find_post(out, where, own, root);
    int far_count = at.home.me == at.lane ? own->child_count : 0;
    int near_count = at.home.me == at.hub ? at.home.count - 1 : 0;
    holding sum = input_holding(part);

    if (far_count || near_count) {
        build_operand(out, STORE_INPUT);
        for (int i = 1; i <= near_count; i++)
            build_operand(out, build_receive_aside(out, team_rank(at.home, at.hub + i), part));
        for (int i = 0; i < far_count; i++)
            build_operand(
                out, build_receive_aside(out, rank_across(where, &at, own->children[i]), part));
        sum = build_reduce(out, part, build_sum_store(out, sum),
                           at.parent == FABRIC_NONE ? SUM_FINAL : SUM_PARTIAL);
    }
    out->way = (uint8_t)at.parent_way;
    if (at.parent != FABRIC_NONE)
        build_send(out, at.parent, sum);
}

void branch_spread(builder *out, const placement *where, const branch *own, int root, span part)
{
    post at = find_post(out, where, own, root);

    if (at.parent != FABRIC_NONE)
        build_receive(out, at.parent, part, STORE_OUTPUT);
    for (int i = 0; at.home.me == at.lane && i < own->child_count; i++) {
        out->way = (uint8_t)own->children[i].way;
        build_send(out, rank_across(where, &at, own->children[i]), build_result(out, part));
    }
    out->way = 0;
    if (at.home.me == at.hub)
        star_broadcast(out, at.home, at.hub, part);
}
