/* The findings about links that work, but not as well as they should. */
#include <stdlib.h>

#include "base/units.h"
#include "cli/doctor/judge.h"
#include "io/discover/inquiry.h"

enum {
    /* So many rates must agree before they are taken for the usual one. A cable has two ends. */
    NETWORK_FELLOWS_MIN = 2,
    CABLE_FELLOWS_MIN = 4,
};

/* On a busy machine, measurements of equal links differ by up to 5%. A link is slow well below
 * that, and well above the next lower speed of Ethernet but for 40 against 50 Gbit/s. */
static const double slow_share = 0.8;
static const double alike_share = 0.9;
/* Above this, a trial may measure its thread and not its link, and only the driver is believed. */
static const double trusted_bps = 12e9;

/* A NIC that works, in a list that is sorted by group and then by rate. */
typedef struct peer {
    uint64_t group;
    double rate_bps;
    int nic;
} peer;

static int compare_peers(const void *left, const void *right)
{
    const peer *a = left, *b = right;

    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return a->rate_bps != b->rate_bps ? (a->rate_bps < b->rate_bps ? -1 : 1) : a->nic - b->nic;
}

static int group_size(const peer *all, int start, int count)
{
    int end = start;

    while (end < count && all[end].group == all[start].group)
        end++;
    return end - start;
}

/* The caller frees the list. */
static peer *list_by_network(const dossier *facts, int *count)
{
    peer *all = calloc((size_t)facts->nic_count + 1, sizeof *all);

    *count = 0;
    for (int i = 0; all && i < facts->nic_count; i++)
        if (facts->nics[i].network != FABRIC_NONE)
            all[(*count)++] = (peer){(uint64_t)facts->nics[i].network, facts->nics[i].rate_bps, i};
    if (all)
        qsort(all, (size_t)*count, sizeof *all, compare_peers);
    return all;
}

/* Such as a management network. */
static bool is_unused(const dossier *facts, const peer *network, int size)
{
    return facts->nics[network[size - 1].nic].is_spare;
}

/* ---- Rates ---- */

/* The rate of more than half of a sorted group, and of at least so many; or 0. */
static double usual_bps(const peer *group, int size, int least)
{
    while (size && group->rate_bps == 0) {
        group++;
        size--;
    }
    if (!size)
        return 0;

    double median_bps = group[size / 2].rate_bps;
    int alike = 0;

    for (int i = 0; i < size; i++)
        alike += group[i].rate_bps >= alike_share * median_bps &&
                 alike_share * group[i].rate_bps <= median_bps;
    return 2 * alike > size && alike >= least ? median_bps : 0;
}

static bool is_measured_slow(const nic_facts *it, double expected_bps)
{
    return it->rate_bps > 0 && it->rate_bps < MIN(slow_share * expected_bps, trusted_bps);
}

/* The drivers of some virtual NICs give a speed that is no limit. */
static bool is_driven_slow(const nic_facts *it, double expected_bps)
{
    return it->driver_bps > 0 && it->driver_bps <= slow_share * expected_bps &&
           it->rate_bps >= trusted_bps && alike_share * it->rate_bps <= it->driver_bps;
}

/* The group's rates are spoilt. */
static void hold_against_fellows(const dossier *facts, peer *group, int size, int least,
                                 shortfall *out)
{
    double measured_bps = usual_bps(group, size, least);

    for (int i = 0; i < size; i++)
        group[i].rate_bps = facts->nics[group[i].nic].driver_bps;
    qsort(group, (size_t)size, sizeof *group, compare_peers);

    double driver_bps = usual_bps(group, size, least);

    for (int i = 0; i < size; i++) {
        const nic_facts *it = &facts->nics[group[i].nic];

        if (it->listed_bps == 0 && is_measured_slow(it, measured_bps))
            out[group[i].nic] = (shortfall){.expected_bps = measured_bps};
        else if (it->listed_bps == 0 && is_driven_slow(it, driver_bps))
            out[group[i].nic] = (shortfall){.expected_bps = driver_bps, .by_driver = true};
    }
}

/* What the fastest NICs of other hosts could send in a trial. The ends of a cable share one rate,
 * so there the file alone tells. */
static double supply_bps(const dossier *facts, const peer *network, int size, const nic_facts *to)
{
    double sum_bps = 0;

    for (int i = size - 1, taken = 0; i >= 0 && taken < RETRIAL_SENDERS; i--) {
        const nic_facts *from = &facts->nics[network[i].nic];

        if (from->rank != to->rank) {
            sum_bps += size > 2 && from->rate_bps > 0 ? from->rate_bps : from->listed_bps;
            taken++;
        }
    }
    return sum_bps;
}

static void hold_against_file(const dossier *facts, const peer *network, int size, shortfall *out)
{
    for (int i = 0; i < size; i++) {
        const nic_facts *it = &facts->nics[network[i].nic];
        double supplied_bps = supply_bps(facts, network, size, it);

        if (is_measured_slow(it, MIN(it->listed_bps, supplied_bps)))
            out[network[i].nic] = (shortfall){it->listed_bps, true, false};
        else if (is_driven_slow(it, it->listed_bps))
            out[network[i].nic] = (shortfall){it->listed_bps, true, true};
    }
}

/* A cable's fellows are the cables between NICs of the same two names, as along one dimension of a
 * torus. */
