#include "io/links/links.h"

#include <stdlib.h>

#include "io/clock.h"
#include "io/join/joined.h"
#include "io/links/damper.h"
#include "io/links/device.h"
#include "io/links/probe.h"
#include "io/links/speed.h"

/* Asking for the carrier takes a lock of the whole kernel, and with some drivers the firmware. */
static const int64_t carrier_period_ns = 100 * MILLISECOND_NS;
/* Between probes, so that neither a link that is down nor a way that is blocked makes many. */
static const int64_t probe_pause_ns = 250 * MILLISECOND_NS;

/* One of this host's NICs. */
typedef struct port {
    int nic;
    const char *device; /* NULL if nothing is plugged in */
    bool is_down, is_suspect, has_heard;
    bool is_holding; /* that has been said */
    int64_t carrier_due_ns, probe_due_ns;
    probe check;
    damper hold;
    speed pace;
} port;

struct links {
    const job *members;
    const fabric *graph;
    health *wellbeing;
    list *streams;
    logger log;
    const fabric_host *host;
    port ports[];
};

static port *port_of(links *self, int nic)
{
    int place = nic - self->host->first_nic;

    return place >= 0 && place < self->host->nic_count && self->ports[place].device
               ? &self->ports[place]
               : NULL;
}

static void warn(const links *self, const port *it, const char *news)
{
    int arc = nic_arc(self->graph, it->nic);

    log_write(&self->log, LOG_WARN, "link %s - %s %s",
              link_end_text(self->graph, arc_tail(self->graph, arc)),
              link_end_text(self->graph, arc_head(self->graph, arc)), news);
}

/* Another rank of this host may have been first. */
static void follow_health(links *self, port *it, int64_t now_ns)
{
    bool is_down = health_of_end(self->wellbeing, nic_arc(self->graph, it->nic)) <= 0;

    if (is_down == it->is_down)
        return;
    (is_down ? damper_fail : damper_return)(&it->hold, now_ns);
    probe_stop(&it->check);
    speed_stop(&it->pace);
    it->is_down = is_down;
    it->is_suspect = it->is_holding = false;
}

static void report(links *self, port *it, double share, const char *news, int64_t now_ns)
{
    warn(self, it, news);
    health_report_end(self->wellbeing, nic_arc(self->graph, it->nic), share);
    follow_health(self, it, now_ns);
}

static bool has_lost_carrier(port *it, int64_t now_ns)
{
    if (now_ns < it->carrier_due_ns)
        return false;
    it->carrier_due_ns = now_ns + carrier_period_ns;
    return !device_has_carrier(it->device);
}

static finding advance_probe(links *self, port *it, int64_t now_ns)
{
    if (!probe_is_running(&it->check) && now_ns < it->probe_due_ns)
        return FINDING_PENDING;
    it->probe_due_ns = now_ns + probe_pause_ns;
    return probe_advance(&it->check, self->members, it->nic, now_ns);
}

static void check_carrier(links *self, port *it, int64_t now_ns)
{
    if (has_lost_carrier(it, now_ns))
        report(self, it, 0, "is down: it has lost its carrier", now_ns);
}

static bool has_path(const links *self, const port *it)
{
    list_each (each, self->streams, path, link) {
        if (each->ends.from == it->nic)
            return true;
    }
    return false;
}

static bool any_path_has_advanced(links *self, const port *it)
{
    bool any = false;

    list_each (each, self->streams, path, link)
        any |= each->ends.from == it->nic && path_is_open(each) && pulse_has_advanced(each);
    return any;
}

/* Probes may be lost to congestion or a firewall, so an acknowledgement on any path overrules them.
 * What merely comes in does not: the link may have failed in one direction. */
static void tend_working(links *self, port *it, int64_t now_ns, bool is_busy)
{
    if (now_ns >= it->carrier_due_ns &&
        (it->is_suspect || (is_busy && !it->has_heard && has_path(self, it))))
        check_carrier(self, it, now_ns);
    if (!it->is_suspect)
        return;

    bool was_running = probe_is_running(&it->check);
    finding found = advance_probe(self, it, now_ns);

    if (!was_running && probe_is_running(&it->check))
        any_path_has_advanced(self, it);
    it->is_suspect = found == FINDING_PENDING;
    if (found == FINDING_UNANSWERED && !any_path_has_advanced(self, it))
        report(self, it, 0, "is down: nothing answers through it", now_ns);
}

