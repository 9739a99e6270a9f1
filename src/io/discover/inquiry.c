#include "io/discover/inquiry.h"

#include <stdlib.h>
#include <string.h>

#include "io/clock.h"
#include "io/discover/trials.h"

enum {
    NAMED_MAX = 5,
    /* With these, all pairs are probed in a subnet of up to 33 NICs. */
    FURTHER_STAGES = 3,
};

/* A kernel answers within a round trip, however busy. */
static const int64_t brief_patience_ns = 350 * MILLISECOND_NS;
/* Before silence costs a NIC its place, or fails the start: ARP and TCP ask again after a second.
 */
static const int64_t long_patience_ns = 1300 * MILLISECOND_NS;

/* Probes both ways the pairs from the first on that have yet to answer. */
static plait_status ask(crew *team, const survey *site, pairings *pairs, int first,
                        int64_t patience_ns, fault *why)
{
    order_kind kind = pairs == &site->sites ? ORDER_REACH : ORDER_ASK;
    order whole = {kind, patience_ns, calloc(2 * (size_t)pairs->count + 1, sizeof(errand)), 0};
    plait_status status = whole.errands && !site->out_of_memory ? PLAIT_OK : fault_no_memory(why);

    for (int i = 2 * first; !status && i < 2 * pairs->count; i++) {
        const pairing *it = &pairs->all[i / 2];
        int from = i % 2 ? it->b : it->a, to = i % 2 ? it->a : it->b;

        if (!it->answered)
            whole.errands[whole.count++] = kind == ORDER_REACH
                                               ? (errand){.from_site = from, .to_site = to}
                                               : survey_errand(site, from, to);
    }
    if (!status && whole.count)
        status = crew_run(team, &whole, why);
    for (int i = first, next = 0; !status && i < pairs->count; i++) {
        if (!pairs->all[i].answered) {
            pairs->all[i].answered =
                whole.errands[next].answered && whole.errands[next + 1].answered;
            next += 2;
        }
    }
    free(whole.errands);
    return status;
}

static plait_status ask_nics(crew *team, survey *site, int first, int64_t patience_ns, fault *why)
{
    if (ask(team, site, &site->nics, first, patience_ns, why))
        return why->status;
    infer_networks(&site->found, site->nics.all, site->nics.count);
    return PLAIT_OK;
}

/* Adds pairs and probes them. */
static plait_status widen(crew *team, survey *site, void (*pair)(survey *), fault *why)
{
    int first = site->nics.count;

    pair(site);
    return ask_nics(team, site, first, brief_patience_ns, why);
}

static bool is_split(survey *site)
{
    return infer_islands(&site->found, site->sites.all, site->sites.count, site->islands) > 1;
}

/* Those outside the largest island are to blame. */
static plait_status name_unreachable(survey *site, fault *why)
{
    int count = site->all->site_count, largest = 0, named = 0;
    int *sizes = calloc((size_t)count, sizeof *sizes);

    if (!sizes)
        return fault_no_memory(why);
    for (int i = 0; i < count; i++)
        sizes[site->islands[i]]++;
    for (int i = 0; i < count; i++)
        largest = sizes[i] > sizes[largest] ? i : largest;

    int stranded = count - sizes[largest];

    free(sizes);
    *why = (fault){.status = PLAIT_ERROR_PEER};
    for (int i = 0; i < count && named < NAMED_MAX; i++) {
        if (site->islands[i] == largest)
            continue;
        named++;
        fault_append(why, "%s%s",
                     named == 1          ? ""
                     : named == stranded ? " and "
                                         : ", ",
                     card_text(roster_site_card(site->all, i)));
    }
    if (named < stranded)
        fault_append(why, " and %d more hosts", stranded - named);
    fault_append(why,
                 " cannot be reached from %s on any network; check the links, PLAIT_IFACES, and "
                 "that firewalls admit PLAIT_PORTS",
                 card_text(roster_site_card(site->all, largest)));
    return PLAIT_ERROR_PEER;
}

