/* Names the links that are slower than their fellows.
 *
 * A link's rate is noisy, so it is held at its best against its fellows' mean. A sound link shows a
 * low rate too if its receivers are slow or full, so it is blamed only if one of them had room. */
#include <stdlib.h>

#include "cli/report/fellows.h"
#include "cli/report/text.h"

/* Of its fellows' rate: for a link that has been measured well or has run flat out, and for any
 * other. In the lab, sound links that sent only in bursts came down to 0.7. */
#define SLOW_SHARE 0.8
#define ROUGHLY_SLOW_SHARE 0.5
/* In place of the first where no fabric caps what the fellows seem to carry. */
#define UNCAPPED_SLOW_SHARE 0.65
/* Above it, discovery may have measured a thread and not the link. */
#define TRUSTED_BPS 2e10
/* Of time with data waiting. A blame needs far more than a mere reading of the rate does. */
#define BLAMING_BUSY_US 3e5
/* Of the greatest partner's bytes. Lesser partners have not set the link's pace. */
#define MAIN_PARTNER_SHARE 0.25

static double slow_share(const suspect *one)
{
    if (one->flat_out_us < BLAMING_BUSY_US)
        return ROUGHLY_SLOW_SHARE;
    return one->kin > 0 ? SLOW_SHARE : UNCAPPED_SLOW_SHARE;
}

static finding *name_slow(inquiry *self, int link)
{
    finding *found = hearing_find(self->court, FINDING_SLOW_LINK, wire_text(self->wires, link));

    hearing_blame_link(self->court, found, link, NULL);
    say(found->advice, "Check the speed that its ports have agreed on, and their errors (ethtool); "
                       "then its cable, rate limits, and other traffic on it.");
    return found;
}

/* Discovery plans with the rates that it measures, so a link that was slow from the start keeps
 * up with its plan. A file's rates are meant. */
static void judge_discovered_rates(inquiry *self)
{
    fellows_list_discovered(self);
    for (const suspect *one = self->all; one < self->all + self->count; one++) {
        double share = one->bps < TRUSTED_BPS ? SLOW_SHARE : ROUGHLY_SLOW_SHARE;

        if (one->bps >= share * one->usual_bps ||
            self->readings[one->link].findings & 1u << FINDING_SLOW_LINK)
            continue;

        finding *found = name_slow(self, one->link);
        say(found->text,
            "Link %s was measured at %s when the job started, where its fellows have "
            "%s. Plans spare it as far as they can.",
            found->subject, speed_text(one->bps), speed_text(one->usual_bps));
        say(found->advice, " If it is built that way, say so in a fabric file.");
    }
}

/* What a NIC can count on beyond its own switch, when all the NICs there send. */
static double uplink_share_bps(const wiring *wires, int hub)
{
    double uplinks_bps = 0;
    int nics = 0;

    for (const wire *one = wires->wires; one < wires->wires + wires->wire_count; one++) {
        if (one->ends[0].place != hub && one->ends[1].place != hub)
            continue;
        nics += one->ends[0].nic != NULL;
        uplinks_bps += one->ends[0].nic ? 0 : one->rate_bps;
    }
    return uplinks_bps / MAX(nics, 1);
}

typedef enum blame {
    BLAME_RECEIVERS,
    BLAME_WAY, /* the link, or one between switches */
    BLAME_LINK,
} blame;

static blame blame_towards(const inquiry *self, const suspect *one, const partner *receiver)
{
    const wire *near = &self->wires->wires[one->link];
    int link = wiring_far_wire(self->wires, self->court->told, one->link, receiver);

    /* An aggregator that is full holds all the fellows back alike. */
    if (receiver->rank < 0)
        return BLAME_LINK;
    if (link == FABRIC_NONE || link == one->link || !self->wires->wires[link].ends[0].is_traced)
        return BLAME_RECEIVERS;

    const wire *far = &self->wires->wires[link];
    double far_bps = far->rate_bps > 0 ? far->rate_bps : one->usual_bps;
    /* Had it all come while this link was busy. */
    double intake_bps = 8e6 * far->ends[0].received_bytes / one->end->busy_us;

    if (plug_best_bps(&far->ends[0]) > 0)
        far_bps = MIN(far_bps, plug_best_bps(&far->ends[0]));
    /* Between two that both lag, a small difference is noise. */
    if (MAX(intake_bps, one->best_bps) >=
        far_bps *
            (far_bps < UNCAPPED_SLOW_SHARE * one->usual_bps ? UNCAPPED_SLOW_SHARE : SLOW_SHARE))
        return BLAME_RECEIVERS;
    if (far->ends[1].place == near->ends[1].place)
        return BLAME_LINK;
    return near->rate_bps == 0 ||
                   one->best_bps <
                       slow_share(one) * uplink_share_bps(self->wires, near->ends[1].place)
               ? BLAME_WAY
               : BLAME_RECEIVERS;
}

