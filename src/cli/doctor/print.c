/* A diagnosis for people, and as JSON. */
#include "base/units.h"
#include "cli/doctor/diagnosis.h"
#include "cli/text.h"

enum {
    /* The JSON has them all. */
    SUBJECTS_SHOWN = 12,
    HOSTS_SHOWN = 4,
};

static const char *const check_names[CHECK_COUNT] = {
    [CHECK_START] = "start",
    [CHECK_ABSENT] = "absent",
    [CHECK_SETTING] = "setting",
    [CHECK_FABRIC] = "fabric",
    [CHECK_REACH] = "reach",
    [CHECK_MTU] = "mtu",
    [CHECK_RATE] = "rate",
    [CHECK_LATE] = "late",
    [CHECK_CORES] = "cores",
    [CHECK_DESCRIPTORS] = "descriptors",
    [CHECK_SHARED_MEMORY] = "shared-memory",
    [CHECK_BUFFERS] = "buffers",
    [CHECK_CONGESTION] = "congestion",
    [CHECK_POOL] = "pool",
};

static const char *host_of(const dossier *facts, const subject *who)
{
    return facts->ranks[who->rank].host_name;
}

/* ---- For people ---- */

static void print_each(const finding *it, const dossier *facts, FILE *to)
{
    for (int i = 0; i < MIN(it->subject_count, SUBJECTS_SHOWN); i++) {
        const subject *who = &it->subjects[i];

        fputs(i ? ", " : "", to);
        if (who->nic == FABRIC_NONE)
            fprintf(to, "rank %d (%s) by %.2f s", who->rank, host_of(facts, who), who->figure);
        else
            fprintf(to, "%s/%s", host_of(facts, who), facts->nics[who->nic].at.nic);
        if (it->kind == CHECK_RATE)
            fprintf(to, " at %s", rate_text(who->figure));
    }
    if (it->subject_count > SUBJECTS_SHOWN)
        fprintf(to, " and %d more", it->subject_count - SUBJECTS_SHOWN);
}

static void print_hosts(const finding *it, const dossier *facts, FILE *to)
{
    const char *shown[HOSTS_SHOWN];
    int count = 0;

    for (int i = 0; i < it->subject_count; i++) {
        const char *name = host_of(facts, &it->subjects[i]);
        bool is_new = *name;

        for (int k = 0; k < count; k++)
            is_new &= strcmp(shown[k], name) != 0;
        if (is_new && count == HOSTS_SHOWN) {
            fputs(" and others", to);
            break;
        }
        if (is_new) {
            fprintf(to, "%s%s", count ? ", " : " (", name);
            shown[count++] = name;
        }
    }
    fputs(count ? ")" : "", to);
}

/* "ranks 0-3, 8 (gpu0, gpu2)". */
static void print_ranks(const finding *it, const dossier *facts, FILE *to)
{
    const subject *all = it->subjects;
    int start = 0;

    if (it->subject_count == facts->size) {
        fputs(facts->size == 1 ? host_of(facts, all) : "all ranks", to);
        return;
    }
    fprintf(to, "rank%s ", plural(it->subject_count));
    for (int runs = 0, end = 1; start < it->subject_count && runs < SUBJECTS_SHOWN;
         runs++, start = end++) {
        while (end < it->subject_count && all[end].rank == all[end - 1].rank + 1)
            end++;
        fprintf(to, "%s%d", runs ? ", " : "", all[start].rank);
        if (end - start > 1)
            fprintf(to, "-%d", all[end - 1].rank);
    }
    if (start < it->subject_count)
        fprintf(to, " and %d more", it->subject_count - start);
    print_hosts(it, facts, to);
}

static void print_finding(const finding *it, const dossier *facts, FILE *to)
{
    fprintf(to, "%s%s", check_names[it->kind], it->subject_count ? ": " : "");
    if (it->subject_count && (it->subjects->nic != FABRIC_NONE || it->kind == CHECK_LATE))
        print_each(it, facts, to);
    else if (it->subject_count)
        print_ranks(it, facts, to);
    fprintf(to, "\n    what: %s\n    do:   %s\n\n", it->problem, it->advice);
}

static void print_links(const dossier *facts, FILE *to)
{
    double slowest_bps = RATE_MAX_BPS, fastest_bps = 0;
    int used = 0, spare = 0, unmeasured = 0;

    for (int i = 0; i < facts->nic_count; i++) {
        const nic_facts *it = &facts->nics[i];

        if (it->network == FABRIC_NONE || it->is_choked)
            continue;
        spare += it->is_spare;
        unmeasured += !it->is_spare && it->rate_bps == 0;
        if (it->is_spare || it->rate_bps == 0)
            continue;
        used++;
        slowest_bps = MIN(slowest_bps, it->rate_bps);
        fastest_bps = MAX(fastest_bps, it->rate_bps);
    }
    if (used)
        fprintf(to, ", with %d NIC%s at %s", used, plural(used), rate_text(slowest_bps));
    if (used && strcmp(rate_text(slowest_bps), rate_text(fastest_bps)) != 0)
        fprintf(to, " to %s", rate_text(fastest_bps));
    if (spare)
        fprintf(to, ", and %d too slow to be used", spare);
    if (unmeasured)
        fprintf(to, ", and %d not measured", unmeasured);
}

