#include "io/links/speed.h"

#include <linux/tcp.h>

#include "io/links/device.h"

/* A rate is taken over this time, in which a token bucket's burst counts for 1%. */
static const int64_t span_ns = 200 * MILLISECOND_NS;
/* Filler is not measured until TCP has had this long to speed up. */
static const int64_t warming_ns = 50 * MILLISECOND_NS;
/* A trial holds up calls, so the pause after one that finds nothing doubles. A link that is slow is
 * tried often enough to be back within ten seconds of its repair. */
static const int64_t first_pause_ns = 2 * SECOND_NS, longest_pause_ns = 64 * SECOND_NS;
static const int64_t slow_pause_ns = 5 * SECOND_NS;

/* Shares of a rate. Between the second and the third a link keeps its state, and a share that is
 * within the fourth of the known one is no news: each report makes all groups plan again. */
static const double SUSPECT = 0.6, SLOW = 0.7, RECOVERED = 0.85, ALIKE = 0.75;

/* Past this, the one thread that writes the filler may be what sets the pace. */
static const double FILLER_BPS_MAX = 5e9;

/* Less than this in a span, or waiting in a socket, is no load to judge a link by. */
#define LOAD_BYTES (16 * KIB)

enum {
    STRIKES_MAX = 5, /* spans */
    TARGETS_MAX = 3,
    TARGETS_MIN = 2, /* where the network has so many, since one may be slow itself */
    /* A trial says nothing if receivers have held it back for more than one part in so many. */
    WINDOW_LIMITED_PARTS = 10,
};

static bool is_on_nic(const speed *self, const path *it)
{
    return it->ends.from == self->nic && path_is_open(it);
}

static struct tcp_info ask_kernel(const path *it)
{
    struct tcp_info info = {0};