static blame find_blame(const inquiry *self, const suspect *one)
{
    const partner *partners = one->end->chief->partners;
    blame found = wire_is_cable(&self->wires->wires[one->link]) ? BLAME_LINK : BLAME_RECEIVERS;
    double most_bytes = 1;

    for (int i = 0; i < PARTNERS_MAX; i++)
        most_bytes = MAX(most_bytes, partners[i].bytes);
    for (int i = 0; i < PARTNERS_MAX && found != BLAME_LINK; i++) {
        blame here = partners[i].bytes < MAIN_PARTNER_SHARE * most_bytes
                         ? BLAME_RECEIVERS
                         : blame_towards(self, one, &partners[i]);

        found = MAX(found, here);
    }
    return found;
}

static bool looks_slow(const suspect *one)
{
    return one->end->busy_us >= BLAMING_BUSY_US && !one->is_overloaded &&
           one->best_bps < slow_share(one) * one->usual_bps;
}

static void judge_link(inquiry *self, const suspect *one)
{
    link_reading *reading = &self->readings[one->link];
    double rate_bps = self->wires->wires[one->link].rate_bps;
    blame found = looks_slow(one) && !(reading->findings & 1u << FINDING_SLOW_LINK)
                      ? find_blame(self, one)
                      : BLAME_RECEIVERS;

    if (found == BLAME_RECEIVERS)
        return;
    reading->capacity_bps = one->best_bps;

    finding *named = name_slow(self, one->link);
    say(named->text, "Link %s carried some %s at best, where its fellows carried %s",
        named->subject, speed_text(one->best_bps), speed_text(one->usual_bps));
    if (rate_bps > 0)
        say(named->text, " and plans assume %s", speed_text(rate_bps));
    say(named->text, ". Every call that uses it waits for it.");
    if (found == BLAME_WAY)
        say(named->text,
            " It sent only to other switches, so the slow link may be one further on.");
}

/* Where all links of a network are slow, each explains the others. */
static void judge_networks(inquiry *self)
{
    for (suspect *one = self->all; one < self->all + self->count; one++) {
        one->is_unexplained =
            looks_slow(one) && !(self->readings[one->link].findings & 1u << FINDING_SLOW_LINK);
        one->kin = self->wires->wires[one->link].network;
    }
    fellows_sort(self);
    for (int first = 0, next = 0; first < self->count; first = next) {
        bool is_slow = true;

        for (; next < self->count && self->all[next].kin == self->all[first].kin; next++)
            is_slow &= self->all[next].is_unexplained;
        if (!is_slow || next - first < 2)
            continue;

        const suspect *best = &self->all[next - 1];
        const char *hub = plug_text(self->wires, &self->wires->wires[best->link].ends[1]);
        finding *found = hearing_find(self->court, FINDING_SLOW_LINK, hub);
        say(found->text,
            "None of the %d links of the network of %s carried more than %s while it "
            "had data waiting, where links elsewhere carried %s.",
            next - first, hub, speed_text(best->best_bps), speed_text(best->usual_bps));
        say(found->advice, "One slow link may hold up all the others there. Run \"plait doctor\", "
                           "which tries the links one by one.");
        for (int i = first; i < next; i++)
            hearing_blame_link(self->court, found, self->all[i].link, NULL);
    }
}

static void note_limits(const inquiry *self)
{
    bool is_telling = false;
    const suspect *lagging = NULL;

    for (const suspect *one = self->all; one < self->all + self->count; one++) {
        is_telling |= one->end->busy_us >= BLAMING_BUSY_US;
        if (one->flat_out_us >= BLAMING_BUSY_US &&
            MAX(one->best_bps, one->usual_bps) < ROUGHLY_SLOW_SHARE * one->kin)
            lagging = one;
    }
    if (lagging)
        verdict_note(self->court->out,
                     "Links that plans take for %s carried some %s while they had data waiting. "
                     "Busy processors or full switches would do that, and so would a "
                     "wrong rate in the fabric. \"plait doctor\" tries the links one by one.",
                     speed_text(lagging->kin), speed_text(lagging->usual_bps));
    if (!is_telling && self->wires->host_count > 1)
        verdict_note(self->court->out,
                     "No link was busy with large transfers for %s, so a slow one might not show.",
                     time_text(BLAMING_BUSY_US));
}

plait_status judge_rates(hearing *self, fault *why)
{
    inquiry held = {.court = self,
                    .wires = self->wires,
                    .readings = self->out->links,
                    .all = calloc((size_t)self->wires->wire_count + 1, sizeof(suspect))};

    if (!held.all)
        return fault_no_memory(why);
    if (self->told->is_discovered)
        judge_discovered_rates(&held);
    fellows_list_seen(&held);
    for (int i = 0; i < held.count; i++)
        judge_link(&held, &held.all[i]);
    note_limits(&held);
    judge_networks(&held);
    fellows_weigh_loads(&held);
    free(held.all);
    return PLAIT_OK;
}
