#include "io/discover/survey.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "fabric/table.h"

enum {
    /* How far along a list a NIC or a site looks for partners, in each direction. */
    NEIGHBOURS = 4,
    FRAGMENT_NEIGHBOURS = 16,
    /* Two sites with more pairs of NICs than this try only the i-th with the i-th. */
    CROSSINGS_MAX = 16,
};

/* A NIC in the list of its subnet. A site's NICs lie far apart in it. */
typedef struct outlet {
    int subnet;
    int turn; /* how many NICs of its site come before it in the subnet */
    int nic;
    int place; /* in the list of all */
} outlet;

static bool is_usable(const address *it)
{
    return !it->shared && !address_is_loopback(it) && !address_is_link_local(it);
}

static bool is_on(const address *it, const address *nic)
{
    return is_usable(it) && strcmp(it->nic, nic->nic) == 0;
}

static bool opens_nic(const card *of, const address *it)
{
    for (const address *earlier = of->addresses; earlier < it; earlier++)
        if (is_on(earlier, it))
            return false;
    return is_usable(it);
}

static int count_nics(const card *of)
{
    int count = 0;

    for (size_t i = 0; i < of->address_count; i++)
        count += opens_nic(of, &of->addresses[i]);
    return count;
}

bool survey_has_choice(const roster *all)
{
    for (int site = 0; site < all->site_count && all->site_count > 1; site++)
        if (count_nics(roster_site_card(all, site)) > 1)
            return true;
    return false;
}

/* ---- Listing the NICs ---- */

static plait_status allocate(const roster *all, int nic_count, survey *out, fault *why)
{
    *out = (survey){
        .all = all,
        .first_nics = calloc((size_t)all->site_count + 1, sizeof *out->first_nics),
        .islands = calloc((size_t)all->site_count, sizeof *out->islands),
        .outlets = calloc((size_t)nic_count + 1, sizeof *out->outlets),
        .places = calloc((size_t)nic_count + 1, sizeof *out->places),
    };
    if (!out->first_nics || !out->islands || !out->outlets || !out->places ||
        findings_start(all->site_count, nic_count, &out->found, why)) {
        survey_clear(out);
        return fault_no_memory(why);
    }
    out->found.nic_count = 0;
    for (int site = 0; site < all->site_count; site++)
        out->found.host_names[site] = roster_site_card(all, site)->host_name;
    return PLAIT_OK;
}

void survey_clear(survey *self)
{
    findings_clear(&self->found);
    free(self->first_nics);
    free(self->islands);
    free(self->outlets);
    free(self->places);
    free(self->nics.all);
    free(self->sites.all);
    *self = (survey){0};
}

static void add_nic(survey *self, int site, const address *at, int subnet)
{
    int nic = self->found.nic_count++;
    found_nic *it = &self->found.nics[nic];

    *it = (found_nic){.host = site, .network = FABRIC_NONE};
    snprintf(it->name, sizeof it->name, "%s", at->nic);
    address_text_in(at, it->address);
    self->places[nic] = (uint8_t)(at - roster_site_card(self->all, site)->addresses);
    self->outlets[nic] = (outlet){.subnet = subnet, .nic = nic};
    for (int earlier = self->first_nics[site]; earlier < nic; earlier++)
        self->outlets[nic].turn += self->outlets[earlier].subnet == subnet;
}

static int compare_outlets(const void *left, const void *right)
{
    const outlet *a = left, *b = right;

    if (a->subnet != b->subnet)
        return a->subnet - b->subnet;
    return a->turn != b->turn ? a->turn - b->turn : a->nic - b->nic;
}

static void sort_outlets(survey *self)
{
    qsort(self->outlets, (size_t)self->found.nic_count, sizeof *self->outlets, compare_outlets);
    for (int i = 0; i < self->found.nic_count; i++)
        self->outlets[i].place = i;
}

typedef struct subnet_key {
    const address *at;
    int slot; /* site * CARD_ADDRESSES_MAX + the place on the card */
} subnet_key;

typedef struct subnet_of {
    int number, size;
} subnet_of;

static int compare_subnets(const void *left, const void *right)
{
    const address *a = ((const subnet_key *)left)->at, *b = ((const subnet_key *)right)->at;

    if (a->family == b->family && a->prefix_bits != b->prefix_bits)
        return a->prefix_bits - b->prefix_bits;
    return address_subnet_holds(a, b) ? 0 : address_compare(a, b);
}

/* By slot. Those of IPv4 get the lower numbers. */
static void number_subnets(const roster *all, subnet_key *keys, subnet_of *subnets)
{
    int count = 0;

    for (int site = 0; site < all->site_count; site++) {
        const card *of = roster_site_card(all, site);

        for (int i = 0; i < (int)of->address_count; i++)
            if (is_usable(&of->addresses[i]))
                keys[count++] = (subnet_key){&of->addresses[i], site * CARD_ADDRESSES_MAX + i};
    }
    qsort(keys, (size_t)count, sizeof *keys, compare_subnets);
    for (int start = 0, end = 0; start < count; start = end) {
        int size = 0;

        /* A NIC may have several addresses in a subnet, which makes that no better. */
        for (; end < count && compare_subnets(&keys[start], &keys[end]) == 0; end++)
            size += end == start ||
                    keys[end].slot / CARD_ADDRESSES_MAX != keys[end - 1].slot / CARD_ADDRESSES_MAX;
        for (int i = start; i < end; i++)
            subnets[keys[i].slot] = (subnet_of){start, size};
    }
}

