#include "io/relay/role.h"

#include <stdlib.h>

#include "base/units.h"
#include "io/join/legs.h"

/* The host's first NIC that is plugged into another network than this one, or FABRIC_NONE. */
static int nic_outside(const fabric *graph, int host, int network)
{
    int first = graph->hosts[host].first_nic;

    for (int nic = first; nic < first + graph->hosts[host].nic_count; nic++)
        if (graph->nics[nic].network != FABRIC_NONE && graph->nics[nic].network != network)
            return nic;
    return FABRIC_NONE;
}

static bool joins_networks(const fabric *graph, int host)
{
    int nic = nic_outside(graph, host, FABRIC_NONE);

    return nic != FABRIC_NONE && nic_outside(graph, host, graph->nics[nic].network) != FABRIC_NONE;
}

/* The host above another in a breadth-first tree from the first that can relay. Each host that has
 * any below it was reached on one network and spreads to another, so it can relay too. */
static plait_status find_host_above(const fabric *graph, int host, int *above, fault *why)
{
    size_t host_count = (size_t)graph->host_count;
    int *queue = calloc(2 * host_count + (size_t)graph->network_count, sizeof *queue);

    if (!queue)
        return fault_no_memory(why);

    int *host_seen = queue + host_count, *network_seen = host_seen + host_count, count = 1;

    while (!joins_networks(graph, *queue))
        ++*queue;
    host_seen[*queue] = true;
    *above = FABRIC_NONE;
    for (const int *at = queue; !host_seen[host]; *above = *at++) {
        const fabric_host *from = &graph->hosts[*at];

        for (int nic = from->first_nic; nic < from->first_nic + from->nic_count; nic++) {
            int network = graph->nics[nic].network;

            if (network == FABRIC_NONE || network_seen[network]++)
                continue;
            for (int i = 0; i < graph->networks[network].nic_count; i++) {
                int next = graph->nics[graph->networks[network].nics[i]].host;

                if (!host_seen[next]++)
                    queue[count++] = next;
            }
        }
    }
    free(queue);
    return PLAIT_OK;
}

static plait_status find_place(const job *members, routes *map, role *self, fault *why)
{
    const fabric *graph = job_fabric(members);
    int site = job_site(members, job_rank(members)), above = FABRIC_NONE;

    self->keeps_vigil = self->relays && site_leader(members, site) == job_rank(members);
    if (self->relays && !self->keeps_vigil) {
        self->above = site_leader(members, site);
        self->hops[self->hop_count++] = (hop){FABRIC_NONE, nic_outside(graph, site, FABRIC_NONE)};
        return PLAIT_OK;
    }

    plait_status status = find_host_above(graph, site, &above, why);

    if (status || above == FABRIC_NONE)
        return status;
    self->above = site_leader(members, above);
    self->hop_count = routes_count(map, site, above);
    for (int i = 0; i < self->hop_count; i++)
        self->hops[i] = *routes_way(map, site, above, i).hops;
    return PLAIT_OK;
}

static int most_nics_of_a_host(const fabric *graph, const fabric_network *network)
{
    int most = 0;

    for (int i = 0, first = 0; i < network->nic_count; i++) {
        if (graph->nics[network->nics[i]].host != graph->nics[network->nics[first]].host)
            first = i;
        most = MAX(most, i - first + 1);
    }
    return most;
}

/* A bound, since finding the ways to every host of a large fabric takes long. */
static int most_direct_ways(const fabric *graph, const fabric_host *host)
{
    const fabric_nic *nics = graph->nics + host->first_nic;
    int most = 0;

    for (int i = 0; i < host->nic_count; i++) {
        bool counted = nics[i].network == FABRIC_NONE;

        for (int before = 0; before < i; before++)
            counted |= nics[before].network == nics[i].network;
        most += counted ? 0 : most_nics_of_a_host(graph, &graph->networks[nics[i].network]);
    }
    return MIN(most, WAYS_MAX);
}

plait_status role_find(const job *members, role *out, fault *why)
{
    const fabric *graph = job_fabric(members);
    int site = job_site(members, job_rank(members));
    routes *map = NULL;

    if (routes_create(graph, &map, why))
        return why->status;

    role found = {.fabric_needs_relays = routes_need_relays(map),
                  .relays = graph->host_count > 2 && joins_networks(graph, site),
                  .above = -1};
    int ways = most_direct_ways(graph, &graph->hosts[site]);
    plait_status status = PLAIT_OK;

    if (found.fabric_needs_relays) {
        ways = MAX(ways, RELAYED_WAYS_MAX + 1);
        status = find_place(members, map, &found, why);
    }
    for (int rank = 0; rank < job_size(members); rank++)
        found.paths_max += job_site(members, rank) == site ? 1 : (size_t)ways;
    routes_free(map);
    if (!status)
        *out = found;
    return status;
}
