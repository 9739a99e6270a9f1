/* What planners see of a placement. Its teams live as long as it does.
 * Hosts are numbered by their lowest ranks. */
#ifndef PLAIT_PLAN_PLACEMENT_H
#define PLAIT_PLAN_PLACEMENT_H

#include "plan/plan.h"
#include "plan/team.h"

/* All that a cost or a footprint may depend on. */
typedef struct census {
    int size, hosts;
    int fewest, most; /* ranks on one host */
    bool crowded;
    /* On a known fabric: a host's rate, and the hops between two hosts. Otherwise 0. */
    double rate_bps, hops;
} census;

typedef struct seat {
    int host;
    int index; /* among the host's ranks */
} seat;

const census *placement_census(const placement *self);
/* NULL unless the ranks are on several hosts of a known fabric. */
struct terrain *placement_terrain(const placement *self);
seat placement_seat(const placement *self, int rank);

/* Everybody, with member i being rank i. */
team placement_by_rank(const placement *self, int rank);
/* Everybody, with the ranks of a host side by side. Member 0 is the leader. */
team placement_by_host(const placement *self, int rank, int leader);
/* The ranks of any host. Its `me` is the index of the given rank on its own host, wrapped round. */
team placement_host(const placement *self, int host, int rank);
/* The rank with the same index on each host. The index must be less than the census's fewest. */
team placement_lane(const placement *self, int rank);

#endif