static void add_site(survey *self, int site, const subnet_of *subnets)
{
    const card *of = roster_site_card(self->all, site);

    for (size_t first = 0; first < of->address_count; first++) {
        size_t best = first;

        if (!opens_nic(of, &of->addresses[first]))
            continue;
        for (size_t i = first + 1; i < of->address_count; i++) {
            int lead = subnets[i].size - subnets[best].size;

            if (is_on(&of->addresses[i], &of->addresses[first]) &&
                (lead ? lead > 0 : subnets[i].number < subnets[best].number))
                best = i;
        }
        add_nic(self, site, &of->addresses[best], subnets[best].number);
    }
    self->first_nics[site + 1] = self->found.nic_count;
}

plait_status survey_start(const roster *all, survey *out, fault *why)
{
    size_t slots = (size_t)all->site_count * CARD_ADDRESSES_MAX;
    subnet_key *keys = calloc(slots, sizeof *keys);
    subnet_of *subnets = calloc(slots, sizeof *subnets);
    int count = 0;

    for (int site = 0; site < all->site_count; site++)
        count += count_nics(roster_site_card(all, site));

    plait_status status = keys && subnets ? allocate(all, count, out, why) : fault_no_memory(why);

    if (!status) {
        number_subnets(all, keys, subnets);
        for (int site = 0; site < all->site_count; site++)
            add_site(out, site, subnets + (size_t)site * CARD_ADDRESSES_MAX);
        sort_outlets(out);
    }
    free(subnets);
    free(keys);
    return status;
}

plait_status survey_start_charted(const roster *all, const chart *given, survey *out, fault *why)
{
    const fabric *graph = given->graph;
    plait_status status = allocate(all, graph->nic_count, out, why);

    if (status)
        return status;
    for (int site = 0; site < all->site_count; site++) {
        const fabric_host *host = &graph->hosts[given->hosts[site]];

        for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++)
            if (graph->nics[nic].link != FABRIC_NONE)
                add_nic(out, site, given->addresses[nic], graph->nics[nic].network);
        out->first_nics[site + 1] = out->found.nic_count;
    }
    sort_outlets(out);
    return PLAIT_OK;
}

/* ---- Pairing them ---- */

static void add_pair(survey *self, pairings *to, int a, int b)
{
    pairing *grown = array_with_room(to->all, to->count, sizeof *grown);

    self->out_of_memory |= !grown;
    if (grown) {
        to->all = grown;
        grown[to->count++] = (pairing){.a = a, .b = b};
    }
}

/* In a ring, each pair within reach comes up once as (i, (i + step) % count). */
static bool is_ring_step(int count, int reach, int i, int step)
{
    return step <= reach && (2 * step < count || (2 * step == count && i < step));
}

/* Pairs that are nearer than `tried` in their subnet, whose size is given, are passed over. */
static void pair_ring(survey *self, const outlet *ring, int count, int reach, int size, int tried)
{
    const found_nic *nics = self->found.nics;

    for (int i = 0; i < count; i++) {
        for (int step = 1; is_ring_step(count, reach, i, step); step++) {
            const outlet *a = &ring[i], *b = &ring[(i + step) % count];
            int apart = abs(a->place - b->place);

            if (nics[a->nic].host != nics[b->nic].host && MIN(apart, size - apart) > tried)
                add_pair(self, &self->nics, a->nic, b->nic);
        }
    }
}

static int subnet_size(const survey *self, int start)
{
    int end = start;

    while (end < self->found.nic_count && self->outlets[end].subnet == self->outlets[start].subnet)
        end++;
    return end - start;
}

void survey_pair_subnets(survey *self)
{
    for (int start = 0, size = 0; start < self->found.nic_count; start += size) {
        size = subnet_size(self, start);
        pair_ring(self, self->outlets + start, size, NEIGHBOURS, size, 0);
    }
}

void survey_pair_fragments(survey *self)
{
    outlet *heads = calloc((size_t)self->found.nic_count + 1, sizeof *heads);

    self->out_of_memory |= !heads;
    for (int start = 0, size = 0; heads && start < self->found.nic_count; start += size) {
        int count = 0;

        size = subnet_size(self, start);
        for (const outlet *it = self->outlets + start; it < self->outlets + start + size; it++) {
            int network = self->found.nics[it->nic].network;

            if (network == FABRIC_NONE || network == it->nic)
                heads[count++] = *it;
        }
        pair_ring(self, heads, count, FRAGMENT_NEIGHBOURS, size, NEIGHBOURS);
    }
    free(heads);
}

static const address *address_of(const survey *self, int nic)
{
    return &roster_site_card(self->all, self->found.nics[nic].host)->addresses[self->places[nic]];
}

static void pair_across(survey *self, int one, int other)
{
    const int *firsts = self->first_nics;
    int ones = firsts[one + 1] - firsts[one], others = firsts[other + 1] - firsts[other];

    add_pair(self, &self->sites, one, other);
    for (int i = 0; i < ones; i++) {
        for (int j = 0; j < others; j++) {
            int a = firsts[one] + i, b = firsts[other] + j;
            subnet_key keys[] = {{address_of(self, a), 0}, {address_of(self, b), 0}};

            if ((i == j || ones * others <= CROSSINGS_MAX) &&
                keys[0].at->family == keys[1].at->family && compare_subnets(keys, keys + 1))
                add_pair(self, &self->nics, a, b);
        }
    }
}

void survey_pair_islands(survey *self)
{
    int count = self->all->site_count;

    for (int site = 0; site < count; site++)
        for (int step = 1; is_ring_step(count, NEIGHBOURS, site, step); step++)
            if (self->islands[site] != self->islands[(site + step) % count])
                pair_across(self, site, (site + step) % count);
}

errand survey_errand(const survey *self, int from_nic, int to_nic)
{
    return (errand){.from_site = self->found.nics[from_nic].host,
                    .to_site = self->found.nics[to_nic].host,
                    .from_address = self->places[from_nic],
                    .to_address = self->places[to_nic]};
}
