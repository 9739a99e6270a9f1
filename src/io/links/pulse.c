#include "io/links/pulse.h"

#include <linux/tcp.h>

#include "io/path.h"

/* The kernel sends again after 200 ms and after 600 ms. So a path is weak after one loss, and
 * silent after three in a row, which congestion hardly ever brings about. */
static const int64_t weak_ns = 250 * MILLISECOND_NS, silent_ns = 700 * MILLISECOND_NS;
/* Receipts come from the peer's process and not from its kernel, and so take longer. */
static const int64_t relayed_silent_ns = SECOND_NS;

enum {
    SILENT_ROUND_TRIPS = 4 /* where that is longer */
};

/* A peer that does not read is never silent, since its kernel answers the probes of its closed
 * window. But it skips one that comes within half a second of the one before. */
static sign take_first_hop(path *of, int64_t elapsed_ns)
{
    pulse *self = &of->beat;
    struct tcp_info info = {0};
    bool was_unanswered = self->was_unanswered;

    if (self->settled_bytes == of->out.written)
        return SIGN_RESTING;
    if (getsockopt(of->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) ||
        (!info.tcpi_unacked && !info.tcpi_notsent_bytes)) {
        self->settled_bytes = of->out.written;
        self->hop_quiet_ns = 0;
        self->was_unanswered = false;
        return SIGN_RESTING;
    }

    int64_t unacknowledged_ns = info.tcpi_last_ack_recv * MILLISECOND_NS;

    self->was_unanswered = info.tcpi_retransmits || info.tcpi_probes > 1;
    self->hop_quiet_ns = MIN(self->hop_quiet_ns + elapsed_ns, unacknowledged_ns);
    if (unacknowledged_ns < elapsed_ns)
        return SIGN_ALIVE;
    if (!was_unanswered || !self->was_unanswered || self->hop_quiet_ns < weak_ns)
        return SIGN_WAITING;
    return self->hop_quiet_ns < MAX(silent_ns, MICROSECOND_NS * SILENT_ROUND_TRIPS * info.tcpi_rtt)
               ? SIGN_WEAK
               : SIGN_SILENT;
}

sign pulse_take(path *of, int64_t elapsed_ns)
{
    pulse *self = &of->beat;

    if (of->is_loopback)
        return SIGN_RESTING;
    if (self->read_bytes != of->in.bytes) {
        self->read_bytes = of->in.bytes;
        self->hop_quiet_ns = self->end_quiet_ns = 0;
        self->was_unanswered = false;
        return SIGN_ALIVE;
    }

    sign first_hop = take_first_hop(of, elapsed_ns);
    bool is_owed = of->is_relayed && of->out.receipted < MIN(of->out.owed_end, of->out.written);

    self->end_quiet_ns = is_owed ? self->end_quiet_ns + elapsed_ns : 0;
    if (self->end_quiet_ns > relayed_silent_ns)
        return SIGN_SILENT;
    return is_owed && first_hop == SIGN_RESTING ? SIGN_WAITING : first_hop;
}

bool pulse_has_advanced(path *of)
{
    struct tcp_info info = {0};
    uint64_t before = of->beat.acked_bytes;

    getsockopt(of->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    of->beat.acked_bytes = info.tcpi_bytes_acked;
    return info.tcpi_bytes_acked > before;
}
