/* Checks the allocator's input, and lists the streams that each team may use. */
#include "pool/allocate/division.h"

#include <stdlib.h>

#include "base/units.h"

/* Of the weights of tenants, so that their speeds stay within what a double can tell apart. */
#define WEIGHT_MIN 1e-12
#define WEIGHT_MAX 1e12
/* Visits to tolls by each of the first two auctions, which take about 0.1 s. Each later one has
 * half as many as the one before it. */
#define FIRST_WORK INT64_C(80000000)
enum {
    ROOTS_IN_ALL = 32 * ROOTS_MAX, /* so teams beyond 32 have less choice */
    IN_TURN_FACTOR = 8, /* on the work of first come, first served, which has a level a team */
    ROOTS_MIN = 2,
    STACKS_IN_ALL = ROOTS_IN_ALL / 3, /* roots that are also offered with leaves, which cost more */
};

static plait_status check_bid(const allocation_input *given, const bid *asked, fault *why)
{
    if (asked->tenant < 0 || asked->tenant >= given->tenant_count)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "there is no tenant %d", asked->tenant);

    double weight = given->tenants[asked->tenant].weight;
    if (!(weight >= WEIGHT_MIN && weight <= WEIGHT_MAX))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "its tenant's weight is %g, not from %g to %g",
                         weight, WEIGHT_MIN, WEIGHT_MAX);
    if (asked->worker_count < 2 || asked->worker_count > WORKERS_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "it has %d workers, not from 2 to %d",
                         asked->worker_count, WORKERS_MAX);
    for (int i = 0; i < asked->worker_count; i++)
        if (asked->hosts[i] < 0 || asked->hosts[i] >= given->graph->host_count)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "there is no host %d", asked->hosts[i]);
    for (int i = 0; i < asked->shunned_count; i++)
        if (asked->shunned[i] < 0 || asked->shunned[i] >= given->graph->aggregator_count)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "there is no aggregator %d",
                             asked->shunned[i]);
    return PLAIT_OK;
}

static bool could_gain(const bid *asked)
{
    for (int i = 1; asked->worker_count >= WORKERS_TO_GAIN && i < asked->worker_count; i++)
        if (asked->hosts[i] != asked->hosts[0])
            return true;
    return false;
}

/* The networks of switches that all workers are on. */
static int list_networks(division *self, const bid *asked, int out[FABRIC_HOST_NICS_MAX])
{
    const fabric *graph = self->given->graph;
    const fabric_host *host = &graph->hosts[asked->hosts[0]];
    int count = 0;

    for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
        int network = graph->nics[nic].network;

        if (could_gain(asked) && network != FABRIC_NONE &&
            chart_perch(&self->map, asked->hosts[0], network).nic == nic &&
            roots_seat(self, asked, network))
            out[count++] = network;
    }
    return count;
}

/* The nearest aggregator on any network, or FABRIC_NONE. */
static int find_nearest(division *self, const bid *asked)
{
    int networks[FABRIC_HOST_NICS_MAX], best = FABRIC_NONE;
    double least = 0;

    for (int i = 0, count = list_networks(self, asked, networks); i < count; i++) {
        if (!roots_seat(self, asked, networks[i]) || !roots_choose(self, asked, 1))
            continue;

        int root = self->roots[0];
        if (best == FABRIC_NONE || self->remoteness[root] < least ||
            (self->remoteness[root] == least && self->claims[root] < self->claims[best])) {
            best = root;
            least = self->remoteness[root];
        }
    }
    return best;
}

/* All claims come first, since they set the size of each share. */
static bool list_static(division *self)
{
    const allocation_input *given = self->given;
    int *nearest = calloc((size_t)given->bid_count + 1, sizeof *nearest);
    bool has_memory = nearest;

    for (int who = 0; has_memory && who < given->bid_count; who++)
        if ((nearest[who] = find_nearest(self, &given->bids[who])) != FABRIC_NONE)
            self->claims[nearest[who]]++;
    for (int who = 0; has_memory && who < given->bid_count; who++) {
        has_memory = strands_add_trees(self, who);
        if (has_memory && nearest[who] != FABRIC_NONE) {
            int hub = self->map.perches[nearest[who]].hub;

            roots_seat(self, &given->bids[who], given->graph->switches[hub].network);
            has_memory = strands_add(self, who, nearest[who], STACKING_NONE, 0);
        }
    }
    free(nearest);
    return has_memory;
}

