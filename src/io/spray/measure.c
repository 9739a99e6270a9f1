/* What the kernel says of each path's queue, and the rates that follow from that. */
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>

#include "io/join/sockets.h"
#include "io/spray/state.h"

/* Of busy time, over which a rate is averaged: a few of the queues that spraying allows. */
static const double MEMORY_NS = 30 * MILLISECOND_NS;
/* After a longer gap between two measurings, nobody knows how much of it a path was busy. */
static const int64_t longest_gap_ns = 25 * MILLISECOND_NS;
/* Longer than most steps of training, so that each step's first latency call finds short queues. */
static const int64_t restraint_ns = 30 * SECOND_NS;
/* Less bulk data than this between two measurings makes no queue worth shortening. */
#define MUCH_BYTES (64 * KIB)

bool strand_start(strand *self, path *over)
{
    struct tcp_info info = {0};
    socklen_t length = sizeof info;

    self->over = over;
    if (over->is_loopback || getsockopt(over->fd, IPPROTO_TCP, TCP_INFO, &info, &length))
        return false;
    self->segment_bytes = info.tcpi_advmss;
    self->delay_ns = MIN(info.tcpi_min_rtt, info.tcpi_rtt) * MICROSECOND_NS / 2;
    return ioctl(over->fd, SIOCOUTQ, &(int){0}) == 0;
}

static void pace_add(pace *self, size_t bytes, int64_t busy_ns)
{
    double kept = MEMORY_NS / (MEMORY_NS + (double)busy_ns);

    self->bytes = self->bytes * kept + (double)bytes;
    self->busy_ns = self->busy_ns * kept + (double)busy_ns;
}

static void note_classes(sprayer *owner, strand *self, int64_t now_ns)
{
    const outflow *out = &self->over->out;

    if (out->latency_end != self->latency_seen)
        owner->latency_ns = now_ns;
    if (out->bulk_bytes - self->bulk_seen >= MUCH_BYTES || strand_queued_bytes(self) >= MUCH_BYTES)
        owner->bulk_ns = out->bulk_bytes != self->bulk_seen ? now_ns : owner->bulk_ns;
    self->latency_seen = out->latency_end;
    self->bulk_seen = out->bulk_bytes;
}

/* Returns how many bytes it has delivered since the last time. */
static size_t measure_strand(strand *self, int64_t passed_ns, int64_t now_ns)
{
    const outflow *out = &self->over->out;
    bool was_busy = strand_queued_bytes(self);
    int unacknowledged = 0;

    if (out->written == self->delivered || ioctl(self->over->fd, SIOCOUTQ, &unacknowledged))
        return 0;

    /* At first, the handshake may be among the unacknowledged. */
    size_t bytes = out->written - self->delivered;
    bytes -= MIN(bytes, (size_t)unacknowledged);
    self->delivered += bytes;
    if (was_busy && (passed_ns <= longest_gap_ns || strand_queued_bytes(self))) {
        pace_add(&self->speed, bytes, MIN(passed_ns, longest_gap_ns));
        self->used_ns = now_ns;
    }
    return bytes;
}

/* Returns how many bytes it has delivered, and sets whether it was backed up all the while. */
static size_t measure_flow(sprayer *owner, flow *self, int64_t passed_ns, int64_t now_ns,
                           bool *throughout)
{
    size_t bytes = 0, latency_bytes = 0;
    bool was_backed_up = self->is_backed_up, was_busy = self->queued_bytes;

    self->queued_bytes = 0;
    list_each (each, &self->strands, strand, link) {
        if (!strand_is_open(each))
            continue;
        note_classes(owner, each, now_ns);

        size_t delivered = measure_strand(each, passed_ns, now_ns);
        size_t queued = strand_queued_bytes(each);
        uint64_t latency_end = each->over->out.latency_end;

        bytes += delivered;
        self->nic->extra_bytes += each == flow_own(self) ? 0 : (double)delivered;
        self->queued_bytes += queued;
        if (latency_end > each->delivered + each->segment_bytes)
            latency_bytes += latency_end - each->delivered;
    }
    self->is_backed_up = self->queued_bytes;
    *throughout = was_backed_up && self->is_backed_up;
    if (was_busy && passed_ns <= longest_gap_ns)
        pace_add(&self->speed, bytes, passed_ns);
    if (*throughout)
        self->backed_up_ns += passed_ns;
    self->nic->latency_bytes += latency_bytes;
    self->nic->bulk_flow_count += self->queued_bytes > latency_bytes;
    return bytes;
}

void sprayer_measure(sprayer *self, int64_t now_ns)
{
    int64_t passed_ns = now_ns - self->measured_ns;
    size_t delivered[FABRIC_HOST_NICS_MAX] = {0};
    bool backed_up[FABRIC_HOST_NICS_MAX] = {false};

    for (outlet *nic = self->nics; nic < self->nics + FABRIC_HOST_NICS_MAX; nic++)
        nic->latency_bytes = nic->bulk_flow_count = 0;
    list_each (peer, &self->active, sheaf, link) {
        list_each (each, &peer->flows, flow, link) {
            bool throughout = false;

            delivered[each->nic - self->nics] +=
                measure_flow(self, each, passed_ns, now_ns, &throughout);
            backed_up[each->nic - self->nics] |= throughout && each->can_spray;
        }
    }
    for (int i = 0; i < FABRIC_HOST_NICS_MAX && passed_ns <= longest_gap_ns; i++) {
        if (backed_up[i]) {
            self->nics[i].spell.bytes += (double)delivered[i];
            self->nics[i].spell.busy_ns += (double)passed_ns;
        }
    }
    self->measured_ns = now_ns;
    self->is_restrained = self->latency_ns && self->bulk_ns &&
                          now_ns - MIN(self->latency_ns, self->bulk_ns) < restraint_ns;
}
