#include "io/discover/survey.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_on(const address *it, const address *nic)
{
    return address_is_distinct(it) && strcmp(it->nic, nic->nic) == 0;
}

static bool opens_nic(const card *of, const address *it)
{
    for (const address *earlier = of->addresses; earlier < it; earlier++)
        if (is_on(earlier, it))
            return false;
    return address_is_distinct(it);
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
    if (self->loose && at->porous && self->outlets[nic].turn)
        self->found.nic_count--;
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
            if (address_is_distinct(&of->addresses[i]))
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

plait_status survey_start(const roster *all, bool loose, survey *out, fault *why)
{
    size_t slots = (size_t)all->site_count * CARD_ADDRESSES_MAX;
    subnet_key *keys = calloc(slots, sizeof *keys);
    subnet_of *subnets = calloc(slots, sizeof *subnets);
    int count = 0;

    for (int site = 0; site < all->site_count; site++)
        count += count_nics(roster_site_card(all, site));

    plait_status status = keys && subnets ? allocate(all, count, out, why) : fault_no_memory(why);

    if (!status) {
        out->loose = loose;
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
        const fabric_nic *first = &graph->nics[host->first_nic];

        for (const fabric_nic *it = first; it < first + host->nic_count; it++) {
            const address *at = chart_find_address(it, roster_site_card(all, site));

            if (it->link != FABRIC_NONE && !at->porous)
                add_nic(out, site, at, it->network);
        }
        out->first_nics[site + 1] = out->found.nic_count;
    }
    sort_outlets(out);
    return PLAIT_OK;
}

const address *survey_address(const survey *self, int nic)
{
    return &roster_site_card(self->all, self->found.nics[nic].host)->addresses[self->places[nic]];
}

bool survey_is_tangled(const survey *self)
{
    for (int nic = 0; nic < self->found.nic_count; nic++)
        if (survey_address(self, nic)->porous && self->found.nics[nic].network == FABRIC_NONE)
            return true;
    return false;
}

errand survey_errand(const survey *self, int from_nic, int to_nic)
{
    const address *from = survey_address(self, from_nic), *to = survey_address(self, to_nic);
    bool spared = self->lenient && address_subnet_holds(from, to) && !from->twinned && !to->twinned;

    return (errand){.from_site = self->found.nics[from_nic].host,
                    .to_site = self->found.nics[to_nic].host,
                    .from_address = self->places[from_nic],
                    .to_address = self->places[to_nic],
                    .loose = spared || (self->loose && (from->porous || to->porous))};
}
