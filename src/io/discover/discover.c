/* Every rank first reports the digest of its PLAIT_FABRIC, and any quarrel that it has with it.
 * Rank 0 does all the thinking, and its outcome is a discovered fabric's file, or empty. */
#include "io/discover/discover.h"

#include <stdio.h>
#include <stdlib.h>

#include "fabric/file.h"
#include "io/clock.h"
#include "io/discover/inquiry.h"
#include "io/discover/listed.h"

/* No round of measurements begins later than this, so that discovery ends within 3 s. */
static const int64_t measuring_ends_ns = 2600 * MILLISECOND_NS;
static const int64_t probe_measuring_ends_ns = 30 * SECOND_NS;
static const int64_t least_measuring_ns = SECOND_NS;
/* More than all other rounds can take together. */
static const int64_t asking_ns = 16 * SECOND_NS;

static const char arp_advice[] = "NICs of one host answer ARP for each other, " ARP_ADVICE;

typedef struct opinion {
    uint64_t digest; /* 0 without a fabric */
    fault quarrel;
} opinion;

static int64_t measuring_ns(const meeting *meet)
{
    return meet->own.source == SOURCE_PROBE ? probe_measuring_ends_ns : measuring_ends_ns;
}

static plait_status blame_file(const meeting *meet, fault *why)
{
    if (why->status == PLAIT_ERROR_ARGUMENT)
        fault_write(why, why->status, "PLAIT_FABRIC: %s: %s", meet->options->fabric, why->text);
    return why->status;
}

static fabric *read_file(const meeting *meet, const roster *all, opinion *out)
{
    const member *own = &all->members[meet->own.rank];
    fabric *listed = NULL;
    fault *why = &out->quarrel;

    if (fabric_load(meet->options->fabric, &listed, why)) {
        fault_write(why, why->status, "PLAIT_FABRIC on %s: %s", card_text(&own->card), why->text);
        return NULL;
    }
    out->digest = listed_digest(listed);
    if (all->site_count > 1 && all->leaders[own->site] == own->card.rank &&
        listed_check_here(listed, &own->card, meet->options->ifaces, why))
        blame_file(meet, why);
    else
        *why = (fault){0};
    return listed;
}

/* ---- Rank 0 ---- */

static plait_status hear_opinion(crew *team, int rank, opinion *out, fault *why)
{
    message report;

    if (crew_hear(team, rank, &report, why))
        return why->status;

    reader from = {.at = report.bytes, .left = report.size};

    out->digest = read_u64(&from);

    plait_status status = (plait_status)read_count(&from, STATUS_COUNT - 1);

    fault_import(&out->quarrel, status, from.at, from.left);
    return PLAIT_OK;
}

/* Gives the quarrel that matters most: an unreadable file, different files, or the first. */
static plait_status call_roll(crew *team, opinion *own, fault *why)
{
    const member *all = team->all->members;
    bool settled = !own->digest && own->quarrel.status;

    for (int rank = 1; rank < team->all->size; rank++) {
        opinion other = {0};

        if (hear_opinion(team, rank, &other, why))
            return why->status;
        if (settled)
            continue;
        settled = other.digest != own->digest;
        if (settled && (other.digest || !other.quarrel.status))
            fault_write(&other.quarrel, PLAIT_ERROR_MISMATCH,
                        "PLAIT_FABRIC is one fabric on %s, but another on %s; give all ranks the "
                        "same",
                        card_text(&all[rank].card), card_text(&all[0].card));
        if (settled || !own->quarrel.status)
            own->quarrel = other.quarrel;
    }
    if (!settled)
        return PLAIT_OK;
    *why = own->quarrel;
    return why->status;
}

static plait_status check_file(crew *team, const fabric *listed, const fault *quarrel, fault *why)
{
    chart fitted = {0};

    if (team->all->site_count == 1)
        return PLAIT_OK;
    if (listed_check_twins(listed, team->all, why))
        return blame_file(team->meet, why);
    if (quarrel->status) {
        *why = *quarrel;
        return why->status;
    }

    bool failed = listed_fit(listed, team->all, &fitted, why) || inquire_chart(team, &fitted, why);

    chart_clear(&fitted);
    return failed ? blame_file(team->meet, why) : PLAIT_OK;
}

static void write_left_out(const fabric *graph, const survey *site, FILE *to)
{
    const findings *found = &site->found;

    if (site->loose || site->misled)
        fprintf(to, "# %s\n", arp_advice);
    for (int nic = 0; nic < graph->nic_count; nic++) {
        const char *name = link_end_text(graph, nic_end(nic));

        if (graph->nics[nic].link != FABRIC_NONE)
            continue;
        if (found->nics[nic].rate_bps > 0)
            fprintf(to, "# left out: %s, at about %s, on a link or to peers too slow to help\n",
                    name, rate_text(found->nics[nic].rate_bps));
        else
            fprintf(to, "# left out: %s, which is on no network that works\n", name);
    }
}

