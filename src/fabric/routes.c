/* Ways are worked out from the host with the lower number, and reversed for the other, so that the
 * two agree. */
#include "fabric/routes.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"
#include "fabric/routing.h"

/* The distances between all of 4,096 hosts take half of this. */
#define KEPT_MAX (64 * MIB)
/* For a block's header, and its places in an array and in a table that is a quarter full. */
#define KEPT_OVERHEAD_BYTES 64

plait_status routes_create(const fabric *graph, routes **out, fault *why)
{
    routes *self = calloc(1, sizeof *self);

    if (!self)
        return fault_no_memory(why);
    self->graph = graph;
    self->switching = switching_create(graph);
    self->relays = relays_create(graph);
    self->handed = calloc((size_t)graph->host_count, sizeof *self->handed);
    if (!self->switching || !self->relays || !self->handed) {
        routes_free(self);
        return fault_no_memory(why);
    }
    *out = self;
    return PLAIT_OK;
}

void routes_free(routes *self)
{
    if (!self)
        return;
    free(self->handed);
    relays_free(self->relays);
    switching_free(self->switching);
    free(self);
}

void *routes_keep(routes *self, size_t bytes)
{
    void *block = self->kept_bytes + bytes <= KEPT_MAX ? malloc(bytes) : NULL;

    self->kept_bytes += block ? bytes + KEPT_OVERHEAD_BYTES : 0;
    return block;
}

static int nics_on(const fabric *graph, int host, int network, int *nics)
{
    int first = graph->hosts[host].first_nic, count = 0;

    for (int nic = first; nic < first + graph->hosts[host].nic_count; nic++) {
        if (graph->nics[nic].network != network)
            continue;

        int at = count++;
        for (; at && nic_overtakes(graph, nic, nics[at - 1]); at--)
            nics[at] = nics[at - 1];
        nics[at] = nic;
    }
    return count;
}

static uint64_t lot_of(const routes *self, hop taken)
{
    return hash_add(0, nic_lot(self->graph, taken.from) << 32 | nic_lot(self->graph, taken.to));
}

/* Keeps the list by falling rate, and equals by lot. */
static void add_direct(routes *self, way_list *list, hop added)
{
    quality got = hop_quality(self, added);
    int at = list->count;

    for (; at > 0; at--) {
        way before = list->ways[at - 1];

        if (before.rate_bps != got.rate_bps ? before.rate_bps > got.rate_bps
                                            : lot_of(self, *before.hops) < lot_of(self, added))
            break;
        if (at < WAYS_MAX) {
            self->direct[at] = *before.hops;
            list->ways[at] = (way){&self->direct[at], 1, before.rate_bps, before.latency_ns};
        }
    }
    if (at < WAYS_MAX) {
        self->direct[at] = added;
        list->ways[at] = (way){&self->direct[at], 1, got.rate_bps, got.latency_ns};
    }
    list->count = MIN(list->count + 1, WAYS_MAX);
}

static void find_direct(routes *self, way_list *list)
{
    const fabric *graph = self->graph;
    const fabric_host *low = &graph->hosts[list->low];
    int ours[FABRIC_HOST_NICS_MAX], theirs[FABRIC_HOST_NICS_MAX];

    for (int nic = low->first_nic; nic < low->first_nic + low->nic_count; nic++) {
        int network = graph->nics[nic].network;
        int their_count = network == FABRIC_NONE ? 0 : nics_on(graph, list->high, network, theirs);
        int our_count = their_count ? nics_on(graph, list->low, network, ours) : 0;

        if (!our_count || ours[0] != nic)
            continue;
        for (int i = 0; i < MAX(our_count, their_count); i++)
            add_direct(self, list, (hop){ours[i % our_count], theirs[i % their_count]});
    }
}

static const way_list *ways_between(routes *self, int a, int b)
{
    way_list *list = &self->latest;

    if (list->low == MIN(a, b) && list->high == MAX(a, b))
        return list;
    list->low = MIN(a, b);
    list->high = MAX(a, b);
    list->count = 0;
    if (a != b)
        find_direct(self, list);
    if (a != b && !list->count)
        relays_find(self, list);
    return list;
}

/* A copy, since routes_count may replace the original while the caller still holds it. */
static way hand_out(routes *self, way found, bool backwards)
{
    for (int i = 0; i < found.hop_count; i++) {
        hop it = found.hops[backwards ? found.hop_count - 1 - i : i];

        self->handed[i] = backwards ? (hop){it.to, it.from} : it;
    }
    found.hops = self->handed;
    return found;
}

int routes_count(routes *self, int from_host, int to_host)
{
    return ways_between(self, from_host, to_host)->count;
}

way routes_way(routes *self, int from_host, int to_host, int index)
{
    return hand_out(self, ways_between(self, from_host, to_host)->ways[index], from_host > to_host);
}

bool routes_detour(routes *self, int from_host, int to_host, const obstacles *avoided, way *out)
{
    way found;

    self->latest = (way_list){0};
    if (from_host == to_host ||
        !relays_detour(self, MIN(from_host, to_host), MAX(from_host, to_host), avoided, &found))
        return false;
    *out = hand_out(self, found, from_host > to_host);
    return true;
}

/* The first host that is on none of this one's networks, whose lists rise; or the host count. */
static int first_stranger(const fabric *graph, const fabric_host *host)
{
    const int *next[FABRIC_HOST_NICS_MAX], *ends[FABRIC_HOST_NICS_MAX];
    int lists = 0, wanted = 0;

    for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
        if (graph->nics[nic].network != FABRIC_NONE) {
            const fabric_network *network = &graph->networks[graph->nics[nic].network];

            next[lists] = network->nics;
            ends[lists++] = network->nics + network->nic_count;
        }
    }
    for (bool found = true; found; wanted += found) {
        found = false;
        for (int i = 0; i < lists; i++)
            for (; next[i] < ends[i] && graph->nics[*next[i]].host == wanted; next[i]++)
                found = true;
    }
    return wanted;
}

static bool holds_all_hosts(const fabric *graph, const fabric_network *network)
{
    int next = 0;

    for (int i = 0; i < network->nic_count; i++)
        next += graph->nics[network->nics[i]].host == next;
    return next == graph->host_count;
}

static bool some_pair_is_apart(const fabric *graph)
{
    for (int i = 0; i < graph->network_count; i++)
        if (holds_all_hosts(graph, &graph->networks[i]))
            return false;
    for (int host = 0; graph->host_count > 1 && host < graph->host_count; host++)
        if (first_stranger(graph, &graph->hosts[host]) < graph->host_count)
            return true;
    return false;
}

bool routes_need_relays(routes *self)
{
    if (!self->asked_about_relays)
        self->need_relays = some_pair_is_apart(self->graph);
    self->asked_about_relays = true;
    return self->need_relays;
}
