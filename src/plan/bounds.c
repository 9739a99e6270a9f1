#include "plan/bounds.h"

#include <stdlib.h>
#include <string.h>

#include "base/sets.h"
#include "base/units.h"

enum {
    /* Distinct rates at which the hosts are divided into parts. */
    THRESHOLDS_MAX = 16,
    /* Hosts squared times links: past it, only the cuts around single hosts are tried. */
    CUT_WORK_MAX = 1 << 25,
};

static double nic_rate_bps(const fabric *graph, int nic)
{
    return graph->nics[nic].link == FABRIC_NONE ? 0 : graph->links[graph->nics[nic].link].rate_bps;
}

static double host_rate_bps(const fabric *graph, int host)
{
    double rate_bps = 0;

    for (int i = 0; i < graph->hosts[host].nic_count; i++)
        rate_bps += nic_rate_bps(graph, graph->hosts[host].first_nic + i);
    return rate_bps;
}

/* ---- All-reduce ---- */

static double slowest_nic_bps(const fabric *graph, const fabric_network *network)
{
    double rate_bps = nic_rate_bps(graph, network->nics[0]);

    for (int i = 1; i < network->nic_count; i++)
        rate_bps = MIN(rate_bps, nic_rate_bps(graph, network->nics[i]));
    return rate_bps;
}

/* The parts are what the networks above the threshold join. One with ranks is led by a host that
 * has some. Returns the rate of the fastest network that joins nothing. */
static double find_parts(const fabric *graph, const int *blocks, double threshold_bps, int *leaders)
{
    double fastest_bps = 0;

    sets_part(leaders, graph->host_count);
    for (const fabric_network *each = graph->networks;
         each < graph->networks + graph->network_count; each++) {
        double rate_bps = slowest_nic_bps(graph, each);

        for (int i = 0; rate_bps > threshold_bps && i < each->nic_count; i++) {
            int a = sets_root(leaders, graph->nics[each->nics[0]].host);
            int b = sets_root(leaders, graph->nics[each->nics[i]].host);

            leaders[blocks[a] ? b : a] = blocks[a] ? a : b;
        }
        if (rate_bps <= threshold_bps)
            fastest_bps = MAX(fastest_bps, rate_bps);
    }
    return fastest_bps;
}

/* Among p parts with ranks, each element leaves one for another 2(p - 1) times. A part without
 * ranks can only pass on what has left one of those, so its links do not count. Lowers the
 * threshold to the next that differs. */
static double bound_by_parts(const fabric *graph, const int *blocks, int *leaders,
                             double *threshold_bps)
{
    double fastest_bps = find_parts(graph, blocks, *threshold_bps, leaders), leaving_bps = 0;
    int parts = 0;

    for (const fabric_network *each = graph->networks;
         each < graph->networks + graph->network_count; each++) {
        if (slowest_nic_bps(graph, each) > *threshold_bps)
            continue;
        for (int i = 0; i < each->nic_count; i++)
            if (blocks[sets_root(leaders, graph->nics[each->nics[i]].host)])
                leaving_bps += nic_rate_bps(graph, each->nics[i]);
    }
    for (int host = 0; host < graph->host_count; host++)
        parts += leaders[host] == host && blocks[host];
    *threshold_bps = 0.9 * fastest_bps;
    return parts > 1 ? 16 * (parts - 1) / leaving_bps : 0;
}

plait_status bound_allreduce(const fabric *graph, const int *blocks, double *seconds, fault *why)
{
    int *leaders = calloc((size_t)graph->host_count, sizeof *leaders);
    double threshold_bps = 1e30, most = 0;

    if (!leaders)
        return fault_no_memory(why);
    for (int i = 0; i < THRESHOLDS_MAX && threshold_bps > 0; i++) {
        double bound = bound_by_parts(graph, blocks, leaders, &threshold_bps);

        most = MAX(most, bound);
    }
    for (int host = 0; most > 0 && host < graph->host_count; host++)
        most = MAX(most, blocks[host] ? 8 / host_rate_bps(graph, host) : 0);
    free(leaders);
    *seconds = most;
    return PLAIT_OK;
}

/* ---- The worst cut ---- */

/* Nodes are the hosts, and then the switches. */
typedef struct flow {
    const fabric *graph;
    const int *blocks;
    int node_count, arc_count;
    int *tails, *next_arcs; /* by arc: the node that it leaves, and that node's next arc */
    int *first_arcs, *reached, *queue; /* by node; reached holds the arc that led there */
    double *room, *supply;             /* by arc and by node, in bytes for a byte of a block */
} flow;

enum {
    UNREACHED = -1,
    SUPPLIED = -2
};

static const double TRICKLE = 1e-9;