static bool list_choices(division *self, int who)
{
    const bid *asked = &self->given->bids[who];
    int networks[FABRIC_HOST_NICS_MAX], network_count = list_networks(self, asked, networks);
    int most = MIN(ROOTS_IN_ALL / self->given->bid_count, ROOTS_MAX);
    int stacked = MAX(STACKS_IN_ALL / self->given->bid_count, 1);
    bool has_memory = strands_add_trees(self, who);

    for (int at = 0; has_memory && at < network_count; at++) {
        roots_seat(self, asked, networks[at]);

        int count = roots_choose(self, asked, MAX(most / network_count, ROOTS_MIN));
        for (int i = 0; has_memory && i < count; i++) {
            self->claims[self->roots[i]]++;
            has_memory = strands_add(self, who, self->roots[i], STACKING_NONE, 0);
        }
        for (int i = 0; has_memory && i < MIN(count, stacked); i++)
            has_memory = strands_add(self, who, self->roots[i], STACKING_LOW, who + i) &&
                         strands_add(self, who, self->roots[i], STACKING_HIGH, who + i);
    }
    return has_memory;
}

static bool list_streams(division *self)
{
    const allocation_input *given = self->given;

    if (given->rule == SHARING_STATIC && !list_static(self))
        return false;
    for (int who = 0; given->rule != SHARING_STATIC && who < given->bid_count; who++)
        if (!list_choices(self, who))
            return false;
    if (!market_simplify(&self->rates))
        return false;
    for (int who = 0; who < given->bid_count; who++)
        self->rates.streams[self->bidders[who].first_stream].speed = 1;
    market_fill(&self->rates);
    for (int who = 0; who < given->bid_count; who++)
        self->bidders[who].alone_bps = self->rates.streams[self->bidders[who].first_stream].rate;
    return true;
}

plait_status division_open(division *self, const allocation_input *given, fault *why)
{
    size_t count = (size_t)given->graph->aggregator_count + 1, workers = 1;

    *self = (division){.given = given};
    for (int who = 0; who < given->bid_count; who++) {
        if (check_bid(given, &given->bids[who], why) != PLAIT_OK)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "bid %d: %s", who, why->text);
        workers = MAX(workers, (size_t)given->bids[who].worker_count);
    }
    self->bidders = calloc((size_t)given->bid_count + 1, sizeof *self->bidders);
    self->claims = calloc(count, sizeof *self->claims);
    self->workers = calloc(workers, sizeof *self->workers);
    self->is_barred = calloc(count, sizeof *self->is_barred);
    self->places = calloc(count, sizeof *self->places);
    self->remoteness = calloc(count, sizeof *self->remoteness);
    self->apartness = calloc(count, sizeof *self->apartness);
    if (!self->bidders || !self->claims || !self->workers || !self->is_barred || !self->places ||
        !self->remoteness || !self->apartness || !chart_open(&self->map, given->graph) ||
        !market_open(&self->rates, strands_limit_count(given)) || !list_streams(self))
        return fault_no_memory(why);
    return PLAIT_OK;
}

bool division_solve(division *self, int pass)
{
    int64_t work = self->given->rule == SHARING_FIRST_COME ? IN_TURN_FACTOR * FIRST_WORK
                                                           : FIRST_WORK >> MAX(pass - 1, 0);

    return auction_hold(&self->rates, self->bidders, self->given, work);
}

void division_close(division *self)
{
    for (int i = 0; i < self->draft_count; i++) {
        free(self->drafts[i].knots);
        free(self->drafts[i].homes);
    }
    free(self->drafts);
    free(self->bidders);
    free(self->claims);
    free(self->workers);
    free(self->is_barred);
    free(self->places);
    free(self->remoteness);
    free(self->apartness);
    market_close(&self->rates);
    chart_close(&self->map);
}
