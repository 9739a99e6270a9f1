#include "plan/terrain.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"
#include "plan/bounds.h"

enum {
    SAMPLED_PAIRS = 24,
    /* Past 8 MiB, the forests of other roots are dropped, to be grown again when they are needed.
     */
    ROOTED_BONDS_MAX = 1 << 20,
};

static double fastest_nic_bps(const fabric *graph, int site)
{
    const fabric_host *host = &graph->hosts[site];
    double rate_bps = 0;

    for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
        if (graph->nics[nic].link != FABRIC_NONE)
            rate_bps = MAX(rate_bps, graph->links[graph->nics[nic].link].rate_bps);
    }
    return rate_bps;
}

static void take_averages(terrain *self)
{
    uint64_t count = (uint64_t)MAX(self->host_count, 2);
    double hops = 0, latency_s = 0;

    self->rate_bps = fastest_nic_bps(self->graph, self->sites[0]);
    for (int host = 1; host < self->host_count; host++)
        self->rate_bps = MIN(self->rate_bps, fastest_nic_bps(self->graph, self->sites[host]));
    for (uint64_t i = 0; i < SAMPLED_PAIRS; i++) {
        uint64_t from = hash_add(1, i) % count, to = (from + 1 + hash_add(2, i) % (count - 1));
        way sample = terrain_way(self, (int)from, (int)(to % count), 0);

        hops += sample.hop_count;
        latency_s += (double)sample.latency_ns / SECOND_NS;
    }
    self->hops = hops / SAMPLED_PAIRS;
    self->latency_s = latency_s / hops;
}

plait_status terrain_create(const fabric *graph, routes *ways, const int *hosts, const int *sites,
                            int size, terrain **out, fault *why)
{
    terrain *self = calloc(1, sizeof *self + (size_t)size * (sizeof(study) + 2 * sizeof(int)));

    if (!self)
        return fault_no_memory(why);
    self->graph = graph;
    self->ways = ways;
    self->rooted = (study *)(self + 1);
    self->sites = (int *)(self->rooted + size);
    self->rank_counts = self->sites + size;
    for (int rank = 0; rank < size; rank++) {
        self->sites[hosts[rank]] = sites[rank];
        self->host_count += self->rank_counts[hosts[rank]]++ == 0;
    }
    take_averages(self);

    plait_status status = grid_find(graph, self->sites, self->host_count, &self->lattice, why);
    if (status == PLAIT_OK)
        *out = self;
    else
        free(self);
    return status;
}

static void drop_rooted_forests(terrain *self)
{
    for (study *each = self->rooted; each < self->rooted + self->host_count; each++) {
        forest_free(each->trees);
        *each = (study){.bound_s = each->bound_s};
    }
    self->rooted_bonds = 0;
}

void terrain_free(terrain *self)
{
    if (!self)
        return;
    drop_rooted_forests(self);
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++)
        free(self->dossiers[kind]);
    forest_free(self->each_block.trees);
    forest_free(self->allreduce.trees);
    grid_free(self->lattice);
    free(self);
}

/* ---- Studies ---- */

dossier *terrain_dossier(terrain *self, collective kind, int root_host)
{
    bool rooted = collective_has_root(kind);

    if (!self->dossiers[kind])
        self->dossiers[kind] = calloc(rooted ? (size_t)self->host_count : 1, sizeof(dossier));
    return self->dossiers[kind] ? &self->dossiers[kind][rooted ? root_host : 0] : NULL;
}

static plait_status find_bound(const terrain *self, collective kind, int root_host, study *of,
                               int *numbers, fault *why)
{
    int *ranks = numbers, *roots = numbers + self->graph->host_count;

    for (int host = 0; host < self->host_count; host++)
        ranks[self->sites[host]] = self->rank_counts[host];
    roots[self->sites[root_host]] = 1;
    if (kind == COLLECTIVE_ALLREDUCE)
        return bound_allreduce(self->graph, ranks, &of->bound_s, why);
    return bound_spread(self->graph, collective_has_root(kind) ? roots : ranks, ranks, &of->bound_s,
                        why);
}

static plait_status pack(terrain *self, collective kind, int root_host, study *of, int *roots,
                         fault *why)
{
    forest_order order = {self->graph,      self->ways, self->sites,
                          self->host_count, NULL,       of->bound_s};

    roots[root_host] = 1;
    if (kind != COLLECTIVE_ALLREDUCE)
        order.blocks = collective_has_root(kind) ? roots : self->rank_counts;
    if (self->rooted_bonds > ROOTED_BONDS_MAX)
        drop_rooted_forests(self);

    plait_status status = forest_pack(&order, &of->trees, why);
    of->packed = status == PLAIT_OK;
    if (of->trees && collective_has_root(kind))
        self->rooted_bonds += (size_t)of->trees->tree_count * (size_t)self->host_count;
    return status;
}

plait_status terrain_study(terrain *self, collective kind, int root_host, bool packed, study **out,
                           fault *why)
{
    study *found = collective_has_root(kind)      ? &self->rooted[root_host]
                   : kind == COLLECTIVE_ALLREDUCE ? &self->allreduce
                                                  : &self->each_block;
    plait_status status = PLAIT_OK;

    if (found->bound_s == 0 || (packed && !found->packed)) {
        size_t sites = (size_t)self->graph->host_count;
        int *numbers = calloc(3 * sites, sizeof *numbers);

        status = numbers ? PLAIT_OK : fault_no_memory(why);
        if (status == PLAIT_OK && found->bound_s == 0)
            status = find_bound(self, kind, root_host, found, numbers, why);
        if (status == PLAIT_OK && packed)
            status = pack(self, kind, root_host, found, numbers + 2 * sites, why);
        free(numbers);
    }
    if (status == PLAIT_OK)
        *out = found;
    return status;
}

/* ---- Loads ---- */

typedef struct tally {
    const fabric *graph;
    double bytes;
    double *arc_seconds;
} tally;

static void add_to_arc(void *context, int arc, double share)
{
    const tally *self = context;

    self->arc_seconds[arc] += 8 * self->bytes * share / arc_rate_bps(self->graph, arc);
}

void terrain_load(const terrain *self, way taken, double bytes, double *arc_seconds)
{
    tally sums = {self->graph, bytes, arc_seconds};

    for (int i = 0; i < taken.hop_count; i++)
        routes_spread(self->ways, taken.hops[i], add_to_arc, &sums);
}
