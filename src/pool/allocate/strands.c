/* What host trees and strands cost: the limits that they load, and how long a slot is held. */
#include <stdlib.h>

#include "base/units.h"
#include "fabric/table.h"
#include "pool/allocate/division.h"

/* For each level of a strand: two processes wake up, read, sum or copy, and write. */
#define SOFTWARE_NS (150 * MICROSECOND_NS)
/* A chunk takes about this long on the strand's busiest link, which keeps slots short. It is not
 * so small that its header and system calls count. */
#define CHUNK_NS (50 * MICROSECOND_NS)
#define USUAL_CHUNK_BYTES_MIN (16 * KIB)
/* Of the aggregators near a worker, so many take turns at being its leaf. */
#define NEIGHBOURS_MAX 16

/* ---- Limits: arcs, then memory and intake by aggregator, then quotas, then one for each bid ----
 */

static int memory_limit(const allocation_input *given, int index)
{
    return 2 * given->graph->link_count + 2 * index;
}

static int quota_limit(const allocation_input *given, int owner)
{
    return memory_limit(given, given->graph->aggregator_count) + owner;
}

int strands_limit_count(const allocation_input *given)
{
    return quota_limit(given, given->tenant_count) + given->bid_count;
}

/* Takes the draft, also on failure. */
static bool add_stream(division *self, int who, grant draft)
{
    grant *drafts = array_with_room(self->drafts, self->draft_count, sizeof *drafts);

    if (!drafts) {
        free(draft.knots);
        free(draft.homes);
        return false;
    }
    self->drafts = drafts;
    drafts[self->draft_count++] = draft;
    self->bidders[who].end_stream = self->draft_count;
    return market_add(&self->rates);
}

