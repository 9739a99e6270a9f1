#include "cli/lab/events.h"

#include <string.h>

#include "cli/lab/resets.h"
#include "cli/lab/routing.h"
#include "cli/lab/switching.h"
#include "cli/lab/target.h"
#include "cli/lab/wiring.h"
#include "cli/text.h"

static bool breaks_links(event_action kind)
{
    return kind == ACTION_CUT || kind == ACTION_SILENCE || kind == ACTION_CRASH;
}

/* Sets the flags of the NICs at the ends of the target's links, and says whether there are any. */
static bool find_nics(const layout *plan, const target *named, bool *nics)
{
    bool found = false;

    for (int arc = 0; arc < 2 * plan->graph->link_count; arc++) {
        int nic = layout_end(plan, arc).nic;
        if (nic != FABRIC_NONE && target_has_link(named, arc / 2))
            found = nics[nic] = true;
    }
    return found;
}

plait_status events_plan(layout *plan, const event *coming, fault *why)
{
    bool nics[LAYOUT_NICS_MAX];
    target named;

    if (target_parse(plan, coming, &named, why))
        return why->status;
    if (coming->action == ACTION_RESET && !find_nics(plan, &named, nics))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "connections are reset at a NIC, and none is plugged into %s", named.name);
    if (coming->action == ACTION_PARTITION && !memchr(named.hosts, false, (size_t)plan->host_count))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "that leaves no host on the other side");
    for (int host = 0; coming->action == ACTION_JOIN && host < plan->host_count; host++)
        if (named.hosts[host] && layout_check_trains(plan, host, why))
            return why->status;
    for (int link = 0; link < plan->graph->link_count; link++) {
        if (!target_has_link(&named, link))
            continue;
        plan->patched[link] |= breaks_links(coming->action);
        /* At 0s nothing waits yet, but a link that is made faster then may be restored later. */
        plan->shrinks_buckets |=
            coming->action == ACTION_SLOW &&
            (coming->at_ns || named.rate_bps > plan->graph->links[link].rate_bps);
    }
    return PLAIT_OK;
}

static plait_status set_cut(damage *self, lab *in, const target *named, bool cut, fault *why)
{
    bool changed[LAYOUT_LINKS_MAX] = {0};
    int count = in->plan.graph->link_count;

    for (int link = 0; link < count; link++) {
        changed[link] = target_has_link(named, link) && self->cut[link] != cut;
        if (changed[link])
            self->cut[link] = cut;
    }
    if (wiring_set_carrier(in, changed, !cut, why))
        return why->status;
    for (int link = 0; link < count; link++)
        if (changed[link] && switching_reroute(in, link, self->cut, why))
            return why->status;
    return PLAIT_OK;
}

static plait_status set_silent(damage *self, lab *in, const target *named, bool silent, fault *why)
{
    bool changed[2 * LAYOUT_LINKS_MAX] = {0};

    for (int arc = 0; arc < 2 * in->plan.graph->link_count; arc++) {
        changed[arc] = target_has_arc(named, arc) && self->silent[arc] != silent;
        if (changed[arc])
            self->silent[arc] = silent;
    }
    return wiring_set_silent(in, changed, silent, why);
}

/* With no rate in the target, each link gets its own back. */
static plait_status set_rates(lab *in, const target *named, fault *why)
{
    const fabric *graph = in->plan.graph;

    for (int link = 0; link < graph->link_count; link++) {
        double rate_bps = named->rate_bps > 0 ? named->rate_bps : graph->links[link].rate_bps;
        if (target_has_link(named, link) && wiring_set_rate(in, link, rate_bps, why))
            return why->status;
    }
    return PLAIT_OK;
}

static plait_status reset(lab *in, const target *named, fault *words, fault *why)
{
    bool nics[LAYOUT_NICS_MAX] = {0};
    int count = 0;

    find_nics(&in->plan, named, nics);
    if (resets_abort(in, nics, &count, why))
        return why->status;
    fault_append(words, "reset %s: %d connection%s", named->name, count, plural(count));
    return PLAIT_OK;
}

static plait_status partition(damage *self, lab *in, const target *named, fault *why)
{
    self->partitions++;
    for (int host = 0; host < in->plan.graph->host_count; host++)
        if (named->hosts[host])
            self->sides[host] = self->partitions;
    return routing_divide(in, self->sides, why);
}

plait_status events_bring_about(damage *self, lab *in, const event *due, fault *words, bool *hosts,
                                fault *why)
{
    target named;

    if (target_parse(&in->plan, due, &named, why))
        return why->status;
    if (breaks_links(due->action) || due->action == ACTION_PARTITION || due->action == ACTION_JOIN)
        memcpy(hosts, named.hosts, sizeof named.hosts);

    switch (due->action) {
    case ACTION_JOIN:
        fault_append(words, " on %s", named.name);
        return PLAIT_OK;
    case ACTION_CRASH:
        fault_append(words, "crashed %s", named.name);
        return set_silent(self, in, &named, true, why);
    case ACTION_CUT:
        fault_append(words, "cut %s", named.name);
        return set_cut(self, in, &named, true, why);
    case ACTION_SILENCE:
        fault_append(words, "silenced %s%s", named.name,
                     !due->how      ? ""
                     : named.inward ? " inwards"
                                    : " outwards");
        return set_silent(self, in, &named, true, why);
    case ACTION_SLOW:
        fault_append(words, "slowed %s to %s", named.name, rate_text(named.rate_bps));
        return set_rates(in, &named, why);
    case ACTION_RESTORE:
        fault_append(words, "restored %s", named.name);
        if (set_rates(in, &named, why) || set_silent(self, in, &named, false, why))
            return why->status;
        return set_cut(self, in, &named, false, why);
    case ACTION_RESET:
        return reset(in, &named, words, why);
    case ACTION_PARTITION:
        fault_append(words, "parted %s from the rest", named.name);
        return partition(self, in, &named, why);
    default:
        fault_append(words, "healed all partitions");
        memset(self->sides, 0, sizeof self->sides);
        return routing_divide(in, self->sides, why);
    }
}
