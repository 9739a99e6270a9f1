#include "record/ports.h"

#include <linux/tcp.h>
#include <stdlib.h>

#include "io/join/sockets.h"

/* Less in an interval is acknowledgements and notes, which would only fill the trace. */
#define FLOW_BYTES (4 * KIB)
/* The kernel's ticks are too coarse for a rate over less. */
static const int64_t least_busy_ns = 20 * MILLISECOND_NS;

/* How far one stream has been counted. */
typedef struct meter {
    list link;
    const path *stream; /* NULL once it has closed; it then waits for the interval to end */
    flow_sample last;   /* at that time */
    port *on;
    bool is_pooled;
    uint64_t written_bytes, read_bytes;
    uint64_t settled_bytes; /* of those written, when none was under way any more */
    uint64_t acked_bytes, busy_us;
} meter;

/* ---- Ports ---- */

static int find_nic(const job *members, const address *own)
{
    const fabric *graph = job_fabric(members);
    int nic = graph ? fabric_find_address(graph, address_text(own)) : FABRIC_NONE;

    return nic != FABRIC_NONE && graph->nics[nic].host == job_site(members, job_rank(members))
               ? nic
               : FABRIC_NONE;
}

int ports_find_link(const ports *self, const address *own)
{
    int nic = find_nic(self->members, own);

    return nic == FABRIC_NONE ? FABRIC_NONE : job_fabric(self->members)->nics[nic].link;
}

static port *take_port(ports *self, const char *name)
{
    for (port *it = self->all; it < self->all + self->count; it++) {
        if (strcmp(it->name, name) == 0)
            return it;
    }
    self->all[self->count] = (port){name, .nic = FABRIC_NONE, .link = FABRIC_NONE};
    return &self->all[self->count++];
}

void ports_open(ports *self, const job *members, network *net, int64_t now_ns)
{
    size_t count = 0;
    const address *own = job_addresses(members, job_rank(members), &count);

    *self = (ports){members, net, .sampled_ns = now_ns};
    list_init(&self->meters);
    for (const address *it = own; it < own + count; it++) {
        port *on = take_port(self, it->nic);

        if (on->link == FABRIC_NONE) {
            on->nic = find_nic(members, it);
            on->link = ports_find_link(self, it);
        }
    }
    take_port(self, "other");
}

void ports_close(ports *self)
{
    list_each (each, &self->meters, meter, link)
        free(each);
    free(self->flows);
}

bool port_is_unused(const port *self)
{
    return self->link == FABRIC_NONE && !self->bytes.sent && !self->bytes.received;
}

uint64_t port_rate_bps(const port *self)
{
    return self->loaded.busy_ns < least_busy_ns
               ? 0
               : (uint64_t)((double)self->loaded.bytes * 8 * SECOND_NS /
                            (double)self->loaded.busy_ns);
}

uint64_t port_fabric_bps(const ports *owner, const port *self)
{
    return self->link == FABRIC_NONE
               ? 0
               : (uint64_t)job_fabric(owner->members)->links[self->link].rate_bps;
}

/* ---- Streams ---- */

static port *port_of_socket(ports *self, int fd)
{
    size_t count = 0;
    const address *published = job_addresses(self->members, job_rank(self->members), &count);
    address own;

    if (!socket_own_address(fd, &own))
        count = 0;
    for (const address *it = published; it < published + count; it++) {
        if (address_compare(it, &own) == 0 ||
            (address_is_loopback(it) && address_is_loopback(&own)))
            return take_port(self, it->nic);
    }
    return &self->all[self->count - 1];
}

static void add_meter(ports *self, const path *stream, bool is_pooled)
{
    if (self->meter_count == self->flow_capacity) {
        size_t capacity = 2 * self->flow_capacity + 8;
        flow_sample *grown = realloc(self->flows, capacity * sizeof *grown);

        if (!grown)
            return;
        self->flows = grown;
        self->flow_capacity = capacity;
    }

    meter *added = malloc(sizeof *added);

    if (!added)
        return;
    *added =
        (meter){.stream = stream, .on = port_of_socket(self, stream->fd), .is_pooled = is_pooled};
    list_append(&self->meters, &added->link);
    self->meter_count++;
}

static meter *find_meter(ports *self, const path *stream)
{
    list_each (each, &self->meters, meter, link) {
        if (each->stream == stream)
            return each;
    }
    return NULL;
}

port *ports_find(ports *self, const path *stream)
{
    const meter *found = find_meter(self, stream);

    return found ? found->on : NULL;
}

static void count_bytes(meter *self)
{
    uint64_t sent = self->stream->out.written - self->written_bytes;

    self->on->bytes.sent += sent;
    self->on->bytes.pooled += self->is_pooled ? sent : 0;
    self->on->bytes.received += self->stream->in.bytes - self->read_bytes;
    self->written_bytes = self->stream->out.written;
    self->read_bytes = self->stream->in.bytes;
}