static bool could_be_spared(const survey *site)
{
    for (const pairing *it = site->nics.all; it && it < site->nics.all + site->nics.count; it++)
        if (!it->answered && survey_errand(site, it->a, it->b).loose)
            return true;
    return false;
}

/* Where several subnets share a wire, any of a host's NICs on it may answer ARP for the others.
 * That is the cause, and not a passing loss, if a pair falls silent again when it is held to. */
static plait_status ask_leniently(crew *team, survey *site, fault *why)
{
    site->lenient = true;
    if (!could_be_spared(site))
        return PLAIT_OK;

    pairings held = {calloc((size_t)site->nics.count, sizeof *held.all), site->nics.count};

    if (!held.all)
        return fault_no_memory(why);
    memcpy(held.all, site->nics.all, (size_t)held.count * sizeof *held.all);

    plait_status status = ask_nics(team, site, 0, brief_patience_ns, why);

    for (int i = 0; i < held.count; i++)
        held.all[i].answered |= !site->nics.all[i].answered;
    site->lenient = false;
    if (!status)
        status = ask(team, site, &held, 0, brief_patience_ns, why);
    site->lenient = true;
    for (int i = 0; i < held.count; i++)
        site->misled |= !held.all[i].answered;
    free(held.all);
    return status;
}

static bool has_silence_cost_a_nic(const survey *site)
{
    const found_nic *nics = site->found.nics;

    for (const pairing *it = site->nics.all; it && it < site->nics.all + site->nics.count; it++)
        if (!it->answered &&
            (nics[it->a].network == FABRIC_NONE || nics[it->b].network == FABRIC_NONE))
            return true;
    return false;
}

/* The kernel repeats a lost ARP request a second after the first probe, whatever came between. */
static plait_status outwait_arp(crew *team, survey *site, int64_t first_probe_ns, fault *why)
{
    int64_t left_ns = first_probe_ns + long_patience_ns - clock_now_ns();

    return ask_nics(team, site, 0, MAX(left_ns, brief_patience_ns), why);
}

static plait_status ask_subnets(crew *team, survey *site, bool loose, fault *why)
{
    survey_clear(site);
    if (survey_start(team->all, loose, site, why) || widen(team, site, survey_pair_subnets, why))
        return why->status;
    return widen(team, site, survey_pair_fragments, why);
}

/* Answers across subnets count only where they are needed, since a host answers for all of its
 * addresses on any NIC, and may forward. */
plait_status inquire_islands(crew *team, survey *site, fault *why)
{
    int64_t began_ns = clock_now_ns();

    if (ask_subnets(team, site, false, why) ||
        (survey_is_tangled(site) && ask_subnets(team, site, true, why)) ||
        ask_leniently(team, site, why) ||
        (has_silence_cost_a_nic(site) && outwait_arp(team, site, began_ns, why)) ||
        (is_split(site) && widen(team, site, survey_pair_islands, why)) ||
        (is_split(site) && ask_nics(team, site, 0, long_patience_ns, why)) ||
        (is_split(site) && ask(team, site, &site->sites, 0, long_patience_ns, why)))
        return why->status;
    is_split(site);
    return PLAIT_OK;
}

plait_status inquire_wiring(crew *team, survey *site, fault *why)
{
    if (inquire_islands(team, site, why))
        return why->status;
    return is_split(site) ? name_unreachable(site, why) : PLAIT_OK;
}

/* In stages, since a rank's door lets only so many callers wait. */
plait_status inquire_further(crew *team, survey *site, fault *why)
{
    int first = site->nics.count;

    for (int stage = 1; stage <= FURTHER_STAGES; stage++) {
        int added = site->nics.count;

        survey_pair_further(site, stage);
        if (ask(team, site, &site->nics, added, brief_patience_ns, why))
            return why->status;
    }
    return ask_nics(team, site, first, long_patience_ns, why);
}

