/* The building blocks of planners. Each emits one member's steps for a pattern within a team, and
 * every member makes the same call.
 *
 * Those that sum take this member's value and return where the sum is, on a member that gets one.
 * Those that spread take it from build_result() and deliver into the output. They receive in place,
 * so whatever a member's output held must have gone into the data that now comes back. */
#ifndef PLAIT_PLAN_BLOCKS_H
#define PLAIT_PLAN_BLOCKS_H

#include "plan/planner.h"

/* To or from one member, in one hop. The sum is one reduce, in the order of members. */
holding star_reduce(builder *out, team members, int hub, holding mine, stage reached);
void star_broadcast(builder *out, team members, int hub, span part);

/* Each member ends with the sum of its team_share() of the span, or starts with that share. */
holding direct_reduce_scatter(builder *out, team members, holding mine, stage reached);
void direct_allgather(builder *out, team members, span whole);

/* How far a share travels round a ring towards higher members, at least one hop, and how far
 * towards lower ones. The two add up to one less than the members. */
typedef struct reach {
    int hops[2];
} reach;

static inline reach one_way(team members)
{
    return (reach){{members.count - 1, 0}};
}

holding ring_reduce_scatter(builder *out, team members, reach arms, holding mine, stage reached);
void ring_allgather(builder *out, team members, reach arms, span whole);

/* A host sums a lane of the data at each of its first ranks, and hands the result round. In
 * between, the ranks of a lane all-reduce it among the hosts. Returns the most scratch that a rank
 * needs, if that part takes no more than its span. */
typedef void (*lane_allreduce)(builder *out, const placement *where, holding mine);
double hierarchy_allreduce(builder *out, const placement *where, lane_allreduce between_hosts);

/* From member 0. */
void tree_broadcast(builder *out, team members, span part);
double tree_seconds(const census *group, double bytes, bool sums);

/* Every rank signals every other. */
footprint direct_barrier(builder *out, const placement *where);
double direct_barrier_seconds(const census *group, double bytes);

#endif