static bool find_path(const flow *self, int sink)
{
    int count = 0;

    for (int node = 0; node < self->node_count; node++) {
        self->reached[node] = self->supply[node] > TRICKLE ? SUPPLIED : UNREACHED;
        if (self->reached[node] == SUPPLIED)
            self->queue[count++] = node;
    }
    for (int i = 0; i < count && self->reached[sink] == UNREACHED; i++) {
        for (int arc = self->first_arcs[self->queue[i]]; arc >= 0; arc = self->next_arcs[arc]) {
            int head = self->tails[arc ^ 1];

            if (self->room[arc] > TRICKLE && self->reached[head] == UNREACHED) {
                self->reached[head] = arc;
                self->queue[count++] = head;
            }
        }
    }
    return self->reached[sink] != UNREACHED;
}

static void fill_path(const flow *self, int sink)
{
    double amount = 1e30;
    int node = sink;

    for (; self->reached[node] != SUPPLIED; node = self->tails[self->reached[node]])
        amount = MIN(amount, self->room[self->reached[node]]);
    amount = MIN(amount, self->supply[node]);
    self->supply[node] -= amount;
    for (node = sink; self->reached[node] != SUPPLIED; node = self->tails[self->reached[node]]) {
        self->room[self->reached[node]] -= amount;
        self->room[self->reached[node] ^ 1] += amount;
    }
}

/* Sends the sink as much as fits in the time. If blocks are left over, the nodes that they still
 * reach are a cut: returns the time that it needs. */
static double try_time(const flow *self, int sink, double seconds)
{
    double inside = 0, leaving_bps = 0;

    for (int arc = 0; arc < self->arc_count; arc++)
        self->room[arc] = arc_rate_bps(self->graph, arc) / 8 * seconds;
    for (int host = 0; host < self->graph->host_count; host++)
        self->supply[host] = host == sink ? 0 : self->blocks[host];
    while (find_path(self, sink))
        fill_path(self, sink);
    for (int host = 0; host < self->graph->host_count; host++)
        inside += self->reached[host] == UNREACHED ? 0 : self->blocks[host];
    for (int arc = 0; arc < self->arc_count; arc++) {
        if (self->reached[self->tails[arc]] != UNREACHED &&
            self->reached[self->tails[arc ^ 1]] == UNREACHED)
            leaving_bps += arc_rate_bps(self->graph, arc);
    }
    return inside > 0 ? 8 * inside / leaving_bps : 0;
}

static void link_arcs(flow *self, int *numbers, double *amounts)
{
    const fabric *graph = self->graph;

    self->tails = numbers;
    self->next_arcs = self->tails + self->arc_count;
    self->first_arcs = self->next_arcs + self->arc_count;
    self->reached = self->first_arcs + self->node_count;
    self->queue = self->reached + self->node_count;
    self->room = amounts;
    self->supply = amounts + self->arc_count;
    memset(self->first_arcs, -1, (size_t)self->node_count * sizeof(int));
    for (int arc = 0; arc < self->arc_count; arc++) {
        link_end end = arc_tail(graph, arc);
        int node = end.nic == FABRIC_NONE ? graph->host_count + end.hub : graph->nics[end.nic].host;

        self->tails[arc] = node;
        self->next_arcs[arc] = self->first_arcs[node];
        self->first_arcs[node] = arc;
    }
}

static double bound_by_hosts(const fabric *graph, const int *blocks, const int *receives)
{
    double total = 0, most = 0;

    for (int host = 0; host < graph->host_count; host++)
        total += blocks[host];
    for (int host = 0; host < graph->host_count; host++) {
        if (receives[host])
            most =
                MAX(most, 8 * MAX(total - blocks[host], blocks[host]) / host_rate_bps(graph, host));
    }
    return most;
}

plait_status bound_spread(const fabric *graph, const int *blocks, const int *receives,
                          double *seconds, fault *why)
{
    flow self = {graph, blocks, graph->host_count + graph->switch_count, 2 * graph->link_count,
                 .tails = NULL};
    size_t size = (size_t)self.arc_count + (size_t)self.node_count;
    bool small = (int64_t)graph->host_count * graph->host_count * graph->link_count <= CUT_WORK_MAX;
    int *numbers = calloc(size, 3 * sizeof *numbers);
    double *amounts = calloc(size, sizeof *amounts);
    double most = bound_by_hosts(graph, blocks, receives);
    bool enough_memory = numbers && amounts;

    if (enough_memory)
        link_arcs(&self, numbers, amounts);
    for (int sink = 0; enough_memory && small && sink < graph->host_count; sink++) {
        for (double needed; receives[sink] && (needed = try_time(&self, sink, most)) > most;)
            most = needed;
    }
    free(amounts);
    free(numbers);
    if (!enough_memory)
        return fault_no_memory(why);
    *seconds = most;
    return PLAIT_OK;
}