plait_status inquire_rates(crew *team, survey *site, int64_t until_ns, fault *why)
{
    trials *plan = NULL;
    plait_status status = trials_create(site, &plan, why);

    for (int rounds = 0; !status; rounds++) {
        order next = trials_plan(plan);

        if (!next.count) {
            log_write(&team->meet->log, LOG_DEBUG, "measured the links in %d rounds", rounds);
            break;
        }
        if (rounds && clock_now_ns() >= until_ns) {
            log_write(&team->meet->log, LOG_WARN,
                      "ran out of time to measure the links, so some rates are rough; \"plait "
                      "probe\" takes longer, and writes a file for PLAIT_FABRIC");
            trials_cut_short(plan);
            break;
        }
        next.patience_ns = brief_patience_ns;
        status = crew_run(team, &next, why);
        if (!status)
            trials_learn(plan);
    }
    trials_free(plan);
    return status;
}

/* Outwards in both directions, since those on one side may all be behind a narrow uplink. */
static int choose_neighbours(const survey *site, int nic, errand out[RETRIAL_SENDERS])
{
    const found_nic *nics = site->found.nics;
    int total = site->found.nic_count, count = 0;

    for (int i = 1; i < total && count < RETRIAL_SENDERS; i++) {
        int other = (nic + total + (i % 2 ? (i + 1) / 2 : -i / 2)) % total;

        if (nics[other].network == nics[nic].network && nics[other].host != nics[nic].host)
            out[count++] = survey_errand(site, nic, other);
    }
    return count;
}

plait_status inquire_rate_again(crew *team, survey *site, int nic, fault *why)
{
    errand senders[RETRIAL_SENDERS];
    order trial = {ORDER_PULL, brief_patience_ns, senders, choose_neighbours(site, nic, senders)};
    found_nic *it = &site->found.nics[nic];

    if (crew_run(team, &trial, why))
        return why->status;
    for (int i = 0; i < trial.count; i++)
        it->rate_bps = MAX(it->rate_bps, senders[i].rate_bps);
    return PLAIT_OK;
}

static void append_end(const survey *site, const chart *given, int nic, fault *why)
{
    const found_nic *it = &site->found.nics[nic];

    fault_append(why, "%s/%s (%s, rank %d)", given->graph->hosts[given->hosts[it->host]].name,
                 it->name, it->address, site->all->leaders[it->host]);
}

/* The pair that is named starts with a NIC that is in no network now, if there is one. */
static plait_status name_silent(const survey *site, const chart *given, fault *why)
{
    int first = FABRIC_NONE, second = FABRIC_NONE;

    for (int i = 2 * site->nics.count - 1; i >= 0; i--) {
        const pairing *it = &site->nics.all[i / 2];
        int nic = i % 2 ? it->b : it->a;

        if (!it->answered &&
            (first == FABRIC_NONE || site->found.nics[nic].network == FABRIC_NONE)) {
            first = nic;
            second = it->a + it->b - nic;
        }
    }
    if (first == FABRIC_NONE)
        return PLAIT_OK;
    *why = (fault){.status = PLAIT_ERROR_ARGUMENT};
    append_end(site, given, first, why);
    fault_append(why, " and ");
    append_end(site, given, second, why);
    fault_append(why, " are linked, but do not answer each other; check the cables, and that "
                      "firewalls admit PLAIT_PORTS");
    return PLAIT_ERROR_ARGUMENT;
}

plait_status inquire_links(crew *team, const chart *given, survey *site, fault *why)
{
    plait_status status = survey_start_charted(team->all, given, site, why);

    if (status)
        return status;
    site->lenient = true;
    if (widen(team, site, survey_pair_subnets, why))
        return why->status;
    return ask_nics(team, site, 0, long_patience_ns, why);
}

plait_status inquire_chart(crew *team, const chart *given, fault *why)
{
    survey site = {0};
    plait_status status = inquire_links(team, given, &site, why);

    if (!status)
        status = name_silent(&site, given, why);
    survey_clear(&site);
    return status;
}
