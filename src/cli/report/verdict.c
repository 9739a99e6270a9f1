#include "cli/report/verdict.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report/text.h"
#include "member/lateness.h"

static const struct {
    const char *key, *title;
} kinds[FINDING_KINDS] = {
    [FINDING_HANG] = {"hang", "Call that never ended"},
    [FINDING_LOST_RANK] = {"lost", "Lost rank"},
    [FINDING_FAILED_CALL] = {"failed", "Failed call"},
    [FINDING_LINK_DOWN] = {"down", "Link down"},
    [FINDING_SLOW_LINK] = {"rate", "Slow link"},
    [FINDING_MTU] = {"mtu", "MTU mismatch"},
    [FINDING_LATE_RANK] = {"late", "Late rank"},
    [FINDING_FAILOVER] = {"failover", "Failed paths"},
    [FINDING_POOL] = {"pool", "Broken lease"},
};

const char *finding_key(finding_kind kind)
{
    return kinds[kind].key;
}

const char *finding_title(finding_kind kind)
{
    return kinds[kind].title;
}

void say(char *paragraph, const char *format, ...)
{
    size_t used = strlen(paragraph);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(paragraph + used, PARAGRAPH_BYTES - used, format, arguments);
    va_end(arguments);
}

void verdict_note(verdict *self, const char *format, ...)
{
    va_list arguments;

    if (self->note_count == NOTES_MAX)
        return;
    va_start(arguments, format);
    vsnprintf(self->notes[self->note_count++], PARAGRAPH_BYTES, format, arguments);
    va_end(arguments);
}

finding *hearing_find(hearing *self, finding_kind kind, const char *subject)
{
    verdict *out = self->out;
    finding *added = &self->spare, *end = out->findings + out->finding_count;

    if (out->counts[kind]++ < FINDINGS_OF_A_KIND_MAX) {
        for (added = end; added > out->findings && added[-1].kind > kind;)
            added--;
        memmove(added + 1, added, (size_t)(end - added) * sizeof *added);
        out->finding_count++;
    }
    *added = (finding){.kind = kind};
    snprintf(added->subject, sizeof added->subject, "%s", subject);
    return added;
}

void hearing_blame_rank(const hearing *self, finding *found, int rank)
{
    const witness *one = story_witness(self->told, rank);
    int host = wiring_host_of(self->wires, self->told, rank);

    if (host != FABRIC_NONE)
        self->out->hosts[host] |= 1u << found->kind;
    if (found->culprit_count < CULPRITS_MAX)
        found->culprits[found->culprit_count++] =
            (culprit){.rank = rank, .host = one ? witness_host(one) : NULL};
}

void hearing_blame_flagged(const hearing *self, finding *found)
{
    for (int rank = 0; rank < self->told->size; rank++)
        if (self->flags[rank])
            hearing_blame_rank(self, found, rank);
}

void hearing_blame_link(const hearing *self, finding *found, int link, const plug *end)
{
    const plug *ends = self->wires->wires[link].ends;

    self->out->links[link].findings |= 1u << found->kind;
    for (const plug *at = ends; at < ends + 2 && found->culprit_count < CULPRITS_MAX; at++)
        if (at->nic && (!end || at == end))
            found->culprits[found->culprit_count++] =
                (culprit){-1, self->wires->places[at->place].name, at->nic};
}

static void name_straggler(hearing *self, const witness *late, double span_us)
{
    char subject[WORD_BYTES];

    snprintf(subject, sizeof subject, "rank %d", late->rank);

    finding *found = hearing_find(self, FINDING_LATE_RANK, subject);
    hearing_blame_rank(self, found, late->rank);
    say(found->text,
        "Rank %d (%s) kept the others waiting in %lld calls, for %s each on average. That is "
        "%.0f%% of the job's time.",
        late->rank, witness_host(late), (long long)late->late_calls,
        time_text(late->late_us / (double)late->late_calls), 100 * MIN(late->late_us / span_us, 1));
    say(found->advice,
        "The time goes between its calls, and not in the network. Look at that rank's share of the "
        "work, its data loading, a throttled processor, and other processes on its host.");
}

