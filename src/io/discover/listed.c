#include "io/discover/listed.h"

#include <stdlib.h>

plait_status listed_fit(const fabric *listed, const roster *all, chart *out, fault *why)
{
    bool *hosts = malloc((size_t)listed->host_count + (size_t)listed->link_count);
    fabric *part = NULL;

    if (!hosts)
        return fault_no_memory(why);

    bool *links = hosts + listed->host_count;

    memset(hosts, true, (size_t)listed->host_count);
    memset(links, false, (size_t)listed->link_count);
    for (int site = 0; site < all->site_count; site++) {
        const card *of = roster_site_card(all, site);
        int host = chart_find_host(listed, of);

        if (host == FABRIC_NONE) {
            free(hosts);
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "no host has an address of %s",
                             card_text(of));
        }
        hosts[host] = false;
        for (int i = 0; i < listed->hosts[host].nic_count; i++) {
            const fabric_nic *nic = &listed->nics[listed->hosts[host].first_nic + i];

            if (nic->link != FABRIC_NONE && !chart_find_address(nic, of))
                links[nic->link] = true;
        }
    }

    plait_status status = fabric_without(listed, links, hosts, NULL, &part, why);

    free(hosts);
    return status ? status : chart_adopt(part, all, out, why);
}