static int count_reported(const dossier *facts)
{
    int count = 0;

    for (int rank = 0; rank < facts->size; rank++)
        count += facts->ranks[rank].has_reported;
    return count;
}

void diagnosis_print(const diagnosis *self, const dossier *facts, int rank, FILE *to)
{
    int reported = count_reported(facts);

    for (int kind = 0; kind < CHECK_COUNT; kind++)
        for (int i = 0; i < self->count; i++)
            if (self->findings[i].kind == (check)kind)
                print_finding(&self->findings[i], facts, to);
    if (self->count)
        fprintf(to, "%d finding%s", self->count, plural(self->count));
    else
        fputs("No findings", to);
    if (facts->size == 1)
        fprintf(to, " on %s alone. To check links too, start this on all hosts like a job.\n",
                facts->ranks->host_name);
    else if (!facts->site_count)
        fprintf(to, " on rank %d (%s), which could not check the others.\n", rank,
                facts->ranks[rank].host_name);
    if (facts->size == 1 || !facts->site_count)
        return;
    fprintf(to, " in %d rank%s on %d host%s", reported, plural(reported), facts->site_count,
            plural(facts->site_count));
    print_links(facts, to);
    fputs(facts->is_complete ? ".\n" : ". Not all could be checked.\n", to);
}

/* ---- JSON ---- */

static void print_member(const char *key, const char *text, FILE *to)
{
    fprintf(to, ", \"%s\": ", key);
    if (*text)
        json_write_text(text, to);
    else
        fputs("null", to);
}

/* Zero is a number that is not known. */
static void print_figure(const char *key, double value, FILE *to)
{
    fprintf(to, value > 0 ? ", \"%s\": %.0f" : ", \"%s\": null", key, value);
}

static void print_json_finding(const finding *it, const dossier *facts, FILE *to)
{
    fprintf(to, "{\"check\": \"%s\", \"subjects\": [", check_names[it->kind]);
    for (int i = 0; i < it->subject_count; i++) {
        const subject *who = &it->subjects[i];

        fprintf(to, "%s{\"rank\": %d", i ? ", " : "", who->rank);
        print_member("host", host_of(facts, who), to);
        if (who->nic != FABRIC_NONE)
            print_member("nic", facts->nics[who->nic].at.nic, to);
        if (it->kind == CHECK_RATE)
            print_figure("rate_bps", who->figure, to);
        if (it->kind == CHECK_LATE)
            fprintf(to, ", \"seconds\": %.3f", who->figure);
        fputc('}', to);
    }
    fputc(']', to);
    print_member("problem", it->problem, to);
    print_member("advice", it->advice, to);
    fputc('}', to);
}

static void print_json_nic(const nic_facts *it, const dossier *facts, FILE *to)
{
    fprintf(to, "{\"rank\": %d", it->rank);
    print_member("host", facts->ranks[it->rank].host_name, to);
    print_member("nic", it->at.nic, to);
    print_member("address", it->at.family ? address_text(&it->at) : "", to);
    print_figure("mtu", it->mtu, to);
    fprintf(to, it->network == FABRIC_NONE ? ", \"network\": null" : ", \"network\": %d",
            it->network);
    print_figure("rate_bps", it->rate_bps, to);
    fputc('}', to);
}

void diagnosis_print_json(const diagnosis *self, const dossier *facts, int rank, FILE *to)
{
    int printed = 0;

    fprintf(to,
            "{" JSON_VERSION ", \"rank\": %d, \"ranks\": %d, \"hosts\": %d, \"complete\": %s, "
            "\"findings\": [",
            rank, facts->size, MAX(facts->site_count, 1), facts->is_complete ? "true" : "false");
    for (int kind = 0; kind < CHECK_COUNT; kind++) {
        for (int i = 0; i < self->count; i++) {
            if (self->findings[i].kind != (check)kind)
                continue;
            fputs(printed++ ? ", " : "", to);
            print_json_finding(&self->findings[i], facts, to);
        }
    }
    fputs("], \"nics\": [", to);
    for (int i = 0; i < facts->nic_count; i++) {
        fputs(i ? ", " : "", to);
        print_json_nic(&facts->nics[i], facts, to);
    }
    fputs("]}\n", to);
}
