/* Which path a packet takes. Every policy chooses among the same paths, at the sender.
 *
 * DFS knows only what acknowledgements tell: its bytes in flight on each path, and how much longer
 * than on an idle path their round trips took. The constants were chosen with moe on a fat-tree of
 * 128 hosts, and with other seeds than the docs use. */
#include "sim/packets/model.h"

/* Of a new sample. From 0.1 to 1, bulk throughput stays within 1%. */
static const double SAMPLE_WEIGHT = 0.5;
/* A wait counts half after so many round trips with no news, so that a path is tried again. From 1
 * to 64 does as well. */
static const double HALVING_TRIPS = 4;
/* A wait of up to so many round trips is ignored, since such a queue is gone before the news of it
 * comes. With 0, experts overflow a buffer of 256K, and their 99th percentile grows by 40%. */
static const double IGNORED_TRIPS = 0.5;
/* A packet is late if it has waited for longer than so many reorder buffers take to send. With
 * 64K, from 1 to 2 gives the experts' 99th percentile within 4%; no brake costs 8%. */
static const double LATE_BUFFERS = 1.5;
/* The brake leaves a flow at least this share of the buffer in flight. With 0, the tail is 6%
 * longer on links of 5 us; with 1, it is half as long again for dispatches of 4M. */
static const double LEAST_FLIGHT_SHARE = 0.5;

static double aged_wait_ns(const lead *path, int64_t now_ns)
{
    double halving_ns = HALVING_TRIPS * (double)path->trip_ns;

    return path->wait_ns * halving_ns / (halving_ns + (double)(now_ns - path->heard_ns));
}

/* Latency flows share the receiver's buffer with no guarantee. They overflow it when they converge
 * on one NIC: queues grow unevenly on their paths, and sending faster gets nothing there sooner. So
 * a late packet stops a flow's bytes in flight from growing, and each timely one adds its own. */
static void adjust_brake(flow *self, size_t acked_bytes, int64_t wait_ns)
{
    const stream *bytes = &self->bytes;
    size_t least_bytes = (size_t)(LEAST_FLIGHT_SHARE * (double)bytes->window_bytes);
    bool late = (double)wait_ns > LATE_BUFFERS * (double)bytes->window_bytes * self->out->byte_ns;

    if (late && !self->flight_max_bytes)
        self->flight_max_bytes = MAX(bytes->sent - bytes->acked + acked_bytes, least_bytes);
    else if (!late && self->flight_max_bytes)
        self->flight_max_bytes += acked_bytes;
}

/* The brake comes off when nothing is in flight, so each burst starts at full rate. */
static bool brake_holds(flow *self, size_t bytes)
{
    size_t flight_bytes = self->bytes.sent - self->bytes.acked;

    if (!flight_bytes)
        self->flight_max_bytes = 0;
    return self->flight_max_bytes && flight_bytes + bytes > self->flight_max_bytes;
}

void policy_learn(flow *self, const packet *acknowledged)
{
    lead *path = &self->paths[acknowledged->path];
    int64_t now_ns = self->home->future.now_ns;
    int64_t sample_ns = MAX(now_ns - acknowledged->sent_ns - path->trip_ns, 0);

    if (self->home->rules.policies[self->level] != POLICY_DFS)
        return;
    path->wait_ns =
        (1 - SAMPLE_WEIGHT) * aged_wait_ns(path, now_ns) + SAMPLE_WEIGHT * (double)sample_ns;
    path->heard_ns = now_ns;
    if (self->level == PRIORITY_LATENCY)
        adjust_brake(self, acknowledged->bytes, sample_ns);
}

/* Silence is news too. Without it, a slow path would hold each flow that tries it until the first
 * answer comes, and so grow ever slower. */
static void heed_silence(flow *self, int64_t now_ns)
{
    const stream *bytes = &self->bytes;
    lead *path = &self->paths[bytes->path];
    double wait_ns = (double)(now_ns - self->progress_ns - path->trip_ns);

    if (bytes->acked < bytes->sent && bytes->acked >= bytes->last_turn &&
        wait_ns > aged_wait_ns(path, now_ns)) {
        path->wait_ns = wait_ns;
        path->heard_ns = now_ns;
    }
}

static int choose_by_dfs(flow *self, size_t bytes)
{
    int64_t now_ns = self->home->future.now_ns;

    heed_silence(self, now_ns);
    for (int i = 0; i < self->path_count; i++) {
        const lead *path = &self->paths[i];
        double ignored_ns = IGNORED_TRIPS * (double)path->trip_ns;
        double wait_ns = path->wait_ns > ignored_ns ? aged_wait_ns(path, now_ns) : 0;
        /* A nanosecond for each place behind the latest path makes equal paths take turns. */
        int place = i - self->bytes.path + (i > self->bytes.path ? 0 : self->path_count);

        self->gauges[i].delay_ns =
            path->trip_ns / 2 + (int64_t)MAX(wait_ns - ignored_ns, 0) + place;
    }
    return spray_choose(self->gauges, self->path_count, bytes,
                        self->level == PRIORITY_BULK ? &self->bytes : NULL);
}

static int choose_by_lot(flow *self)
{
    return (int)dice_below(&self->home->luck, (uint64_t)self->path_count);
}

int policy_choose(flow *self, size_t bytes)
{
    const packet_rules *rules = &self->home->rules;

    if (self->path_count == 1)
        return 0;
    switch (rules->policies[self->level]) {
    case POLICY_FLOWLET:
        return self->home->future.now_ns - self->sent_ns > rules->flowlet_gap_ns
                   ? choose_by_lot(self)
                   : self->bytes.path;
    case POLICY_SPRAY:
        return choose_by_lot(self);
    case POLICY_DFS:
        return brake_holds(self, bytes) ? -1 : choose_by_dfs(self, bytes);
    default:
        return 0; /* where the flow's key hashes to */
    }
}
