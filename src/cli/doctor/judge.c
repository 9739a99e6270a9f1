/* The findings about ranks: complaints, absence, settings and lateness. */
#include "cli/doctor/judge.h"

#include <stdlib.h>

#include "base/sort.h"
#include "base/units.h"

enum {
    /* A launcher that starts ranks one by one spreads them evenly, and the last is then behind the
     * median by twice as much as that is behind the first quartile. */
    LATE_SPREADS = 4
};

static int compare_ballots(const void *left, const void *right)
{
    const ballot *a = left, *b = right;

    return a->value != b->value ? (a->value < b->value ? -1 : 1) : a->voter - b->voter;
}

const ballot *ballots_count(ballot *all, int count, int *votes)
{
    const ballot *winner = NULL;

    *votes = 0;
    qsort(all, (size_t)count, sizeof *all, compare_ballots);
    for (int start = 0, end = 0; start < count; start = end) {
        while (end < count && all[end].value == all[start].value)
            end++;
        if (!winner || end - start > *votes ||
            (end - start == *votes && all[start].voter < winner->voter)) {
            winner = &all[start];
            *votes = end - start;
        }
    }
    return winner;
}

/* The library's error lists the ranks before its advice, and the subjects do that here. */
static void judge_absence(const dossier *facts, const char *error, diagnosis *out)
{
    const char *advice = strstr(error, "; ");

    for (int rank = 0; rank < facts->size; rank++)
        if (facts->ranks[rank].is_absent)
            diagnosis_add(out, CHECK_ABSENT, subject_rank(rank),
                          "did not come within %s, so a job would not start%s",
                          duration_text(facts->ranks[0].wait_ns), advice ? advice : "");
}

static void judge_complaints(const dossier *facts, diagnosis *out)
{
    for (int i = 0; i < facts->complaint_count; i++) {
        const complaint *it = &facts->complaints[i];

        if (it->kind == CHECK_ABSENT)
            judge_absence(facts, it->text, out);
        else
            diagnosis_add(out, it->kind, subject_rank(it->rank), "%s", it->text);
    }
}

static void judge_setting(const dossier *facts, size_t row, const char *name, ballot *ballots,
                          diagnosis *out)
{
    int count = 0, votes = 0;

    for (int rank = 0; rank < facts->size; rank++)
        if (facts->ranks[rank].has_reported && facts->ranks[rank].settings[row].digest)
            ballots[count++] = (ballot){facts->ranks[rank].settings[row].digest, rank};

    const ballot *usual = ballots_count(ballots, count, &votes);

    for (const ballot *it = ballots; usual && it < ballots + count; it++) {
        const char *its = facts->ranks[it->voter].settings[row].text;
        const char *others = facts->ranks[usual->voter].settings[row].text;
        fault where;

        if (it->value == usual->value)
            continue;
        fault_write(&where, PLAIT_OK, "rank %d", usual->voter);
        if (votes > 1)
            fault_append(&where, " and %d more", votes - 1);
        diagnosis_add(out, CHECK_SETTING, subject_rank(it->voter),
                      "%s is %s, but %s on %s; set it alike on all ranks (Open MPI passes it on "
                      "only with -x %s)",
                      name, its, strcmp(its, others) != 0 ? others : "another", where.text, name);
    }
}

static void judge_transports(const dossier *facts, diagnosis *out)
{
    for (int rank = 0; rank < facts->size; rank++) {
        const rank_facts *it = &facts->ranks[rank];

        if (!it->has_reported || !facts->site_count || facts->size == 1)
            continue;
        if (it->transports == TRANSPORT_SHM && facts->site_count > 1)
            diagnosis_add(out, CHECK_SETTING, subject_rank(rank),
                          "PLAIT_TRANSPORTS is shm, but the ranks are on several hosts; add tcp");
        if (it->transports == TRANSPORT_TCP && !it->has_port)
            diagnosis_add(out, CHECK_SETTING, subject_rank(rank),
                          "found no TCP port to listen on; give PLAIT_PORTS a free port for each "
                          "rank of a host, and one more");
    }
}

static void judge_lateness(const dossier *facts, diagnosis *out)
{
    int64_t *times_ns = calloc((unsigned)facts->size, sizeof *times_ns);
    int count = 0;

    out->out_of_memory |= !times_ns;
    if (!times_ns)
        return;
    for (int rank = 0; rank < facts->size; rank++)
        if (facts->ranks[rank].has_reported)
            times_ns[count++] = facts->ranks[rank].came_ns;
    sort_int64s(times_ns, (size_t)count);

    int64_t median_ns = times_ns[(count - 1) / 2];
    int64_t spread_ns = median_ns - times_ns[(count - 1) / 4];

    free(times_ns);
    for (int rank = 0; rank < facts->size; rank++) {
        int64_t behind_ns = facts->ranks[rank].came_ns - median_ns;

        if (facts->ranks[rank].has_reported && behind_ns > facts->late_ns &&
            behind_ns / LATE_SPREADS > spread_ns)
            diagnosis_add(out, CHECK_LATE,
                          (subject){rank, FABRIC_NONE, (double)behind_ns / (double)SECOND_NS},
                          "came that long after the median rank, and all others had to wait; look "
                          "there for other load, a slow file system or slow name lookups, or pass "
                          "--late off if ranks are started by hand");
    }
}

plait_status judge_dossier(const dossier *facts, diagnosis *out, fault *why)
{
    ballot *ballots = calloc((size_t)facts->size, sizeof *ballots);
    size_t count = 0;
    const settings_row *rows = settings_table(&count);

    if (!ballots)
        return fault_no_memory(why);
    judge_complaints(facts, out);
    for (size_t row = 0; row < MIN(count, SETTINGS_MAX); row++)
        judge_setting(facts, row, rows[row].name, ballots, out);
    judge_transports(facts, out);
    free(ballots);
    judge_lateness(facts, out);
    judge_limits(facts, out);
    judge_reach(facts, out);
    judge_links(facts, out);
    return out->out_of_memory ? fault_no_memory(why) : PLAIT_OK;
}
