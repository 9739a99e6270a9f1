#include "io/discover/listed.h"

#include <stdlib.h>

#include "base/hash.h"
#include "fabric/inside.h"
#include "fabric/table.h"
#include "io/join/machine.h"

uint64_t listed_digest(const fabric *listed)
{
    uint64_t hash = fabric_digest(listed);

    for (int host = 0; host < listed->host_count; host++)
        hash = hash_add(hash, table_hash(listed->hosts[host].name));
    for (int nic = 0; nic < listed->nic_count; nic++) {
        hash = hash_add(hash, table_hash(listed->nics[nic].name));
        hash = hash_add(hash, table_hash(listed->nics[nic].address));
    }
    return hash | 1;
}

plait_status listed_check_twins(const fabric *listed, const roster *all, fault *why)
{
    const card **takers = (const card **)calloc((size_t)listed->host_count, sizeof(card *));
    plait_status status = takers ? PLAIT_OK : fault_no_memory(why);

    for (int site = 0; !status && site < all->site_count; site++) {
        const card *of = roster_site_card(all, site);
        int host = chart_find_host(listed, of);

        if (host == FABRIC_NONE)
            continue;
        if (takers[host])
            status =
                refuse(why, "%s and %s are on different hosts, but both have addresses of host %s",
                       card_text(takers[host]), card_text(of), listed->hosts[host].name);
        takers[host] = of;
    }
    free((void *)takers);
    return status;
}

static plait_status check_nic(const fabric_nic *nic, const card *own, const machine_nic *real,
                              size_t count, fault *why)
{
    const machine_nic *holder = NULL, *namesake = NULL;
    address wanted;

    if (!address_parse(nic->address, &wanted))
        return refuse(why, "has a link, but no address");
    for (const machine_nic *it = real; it < real + count; it++) {
        bool is_named = strcmp(it->at.nic, nic->name) == 0;

        if (is_named && (!namesake || (it->at.family && namesake->at.family != wanted.family)))
            namesake = it;
        if (address_compare(&it->at, &wanted) == 0 && (!holder || is_named))
            holder = it;
    }
    if (holder ? !holder->admitted : namesake && !namesake->admitted)
        return PLAIT_OK;
    /* A file cannot spell every name of a device. */
    if (holder && strcmp(holder->at.nic, nic->name) != 0 &&
        !name_check("NIC", holder->at.nic, sizeof holder->at.nic, why))
        return refuse(why, "has %s, but %s has that address on %s", nic->address, card_text(own),
                      holder->at.nic);
    if (holder ? !holder->up : namesake && !namesake->up)
        return refuse(why, "is down on %s", card_text(own));
    if (!holder)
        return refuse(why, "has %s, but %s has no such address; %s%s", nic->address, card_text(own),
                      !namesake             ? "nor has it such a NIC"
                      : namesake->at.family ? "that NIC has "
                                            : "that NIC has none",
                      namesake && namesake->at.family ? address_text(&namesake->at) : "");
    if (!chart_find_address(nic, own))
        return refuse(why,
                      "has %s, which %s does not publish; take the NIC's first address that "
                      "is not link-local",
                      nic->address, card_text(own));
    return PLAIT_OK;
}

static plait_status name_stranger(const card *own, fault *why)
{
    int shown = 0;

    fault_write(why, PLAIT_ERROR_ARGUMENT, "no host has an address of %s, which has",
                card_text(own));
    for (const address *it = own->addresses; it < own->addresses + own->address_count; it++)
        if (!address_is_loopback(it))
            fault_append(why, "%s %s on %s", shown++ ? "," : "", address_text(it), it->nic);
    fault_append(why, shown ? "" : " only loopback");
    return PLAIT_ERROR_ARGUMENT;
}

plait_status listed_check_here(const fabric *listed, const card *own, const char *ifaces,
                               fault *why)
{
    machine_nic *real = NULL;
    size_t count = 0;
    int host = chart_find_host(listed, own);
    plait_status status = machine_list_nics(ifaces, &real, &count, why);

    /* The address by which the host is listed may be on a NIC that is down. */
    for (size_t i = 0; i < count && host == FABRIC_NONE; i++) {
        int nic = real[i].at.family ? fabric_find_address(listed, address_text(&real[i].at))
                                    : FABRIC_NONE;

        host = nic == FABRIC_NONE ? host : listed->nics[nic].host;
    }
    for (int i = 0; !status && host != FABRIC_NONE && i < listed->hosts[host].nic_count; i++) {
        const fabric_nic *nic = &listed->nics[listed->hosts[host].first_nic + i];

        if (nic->link != FABRIC_NONE && check_nic(nic, own, real, count, why))
            status = refuse(why, "%s/%s %s", listed->hosts[host].name, nic->name, why->text);
    }
    free(real);
    return status;
}

/* Clears the flag of each site's host, and sets those of the links that it has not published. */
static plait_status mark(const fabric *listed, const roster *all, bool *hosts, bool *links,
                         fault *why)
{
    for (int site = 0; site < all->site_count; site++) {
        const card *of = roster_site_card(all, site);
        int host = chart_find_host(listed, of);

        if (host == FABRIC_NONE)
            return name_stranger(of, why);
        hosts[host] = false;
        for (int i = 0; i < listed->hosts[host].nic_count; i++) {
            const fabric_nic *nic = &listed->nics[listed->hosts[host].first_nic + i];

            if (nic->link != FABRIC_NONE && !chart_find_address(nic, of))
                links[nic->link] = true;
        }
    }
    return PLAIT_OK;
}

static plait_status check_families(const fabric *graph, fault *why)
{
    for (const fabric_nic *it = graph->nics; it < graph->nics + graph->nic_count; it++) {
        const fabric_nic *first =
            it->link == FABRIC_NONE ? it : &graph->nics[graph->networks[it->network].nics[0]];

        if (!strchr(it->address, ':') != !strchr(first->address, ':'))
            return refuse(why, "%s/%s and %s/%s are linked, but one has IPv4 and one IPv6",
                          graph->hosts[first->host].name, first->name, graph->hosts[it->host].name,
                          it->name);
    }
    return PLAIT_OK;
}

plait_status listed_fit(const fabric *listed, const roster *all, chart *out, fault *why)
{
    size_t host_count = (size_t)listed->host_count, link_count = (size_t)listed->link_count;
    bool *hosts = calloc(host_count + link_count, sizeof *hosts);
    fabric *part = NULL;

    if (!hosts)
        return fault_no_memory(why);
    memset(hosts, true, host_count);

    bool *links = hosts + host_count;
    plait_status status = mark(listed, all, hosts, links, why);

    if (!status && (status = fabric_without(listed, links, hosts, NULL, &part, why))) {
        if (memchr(hosts, true, host_count))
            fault_append(why, "; hosts that have no rank cannot relay");
        if (memchr(links, true, link_count))
            fault_append(why, "; PLAIT_IFACES excludes some links");
    }
    free(hosts);
    if (!status && (status = check_families(part, why)))
        fabric_free(part);
    return status ? status : chart_adopt(part, all, out, why);
}