    getsockopt(it->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

static size_t queued_bytes(const struct tcp_info *info)
{
    return info->tcpi_notsent_bytes + (size_t)info->tcpi_unacked * info->tcpi_snd_mss;
}

static double known_share(const speed *self)
{
    return health_of_end(self->wellbeing, nic_arc(self->graph, self->nic));
}

static double link_rate_bps(const speed *self, int nic)
{
    return self->graph->links[self->graph->nics[nic].link].rate_bps;
}

static double rate_bps(uint64_t bytes, int64_t passed_ns)
{
    return (double)bytes * 8 * SECOND_NS / (double)passed_ns;
}

/* ---- Trials ---- */

static bool is_filling_to(const speed *self, int host)
{
    list_each (each, self->streams, path, link) {
        if (is_on_nic(self, each) && each->is_filling &&
            self->graph->nics[each->ends.to].host == host)
            return true;
    }
    return false;
}

/* A direct path to the fastest host that has no filler yet. */
static path *find_target(const speed *self)
{
    path *best = NULL;
    double best_bps = 0;

    list_each (each, self->streams, path, link) {
        int far = each->ends.to;

        if (!is_on_nic(self, each) || each->number >= WAYS_MAX || each->is_relayed ||
            far == FABRIC_NONE || is_filling_to(self, self->graph->nics[far].host))
            continue;

        double far_bps =
            link_rate_bps(self, far) * health_of_link(self->wellbeing, self->graph->nics[far].link);

        if (far_bps > best_bps) {
            best = each;
            best_bps = far_bps;
        }
    }
    return best;
}

static int count_other_hosts(const speed *self, int most)
{
    const fabric_nic *nics = self->graph->nics;
    const fabric_network *network = &self->graph->networks[nics[self->nic].network];
    int count = 0;

    for (int i = 1; i < network->nic_count && count < most; i++)
        count += nics[network->nics[i]].host != nics[network->nics[i - 1]].host;
    return count;
}

void speed_stop(speed *self)
{
    if (self->trial_ns) {
        list_each (each, self->streams, path, link) {
            if (is_on_nic(self, each) && each->is_filling)
                tcp_fill(each, false);
        }
    }
    self->trial_ns = self->last.at_ns = 0;
    self->strikes = 0;
}

static void end_trial(speed *self, int64_t now_ns, bool is_slow)
{
    speed_stop(self);
    self->pause_ns = is_slow ? 0 : MIN(MAX(2 * self->pause_ns, first_pause_ns), longest_pause_ns);
    self->trial_due_ns = now_ns + (is_slow ? slow_pause_ns : self->pause_ns);
}

static void begin_trial(speed *self, int64_t now_ns)
{
    int count = 0;

    self->trial_ns = now_ns;
    self->last.at_ns = 0;
    for (path *next; count < TARGETS_MAX && (next = find_target(self)); count++)
        tcp_fill(next, true);
    if (!count || count < count_other_hosts(self, TARGETS_MIN))
        end_trial(self, now_ns, known_share(self) < 1);
}

/* Returns whether bytes are waiting for the link, as they must be if it sets the pace. */
static bool read_trial(const speed *self, int64_t now_ns, reading *out)
{
    bool is_waiting = false;

    *out = (reading){.at_ns = now_ns};
    list_each (each, self->streams, path, link) {
        if (!is_on_nic(self, each) || !each->is_filling)
            continue;

        struct tcp_info info = ask_kernel(each);

        out->filling_count++;
        out->filled_bytes += info.tcpi_bytes_acked;
        out->window_limited_us += info.tcpi_rwnd_limited;
        is_waiting |= info.tcpi_notsent_bytes > 0;
    }
    return is_waiting;
}

/* A trial may fall short because a process was late, or because a driver's counters are. Then it
 * can still show that a link is fast, and never that it is slow. */
static double judge_trial(speed *self, const reading *end)
{
    int64_t passed_ns = end->at_ns - self->last.at_ns;
    uint64_t sent = end->device_bytes - self->last.device_bytes;
    uint64_t filled = end->filled_bytes - self->last.filled_bytes;
    int64_t limited_us = (int64_t)(end->window_limited_us - self->last.window_limited_us);
    double share = rate_bps(sent, passed_ns) / self->best_bps, known = known_share(self);
    bool is_sound = !self->strikes && rate_bps(filled, passed_ns) < FILLER_BPS_MAX &&
                    end->filling_count == self->last.filling_count && filled &&
                    (double)sent >= ALIKE * (double)filled &&
                    limited_us * MICROSECOND_NS * WINDOW_LIMITED_PARTS < passed_ns;

    self->best_bps = MIN(MAX(share, 1) * self->best_bps, link_rate_bps(self, self->nic));
    if (share >= (known < 1 ? RECOVERED : SLOW)) {
        self->usual_bps = self->recent_bps;
        return known < 1;
    }
    if (!is_sound && share <= known)
        return 0;
    return share < ALIKE * known || known < ALIKE * share ? share : 0;
}

static double advance_trial(speed *self, int64_t now_ns)
{
    reading now;

    if (now_ns - self->trial_ns < warming_ns)
        return 0;
    self->strikes += !read_trial(self, now_ns, &now);
    if (self->last.at_ns && now_ns - self->last.at_ns < span_ns)
        return 0;

    bool has_count = device_count_sent(self->device, &now.device_bytes);

    if (has_count && !self->last.at_ns) {
        self->last = now;
        return 0;
    }

    double news = has_count ? judge_trial(self, &now) : 0;

    end_trial(self, now_ns, (news ? news : known_share(self)) < 1);
    return news;
}

/* ---- Between trials ---- */

static bool is_backed_up(const speed *self)
{
    list_each (each, self->streams, path, link) {
        if (!is_on_nic(self, each) || each->out.written == each->beat.settled_bytes)
            continue;

        struct tcp_info info = ask_kernel(each);

        if (queued_bytes(&info) >= LOAD_BYTES)
            return true;
    }
    return false;
}

static bool has_load(speed *self)
{
    uint64_t before = self->written_bytes;

    self->written_bytes = 0;
    list_each (each, self->streams, path, link)
        self->written_bytes += is_on_nic(self, each) ? each->out.written : 0;
    return self->written_bytes - before >= LOAD_BYTES || (self->last.at_ns && is_backed_up(self));
}

static void take_span(speed *self, int64_t now_ns)
{
    reading before = self->last;

    self->looked_ns = now_ns;
    self->last.at_ns =
        has_load(self) && device_count_sent(self->device, &self->last.device_bytes) ? now_ns : 0;
    if (!before.at_ns || !self->last.at_ns) {
        self->strikes -= self->strikes > 0;
        return;
    }
    self->recent_bps =
        MIN(rate_bps(self->last.device_bytes - before.device_bytes, now_ns - before.at_ns),
            link_rate_bps(self, self->nic));
    self->best_bps = MAX(self->best_bps, self->recent_bps);
    self->usual_bps = MAX(self->usual_bps, self->recent_bps);
    if (self->recent_bps >= SUSPECT * self->usual_bps)
        self->strikes = 0;
    else
        self->strikes = is_backed_up(self) ? MIN(self->strikes + 1, STRIKES_MAX) : self->strikes;
}

/* Behind trunks, a trial could not tell a slow NIC from a busy trunk. */
double speed_advance(speed *self, int64_t now_ns, bool is_busy)
{
    if (self->graph->networks[self->graph->nics[self->nic].network].switch_count > 1)
        return 0;
    if (self->trial_ns)
        return advance_trial(self, now_ns);
    if (!is_busy || now_ns - self->looked_ns < span_ns)
        return 0;
    take_span(self, now_ns);
    if (now_ns >= self->trial_due_ns && self->best_bps > 0 &&
        (self->strikes == STRIKES_MAX || known_share(self) < 1)) {
        self->strikes = 0;
        begin_trial(self, now_ns);
    }
    return 0;
}
