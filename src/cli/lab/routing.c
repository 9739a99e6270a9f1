#include "cli/lab/routing.h"

#include <stdio.h>
#include <string.h>

#include "fabric/routes.h"

enum {
    FIRST_TABLE = 100,
};

static int nics_on_network(const fabric *graph, int host, int network)
{
    int count = 0;

    for (int i = 0; network != FABRIC_NONE && i < graph->hosts[host].nic_count; i++)
        count += graph->nics[graph->hosts[host].first_nic + i].network == network;
    return count;
}

/* Neighbours are permanent, since all namespaces of a machine share a limit on learnt ones, by
 * default 1,024. It also keeps a silent link from failing with "no route to host". Behind routers,
 * every neighbour has the MAC address of the nearest, so the host still sees one subnet.
 * A frame that is addressed to its own sender crosses that NIC's link, and is then dropped. */
static void set_neighbour(lab *self, int nic, int peer, bool reachable)
{
    const layout *plan = &self->plan;
    lab_port facing = layout_port(plan, nic_arc(plan->graph, nic) ^ 1);
    lab_port next = facing.node > plan->closet ? facing : layout_nic_port(plan, peer);

    script_add(&self->script, "neighbour replace %s dev %s lladdr %s nud permanent\n",
               lab_address_text(&plan->addresses[peer]), plan->graph->nics[nic].name,
               reachable ? next.mac : layout_nic_port(plan, nic).mac);
}

static void add_direct_route(lab *self, int nic, int peer, const char *keyword, int number)
{
    script_add(&self->script, "route add %s dev %s src %s %s %d%s\n",
               lab_address_text(&self->plan.addresses[peer]), self->plan.graph->nics[nic].name,
               lab_address_text(&self->plan.addresses[nic]), keyword, number, self->route_options);
}

static void add_network(lab *self, int nic)
{
    const fabric *graph = self->plan.graph;
    const fabric_nic *own = &graph->nics[nic];
    const fabric_network *network = &graph->networks[own->network];
    const lab_address *address = &self->plan.addresses[nic];
    int table = FIRST_TABLE + nic_place(graph, nic);
    /* Linux picks a NIC by the destination alone, unless the source has a table of its own. */
    bool has_twin = nics_on_network(graph, own->host, own->network) > 1;
    /* Failed links may split a subnet between a host's NICs, too. */
    bool ambiguous = address->ambiguous || self->plan.has_failed_links;

    for (int i = 0; i < network->nic_count; i++) {
        int peer = network->nics[i];
        if (graph->nics[peer].host == own->host)
            continue;
        set_neighbour(self, nic, peer, true);
        if (ambiguous || *self->route_options)
            add_direct_route(self, nic, peer, "metric", 1 + nic_place(graph, nic));
        if (has_twin)
            add_direct_route(self, nic, peer, "table", table);
    }
    if (has_twin)
        script_add(&self->script, "rule add from %s table %d\n", lab_address_text(address), table);
}

/* Of the shortest ways, one that ends at the NIC itself, so that a host's addresses spread the
 * traffic over its links. */
static hop first_hop(const fabric *data, routes *ways, int host, int target_nic)
{
    int target = data->nics[target_nic].host;

    for (int i = 0; i < routes_count(ways, host, target); i++) {
        way each = routes_way(ways, host, target, i);
        if (each.hops[each.hop_count - 1].to == target_nic)
            return each.hops[0];
    }
    return routes_way(ways, host, target, 0).hops[0];
}

static void add_far_routes(lab *self, routes *ways, int host)
{
    const layout *plan = &self->plan;
    const fabric *data = plan->data;

    for (int nic = 0; nic < data->nic_count; nic++) {
        const lab_address *target = &plan->addresses[layout_nic(plan, nic)];
        if (!target->family || data->nics[nic].host == host ||
            nics_on_network(data, host, data->nics[nic].network))
            continue;

        hop first = first_hop(data, ways, host, nic);
        script_add(
            &self->script, "route add %s via %s dev %s onlink src %s%s\n", lab_address_text(target),
            lab_address_text(&plan->addresses[layout_nic(plan, first.to)]),
            data->nics[first.from].name,
            lab_address_text(&plan->addresses[layout_nic(plan, first.from)]), self->route_options);
    }
}

static bool setting_holds(const char *path, const char *word)
{
    FILE *file = fopen(path, "re");
    char text[256];
    bool found = file && fgets(text, sizeof text, file) && strstr(text, word);

    if (file)
        fclose(file);
    return found;
}

/* BBR fills these links worse than CUBIC. plait avoids it, and Gloo and MPI have no way to. */
static bool should_avoid_bbr(void)
{
    return setting_holds("/proc/sys/net/ipv4/tcp_congestion_control", "bbr") &&
           setting_holds("/proc/sys/net/ipv4/tcp_available_congestion_control", "cubic");
}

plait_status routing_build(lab *self, bool through_hosts, fault *why)
{
    const fabric *graph = self->plan.graph;
    routes *ways = NULL;
    plait_status status = through_hosts ? routes_create(self->plan.data, &ways, why) : PLAIT_OK;

    self->route_options = through_hosts && should_avoid_bbr() ? " congctl cubic" : "";
    for (int host = 0; host < graph->host_count && !status; host++) {
        for (int i = 0; i < graph->hosts[host].nic_count; i++)
            if (graph->nics[graph->hosts[host].first_nic + i].link != FABRIC_NONE)
                add_network(self, graph->hosts[host].first_nic + i);
        if (ways && host != self->plan.controller)
            add_far_routes(self, ways, host);
        status = lab_apply(self, TOOL_IP, host, why);
    }
    if (ways)
        routes_free(ways);
    return status;
}

static void divide_network(lab *self, int nic, const int *sides)
{
    const fabric *graph = self->plan.graph;
    const fabric_network *network = &graph->networks[graph->nics[nic].network];
    int host = graph->nics[nic].host;

    for (int i = 0; i < network->nic_count; i++) {
        int peer = network->nics[i], other = graph->nics[peer].host;
        if (other != host)
            set_neighbour(self, nic, peer, sides[other] == sides[host]);
    }
}

plait_status routing_divide(lab *self, const int *sides, fault *why)
{
    const fabric *graph = self->plan.graph;

    for (int host = 0; host < graph->host_count; host++) {
        for (int i = 0; i < graph->hosts[host].nic_count; i++)
            if (graph->nics[graph->hosts[host].first_nic + i].link != FABRIC_NONE)
                divide_network(self, graph->hosts[host].first_nic + i, sides);
        if (lab_apply(self, TOOL_IP, host, why))
            return why->status;
    }
    return PLAIT_OK;
}
