/* Findings from what the ranks have themselves seen go wrong. */
#include <stdlib.h>
#include <string.h>

#include "cli/report/text.h"
#include "cli/report/verdict.h"

/* Paths fail up to this long before or after the news of the link or rank that they lead to. */
#define SAME_FAULT_US 5e6

static const char *when_in(const hearing *self, const incident *one, char *buffer, size_t size)
{
    return time_text_in(incident_time_us(self->told, one), buffer, size);
}
#define when(self, one) when_in(self, one, (char[32]){0}, 32)

typedef struct link_history {
    const incident *first_down, *first_slow, *last;
    int downs;
    double least_share; /* while it was up */
} link_history;

static void name_link(hearing *self, int link, const link_history *past)
{
    bool is_known = self->told->graph && link < self->wires->wire_count;
    const char *name = is_known ? wire_text(self->wires, link) : past->last->name;

    if (past->first_down) {
        finding *found = hearing_find(self, FINDING_LINK_DOWN, name);

        if (is_known)
            hearing_blame_link(self, found, link, NULL);
        say(found->text, "Link %s went down at %s", name, when(self, past->first_down));
        if (past->downs > 1)
            say(found->text, ", and %d times in all", past->downs);
        if (past->last->amount > 0)
            say(found->text, ". It was back at %s.", when(self, past->last));
        else
            say(found->text, ". It was still down at the end.");
        say(found->advice, "Check its cable, its transceivers, and the logs of both ports. If all "
                           "links of one switch are named, check the switch.");
    }
    if (past->first_slow) {
        finding *found = hearing_find(self, FINDING_SLOW_LINK, name);

        if (is_known)
            hearing_blame_link(self, found, link, NULL);
        say(found->text, "Link %s slowed down at %s, to as little as %.0f%% of its rate.", name,
            when(self, past->first_slow), 100 * past->least_share);
        if (past->last->amount == 1)
            say(found->text, " It had its full rate again at %s.", when(self, past->last));
        say(found->advice, "Look for other traffic on it at that time, and for errors or a lower "
                           "speed at its ports (ethtool).");
    }
}

static void judge_news(hearing *self)
{
    const story *told = self->told;

    for (const incident *first = story_next(told, NULL); first; first = story_next(told, first)) {
        link_history past = {.least_share = 1};

        if (first->kind != INCIDENT_LINK)
            continue;
        for (const incident *one = story_next(told, NULL); one; one = story_next(told, one)) {
            if (one->kind != INCIDENT_LINK || one->about != first->about)
                continue;
            if (one < first)
                break;
            if (one->amount == 0) {
                past.first_down = past.first_down ? past.first_down : one;
                past.downs += !past.last || past.last->amount > 0;
            } else if (one->amount < 1) {
                past.first_slow = past.first_slow ? past.first_slow : one;
                past.least_share = MIN(past.least_share, one->amount);
            }
            past.last = one;
        }
        if (past.last)
            name_link(self, first->about, &past);
    }
}

static void name_losses(hearing *self, const incident *first)
{
    const story *told = self->told;
    const witness *lost = story_witness(told, first->about);
    const char *ranks = ranks_text(self->flags, told->size);
    finding *found = hearing_find(self, FINDING_LOST_RANK, ranks);

    hearing_blame_flagged(self, found);
    say(found->text, "At %s, %d rank%s lost %s", when(self, first), first->teller_count,
        plural(first->teller_count), ranks);
    if (lost)
        say(found->text, " (%s)", witness_host(lost));
    say(found->text, ". Rank %d says: %s", told->witnesses[first->teller].rank, first->text);
    if (lost && lost->has_ended)
        say(found->advice,
            "Rank %d lived on, so it was cut off or stood still. Check the network "
            "between it and the others, and whether it was stopped or swapping.",
            lost->rank);
    else
        say(found->advice, "Read that rank's own output, and its host's kernel log: look for a "
                           "crash, a lack of memory, or a launcher that killed it.");
}

/* The ranks of one host are named together. */
static plait_status judge_losses(hearing *self, fault *why)
{
    const story *told = self->told;
    bool *is_named = calloc((size_t)told->size, sizeof *is_named);

    if (!is_named)
        return fault_no_memory(why);
    for (const incident *first = story_next(told, NULL); first; first = story_next(told, first)) {
        if (first->kind != INCIDENT_LOST || is_named[first->about])
            continue;

        int host = wiring_host_of(self->wires, told, first->about);
        memset(self->flags, 0, (size_t)self->told->size);
        for (const incident *one = story_next(told, NULL); one; one = story_next(told, one))
            if (one->kind == INCIDENT_LOST && !is_named[one->about] &&
                (one == first ||
                 (host != FABRIC_NONE && wiring_host_of(self->wires, told, one->about) == host &&
                  incident_time_us(told, one) - incident_time_us(told, first) < SAME_FAULT_US)))
                self->flags[one->about] = is_named[one->about] = true;
        name_losses(self, first);
    }
    free(is_named);
    return PLAIT_OK;
}

