#include "fabric/corridor.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/units.h"

enum {
    FAR = UINT16_MAX,
    BLOCKED = INT_MAX / 2, /* uses of a way that is too narrow, or not found yet */
};

/* A NIC of a crossing, with what a search needs of it close at hand. */
typedef struct gate {
    int nic, host, link;
    uint32_t lot;
    double rate_bps;
} gate;

typedef struct crossing {
    int first, entry_count, exit_count; /* among the gates; the entries come first */
    int switch_count;
} crossing;

/* The best way so far to a host. */
typedef struct label {
    int uses;
    double rate_bps;
    uint64_t lot;
    hop last;
} label;

struct corridor {
    const fabric *graph;
    int host_count;
    int *first_members, *members; /* the hosts of each network's NICs */
    int *nic_networks;
    uint16_t **distances; /* by goal, then by host; NULL if not kept */
    uint16_t *spare;
    int spare_goal;

    /* A host or a network has been seen if its stamp is the current one. */
    uint64_t stamp, *host_stamps, *network_stamps;
    int *queue, queued;

    const bool *closed_nics; /* or NULL */
    int from_host, to_host, hop_count, crossing_count, gate_count;
    crossing *crossings;
    gate *gates;
    label *labels; /* by host */
};

corridor *corridor_create(const fabric *graph)
{
    size_t hosts = (size_t)graph->host_count, nics = (size_t)graph->nic_count + 1;
    size_t networks = (size_t)graph->network_count + 1;
    corridor *self = malloc(sizeof *self);

    if (!self)
        return NULL;
    *self = (corridor){
        .graph = graph,
        .host_count = graph->host_count,
        .first_members = calloc(networks, sizeof(int)),
        .members = calloc(nics, sizeof(int)),
        .nic_networks = calloc(nics, sizeof(int)),
        .distances = calloc(hosts, sizeof(uint16_t *)),
        .spare = calloc(hosts, sizeof(uint16_t)),
        .spare_goal = FABRIC_NONE,
        .host_stamps = calloc(hosts, sizeof(uint64_t)),
        .network_stamps = calloc(networks, sizeof(uint64_t)),
        .queue = calloc(hosts, sizeof(int)),
        .crossings = calloc(networks, sizeof(crossing)),
        .gates = calloc(nics, sizeof(gate)),
        .labels = calloc(hosts, sizeof(label)),
    };
    if (!self->first_members || !self->members || !self->nic_networks || !self->distances ||
        !self->spare || !self->host_stamps || !self->network_stamps || !self->queue ||
        !self->crossings || !self->gates || !self->labels) {
        corridor_free(self);
        return NULL;
    }
    for (int nic = 0; nic < graph->nic_count; nic++)
        self->nic_networks[nic] = graph->nics[nic].network;
    for (int i = 0, count = 0; i < graph->network_count; i++) {
        for (int j = 0; j < graph->networks[i].nic_count; j++)
            self->members[count++] = graph->nics[graph->networks[i].nics[j]].host;
        self->first_members[i + 1] = count;
    }
    return self;
}

void corridor_free(corridor *self)
{
    if (!self)
        return;
    for (int host = 0; self->distances && host < self->host_count; host++)
        free(self->distances[host]);
    free(self->first_members);
    free(self->members);
    free(self->nic_networks);
    free(self->distances);
    free(self->spare);
    free(self->host_stamps);
    free(self->network_stamps);
    free(self->queue);
    free(self->crossings);
    free(self->gates);
    free(self->labels);
    free(self);
}

static bool is_closed(const corridor *self, int nic)
{
    return self->closed_nics && self->closed_nics[nic];
}

/* The NIC's network, if it may be entered there and has not been seen yet. */
static int fresh_network(corridor *self, int nic)
{
    int network = self->nic_networks[nic];

    if (network == FABRIC_NONE || is_closed(self, nic) ||
        self->network_stamps[network] == self->stamp)
        return FABRIC_NONE;
    self->network_stamps[network] = self->stamp;
    return network;
}

static void measure(corridor *self, const obstacles *avoided, uint16_t *distances)
{
    int queued = 1;

    memset(distances, 0xff, (size_t)self->host_count * sizeof *distances);
    distances[self->to_host] = 0;
    self->queue[0] = self->to_host;
    self->stamp++;
    for (int done = 0; done < queued && queued < self->host_count; done++) {
        const fabric_host *near = &self->graph->hosts[self->queue[done]];
        uint16_t distance = distances[self->queue[done]] + 1;

        for (int nic = near->first_nic; nic < near->first_nic + near->nic_count; nic++) {
            int network = fresh_network(self, nic);

            if (network == FABRIC_NONE)
                continue;
            for (int i = self->first_members[network]; i < self->first_members[network + 1]; i++) {
                int host = self->members[i], place = i - self->first_members[network];

                if (distances[host] == FAR &&
                    !(avoided && ((avoided->hosts[host] && host != self->from_host) ||
                                  avoided->nics[self->graph->networks[network].nics[place]]))) {
                    distances[host] = distance;
                    self->queue[queued++] = host;
                }
            }
        }
    }
}