static plait_status write_file(survey *site, char **text, fault *why)
{
    fabric *graph = NULL;
    size_t size = 0;

    infer_leave_out_slow(&site->found);
    if (infer_fabric(&site->found, &graph, why))
        return why->status;

    FILE *to = open_memstream(text, &size);
    bool failed = !to;

    if (to) {
        fabric_write(graph, to);
        write_left_out(graph, site, to);
        failed = ferror(to);
        failed |= fclose(to) != 0;
    }
    fabric_free(graph);
    return failed ? fault_no_memory(why) : PLAIT_OK;
}

static bool has_choice(const findings *found)
{
    int plugged = 0;

    for (int nic = 0; nic < found->nic_count; nic++)
        plugged += found->nics[nic].network != FABRIC_NONE;
    return plugged > found->host_count;
}

/* Hosts may reach each other in ways that no fabric tells, as when a NIC serves some by IPv4 and
 * others by IPv6. A job then leaves the choice to the kernel. */
static plait_status do_without(const crew *team, fault *why)
{
    static const char cause[] =
        "the hosts reach each other, but not on networks whose NICs all answer each other";

    if (team->meet->own.source == SOURCE_PROBE)
        return fault_set(why, PLAIT_ERROR_PEER, "%s", cause);
    log_write(&team->meet->log, LOG_WARN, "uses one link a host: %s", cause);
    return PLAIT_OK;
}

static plait_status explore(crew *team, survey *site, char **text, fault *why)
{
    if (inquire_wiring(team, site, why))
        return why->status;
    if (site->loose || site->misled)
        log_write(&team->meet->log, LOG_WARN, "%s", arp_advice);
    if (infer_islands(&site->found, NULL, 0, site->islands) > 1)
        return do_without(team, why);
    if (team->meet->own.source != SOURCE_PROBE && !has_choice(&site->found))
        return PLAIT_OK;

    int64_t soonest_ns = clock_now_ns() + least_measuring_ns;

    if (inquire_rates(team, site, MAX(team->began_ns + measuring_ns(team->meet), soonest_ns), why))
        return why->status;
    infer_rates(&site->found);
    if (site->found.host_count > 1 && infer_enough_bps(&site->found) == 0)
        return do_without(team, why);
    return write_file(site, text, why);
}

/* A NIC that is merely too slow has a rate. */
static void warn_of_left_out(const crew *team, const findings *found)
{
    for (const found_nic *it = found->nics; it < found->nics + found->nic_count; it++)
        if (it->network == FABRIC_NONE && it->rate_bps == 0)
            log_write(&team->meet->log, LOG_WARN,
                      "left out %s/%s (%s), which is on no network that works; check its cable, "
                      "MTU and firewall, or exclude it with PLAIT_IFACES",
                      found->host_names[it->host], it->name, it->address);
}

static plait_status lead(crew *team, const fabric *listed, opinion *own, char **text, fault *why)
{
    survey site = {0};
    plait_status status = call_roll(team, own, why);

    if (!status && listed)
        status = check_file(team, listed, &own->quarrel, why);
    else if (!status)
        status = explore(team, &site, text, why);
    if (!status && site.found.host_count > 1)
        warn_of_left_out(team, &site.found);
    survey_clear(&site);
    return crew_dismiss(team, status, *text ? *text : "", why);
}

/* ---- All ranks ---- */

static plait_status follow(crew *team, const opinion *own, char **text, fault *why)
{
    uint8_t bytes[9 + FAULT_TEXT_MAX];
    writer to = {.bytes = bytes, .capacity = sizeof bytes};
    message outcome;

    write_u64(&to, own->digest);
    write_u8(&to, (uint8_t)own->quarrel.status);
    write_bytes(&to, own->quarrel.text, strlen(own->quarrel.text));
    if (crew_follow(team, bytes, to.size, &outcome, why))
        return why->status;
    if (outcome.size && !(*text = strndup((const char *)outcome.bytes, outcome.size)))
        return fault_no_memory(why);
    return PLAIT_OK;
}

/* Rank 0 too reads the fabric from the text, so that all have the same bits. */
static plait_status adopt(const char *text, const roster *all, chart *out, fault *why)
{
    fabric *graph = NULL;

    if (fabric_parse("the discovered fabric", text, strlen(text), &graph, why))
        return why->status;
    return chart_adopt(graph, all, out, why);
}

plait_status discover(const meeting *meet, const roster *all, const secret *key, int listener,
                      chart *out, fault *why)
{
    if (meet->own.source == SOURCE_DISCOVERY && !survey_has_choice(all))
        return PLAIT_OK;

    opinion own = {0};
    fabric *listed = meet->own.source == SOURCE_FILE ? read_file(meet, all, &own) : NULL;
    char *text = NULL;
    crew team;
    plait_status status =
        crew_open(&team, meet, all, key, listener, asking_ns + measuring_ns(meet), why);

    if (!status)
        status = meet->own.rank ? follow(&team, &own, &text, why)
                                : lead(&team, listed, &own, &text, why);
    crew_close(&team);
    if (!status && all->site_count > 1 && (listed || text))
        status = listed ? listed_fit(listed, all, out, why) : adopt(text, all, out, why);
    if (!status && meet->own.source == SOURCE_PROBE)
        out->text = text;
    else
        free(text);
    if (!status && !meet->own.rank)
        chart_log(out, listed ? meet->options->fabric : "discovery", &meet->log,
                  clock_now_ns() - team.began_ns);
    fabric_free(listed);
    return status;
}
