#include "fabric/remnant.h"

#include <stdlib.h>

static bool end_is_gone(const fabric *whole, link_end end, const bool *hosts_down)
{
    return end.nic != FABRIC_NONE && hosts_down && hosts_down[whole->nics[end.nic].host];
}

/* What is left keeps its order. */
static void map_onto(remnant *self, const fabric *whole, const double *shares,
                     const bool *links_down, const bool *hosts_down)
{
    int host_count = 0, nic_count = 0, link_count = 0;

    for (int host = 0; host < whole->host_count; host++) {
        const fabric_host *it = &whole->hosts[host];
        bool stays = !hosts_down || !hosts_down[host];

        self->hosts[host] = stays ? host_count++ : FABRIC_NONE;
        for (int i = 0; stays && i < it->nic_count; i++)
            self->whole_nics[nic_count++] = it->first_nic + i;
    }
    for (int link = 0; link < whole->link_count; link++) {
        const link_end *ends = whole->links[link].ends;

        if ((links_down && links_down[link]) || end_is_gone(whole, ends[0], hosts_down) ||
            end_is_gone(whole, ends[1], hosts_down))
            continue;
        self->graph->links[link_count++].rate_bps *= shares[link] > 0 ? shares[link] : 1;
    }
}

static plait_status cut_down(remnant *self, const fabric *whole, const double *shares,
                             const bool *links_down, const bool *hosts_down, fault *why)
{
    const bool *tries[][2] = {{links_down, hosts_down}, {NULL, hosts_down}, {NULL, NULL}};
    plait_status status = PLAIT_ERROR_ARGUMENT;

    for (size_t i = 0; status == PLAIT_ERROR_ARGUMENT && i < COUNT_OF(tries); i++) {
        status = fabric_without(whole, tries[i][0], tries[i][1], NULL, &self->graph, why);
        if (status == PLAIT_OK)
            map_onto(self, whole, shares, tries[i][0], tries[i][1]);
    }
    return status;
}

plait_status remnant_create(const fabric *whole, const double *shares, const bool *hosts_down,
                            remnant **out, fault *why)
{
    size_t numbers = (size_t)whole->host_count + (size_t)whole->nic_count;
    remnant *self = calloc(1, sizeof *self + numbers * sizeof(int));
    bool *links_down = calloc((size_t)whole->link_count + 1, sizeof *links_down);
    plait_status status = self && links_down ? PLAIT_OK : fault_no_memory(why);

    if (status == PLAIT_OK) {
        self->hosts = (int *)(self + 1);
        self->whole_nics = self->hosts + whole->host_count;
        for (int link = 0; link < whole->link_count; link++)
            links_down[link] = shares[link] <= 0;
        status = cut_down(self, whole, shares, links_down, hosts_down, why);
    }
    if (status == PLAIT_OK)
        status = routes_create(self->graph, &self->ways, why);
    free(links_down);
    if (self)
        self->holders = 1;
    if (status == PLAIT_OK)
        *out = self;
    else
        remnant_release(self);
    return status;
}

remnant *remnant_hold(remnant *self)
{
    if (self)
        self->holders++;
    return self;
}

void remnant_release(remnant *self)
{
    if (!self || --self->holders > 0)
        return;
    routes_free(self->ways);
    fabric_free(self->graph);
    free(self);
}