static const uint16_t *distances_to_goal(corridor *self, routes *all, const obstacles *avoided)
{
    int goal = self->to_host;
    uint16_t *found = NULL;

    if (!avoided) {
        if (self->distances[goal])
            return self->distances[goal];
        if (self->spare_goal == goal)
            return self->spare;
        found = self->distances[goal] = routes_keep(all, (size_t)self->host_count * sizeof *found);
    }
    if (!found) {
        found = self->spare;
        self->spare_goal = avoided ? FABRIC_NONE : goal;
    }
    measure(self, avoided, found);
    return found;
}

static void add_gate(corridor *self, int nic, int host)
{
    int link = self->graph->nics[nic].link;
    uint64_t pair = (uint64_t)self->from_host << 48 | (uint64_t)self->to_host << 32;

    self->gates[self->gate_count++] =
        (gate){nic, host, link, (uint32_t)hash_add(0, pair | nic_lot(self->graph, nic)),
               self->graph->links[link].rate_bps};
}

/* All of the corridor's hosts at this distance are in the queue by now. */
static void add_crossing(corridor *self, const uint16_t *distances, int distance, int number)
{
    const fabric_network *network = &self->graph->networks[number];
    const int *hosts = &self->members[self->first_members[number]];
    crossing added = {.first = self->gate_count, .switch_count = network->switch_count};

    for (int i = 0; i < network->nic_count; i++)
        added.exit_count += distances[hosts[i]] < distance && !is_closed(self, network->nics[i]);
    if (!added.exit_count)
        return;
    for (int i = 0; i < network->nic_count; i++)
        if (distances[hosts[i]] == distance && self->host_stamps[hosts[i]] == self->stamp &&
            !is_closed(self, network->nics[i]))
            add_gate(self, network->nics[i], hosts[i]);
    added.entry_count = self->gate_count - added.first;
    for (int i = 0; i < network->nic_count; i++) {
        if (distances[hosts[i]] >= distance || is_closed(self, network->nics[i]))
            continue;
        add_gate(self, network->nics[i], hosts[i]);
        if (self->host_stamps[hosts[i]] != self->stamp)
            self->queue[self->queued++] = hosts[i];
        self->host_stamps[hosts[i]] = self->stamp;
    }
    self->crossings[self->crossing_count++] = added;
}

int corridor_open(corridor *self, routes *all, int from_host, int to_host, const obstacles *avoided)
{
    self->from_host = from_host;
    self->to_host = to_host;
    self->closed_nics = avoided ? avoided->nics : NULL;

    const uint16_t *distances = distances_to_goal(self, all, avoided);
    if (distances[from_host] == FAR)
        return 0;
    self->hop_count = distances[from_host];
    self->crossing_count = self->gate_count = 0;
    self->host_stamps[from_host] = ++self->stamp;
    self->queue[0] = from_host;
    self->queued = 1;
    for (int done = 0; self->queue[done] != to_host; done++) {
        const fabric_host *host = &self->graph->hosts[self->queue[done]];

        for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
            int network = fresh_network(self, nic);

            if (network != FABRIC_NONE)
                add_crossing(self, distances, distances[self->queue[done]], network);
        }
    }
    return self->hop_count;
}

static void keep_better(label *best, label other)
{
    if (other.uses != best->uses           ? other.uses < best->uses
        : other.rate_bps != best->rate_bps ? other.rate_bps > best->rate_bps
                                           : other.lot < best->lot)
        *best = other;
}

static label through(label before, const gate *it, int uses)
{
    return (label){before.uses + uses, MIN(before.rate_bps, it->rate_bps), before.lot + it->lot,
                   before.last};
}

/* The exit matters only where trunks lie between it and an entry. */
static label best_entry(const corridor *self, routes *all, const crossing *it, const gate *exit,
                        const uint8_t *uses, double least_bps)
{
    label best = {.uses = BLOCKED};

    for (int i = it->first; i < it->first + it->entry_count; i++) {
        const gate *entry = &self->gates[i];
        label next = through(self->labels[entry->host], entry, uses[entry->link]);

        next.last.from = entry->nic;
        if (it->switch_count > 1) {
            quality got = hop_quality(all, (hop){entry->nic, exit->nic});

            next.rate_bps = MIN(next.rate_bps, got.rate_bps);
        }
        if (next.uses < BLOCKED && next.rate_bps >= least_bps)
            keep_better(&best, next);
    }
    return best;
}

int corridor_cross(corridor *self, routes *all, const uint8_t *uses, double least_bps, hop *hops)
{
    for (int i = 0; i < self->queued; i++)
        self->labels[self->queue[i]] = (label){.uses = i ? BLOCKED : 0, .rate_bps = RATE_MAX_BPS};
    for (const crossing *it = self->crossings; it < self->crossings + self->crossing_count; it++) {
        const gate *exits = &self->gates[it->first + it->entry_count];
        label entered = {0};

        for (int i = 0; i < it->exit_count; i++) {
            if (!i || it->switch_count > 1)
                entered = best_entry(self, all, it, &exits[i], uses, least_bps);

            /* A cable's one link was counted on entering. */
            label next = through(entered, &exits[i], it->switch_count ? uses[exits[i].link] : 0);
            next.last.to = exits[i].nic;
            if (next.uses < BLOCKED && next.rate_bps >= least_bps)
                keep_better(&self->labels[exits[i].host], next);
        }
    }
    for (int i = self->hop_count - 1, host = self->to_host; i >= 0; i--) {
        hops[i] = self->labels[host].last;
        host = self->graph->nics[hops[i].from].host;
    }
    return self->labels[self->to_host].uses;
}