static void tend_speed(links *self, port *it, int64_t now_ns, bool is_busy)
{
    double share = it->is_down ? 0 : speed_advance(&it->pace, now_ns, is_busy);
    fault news;

    if (share <= 0)
        return;
    fault_write(&news, PLAIT_OK, "is slow: it carries %s of %s",
                rate_text(share * it->pace.best_bps), rate_text(it->pace.best_bps));
    report(self, it, share, share < 1 ? news.text : "has its full rate again", now_ns);
}

static void tend_failed(links *self, port *it, int64_t now_ns)
{
    fault news;

    if (has_lost_carrier(it, now_ns)) {
        probe_stop(&it->check);
        it->probe_due_ns = it->carrier_due_ns;
        damper_check(&it->hold, false, now_ns);
        return;
    }

    finding found = advance_probe(self, it, now_ns);

    if (found == FINDING_PENDING || found == FINDING_NONE)
        return;
    if (damper_check(&it->hold, found == FINDING_ANSWERED, now_ns)) {
        report(self, it, 1, "is up again", now_ns);
    } else if (it->hold.is_good && it->hold.hold_ns > DAMPER_FIRST_HOLD_NS && !it->is_holding) {
        it->is_holding = true;
        fault_write(&news, PLAIT_OK, "flaps, and is held off until it has worked for %s",
                    duration_text(it->hold.hold_ns));
        warn(self, it, news.text);
    }
}

int64_t links_advance(links *self, int64_t now_ns, bool is_busy)
{
    int64_t next_ns = FOREVER_NS;

    for (port *it = self->ports; it < self->ports + self->host->nic_count; it++) {
        if (!it->device)
            continue;
        follow_health(self, it, now_ns);
        if (it->is_down)
            tend_failed(self, it, now_ns);
        else
            tend_working(self, it, now_ns, is_busy);
        tend_speed(self, it, now_ns, is_busy);
        it->has_heard = false;
        if (it->is_suspect || probe_is_running(&it->check) || speed_is_on_trial(&it->pace))
            next_ns = now_ns;
        if (it->is_down)
            next_ns = MIN(next_ns, it->carrier_due_ns);
    }
    return next_ns;
}

void links_note_life(links *self, int nic)
{
    port *it = port_of(self, nic);

    if (it)
        it->has_heard = true;
}

void links_suspect(links *self, int nic)
{
    port *it = port_of(self, nic);

    if (it && !it->is_down) {
        it->is_suspect = true;
        check_carrier(self, it, clock_now_ns());
    }
}

/* One other NIC that is down casts no doubt on this one. */
static bool is_last_on_network(const links *self, int nic)
{
    const fabric *graph = self->graph;
    const fabric_network *network = &graph->networks[graph->nics[nic].network];
    int down_count = 0;

    for (const int *other = network->nics; other < network->nics + network->nic_count; other++) {
        if (graph->nics[*other].host == graph->nics[nic].host)
            continue;
        if (!nic_is_down(graph, self->wellbeing, *other))
            return false;
        down_count++;
    }
    return down_count > 1;
}

/* The news closes all paths of the last NIC, so none of them will ever fall silent. A probe that is
 * under way may have been answered before the failure. */
void links_take_news(links *self)
{
    for (port *it = self->ports; it < self->ports + self->host->nic_count; it++) {
        if (it->device && !it->is_down && is_last_on_network(self, it->nic)) {
            probe_stop(&it->check);
            it->is_suspect = true;
        }
    }
}

plait_status links_create(const job *members, health *wellbeing, list *streams, logger log,
                          links **out, fault *why)
{
    const fabric *graph = job_fabric(members);
    const fabric_host *host = &graph->hosts[job_site(members, job_rank(members))];
    const card *own = job_card(members, members->rank);
    links *self = calloc(1, sizeof *self + (size_t)host->nic_count * sizeof *self->ports);

    if (!self)
        return fault_no_memory(why);
    *self = (links){members, graph, wellbeing, streams, log, host};
    for (int i = 0; i < host->nic_count; i++) {
        const fabric_nic *nic = &graph->nics[host->first_nic + i];
        const address *published = nic->link == FABRIC_NONE ? NULL : chart_find_address(nic, own);

        self->ports[i].nic = host->first_nic + i;
        self->ports[i].device = published ? published->nic : NULL;
        self->ports[i].pace = (speed){graph, wellbeing, streams, host->first_nic + i,
                                      .device = self->ports[i].device};
    }
    *out = self;
    return PLAIT_OK;
}

void links_free(links *self)
{
    for (int i = 0; self && i < self->host->nic_count; i++)
        probe_stop(&self->ports[i].check);
    free(self);
}
