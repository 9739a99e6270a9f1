/* The search for a packing, in three stages:
 *
 *   plant   a few trees of equal weight, each grown again in turn among the others
 *   refine  adds the trees that the prices favour, and moves weight to them
 *   thin    takes trees away while that costs little, since each one means more, shorter messages
 *
 * For all-reduce the prices also prove a bound. The links can do no more than their prices times
 * the time, and no packing pays less than the cheapest tree. */
#include "plan/packing/search.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "plan/packing/harvest.h"

enum {
    PLANTED_TREES = 12,
    PLANTING_PASSES = 3,
    SHIFTS_A_TREE = 6,
    THINNING_FAILURES = 3,
    /* Sources times hosts. The forest holds a few times as many bonds. */
    SIZE_MAX_PACKED = 1 << 18,
};

static const double FIRST_SHARPNESS = 12, LAST_SHARPNESS = 500;
static const double DEPTH_BIAS = 0.05;
/* Of the peak load over the bound: where refining stops, and how far thinning may let it rise. */
static const double REFINED_GAP = 1.008, THINNED_GAP = 1.02;

static double blocks_from(const search *self, int source)
{
    return self->order->blocks ? self->order->blocks[source] : source == 0;
}

/* Some tenths of a second at most, or seconds where it outgrows the cache. */
static int64_t work_limit(const search *self)
{
    int64_t wanted =
        (int64_t)150000 * self->host_count * self->host_count + (int64_t)10000 * self->arc_count;

    return MIN(wanted, (int64_t)700000000);
}

/* NULL if memory runs out. It has no weight yet. */
static sapling *add_sapling(search *self, int source)
{
    if (self->sapling_count == self->sapling_capacity) {
        int capacity = 2 * self->sapling_capacity + 16;
        sapling *moved = reallocarray(self->saplings, (size_t)capacity, sizeof *moved);

        if (!moved)
            return NULL;
        self->saplings = moved;
        self->sapling_capacity = capacity;
    }

    sapling *added = &self->saplings[self->sapling_count];
    *added = (sapling){source, 0, 0, calloc((size_t)self->host_count, sizeof(uint32_t))};
    self->sapling_count += added->entering != NULL;
    return added->entering ? added : NULL;
}

static void drop_weightless(search *self)
{
    int kept = 0;

    for (int i = 0; i < self->sapling_count; i++) {
        if (self->saplings[i].weight > 0)
            self->saplings[kept++] = self->saplings[i];
        else
            free(self->saplings[i].entering);
    }
    self->sapling_count = kept;
}

static void reload(search *self)
{
    memset(self->loads, 0, (size_t)self->arc_count * sizeof *self->loads);
    for (sapling *each = self->saplings; each < self->saplings + self->sapling_count; each++)
        sapling_add_to(self, each, each->weight, self->loads);
    search_reprice(self);
}

/* ---- Planting ---- */

static void regrow(search *self, sapling *grown, double weight)
{
    sapling_add_to(self, grown, -grown->weight, self->loads);
    grow(self, weight, DEPTH_BIAS, grown);
    grown->weight = weight;
    sapling_add_to(self, grown, weight, self->loads);
}

static bool plant(search *self, int source_count)
{
    int each = (PLANTED_TREES + source_count - 1) / source_count;

    for (int i = 0; i < each * self->host_count; i++) {
        if (blocks_from(self, i % self->host_count) && !add_sapling(self, i % self->host_count))
            return false;
    }
    self->peak = self->order->bound_s;
    self->sharpness = FIRST_SHARPNESS;
    for (int pass = 0; pass < PLANTING_PASSES && self->work < work_limit(self) / 2; pass++) {
        for (sapling *grown = self->saplings; grown < self->saplings + self->sapling_count; grown++)
            regrow(self, grown, blocks_from(self, grown->source) / each);
        search_reprice(self);
    }
    return true;
}

/* ---- Refining ---- */

static double sum_of_prices(const search *self, const double *factors)
{
    double sum = 0;

    for (int arc = 0; arc < self->arc_count; arc++)
        sum += self->prices[arc] * (factors ? factors[arc] : 1);
    return sum;
}

/* Offers each source a new tree. Gives the share of the present cost that they would save. */
static bool refine_once(search *self, bool plainly, double *bound_s, double *saving)
{
    double saved = 0;

    for (int source = 0; source < self->host_count && self->work < work_limit(self); source++) {
        sapling *added = blocks_from(self, source) ? add_sapling(self, source) : NULL;

        if (!added && blocks_from(self, source))
            return false;
        if (!added)
            continue;
        grow(self, 0, plainly ? 0 : DEPTH_BIAS, added);

        double cost = sapling_cost(self, added), paid = sum_of_prices(self, self->loads);
        if (plainly && !self->order->blocks && self->set.complete)
            *bound_s = MAX(*bound_s, cost / sum_of_prices(self, NULL));
        for (const sapling *each = self->saplings; each < added; each++)
            saved += each->source == source
                         ? each->weight * (sapling_cost(self, each) - cost) / paid
                         : 0;
        for (int i = 0; i < SHIFTS_A_TREE; i++)
            search_shift(self, source);
        drop_weightless(self);
    }
    *saving = saved;
    return true;
}