static int rising(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* A ring in the fabric's order, which keeps neighbours together as the planner does. */
bool strands_add_trees(division *self, int who)
{
    const allocation_input *given = self->given;
    int count = given->bids[who].worker_count, *hosts = calloc((size_t)count, sizeof *hosts);

    if (!hosts)
        return false;
    for (int i = 0; i < count; i++)
        hosts[i] = given->bids[who].hosts[i];
    qsort(hosts, (size_t)count, sizeof *hosts, rising);
    for (int i = 0; i < count; i++)
        market_charge_transfer(&self->rates, given->graph, given->ways, hosts[i],
                               hosts[(i + 1) % count], 2.0 * (count - 1) / count);
    free(hosts);
    self->bidders[who].first_stream = self->draft_count;
    return add_stream(self, who, (grant){0});
}

/* ---- Leaves ---- */

static int list_at(const division *self, int hub, int *out, int count)
{
    for (int i = self->map.first_aggregators[hub]; i != FABRIC_NONE && count < NEIGHBOURS_MAX;
         i = self->map.next_aggregators[i])
        if (!self->is_barred[i])
            out[count++] = i;
    return count;
}

/* The aggregators at a worker's switch, or at the next ones. With distances from the root, only at
 * next ones that are nearer to it. */
static int list_near(const division *self, int hub, const int *distances, int *out)
{
    const chart *map = &self->map;
    int count = distances ? 0 : list_at(self, hub, out, 0);

    for (int arc = count ? FABRIC_NONE : map->first_arcs[hub]; arc != FABRIC_NONE;
         arc = map->next_arcs[arc])
        if (!distances || distances[chart_head(map, arc)] < distances[hub])
            count = list_at(self, chart_head(map, arc), out, count);
    return count;
}

/* One of those with a lane to spare, or the root. A crowd has too many workers for a root alone. */
static int leaf_among(const division *self, const grant *draft, const int *near, int count,
                      int variant, bool is_crowd)
{
    int root = draft->knots[0].aggregator;

    for (int i = 0; i < count && !is_crowd; i++)
        if (near[i] == root)
            return root;
    for (int i = 0; i < count; i++) {
        int leaf = near[(i + variant) % count], place = self->places[leaf];

        if (leaf != root && (!place || draft->knots[place].fan_in < FAN_IN_MAX))
            return leaf;
    }
    return root;
}

/* The knots have room for one a worker, and the root. */
static void grow_leaves(division *self, grant *draft, int workers, stacking how, int variant)
{
    int root_hub = self->map.perches[draft->knots[0].aggregator].hub, grown = 1;
    const int *distances =
        how == STACKING_HIGH ? chart_vista(&self->map, root_hub)->distances : NULL;

    for (int worker = 0; worker < workers; worker++) {
        int near[NEIGHBOURS_MAX],
            count = list_near(self, self->workers[worker].hub, distances, near);
        int leaf = leaf_among(self, draft, near, count, variant, workers > FAN_IN_MAX);

        if (leaf != draft->knots[0].aggregator && !self->places[leaf]) {
            draft->knots[grown] = (knot){leaf, 0};
            self->places[leaf] = grown++;
        }
        draft->homes[worker] = leaf;
        draft->knots[self->places[leaf]].fan_in++;
    }
    /* A leaf of one worker would only pass chunks on. Either way the root has a lane for it. */
    for (int i = 1; i < grown; i++) {
        knot leaf = draft->knots[i];

        self->places[leaf.aggregator] = leaf.fan_in > 1 ? draft->knot_count : 0;
        if (leaf.fan_in > 1)
            draft->knots[draft->knot_count++] = leaf;
        draft->knots[0].fan_in++;
    }
    for (int worker = 0; worker < workers; worker++)
        draft->homes[worker] = self->places[draft->homes[worker]];
    for (int i = 1; i < draft->knot_count; i++)
        self->places[draft->knots[i].aggregator] = 0;
}

/* ---- Costs ---- */

static bool can_be_booked(const division *self, int who, const grant *draft)
{
    size_t total = 0;

    for (int i = 0; i < draft->knot_count; i++) {
        uint32_t fan_in = (uint32_t)draft->knots[i].fan_in;
        const stock *has = &self->given->stocks[draft->knots[i].aggregator];
        size_t least = booking_bytes(fan_in, 1, CHUNK_BYTES_MIN);

        if (fan_in < 2 || fan_in > FAN_IN_MAX || fan_in + (i > 0) > has->lanes_max ||
            least > has->memory_bytes)
            return false;
        total += least;
    }
    return total <= self->given->tenants[self->given->bids[who].tenant].quota_bytes;
}

static void send_to(division *self, const grant *draft, int workers, int place)
{
    for (int worker = 0; worker < workers; worker++)
        if (draft->homes[worker] == place)
            chart_send(&self->map, &self->rates, self->workers[worker], 0);
}

/* Returns the latency from the farthest worker to the root. */
static int64_t charge_links(division *self, const grant *draft, int workers)
{
    const perch *perches = self->map.perches;
    int64_t delays_ns[FAN_IN_MAX + 1];

    for (int i = 1; i < draft->knot_count; i++) {
        send_to(self, draft, workers, i);
        delays_ns[i] = chart_gather(&self->map, &self->rates, perches[draft->knots[i].aggregator]);
    }
    for (int i = 1; i < draft->knot_count; i++)
        chart_send(&self->map, &self->rates, perches[draft->knots[i].aggregator], delays_ns[i]);
    send_to(self, draft, workers, 0);
    return chart_gather(&self->map, &self->rates, perches[draft->knots[0].aggregator]);
}

/* Each level stores a whole chunk on its way up, and again on its way down. Returns the hold time
 * with nothing rounded: strands whose costs are equal must not differ by a hair, which max-min can
 * magnify ten thousand times. */
static double time_slots(grant *draft, int64_t latency_ns, double top_bps, uint32_t least_bytes)
{
    int levels = draft->knot_count > 1 ? 2 : 1;
    double bytes_a_ns = top_bps / 8 / SECOND_NS;
    double wait_ns = (double)(2 * latency_ns + levels * SOFTWARE_NS);
    double bytes = bytes_a_ns * MAX((double)CHUNK_NS, wait_ns / (SLOTS_MAX - 2 * levels));

    bytes = MIN(MAX(bytes, (double)(least_bytes ? least_bytes : USUAL_CHUNK_BYTES_MIN)),
                CHUNK_BYTES_MAX);
    draft->chunk_bytes = (uint32_t)bytes / CHUNK_BYTES_STEP * CHUNK_BYTES_STEP;

    double hold_ns = MIN(wait_ns + 2.0 * levels * bytes / bytes_a_ns, (double)FOREVER_NS);
    draft->hold_ns = (int64_t)hold_ns;
    return hold_ns;
}

static void charge_stocks(division *self, int who, const grant *draft, double hold_ns)
{
    const allocation_input *given = self->given;
    int owner = given->bids[who].tenant;
    double lane_bytes = hold_ns / SECOND_NS / 8;

    for (int i = 0; i < draft->knot_count; i++) {
        int index = draft->knots[i].aggregator, fan_in = draft->knots[i].fan_in;
        const stock *has = &given->stocks[index];
        double bytes = lane_bytes * (fan_in + 1), load = bytes / (double)has->memory_bytes;

        if (given->rule == SHARING_STATIC)
            market_charge(&self->rates, quota_limit(given, given->tenant_count) + who,
                          load * self->claims[index]);
        else
            market_charge(&self->rates, memory_limit(given, index), load);
        if (has->intake_bps > 0)
            market_charge(&self->rates, memory_limit(given, index) + 1, fan_in / has->intake_bps);
        if (given->tenants[owner].quota_bytes != SIZE_MAX)
            market_charge(&self->rates, quota_limit(given, owner),
                          bytes / (double)given->tenants[owner].quota_bytes);
    }
}

bool strands_add(division *self, int who, int root, stacking how, int variant)
{
    /* A high stack is for several distant parts of a team; one part could have the root itself. */
    int least_knots = how == STACKING_NONE ? 1 : how == STACKING_LOW ? 2 : 3;
    bool is_stacked = how != STACKING_NONE;
    int workers = self->given->bids[who].worker_count;
    grant draft = {.knots = calloc(is_stacked ? (size_t)workers + 1 : 1, sizeof(knot)),
                   .knot_count = 1,
                   .homes = calloc((size_t)workers, sizeof(int))};
    bool has_memory = draft.knots && draft.homes;

    if (has_memory)
        draft.knots[0] = (knot){root, is_stacked ? 0 : workers};
    if (has_memory && is_stacked)
        grow_leaves(self, &draft, workers, how, variant);
    if (!has_memory || draft.knot_count < least_knots || !can_be_booked(self, who, &draft)) {
        free(draft.knots);
        free(draft.homes);
        return has_memory;
    }

    int64_t latency_ns = charge_links(self, &draft, workers);
    double hold_ns =
        time_slots(&draft, latency_ns, market_pending_top(&self->rates), self->given->chunk_bytes);
    charge_stocks(self, who, &draft, hold_ns);
    return add_stream(self, who, draft);
}
