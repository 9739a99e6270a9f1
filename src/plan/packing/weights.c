/* Prices, and the moving of weight between trees. Each move lowers the sum of all prices, and the
 * sharper those are, the more that sum is the peak load alone. */
#include <string.h>

#include "base/units.h"
#include "plan/packing/search.h"

void sapling_add_to(search *self, const sapling *added, double weight, double *loads)
{
    for (int host = 0; host < self->host_count; host++) {
        const edge *used = &self->set.edges[added->entering[host]];

        for (uint32_t i = used->first_load; host != added->source && i < used->end_load; i++)
            loads[self->set.loads[i].arc] += weight * self->set.loads[i].seconds;
        self->work += 2 + used->end_load - used->first_load;
    }
}

double sapling_cost(search *self, const sapling *priced)
{
    double cost = 0;

    for (int host = 0; host < self->host_count; host++) {
        const edge *used = &self->set.edges[priced->entering[host]];

        for (uint32_t i = used->first_load; host != priced->source && i < used->end_load; i++)
            cost += self->prices[self->set.loads[i].arc] * self->set.loads[i].seconds;
        self->work += 2 + used->end_load - used->first_load;
    }
    return cost;
}

void search_reprice(search *self)
{
    self->peak = 0;
    for (int arc = 0; arc < self->arc_count; arc++)
        self->peak = MAX(self->peak, self->loads[arc]);
    for (int arc = 0; arc < self->arc_count; arc++)
        self->prices[arc] = search_price(self, self->loads[arc]);
    self->work += (int64_t)6 * self->arc_count;
}

/* Newton's step, kept so short that no price that matters grows more than e-fold. */
static double step_length(const search *self, const double *changes, double gain)
{
    double curvature = 0, longest = 1e30, scale = self->sharpness / self->peak;

    for (int arc = 0; arc < self->arc_count; arc++) {
        curvature += self->prices[arc] * changes[arc] * changes[arc] * scale;
        if (changes[arc] > 0)
            longest =
                MIN(longest, ((self->peak - self->loads[arc]) / 2 + 1 / scale) / changes[arc]);
    }
    return gain < longest * curvature ? gain / curvature : longest;
}

void search_shift(search *self, int source)
{
    sapling *cheapest = NULL, *dearest = NULL;

    for (sapling *each = self->saplings; each < self->saplings + self->sapling_count; each++) {
        if (each->source != source)
            continue;
        each->cost = sapling_cost(self, each);
        if (!cheapest || each->cost < cheapest->cost)
            cheapest = each;
        if (each->weight > 0 && (!dearest || each->cost > dearest->cost))
            dearest = each;
    }
    self->work += self->sapling_count;
    if (!dearest || dearest->cost <= cheapest->cost)
        return;

    double *changes = memset(self->spare, 0, (size_t)self->arc_count * sizeof *changes);
    sapling_add_to(self, cheapest, 1, changes);
    sapling_add_to(self, dearest, -1, changes);

    double moved = step_length(self, changes, dearest->cost - cheapest->cost);
    moved = MIN(moved, dearest->weight);
    dearest->weight -= moved;
    cheapest->weight += moved;
    for (int arc = 0; arc < self->arc_count; arc++)
        self->loads[arc] += moved * changes[arc];
    search_reprice(self);
}
