/* What is left of a fabric when some of its parts have failed. */
#include <stdlib.h>

#include "fabric/inside.h"

/* The copy's numbers by the original's; FABRIC_NONE for what has gone. */
typedef struct numbers {
    int *hosts, *nics, *switches;
} numbers;

static int renumber(const int *by_old, int old)
{
    return old == FABRIC_NONE ? FABRIC_NONE : by_old[old];
}

static plait_status copy_hosts(const fabric *self, const bool *gone, numbers now, fabric *copy,
                               fault *why)
{
    plait_status status = PLAIT_OK;

    for (int host = 0; !status && host < self->host_count; host++) {
        const fabric_host *it = &self->hosts[host];
        bool stays = !gone || !gone[host];

        now.hosts[host] = stays ? copy->host_count : FABRIC_NONE;
        if (stays)
            status = fabric_add_host(copy, it->name, why);
        for (int nic = it->first_nic; !status && nic < it->first_nic + it->nic_count; nic++) {
            now.nics[nic] = stays ? copy->nic_count : FABRIC_NONE;
            if (stays)
                status = fabric_add_nic(copy, self->nics[nic].name, self->nics[nic].address, why);
        }
    }
    return status;
}

static plait_status copy_switches(const fabric *self, const bool *gone, numbers now, fabric *copy,
                                  fault *why)
{
    plait_status status = PLAIT_OK;

    for (int hub = 0; !status && hub < self->switch_count; hub++) {
        bool stays = !gone || !gone[hub];

        now.switches[hub] = stays ? copy->switch_count : FABRIC_NONE;
        if (stays)
            status = fabric_add_switch(copy, self->switches[hub].name, why);
    }
    return status;
}

static plait_status copy_links(const fabric *self, const bool *gone, numbers now, fabric *copy,
                               fault *why)
{
    plait_status status = PLAIT_OK;

    for (int link = 0; !status && link < self->link_count; link++) {
        fabric_link it = self->links[link];
        bool stays = !gone || !gone[link];

        for (link_end *end = it.ends; end < it.ends + 2; end++) {
            *end = (link_end){renumber(now.nics, end->nic), renumber(now.switches, end->hub)};
            stays = stays && (end->nic != FABRIC_NONE || end->hub != FABRIC_NONE);
        }
        if (stays)
            status = fabric_add_link(copy, it, why);
    }
    return status;
}

static plait_status copy_aggregators(const fabric *self, numbers now, fabric *copy, fault *why)
{
    plait_status status = PLAIT_OK;

    for (int i = 0; !status && i < self->aggregator_count; i++) {
        fabric_aggregator it = self->aggregators[i];

        it.host = renumber(now.hosts, it.host);
        it.hub = renumber(now.switches, it.hub);
        if (it.host != FABRIC_NONE || it.hub != FABRIC_NONE)
            status = fabric_add_aggregator(copy, it, why);
    }
    return status;
}

plait_status fabric_without(const fabric *self, const bool *links, const bool *hosts,
                            const bool *switches, fabric **out, fault *why)
{
    int *all = calloc((size_t)self->host_count + self->nic_count + self->switch_count, sizeof *all);
    fabric *copy = NULL;

    if (!all)
        return fault_no_memory(why);

    numbers now = {all, all + self->host_count, all + self->host_count + self->nic_count};
    plait_status status = fabric_create(&copy, why);
    if (!status)
        status = copy_hosts(self, hosts, now, copy, why);
    if (!status)
        status = copy_switches(self, switches, now, copy, why);
    if (!status)
        status = copy_links(self, links, now, copy, why);
    if (!status)
        status = copy_aggregators(self, now, copy, why);
    if (!status)
        status = fabric_finish(copy, why);
    if (status)
        fabric_free(copy);
    else
        *out = copy;
    free(all);
    return status;
}
