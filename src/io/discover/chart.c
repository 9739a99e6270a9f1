#include "io/discover/chart.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"

/* An address that several sites have counts only for want of a better one. */
int chart_find_host(const fabric *graph, const card *of)
{
    int found = FABRIC_NONE;

    for (const address *it = of->addresses; it < of->addresses + of->address_count; it++) {
        int nic =
            address_is_loopback(it) ? FABRIC_NONE : fabric_find_address(graph, address_text(it));

        if (nic != FABRIC_NONE && !it->shared)
            return graph->nics[nic].host;
        if (nic != FABRIC_NONE)
            found = graph->nics[nic].host;
    }
    return found;
}

const address *chart_find_address(const fabric_nic *nic, const card *of)
{
    address wanted;

    return address_parse(nic->address, &wanted) ? card_find_address(of, &wanted) : NULL;
}

/* Packets for a porous NIC may come in on any of its subnet. Where it stands for them all, a socket
 * must not be held to it. */
static void loosen(address *nics, int count)
{
    for (address *it = nics; it < nics + count; it++) {
        int in_subnet = 0;

        for (const address *other = nics; other < nics + count; other++)
            in_subnet += address_subnet_holds(it, other);
        if (it->porous && in_subnet == 1)
            it->nic[0] = '\0';
    }
}

static bool is_one_subnet(const chart *self, const fabric_network *network)
{
    const address *narrowest = &self->addresses[network->nics[0]];

    for (int i = 0; i < network->nic_count; i++)
        if (self->addresses[network->nics[i]].prefix_bits > narrowest->prefix_bits)
            narrowest = &self->addresses[network->nics[i]];
    for (int i = 0; i < network->nic_count; i++)
        if (!address_subnet_holds(narrowest, &self->addresses[network->nics[i]]))
            return false;
    return true;
}

/* Where the routing table picks the right NIC anyway, holding to it can only do harm: if subnets
 * share a wire, ARP may bring its packets in on another. */
static void leave_to_routing(chart *self, const fabric_network *network)
{
    if (!network->nic_count || !is_one_subnet(self, network))
        return;
    for (int i = 0; i < network->nic_count; i++)
        if (!self->addresses[network->nics[i]].twinned)
            self->addresses[network->nics[i]].nic[0] = '\0';
}

static bool place_site(chart *self, const roster *all, int site)
{
    const card *of = roster_site_card(all, site);
    int host = self->hosts[site] = chart_find_host(self->graph, of);

    if (host == FABRIC_NONE)
        return false;

    const fabric_host *it = &self->graph->hosts[host];

    for (int nic = it->first_nic; nic < it->first_nic + it->nic_count; nic++) {
        const address *published = chart_find_address(&self->graph->nics[nic], of);

        if (self->graph->nics[nic].link == FABRIC_NONE)
            continue;
        if (!published)
            return false;
        self->addresses[nic] = *published;
    }
    loosen(self->addresses + it->first_nic, it->nic_count);
    return true;
}

static bool place_sites(chart *self, const roster *all)
{
    for (int site = 0; site < all->site_count; site++)
        if (!place_site(self, all, site))
            return false;
    for (int network = 0; network < self->graph->network_count; network++)
        leave_to_routing(self, &self->graph->networks[network]);
    return self->graph->host_count == all->site_count;
}

plait_status chart_adopt(fabric *graph, const roster *all, chart *out, fault *why)
{
    chart made = {graph, calloc((size_t)all->capacity, sizeof *made.hosts),
                  calloc((size_t)graph->nic_count + 1, sizeof *made.addresses), NULL};
    plait_status status = made.hosts && made.addresses ? PLAIT_OK : fault_no_memory(why);

    if (!status && !place_sites(&made, all))
        status = fault_set(why, PLAIT_ERROR_PEER, "the fabric does not fit the ranks' addresses");
    if (status)
        chart_clear(&made);
    else
        *out = made;
    return status;
}

/* An address that a rank on another host has too says nothing, and nor does an unplugged NIC's. */
void chart_extend(chart *self, const roster *all)
{
    const member *late = &all->members[all->size - 1];
    const card *of = &late->card;
    int host = FABRIC_NONE;

    if (!self->graph || all->leaders[late->site] != of->rank)
        return;
    for (const address *it = of->addresses; it < of->addresses + of->address_count; it++) {
        int nic = it->shared || address_is_loopback(it)
                      ? FABRIC_NONE
                      : fabric_find_address(self->graph, address_text(it));

        if (host == FABRIC_NONE && nic != FABRIC_NONE && self->graph->nics[nic].link != FABRIC_NONE)
            host = self->graph->nics[nic].host;
    }
    self->hosts[late->site] = host;
}

void chart_rename_nics(chart *self, const member *own)
{
    if (!self->graph || self->hosts[own->site] == FABRIC_NONE)
        return;

    const fabric_host *host = &self->graph->hosts[self->hosts[own->site]];

    for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
        const address *now = chart_find_address(&self->graph->nics[nic], &own->card);

        if (now && *self->addresses[nic].nic)
            memcpy(self->addresses[nic].nic, now->nic, sizeof now->nic);
    }
}

void chart_clear(chart *self)
{
    fabric_free(self->graph);
    free(self->hosts);
    free(self->text);
    free(self->addresses);
    *self = (chart){0};
}

void chart_log(const chart *self, const char *origin, const logger *log, int64_t took_ns)
{
    const fabric *graph = self->graph;
    double slowest_bps = RATE_MAX_BPS, fastest_bps = 0;

    took_ns -= took_ns % MILLISECOND_NS;
    if (!graph) {
        log_write(log, LOG_INFO, "fabric from %s in %s: no choice of links", origin,
                  duration_text(took_ns));
        return;
    }
    for (const fabric_link *it = graph->links; it < graph->links + graph->link_count; it++) {
        slowest_bps = MIN(slowest_bps, it->rate_bps);
        fastest_bps = MAX(fastest_bps, it->rate_bps);
        log_write(log, LOG_DEBUG, "link %s - %s: %s", link_end_text(graph, it->ends[0]),
                  link_end_text(graph, it->ends[1]), rate_text(it->rate_bps));
    }
    log_write(log, LOG_INFO, "fabric from %s in %s: %d hosts, %d switches, %d links of %s%s%s",
              origin, duration_text(took_ns), graph->host_count, graph->switch_count,
              graph->link_count, rate_text(slowest_bps), slowest_bps < fastest_bps ? " to " : "",
              slowest_bps < fastest_bps ? rate_text(fastest_bps) : "");
}