static bool follows_from_another(const story *told, const incident *effect)
{
    for (const incident *cause = story_next(told, NULL); cause; cause = story_next(told, cause)) {
        double gap_us = incident_time_us(told, effect) - incident_time_us(told, cause);

        if (cause->kind == INCIDENT_LOST &&
            (effect->kind == INCIDENT_FAILED ? gap_us > -SAME_FAULT_US
                                             : cause->about == effect->about))
            return true;
        if (cause->kind == INCIDENT_LINK && cause->amount == 0 &&
            effect->kind == INCIDENT_FAILOVER && gap_us > -SAME_FAULT_US && gap_us < SAME_FAULT_US)
            return true;
    }
    return false;
}

/* The first of a kind that no other finding explains, or NULL. */
static const incident *first_unexplained(const story *told, incident_kind kind, int *count)
{
    const incident *first = NULL;

    *count = 0;
    for (const incident *one = story_next(told, NULL); one; one = story_next(told, one))
        if (one->kind == kind && !follows_from_another(told, one) && !(*count)++)
            first = one;
    return first;
}

static void judge_remainder(hearing *self)
{
    const story *told = self->told;
    int count = 0;
    const incident *first = first_unexplained(told, INCIDENT_FAILED, &count);

    if (first) {
        finding *found = hearing_find(self, FINDING_FAILED_CALL, first->name);

        say(found->text, "%d call%s failed. The first was %s at %s, where rank %d says: %s", count,
            plural(count), first->name, when(self, first), told->witnesses[first->teller].rank,
            first->text);
        say(found->advice, "Start with that error; later ones often follow from it.");
    }
    if ((first = first_unexplained(told, INCIDENT_FAILOVER, &count))) {
        int from = told->witnesses[first->teller].rank;
        char title[WORD_BYTES];

        snprintf(title, sizeof title, "rank %d to rank %d%s", from, first->about,
                 count > 1 ? ", and more" : "");

        finding *found = hearing_find(self, FINDING_FAILOVER, title);
        say(found->text,
            "%d connection%s failed while no link was known to be down. The first was from rank %d "
            "to rank %d at %s: %s",
            count, plural(count), from, first->about, when(self, first), first->text);
        say(found->advice, "Look for a failing link between switches, or a firewall that resets "
                           "connections.");
    }
    if ((first = first_unexplained(told, INCIDENT_LEASE, &count))) {
        finding *found = hearing_find(self, FINDING_POOL, "the pool");

        say(found->text,
            "The pool's lease broke during %d call%s, first at %s. The hosts did the "
            "rest of those sums themselves.",
            count, plural(count), when(self, first));
        say(found->advice, "See \"plait pool status\", and the logs of the aggregators.");
    }
}

static bool waits_in(const witness *one, const call_name *call)
{
    return one && one->is_stuck && !one->has_ended && one->dropped_events == 0 &&
           one->stuck.group == call->group && one->stuck.sequence == call->sequence;
}

/* Flags the ranks of a list such as "0-3,8" that have a trace, and do not wait in that call. */
static bool flag_absent(hearing *self, const char *list, const call_name *call)
{
    bool is_any = false;

    memset(self->flags, 0, (size_t)self->told->size);
    for (char *rest = NULL; *list >= '0' && *list <= '9'; list = rest + (*rest == ',')) {
        long first = strtol(list, &rest, 10);
        long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;

        for (long rank = first; rank <= last && rank < self->told->size; rank++) {
            const witness *one = story_witness(self->told, (int)rank);

            self->flags[rank] = one && !waits_in(one, call);
            is_any |= self->flags[rank];
        }
    }
    return is_any;
}

/* Of the calls in which traces stop, the one that has waited longest: others may wait for it. */
static void judge_hang(hearing *self)
{
    const story *told = self->told;
    const witness *first = NULL;

    for (const witness *one = told->witnesses; one < told->witnesses + told->witness_count; one++)
        if (waits_in(one, &one->stuck) &&
            (!first || one->stuck_us + one->shift_us < first->stuck_us + first->shift_us))
            first = one;
    if (!first)
        return;

    const call_name *call = &first->stuck;
    finding *found = hearing_find(self, FINDING_HANG, call->call);
    for (int rank = 0; rank < told->size; rank++)
        self->flags[rank] = waits_in(story_witness(told, rank), call);
    say(found->text, "When the traces stop, %s had been in %s", ranks_text(self->flags, told->size),
        call->call);
    if (call->sequence >= 0)
        say(found->text, " #%.0f", call->sequence);
    say(found->text, " of group %s for over a second.", story_group_name(told, call->group));
    if (call->sequence >= 0 && call->group >= 0 &&
        flag_absent(self, told->groups[call->group].ranks, call)) {
        hearing_blame_flagged(self, found);
        say(found->text, " The same is not true of %s.", ranks_text(self->flags, told->size));
        say(found->advice, "Find out what %s did in place of that call. ",
            ranks_text(self->flags, told->size));
    }
    say(found->advice, "If the job is still running, or such calls always take so long, this is no "
                       "fault.");
}

plait_status judge_faults(hearing *self, fault *why)
{
    judge_news(self);
    judge_remainder(self);
    judge_hang(self);
    return judge_losses(self, why);
}
