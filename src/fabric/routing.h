/* The state behind routes.h, shared by its three parts: routes.c finds the ways between hosts that
 * share a network, switching.c those through switches, and relays.c those through other hosts. */
#ifndef PLAIT_FABRIC_ROUTING_H
#define PLAIT_FABRIC_ROUTING_H

#include "fabric/inside.h"
#include "fabric/routes.h"

typedef struct switching switching;
typedef struct relays relays;

/* What one flow gets on a hop, on the worst of the paths that switches may choose for it. */
typedef struct quality {
    double rate_bps;
    int64_t latency_ns;
} quality;

/* The ways of two hosts, from the one with the lower number. */
typedef struct way_list {
    int low, high, count;
    way ways[WAYS_MAX];
} way_list;

struct routes {
    const fabric *graph;
    switching *switching;
    relays *relays;
    size_t kept_bytes;
    way_list latest;
    hop direct[WAYS_MAX];
    hop *handed; /* of the way that the caller holds */
    bool asked_about_relays, need_relays;
};

/* For drawing lots among equals. Unlike a NIC's number, it stays when other hosts gain NICs, so a
 * discovered fabric gets the same ways as its file. */
static inline uint64_t nic_lot(const fabric *graph, int nic)
{
    return (uint64_t)graph->nics[nic].host * FABRIC_HOST_NICS_MAX + (uint64_t)nic_place(graph, nic);
}

/* Memory for an answer that is worth keeping; NULL past the bound on those. free releases it. */
void *routes_keep(routes *self, size_t bytes);

/* NULL when memory has run out. */
switching *switching_create(const fabric *graph);
void switching_free(switching *self);
quality hop_quality(routes *self, hop taken);

relays *relays_create(const fabric *graph);
void relays_free(relays *self);
/* Fills in a list whose hosts are set. Its hops last until the next call of either function. */
void relays_find(routes *self, way_list *list);
bool relays_detour(routes *self, int low, int high, const obstacles *avoided, way *out);

#endif