static bool refine(search *self, double *bound_s)
{
    for (int turn = 0; self->peak > REFINED_GAP * *bound_s && self->work < work_limit(self);
         turn++) {
        double saving = 0;

        if (!refine_once(self, turn % 2, bound_s, &saving))
            return false;
        if (turn % 2 == 0 || saving * self->sharpness > 0.5)
            continue;
        if (self->sharpness > LAST_SHARPNESS)
            break;
        self->sharpness *= 1.5;
        search_reprice(self);
    }
    return true;
}

/* ---- Thinning ---- */

/* The lightest that is heavier than the given weight and is not its source's last; or NULL. */
static sapling *lightest_above(const search *self, double weight)
{
    sapling *found = NULL;

    for (sapling *each = self->saplings; each < self->saplings + self->sapling_count; each++) {
        if (each->weight > weight && each->weight < 0.999 * blocks_from(self, each->source) &&
            (!found || each->weight < found->weight))
            found = each;
    }
    return found;
}

/* Returns whether the others could take over its weight. If not, all is as it was. */
static bool do_without(search *self, sapling *victim, double allowed_peak, double *weights)
{
    int count = self->sapling_count, source = victim->source;
    double whole = blocks_from(self, source);
    sapling *last = &self->saplings[count - 1], spared = *victim;

    *victim = *last;
    *last = spared;
    for (int i = 0; i < count; i++) {
        weights[i] = self->saplings[i].weight;
        if (self->saplings[i].source == source)
            self->saplings[i].weight *= whole / (whole - spared.weight);
    }
    self->sapling_count--;
    reload(self);
    for (int pass = 0; pass < SHIFTS_A_TREE; pass++) {
        for (int i = 0; i < count - 1 && self->peak > allowed_peak; i++)
            search_shift(self, self->saplings[i].source);
    }
    self->sapling_count++;

    bool done = self->peak <= allowed_peak;
    last->weight = 0;
    for (int i = 0; !done && i < count; i++)
        self->saplings[i].weight = weights[i];
    drop_weightless(self);
    reload(self);
    return done;
}

static bool thin(search *self, double bound_s)
{
    double allowed_peak = MAX(THINNED_GAP * bound_s, 1.004 * self->peak), tried = 0;
    double *weights = calloc((size_t)self->sapling_count + 1, sizeof *weights);
    int64_t limit = self->work + work_limit(self) / 2;

    self->sharpness = LAST_SHARPNESS / 4;
    for (int failures = 0; weights && failures < THINNING_FAILURES && self->work < limit;) {
        sapling *victim = lightest_above(self, tried);

        if (!victim)
            break;

        double weight = victim->weight;
        bool done = do_without(self, victim, allowed_peak, weights);
        tried = done ? 0 : weight;
        failures = done ? 0 : failures + 1;
    }
    free(weights);
    return weights != NULL;
}

/* ---- The whole ---- */

static bool equip(search *self)
{
    size_t arcs = (size_t)self->arc_count;

    if (!grow_prepare(self) || !(self->loads = calloc(arcs, 4 * sizeof(double))))
        return false;
    self->prices = self->loads + arcs;
    self->units = self->prices + arcs;
    self->spare = self->units + arcs;
    for (const load *each = self->set.loads; each < self->set.loads + self->set.load_count; each++)
        self->units[each->arc] = MAX(self->units[each->arc], each->seconds);
    return true;
}

static bool run(search *self, forest **out)
{
    double bound_s = self->order->bound_s;
    int source_count = 0;

    for (int host = 0; host < self->host_count; host++)
        source_count += blocks_from(self, host) > 0;
    if (!source_count || (int64_t)source_count * self->host_count > SIZE_MAX_PACKED)
        return true;
    if (!edges_list(self->order, &self->set))
        return false;
    return self->set.too_large ||
           (equip(self) && plant(self, source_count) && refine(self, &bound_s) &&
            thin(self, bound_s) && (*out = harvest(self, bound_s)));
}

plait_status forest_pack(const forest_order *order, forest **out, fault *why)
{
    search self = {
        .order = order, .host_count = order->host_count, .arc_count = 2 * order->graph->link_count};
    forest *found = NULL;
    bool enough_memory = run(&self, &found);

    for (int i = 0; i < self.sapling_count; i++)
        free(self.saplings[i].entering);
    free(self.saplings);
    free(self.best_costs);
    free(self.depths);
    free(self.bids);
    free(self.loads);
    edges_free(&self.set);
    if (!enough_memory)
        return fault_no_memory(why);
    *out = found;
    return PLAIT_OK;
}