static plait_status judge_lateness(hearing *self, fault *why)
{
    /* Three years. The sum of a few of them fits in nanoseconds. */
    const double most_us = 1e14;
    const story *told = self->told;
    double span_us = MIN(MAX(told->last_call_us - told->first_call_us, 1), most_us);
    late_total *totals = calloc((size_t)told->size, sizeof *totals);

    if (!totals)
        return fault_no_memory(why);
    for (const witness *one = told->witnesses; one < told->witnesses + told->witness_count; one++)
        totals[one->rank] = (late_total){(uint64_t)one->late_calls,
                                         (uint64_t)(MIN(one->late_us, most_us) * MICROSECOND_NS)};
    lateness_name_stragglers(totals, told->size, (int64_t)(span_us * MICROSECOND_NS),
                             self->out->is_straggler);
    for (const witness *one = told->witnesses; one < told->witnesses + told->witness_count; one++)
        if (self->out->is_straggler[one->rank])
            name_straggler(self, one, span_us);
    free(totals);
    return PLAIT_OK;
}

static bool is_missing(const witness *one)
{
    return !one;
}

static bool is_cut_short(const witness *one)
{
    return one && !one->has_ended;
}

static bool is_past_limit(const witness *one)
{
    return one && one->dropped_events > 0 && !one->has_full_disk;
}

static bool has_full_disk(const witness *one)
{
    return one && one->dropped_events > 0 && one->has_full_disk;
}

static void note_ranks(hearing *self, bool (*holds)(const witness *), const char *before,
                       const char *after)
{
    bool holds_of_any = false;

    for (int rank = 0; rank < self->told->size; rank++) {
        self->flags[rank] = holds(story_witness(self->told, rank));
        holds_of_any |= self->flags[rank];
    }
    if (holds_of_any)
        verdict_note(self->out, "%s %s%s", before, ranks_text(self->flags, self->told->size),
                     after);
}

static void note_gaps(hearing *self)
{
    const story *told = self->told;
    verdict *out = self->out;

    note_ranks(self, is_missing, "There is no trace of",
               ". Only a rank's own trace shows its lateness and its NICs, so copy the files of "
               "all hosts into one folder.");
    note_ranks(self, is_cut_short, "The trace stops short for",
               ": killed, still running, or ended without finalizing. The last moments may be "
               "missing.");
    note_ranks(self, is_past_limit, "Events were left out for",
               ", at the limit on a trace's size. The figures cover only what was written.");
    note_ranks(self, has_full_disk, "Events were left out for",
               ", as the disk did not take them. The figures cover only what was written.");
    if (told->bad_lines)
        verdict_note(out, "Skipped %lld damaged or oversized line%s.", (long long)told->bad_lines,
                     plural((double)told->bad_lines));
    if (!told->graph && told->fabric_trouble.status)
        verdict_note(out, "The job's fabric cannot be read (%s), so subnets stand in for it.",
                     tame_text(told->fabric_trouble.text));
    if (told->untallied_calls)
        verdict_note(out, "The table of calls is full, and lacks %lld calls of single ranks.",
                     (long long)told->untallied_calls);
    if (told->untold_incidents)
        verdict_note(out, "Only %d faults of a kind are kept; %lld further events are left out.",
                     INCIDENTS_MAX, (long long)told->untold_incidents);
    for (int kind = 0; kind < FINDING_KINDS; kind++)
        if (out->counts[kind] > FINDINGS_OF_A_KIND_MAX)
            verdict_note(out, "%s: only %d of %d such findings are listed.", finding_title(kind),
                         FINDINGS_OF_A_KIND_MAX, out->counts[kind]);
}

plait_status verdict_reach(const story *told, const wiring *wires, verdict *out, fault *why)
{
    hearing self = {told, wires, out, calloc((size_t)told->size, sizeof(bool)), {0}};
    plait_status status = PLAIT_OK;

    out->findings = calloc((size_t)FINDING_KINDS * FINDINGS_OF_A_KIND_MAX, sizeof *out->findings);
    out->links = calloc((size_t)wires->wire_count + 1, sizeof *out->links);
    out->hosts = calloc((size_t)wires->place_count + 1, sizeof *out->hosts);
    out->is_straggler = calloc((size_t)told->size, sizeof(bool));
    if (!self.flags || !out->findings || !out->links || !out->hosts || !out->is_straggler)
        status = fault_no_memory(why);
    if (!status && !(status = judge_faults(&self, why)) && !(status = judge_rates(&self, why)) &&
        !(status = judge_mtus(&self, why)) && !(status = judge_lateness(&self, why)))
        note_gaps(&self);
    free(self.flags);
    if (status)
        verdict_clear(out);
    return status;
}

void verdict_clear(verdict *self)
{
    free(self->findings);
    free(self->links);
    free(self->hosts);
    free(self->is_straggler);
    memset(self, 0, sizeof *self);
}
