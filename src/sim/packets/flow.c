/* Opens a flow, and finds its paths: the distinct shortest ones, in an order that its key decides.
 * A real NIC would know them as source ports that the switches hash apart. */
#include "sim/packets/model.h"

enum {
    /* Ports are tried until so many for each known path have given nothing new. The last of 16
     * paths is then missed by one flow in 3,000. */
    MISSES_PER_PATH = 8,
};

/* A timeout waits this many times as long as it takes to drain a full buffer at every hop. */
static const double TIMEOUT_BUFFERS = 2;

typedef struct trace {
    net *home;
    port **ports; /* NULL while only looking */
    int count;
    uint64_t digest;
} trace;

static void visit(void *context, int arc, double share)
{
    trace *self = context;

    (void)share;
    if (self->ports)
        self->ports[self->count] = &self->home->ports[arc];
    self->count++;
    self->digest = hash_add(self->digest, (uint64_t)arc);
}

/* Gives the number of paths, and for each a hash that takes it. All have the same length. */
static int find_paths(net *home, hop taken, uint64_t key, uint64_t *hashes, int *length)
{
    uint64_t digests[PATHS_MAX];
    int count = 0;

    for (int tried = 0, misses = 0; count < PATHS_MAX && misses < MISSES_PER_PATH * (count + 1);) {
        trace seen = {.home = home};
        int known = 0;

        hashes[count] = hash_add(key, (uint64_t)tried++);
        routes_trace(home->job->ways, taken, hashes[count], visit, &seen);
        digests[count] = seen.digest;
        *length = seen.count;
        while (digests[known] != seen.digest)
            known++;
        misses = known < count ? misses + 1 : 0;
        count += known == count;
    }
    return count;
}

static void measure_path(flow *self, int index)
{
    lead *path = &self->paths[index];
    double byte_ns = 0;

    for (port **at = path->ports; *at; at++) {
        path->return_ns += (*at)->latency_ns;
        byte_ns += (*at)->byte_ns;
    }
    path->trip_ns = 2 * path->return_ns + (int64_t)(WIRE_BYTES * byte_ns) + 1;

    double timeout_ns =
        (double)path->trip_ns + TIMEOUT_BUFFERS * (double)self->home->rules.switch_bytes * byte_ns;
    self->timeout_ns = MAX(self->timeout_ns, (int64_t)MIN(timeout_ns, NET_TIME_MAX_NS));
    /* A NIC knows its own rate, and not those of the links beyond. */
    self->gauges[index] = (gauge){.path = index, .rate_bps = self->pace.line_bps};
}

flow *flow_open(net *home, hop taken, priority level, uint64_t key)
{
    uint64_t hashes[PATHS_MAX];
    int length = 0, count = find_paths(home, taken, key, hashes, &length);
    int arc = nic_arc(home->job->graph, taken.from);
    size_t stride = (size_t)length + 1;
    flow *self = net_allocate(home, sizeof *self);
    lead *paths = net_allocate(home, (size_t)count * sizeof *paths);
    gauge *gauges = net_allocate(home, (size_t)count * sizeof *gauges);
    port **ports = net_allocate(home, (size_t)count * stride * sizeof(port *));

    if (!self || !paths || !gauges || !ports)
        return NULL;
    *self = (flow){.home = home,
                   .level = level,
                   .path_count = count,
                   .paths = paths,
                   .gauges = gauges,
                   .out = &home->ports[arc],
                   .pace = throttle_open(arc_rate_bps(home->job->graph, arc)),
                   .in = &home->inboxes[taken.to]};
    list_init(&self->link);
    for (int i = 0; i < count; i++) {
        paths[i].ports = ports + (size_t)i * stride;
        routes_trace(home->job->ways, taken, hashes[i], visit,
                     &(trace){.home = home, .ports = paths[i].ports});
        measure_path(self, i);
    }
    self->in->bulk_flows += level == PRIORITY_BULK && count > 1;
    return self;
}
