/* Cuts out the part of a fabric that joins some of its hosts. */
#include "fabric/product.h"

/* Whose taps a network has: otherwise the one member's number, plus one. */
enum {
    NOBODY = 0,
    SEVERAL = -1,
};

static void count_taps(excerpt *self, int *owners)
{
    for (int member = 0; member < self->member_count; member++) {
        const fabric_host *host = &self->graph->hosts[self->hosts[member]];

        for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
            int network = self->graph->nics[nic].network;

            if (network == FABRIC_NONE)
                continue;
            self->first_taps[network]++;
            owners[network] =
                owners[network] == NOBODY || owners[network] == member + 1 ? member + 1 : SEVERAL;
        }
    }
}

bool excerpt_fill(excerpt *self, int *owners)
{
    const fabric *graph = self->graph;
    int total = 0;

    count_taps(self, owners);
    for (int network = 0; network < graph->network_count; network++) {
        if (owners[network] == SEVERAL && graph->networks[network].switch_count > 1)
            return false;
        total += owners[network] == SEVERAL ? self->first_taps[network] : 0;
        self->first_taps[network] = total;
    }
    self->first_taps[graph->network_count] = total;
    for (int member = self->member_count - 1; member >= 0; member--) {
        const fabric_host *host = &graph->hosts[self->hosts[member]];

        for (int nic = host->first_nic + host->nic_count - 1; nic >= host->first_nic; nic--) {
            int network = graph->nics[nic].network;

            if (network != FABRIC_NONE && owners[network] == SEVERAL)
                self->taps[--self->first_taps[network]] = (tap){member, nic};
        }
    }
    return true;
}