/* An idle stream costs no system call. One that has been reset has lost its counts. */
static flow_sample read_flow(const ports *owner, meter *self)
{
    const path *stream = self->stream;
    struct tcp_info info = {0};
    socklen_t length = sizeof info;

    if (self->settled_bytes == self->written_bytes ||
        getsockopt(stream->fd, IPPROTO_TCP, TCP_INFO, &info, &length) != 0 ||
        length <= offsetof(struct tcp_info, tcpi_rwnd_limited) ||
        info.tcpi_bytes_acked < self->acked_bytes)
        return (flow_sample){0};

    uint64_t busy_us = MAX(info.tcpi_busy_time - info.tcpi_rwnd_limited, self->busy_us);
    bool has_far_nic = !self->is_pooled && stream->ends.to != FABRIC_NONE;
    flow_sample found = {
        info.tcpi_bytes_acked - self->acked_bytes,
        (int64_t)(busy_us - self->busy_us) * MICROSECOND_NS, self->is_pooled ? -1 : stream->rank,
        has_far_nic ? job_fabric(owner->members)->nics[stream->ends.to].link : FABRIC_NONE};

    self->acked_bytes = info.tcpi_bytes_acked;
    self->busy_us = busy_us;
    if (!info.tcpi_unacked && !info.tcpi_notsent_bytes)
        self->settled_bytes = self->written_bytes;
    return found;
}

void ports_see(ports *self, const path *stream, bool is_open, bool is_pooled)
{
    meter *gone = is_open ? NULL : find_meter(self, stream);

    if (is_open)
        add_meter(self, stream, is_pooled);
    if (!gone)
        return;
    count_bytes(gone);
    gone->last = read_flow(self, gone);
    gone->stream = NULL;
}

void ports_count(ports *self)
{
    list_each (each, &self->meters, meter, link) {
        if (each->stream)
            count_bytes(each);
    }
    for (port *it = self->all; it < self->all + self->count; it++) {
        uint64_t sent = 0, received = 0;

        if (it->nic == FABRIC_NONE || !network_count_relayed(self->net, it->nic, &sent, &received))
            continue;
        it->bytes.sent += sent - it->bytes.relayed;
        it->bytes.received += received - it->relayed_in_bytes;
        it->bytes.relayed = sent;
        it->relayed_in_bytes = received;
    }
}

/* ---- Intervals ---- */

static size_t read_flows(ports *self, const port *on)
{
    size_t count = 0;

    list_each (each, &self->meters, meter, link) {
        if (each->on != on)
            continue;
        self->flows[count] = each->stream ? read_flow(self, each) : each->last;
        count += self->flows[count].bytes >= FLOW_BYTES;
        if (!each->stream) {
            list_remove(&each->link);
            self->meter_count--;
            free(each);
        }
    }
    return count;
}

static void write_rates(trace *file, const port *it, port_bytes moved, event interval)
{
    double bps_a_byte = 8.0 * SECOND_NS / (double)interval.duration_ns;

    trace_begin(file, (event){"link", it->name, PHASE_COUNTER, .at_ns = interval.at_ns});
    trace_add_number(file, "sent_bps", (int64_t)((double)moved.sent * bps_a_byte));
    trace_add_number(file, "received_bps", (int64_t)((double)moved.received * bps_a_byte));
    trace_end(file);
}

static void write_load(trace *file, const port *it, port_bytes moved, event interval,
                       const flow_sample *flows, size_t flow_count)
{
    trace_begin(file, interval);
    trace_add_text(file, "nic", it->name);
    trace_add_number(file, "link", it->link);
    trace_add_number(file, "sent_bytes", (int64_t)moved.sent);
    trace_add_number(file, "received_bytes", (int64_t)moved.received);
    trace_add_number(file, "relayed_bytes", (int64_t)moved.relayed);
    trace_add_number(file, "pool_sent_bytes", (int64_t)moved.pooled);
    trace_begin_list(file, "flows");
    for (size_t i = 0; i < flow_count; i++) {
        trace_begin_list(file, NULL);
        trace_add_number(file, NULL, flows[i].peer);
        trace_add_number(file, NULL, flows[i].far_link);
        trace_add_number(file, NULL, (int64_t)flows[i].bytes);
        trace_add_number(file, NULL, flows[i].busy_ns / MICROSECOND_NS);
        trace_end_list(file);
    }
    trace_end_list(file);
    trace_end(file);
}

static void sample_port(ports *self, port *it, trace *file, event interval)
{
    size_t flow_count = read_flows(self, it);
    flow_sample best = flows_best(self->flows, flow_count);
    port_bytes now = it->bytes, then = it->sampled;
    port_bytes moved = {now.sent - then.sent, now.received - then.received,
                        now.relayed - then.relayed, now.pooled - then.pooled};
    bool is_busy = moved.sent || moved.received || flow_count;

    it->loaded.bytes += best.bytes;
    it->loaded.busy_ns += best.busy_ns;
    if (file && is_busy && !then.sent && !then.received)
        trace_name_track(file, interval.track, it->name);
    if (file && (is_busy || it->was_busy))
        write_rates(file, it, moved, interval);
    if (file && is_busy)
        write_load(file, it, moved, interval, self->flows, flow_count);
    it->sampled = now;
    it->was_busy = is_busy;
}

void ports_sample(ports *self, trace *file, int first_track, int64_t now_ns)
{
    int64_t passed_ns = MAX(now_ns - self->sampled_ns, 1);

    ports_count(self);
    for (int i = 0; i < self->count; i++)
        sample_port(self, &self->all[i], file,
                    (event){"link", "load", PHASE_SLICE, first_track + i, self->sampled_ns,
                            .duration_ns = passed_ns});
    self->sampled_ns = now_ns;
}