static uint64_t cable_kind(const dossier *facts, const peer ends[2])
{
    uint64_t one = table_hash(facts->nics[ends[0].nic].at.nic);
    uint64_t other = table_hash(facts->nics[ends[1].nic].at.nic);

    return MIN(one, other) << 32 | MAX(one, other);
}

shortfall *judge_shortfalls(const dossier *facts)
{
    int count = 0, end_count = 0;
    peer *all = list_by_network(facts, &count), *ends = calloc((size_t)count + 1, sizeof *ends);
    shortfall *out = all && ends ? calloc((size_t)facts->nic_count + 1, sizeof *out) : NULL;

    for (int start = 0, size = 0; out && start < count; start += size) {
        peer *network = all + start;

        size = group_size(all, start, count);
        hold_against_file(facts, network, size, out);
        for (int i = 0; size == 2 && i < size; i++)
            ends[end_count++] =
                (peer){cable_kind(facts, network), network[i].rate_bps, network[i].nic};
        if (size > 2 && !is_unused(facts, network, size))
            hold_against_fellows(facts, network, size, NETWORK_FELLOWS_MIN, out);
    }
    if (out)
        qsort(ends, (size_t)end_count, sizeof *ends, compare_peers);
    for (int start = 0, size = 0; out && start < end_count; start += size) {
        size = group_size(ends, start, end_count);
        hold_against_fellows(facts, ends + start, size, CABLE_FELLOWS_MIN, out);
    }
    free(ends);
    free(all);
    return out;
}

/* So that the findings of switches whose rates nearly agree are one. */
static double to_two_digits(double value)
{
    double unit = 1;

    while (value >= 100 * unit)
        unit *= 10;
    return (double)nearest_whole(value / unit) * unit;
}

static void judge_rates(const dossier *facts, diagnosis *out)
{
    shortfall *gaps = judge_shortfalls(facts);

    out->out_of_memory |= !gaps;
    for (int nic = 0; gaps && nic < facts->nic_count; nic++) {
        const nic_facts *it = &facts->nics[nic];
        const shortfall *gap = &gaps[nic];

        if (gap->expected_bps == 0)
            continue;
        diagnosis_add(
            out, CHECK_RATE,
            (subject){it->rank, nic, gap->by_driver ? it->driver_bps : it->rate_bps},
            "%s, but %s %s; check its speed with ethtool, its errors with ip -s link, its cable "
            "and switch port, and look for other traffic%s",
            gap->by_driver ? "has negotiated only that speed" : "receives only at that rate",
            gap->is_listed ? "PLAIT_FABRIC promises" : "its fellows have",
            rate_text(gap->is_listed ? gap->expected_bps : to_two_digits(gap->expected_bps)),
            gap->is_listed ? ", or put the true rate in the file" : "");
    }
    free(gaps);
}

/* ---- MTUs ---- */

static int vote_on_mtu(const dossier *facts, const peer *group, int size, ballot *ballots,
                       int *votes)
{
    int count = 0;

    /* As a voter, the larger MTU is the lower, and so wins a tie. */
    for (int i = 0; i < size; i++)
        if (facts->nics[group[i].nic].mtu && !facts->nics[group[i].nic].is_spare)
            ballots[count++] =
                (ballot){(uint64_t)facts->nics[group[i].nic].mtu, -facts->nics[group[i].nic].mtu};

    const ballot *usual = ballots_count(ballots, count, votes);

    return usual ? (int)usual->value : 0;
}

/* The most common one. On a tie, as between the ends of a cable, that of the whole fabric. */
static int usual_mtu(const dossier *facts, const peer *network, int size, int overall,
                     ballot *ballots)
{
    int votes = 0, usual = vote_on_mtu(facts, network, size, ballots, &votes);

    for (int i = 0; i < size; i++)
        votes -= facts->nics[network[i].nic].mtu == overall;
    return votes > 0 ? usual : overall;
}

static void judge_mtus(const dossier *facts, diagnosis *out)
{
    int count = 0, votes = 0;
    peer *all = list_by_network(facts, &count);
    ballot *ballots = all ? calloc((size_t)count + 1, sizeof *ballots) : NULL;
    int overall = ballots ? vote_on_mtu(facts, all, count, ballots, &votes) : 0;

    out->out_of_memory |= !ballots;
    for (int start = 0, size = 0; ballots && start < count; start += size) {
        size = group_size(all, start, count);
        if (is_unused(facts, all + start, size))
            continue;

        int usual = usual_mtu(facts, all + start, size, overall, ballots);

        for (const peer *each = all + start; each < all + start + size; each++) {
            const nic_facts *it = &facts->nics[each->nic];

            if (it->mtu && it->mtu != usual)
                diagnosis_add(out, CHECK_MTU, subject_nic(facts, each->nic),
                              "has an MTU of %d, but its network has %d; run ip link set %s mtu "
                              "%d, and make that last in the host's configuration",
                              it->mtu, usual, it->at.nic, usual);
        }
    }
    free(ballots);
    free(all);
}

void judge_links(const dossier *facts, diagnosis *out)
{
    for (int nic = 0; nic < facts->nic_count; nic++)
        if (facts->nics[nic].is_choked)
            diagnosis_add(out, CHECK_MTU, subject_nic(facts, nic),
                          "receives small frames, but not those of its MTU of %d; allow that size "
                          "on the switch ports and tunnels that lead to it, or lower the MTU of "
                          "its whole network",
                          facts->nics[nic].mtu);
    judge_mtus(facts, out);
    judge_rates(facts, out);
}
