#include "cli/report/fellows.h"

#include <stdlib.h>

/* The kernel counts busy time in ticks of up to 4 ms, so less says little. */
#define TELLING_BUSY_US 4e4
/* Of the median bytes. Without a fabric, a link that carries more is the busiest and no more. */
#define LIKE_LOAD_SHARE 1.25
#define MEDIAN_SHARE 0.5
/* Above the median, as those that send to a slow link look slow with it. */
#define SEEN_USUAL_SHARE 0.7

static double plug_rate_bps(const plug *end)
{
    return end->busy_us < TELLING_BUSY_US ? 0 : 8e6 * end->paced_bytes / end->busy_us;
}

/* All of a host's ranks are taken to vary as its chief one does. */
double plug_best_bps(const plug *end)
{
    const nic_use *chief = end->chief;

    if (plug_rate_bps(end) <= 0 || chief->busy_us <= 0)
        return plug_rate_bps(end);
    return nic_use_best_bps(chief) * (end->paced_bytes / chief->paced_bytes) *
           (chief->busy_us / end->busy_us);
}

static int by_kin_and_rate(const void *first, const void *second)
{
    const suspect *a = first, *b = second;

    if (a->kin != b->kin)
        return a->kin < b->kin ? -1 : 1;
    if (a->bps != b->bps)
        return a->bps < b->bps ? -1 : 1;
    return a->link - b->link;
}

void fellows_sort(inquiry *self)
{
    qsort(self->all, (size_t)self->count, sizeof *self->all, by_kin_and_rate);
}

/* The usual rate of fellows is the one that this share of them do not exceed. */
static void find_usual_rates(inquiry *self, double share)
{
    fellows_sort(self);
    for (int first = 0, next = 0; first < self->count; first = next) {
        while (next < self->count && self->all[next].kin == self->all[first].kin)
            next++;
        for (int i = first; i < next; i++)
            self->all[i].usual_bps = self->all[first + (int)(share * (next - first))].bps;
    }
}

/* Apart from the numbers of networks, and the same from either end. */
static double cable_kin(const wire *cable)
{
    return -1.0 - table_hash(cable->ends[0].nic) - table_hash(cable->ends[1].nic);
}

void fellows_list_discovered(inquiry *self)
{
    self->count = 0;
    for (int link = 0; link < self->wires->wire_count; link++) {
        const wire *one = &self->wires->wires[link];

        if (one->ends[0].nic)
            self->all[self->count++] =
                (suspect){.link = link,
                          .kin = wire_is_cable(one) ? cable_kin(one) : one->network,
                          .bps = one->rate_bps};
    }
    find_usual_rates(self, MEDIAN_SHARE);
}

/* Fellows that wait for a slow link have a low mean, so their best must stand in for their rate.
 * But that is too high in a link that has little to do. */
static void do_without_rates(inquiry *self)
{
    for (suspect *one = self->all; one < self->all + self->count; one++)
        one->bps = one->end->sent_bytes;
    find_usual_rates(self, MEDIAN_SHARE);
    for (suspect *one = self->all; one < self->all + self->count; one++) {
        one->is_overloaded = one->bps > LIKE_LOAD_SHARE * one->usual_bps;
        one->bps = one->best_bps;
    }
}

void fellows_list_seen(inquiry *self)
{
    self->count = 0;
    for (int link = 0; link < self->wires->wire_count; link++) {
        const wire *one = &self->wires->wires[link];
        double rates[] = {plug_rate_bps(&one->ends[0]), plug_rate_bps(&one->ends[1])};
        int side = rates[1] > rates[0];

        self->readings[link].seen_bps = rates[side];
        self->readings[link].capacity_bps = one->rate_bps;
        if (rates[side] <= 0)
            continue;

        suspect *added = &self->all[self->count++];
        *added = (suspect){
            .link = link, .end = &one->ends[side], .kin = one->rate_bps, .bps = rates[side]};
        for (const plug *end = one->ends; end < one->ends + 2 && end->nic; end++) {
            added->best_bps = MAX(added->best_bps, plug_best_bps(end));
            added->flat_out_us += end->chief ? end->chief->flat_out_us : 0;
        }
    }
    if (!self->court->told->graph)
        do_without_rates(self);
    find_usual_rates(self, SEEN_USUAL_SHARE);
    for (suspect *one = self->all; one < self->all + self->count; one++) {
        if (one->kin > 0)
            one->usual_bps = MIN(one->usual_bps, one->kin);
        else
            self->readings[one->link].capacity_bps = one->usual_bps;
    }
}

void fellows_weigh_loads(const inquiry *self)
{
    const story *told = self->court->told;
    double span_us = told->last_call_us - told->first_call_us;

    for (int link = 0; link < self->wires->wire_count; link++) {
        const plug *ends = self->wires->wires[link].ends;
        link_reading *reading = &self->readings[link];
        double bytes = 0;

        for (int side = 0; side < 2; side++)
            bytes = MAX(bytes, MAX(ends[side].sent_bytes, ends[side].received_bytes));
        reading->load = -1;
        if ((ends[0].is_traced || ends[1].is_traced) && reading->capacity_bps > 0 && span_us > 0)
            reading->load = MIN(8e6 * bytes / span_us / reading->capacity_bps, 1);
    }
}
