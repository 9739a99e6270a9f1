#include "cli/lab/events.h"

#include <string.h>

#include "base/units.h"
#include "cli/lab/switching.h"
#include "cli/lab/wiring.h"

static const struct {
    const char *name, *past;
} actions[] = {
    [LINK_CUT] = {"cut", "cut"},
    [LINK_SILENCE] = {"silence", "silenced"},
    [LINK_SLOW] = {"slow", "slowed"},
    [LINK_RESTORE] = {"restore", "restored"},
};

static plait_status parse_time(const char *text, int64_t *at_ns, fault *why)
{
    if (parse_duration(text, at_ns, why))
        return why->status;
    if (*at_ns >= FOREVER_NS)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "give a time, such as 2s");
    return PLAIT_OK;
}

static plait_status parse_action(const char *text, link_action *action, fault *why)
{
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (strcmp(text, actions[i].name) == 0) {
            *action = (link_action)i;
            return PLAIT_OK;
        }
    }
    return fault_set(why, PLAIT_ERROR_ARGUMENT,
                     "the actions are cut, silence, slow and restore, not \"%.64s\"", text);
}

static plait_status parse_event(const fabric *data, const char *text, link_event *out, fault *why)
{
    char copy[512], *rest = copy;
    bool fits = snprintf(copy, sizeof copy, "%s", text) < (int)sizeof copy;
    const char *time = strsep(&rest, ":");
    const char *action = strsep(&rest, ":");
    const char *link = strsep(&rest, ":");

    if (!fits || !link)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "write TIME:ACTION:LINK[:RATE], such as 2s:cut:h0/eth0");
    if (parse_time(time, &out->at_ns, why) || parse_action(action, &out->action, why) ||
        fabric_parse_link(data, link, &out->link, why))
        return why->status;
    if (out->action != LINK_SLOW)
        return rest ? fault_set(why, PLAIT_ERROR_ARGUMENT, "only slow takes a rate") : PLAIT_OK;
    if (!rest)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "slow needs a rate, such as :50Mbit");
    return parse_rate(rest, &out->rate_bps, why);
}

plait_status events_add(events *self, layout *plan, const char *text, fault *why)
{
    link_event added = {0};

    if (self->count == EVENTS_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "a lab takes at most %d events", EVENTS_MAX);
    if (parse_event(plan->data, text, &added, why))
        return why->status;
    plan->patched[added.link] |= added.action == LINK_CUT || added.action == LINK_SILENCE;

    int place = self->count++;
    for (; place > 0 && self->list[place - 1].at_ns > added.at_ns; place--)
        self->list[place] = self->list[place - 1];
    self->list[place] = added;
    return PLAIT_OK;
}

static plait_status set_state(events *self, lab *in, int link, bool cut, bool silent, fault *why)
{
    bool carrier_changes = cut != self->cut[link];

    if (!carrier_changes && silent == self->silent[link])
        return PLAIT_OK;
    self->cut[link] = cut;
    self->silent[link] = silent;
    if (wiring_set_state(in, link, !cut, !silent, why))
        return why->status;
    return carrier_changes ? switching_reroute(in, link, self->cut, why) : PLAIT_OK;
}

static plait_status bring_about(events *self, lab *in, const link_event *event, fault *why)
{
    int link = event->link;

    if (event->action == LINK_CUT)
        return set_state(self, in, link, true, self->silent[link], why);
    if (event->action == LINK_SILENCE)
        return set_state(self, in, link, self->cut[link], true, why);
    if (event->action == LINK_SLOW)
        return wiring_set_rate(in, link, event->rate_bps, why);
    if (wiring_set_rate(in, link, in->plan.data->links[link].rate_bps, why))
        return why->status;
    return set_state(self, in, link, false, false, why);
}

static void announce(const fabric *data, const link_event *event, int messages)
{
    const link_end *ends = data->links[event->link].ends;
    bool slows = event->action == LINK_SLOW;

    dprintf(messages, LAB_PROGRAM ": at %gs, %s %s - %s%s%s\n", (double)event->at_ns / SECOND_NS,
            actions[event->action].past, link_end_text(data, ends[0]), link_end_text(data, ends[1]),
            slows ? " to " : "", slows ? rate_text(event->rate_bps) : "");
}

plait_status events_run(events *self, lab *in, int64_t elapsed_ns, int messages, int64_t *next_ns,
                        fault *why)
{
    for (; self->done < self->count && self->list[self->done].at_ns <= elapsed_ns; self->done++) {
        if (bring_about(self, in, &self->list[self->done], why))
            return why->status;
        announce(in->plan.data, &self->list[self->done], messages);
    }
    *next_ns = self->done < self->count ? self->list[self->done].at_ns : FOREVER_NS;
    return PLAIT_OK;
}
