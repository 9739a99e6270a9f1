#include "cli/lab/switching.h"

#include <sys/socket.h>

#include "base/units.h"

enum {
    FAR = LAYOUT_SWITCHES_MAX,
    NEXT_HOPS_MAX = 64, /* ip takes 512 words a line */
};

typedef struct switching {
    lab *lab;
    const bool *cut; /* by link; or NULL */
    int16_t distances[LAYOUT_SWITCHES_MAX][LAYOUT_SWITCHES_MAX];
} switching;

/* To a router, whatever is at the far end of a port has this address. */
static const char *gateway(int family)
{
    return family == AF_INET ? "169.254.0.1" : "fe80::1";
}

static bool is_live_trunk(const switching *self, int link)
{
    const link_end *ends = self->lab->plan.graph->links[link].ends;

    return ends[0].hub != FABRIC_NONE && ends[1].hub != FABRIC_NONE &&
           !(self->cut && self->cut[link]);
}

static void measure_distances(switching *self)
{
    const layout *plan = &self->lab->plan;
    int count = plan->graph->switch_count;

    for (int from = 0; from < count; from++)
        for (int to = 0; to < count; to++)
            self->distances[from][to] = from == to ? 0 : FAR;
    for (int arc = 0; arc < 2 * plan->graph->link_count; arc++)
        if (is_live_trunk(self, arc / 2))
            self->distances[layout_end(plan, arc).hub][layout_end(plan, arc ^ 1).hub] = 1;
    for (int via = 0; via < count; via++)
        for (int from = 0; from < count; from++)
            for (int to = 0; to < count; to++)
                self->distances[from][to] =
                    (int16_t)MIN(self->distances[from][to],
                                 self->distances[from][via] + self->distances[via][to]);
}

/* Lists the arcs on which shortest paths to a NIC leave a switch, and returns their count. */
static int find_next_arcs(const switching *self, int hub, int nic, int arcs[NEXT_HOPS_MAX])
{
    const layout *plan = &self->lab->plan;
    int last_arc = nic_arc(plan->graph, nic) ^ 1;
    int last_hub = layout_end(plan, last_arc).hub;
    const int16_t *distances = self->distances[last_hub];
    int count = 0;

    if (hub == last_hub)
        arcs[count++] = last_arc;
    for (int arc = 0; arc < 2 * plan->graph->link_count && count < NEXT_HOPS_MAX; arc++)
        if (layout_end(plan, arc).hub == hub && is_live_trunk(self, arc / 2) &&
            distances[layout_end(plan, arc ^ 1).hub] == distances[hub] - 1)
            arcs[count++] = arc;
    return count;
}

static void add_route(lab *in, int nic, const int *arcs, int count)
{
    const lab_address *address = &in->plan.addresses[nic];

    script_add(&in->script, "route replace %s%s", count ? "" : "blackhole ",
               lab_address_text(address));
    for (int i = 0; i < count; i++)
        script_add(&in->script, " nexthop via %s dev %s onlink", gateway(address->family),
                   layout_port(&in->plan, arcs[i]).name);
    script_add(&in->script, "\n");
}

static void add_table(const switching *self, int hub)
{
    const layout *plan = &self->lab->plan;
    const fabric_network *network = &plan->graph->networks[plan->graph->switches[hub].network];

    for (int i = 0; i < network->nic_count; i++) {
        int arcs[NEXT_HOPS_MAX], nic = network->nics[i];
        int count = find_next_arcs(self, hub, nic, arcs);

        if (plan->switch_nodes[hub] != plan->closet)
            add_route(self->lab, nic, arcs, count);
        else if (count)
            script_add(&self->lab->script, "fdb replace %s dev %s master static\n",
                       layout_nic_port(plan, nic).mac, layout_port(plan, arcs[0]).name);
    }
}

static void add_gateways(lab *in, int hub)
{
    const layout *plan = &in->plan;
    const fabric_network *network = &plan->graph->networks[plan->graph->switches[hub].network];

    for (int arc = 0; arc < 2 * plan->graph->link_count; arc++)
        if (layout_end(plan, arc).hub == hub)
            script_add(&in->script, "neighbour add %s dev %s lladdr %s nud permanent\n",
                       gateway(plan->addresses[network->nics[0]].family),
                       layout_port(plan, arc).name, layout_port(plan, arc ^ 1).mac);
}

plait_status switching_build(lab *self, fault *why)
{
    const layout *plan = &self->plan;
    switching state = {.lab = self};

    measure_distances(&state);
    for (int hub = 0; hub < plan->graph->switch_count; hub++) {
        if (plan->switch_nodes[hub] == plan->closet)
            continue;
        add_gateways(self, hub);
        add_table(&state, hub);
        if (lab_apply(self, TOOL_IP, plan->switch_nodes[hub], why))
            return why->status;
    }
    for (int hub = 0; hub < plan->graph->switch_count; hub++)
        if (plan->switch_nodes[hub] == plan->closet &&
            plan->graph->switches[hub].network != FABRIC_NONE)
            add_table(&state, hub);
    return lab_apply(self, TOOL_BRIDGE, plan->closet, why);
}

plait_status switching_reroute(lab *self, int changed_link, const bool *cut, fault *why)
{
    const layout *plan = &self->plan;
    const link_end *ends = plan->graph->links[changed_link].ends;
    switching state = {.lab = self, .cut = cut};

    if (ends[0].hub == FABRIC_NONE || ends[1].hub == FABRIC_NONE ||
        plan->switch_nodes[ends[0].hub] == plan->closet)
        return PLAIT_OK;
    measure_distances(&state);
    for (int hub = 0; hub < plan->graph->switch_count; hub++) {
        if (plan->graph->switches[hub].network != plan->graph->switches[ends[0].hub].network)
            continue;
        add_table(&state, hub);
        if (lab_apply(self, TOOL_IP, plan->switch_nodes[hub], why))
            return why->status;
    }
    return PLAIT_OK;
}
