/* What planners know of the fabric under a group, and what they have worked out about it so far.
 * It belongs to the group's placement, and hosts are numbered as there. */
#ifndef PLAIT_PLAN_TERRAIN_H
#define PLAIT_PLAN_TERRAIN_H

#include "fabric/grid.h"
#include "plan/packing/forest.h"
#include "plan/plan.h"

/* What is known for the collectives in which data takes the same ways, forwards or backwards. */
typedef struct study {
    double bound_s; /* 0 until it is worked out */
    bool packed;
    forest *trees; /* NULL if there were too many hosts to pack */
} study;

/* For one collective, and if that has a root, for one root's host. */
typedef struct dossier {
    bool known[ALGORITHM_COUNT];
    profile profiles[ALGORITHM_COUNT];
} dossier;

typedef struct terrain {
    const fabric *graph;
    routes *ways;
    int host_count;
    int *sites;       /* each host's number in the fabric */
    int *rank_counts; /* by host */
    grid *lattice;    /* or NULL */

    double rate_bps;  /* of the slowest host's fastest NIC */
    double latency_s; /* of the links in one hop, on average */
    double hops;      /* between two hosts, on average */

    study allreduce, each_block;
    study *rooted;       /* by the root's host */
    size_t rooted_bonds; /* in those studies' forests */
    dossier *dossiers[COLLECTIVE_COUNT];
} terrain;

/* Takes each rank's host, and its host's number in the fabric. */
plait_status terrain_create(const fabric *graph, routes *ways, const int *hosts, const int *sites,
                            int size, terrain **out, fault *why);
void terrain_free(terrain *self);

/* For all-reduce, reduce, broadcast, all-gather and reduce-scatter. Gives a study with its bound,
 * and if asked, with its forest. It is valid until the next call. */
plait_status terrain_study(terrain *self, collective kind, int root_host, bool packed, study **out,
                           fault *why);

/* NULL if memory runs out. */
dossier *terrain_dossier(terrain *self, collective kind, int root_host);

static inline way terrain_way(const terrain *self, int from_host, int to_host, int index)
{
    return routes_way(self->ways, self->sites[from_host], self->sites[to_host], index);
}

/* Adds to each arc's seconds the time that so many bytes take there, on their way. */
void terrain_load(const terrain *self, way taken, double bytes, double *arc_seconds);

#endif
