/* Prim's algorithm, with prices that rise as the tree grows. A price never falls meanwhile, so an
 * offer that is out of date is found out when it comes to the top. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "plan/packing/search.h"

/* An offer to join a host to the tree. Each host outside has one, in a binary heap. */
typedef struct bid {
    int host;  /* at this place of the heap */
    int place; /* of the host with this number */
} bid;

typedef struct growth {
    search *in;
    sapling *grown;
    double weight, bias;
    double *loads; /* with this tree's so far */
    int bid_count;
} growth;

bool grow_prepare(search *self)
{
    self->bids = calloc((size_t)self->host_count, sizeof *self->bids);
    self->depths = calloc((size_t)self->host_count, sizeof *self->depths);
    self->best_costs = calloc((size_t)self->host_count, sizeof *self->best_costs);
    return self->bids && self->depths && self->best_costs;
}

/* ---- The heap ---- */

static double cost_at(const growth *self, int place)
{
    return self->in->best_costs[self->in->bids[place].host];
}

static void put(const growth *self, int host, int place)
{
    self->in->bids[place].host = host;
    self->in->bids[host].place = place;
}

/* Finds the host's place, starting from the given one. */
static void settle(const growth *self, int host, int place)
{
    const bid *bids = self->in->bids;
    double cost = self->in->best_costs[host];

    for (; place > 0 && cost < cost_at(self, (place - 1) / 2); place = (place - 1) / 2)
        put(self, bids[(place - 1) / 2].host, place);
    for (int child; (child = 2 * place + 1) < self->bid_count; place = child) {
        child += child + 1 < self->bid_count && cost_at(self, child + 1) < cost_at(self, child);
        if (cost_at(self, child) >= cost)
            break;
        put(self, bids[child].host, place);
    }
    put(self, host, place);
}

/* ---- Offers ---- */

static double edge_cost(const growth *self, uint32_t index)
{
    search *in = self->in;
    const edge *used = &in->set.edges[index];
    double cost = 0;

    for (uint32_t i = used->first_load; i < used->end_load; i++)
        cost += in->prices[in->set.loads[i].arc] * in->set.loads[i].seconds;
    in->work += 4 + used->end_load - used->first_load;
    return cost * (1 + self->bias * in->depths[used->from]);
}

static void offer(const growth *self, uint32_t index)
{
    int host = self->in->set.edges[index].to;
    double cost = edge_cost(self, index);

    if (cost < self->in->best_costs[host]) {
        self->in->best_costs[host] = cost;
        self->grown->entering[host] = index;
        settle(self, host, self->in->bids[host].place);
    }
}

static void offer_from(const growth *self, int host)
{
    const edge_set *set = &self->in->set;

    for (uint32_t i = set->first_leaving[host]; i < set->first_leaving[host + 1]; i++) {
        if (self->in->depths[set->edges[set->leaving[i]].to] < 0)
            offer(self, set->leaving[i]);
    }
}

static void renew_offers_to(const growth *self, int host)
{
    const edge_set *set = &self->in->set;

    self->in->best_costs[host] = DBL_MAX;
    settle(self, host, 0);
    for (uint32_t i = set->first_leaving[host]; i < set->first_leaving[host + 1]; i++) {
        if (self->in->depths[set->edges[set->leaving[i]].to] >= 0)
            offer(self, set->leaving[i] ^ 1);
    }
}

/* ---- Growing ---- */

static void price_ahead(const growth *self, int arc)
{
    search *in = self->in;

    in->prices[arc] = search_price(in, self->loads[arc] + self->weight * in->units[arc]);
    in->work += 10;
}

static void join(growth *self, int host)
{
    search *in = self->in;
    const edge *used = &in->set.edges[self->grown->entering[host]];

    in->depths[host] = in->depths[used->from] + 1;
    if (--self->bid_count)
        settle(self, in->bids[self->bid_count].host, 0);
    for (uint32_t i = used->first_load; self->weight > 0 && i < used->end_load; i++) {
        self->loads[in->set.loads[i].arc] += self->weight * in->set.loads[i].seconds;
        price_ahead(self, in->set.loads[i].arc);
    }
    offer_from(self, host);
}

void grow(search *self, double weight, double bias, sapling *out)
{
    growth now = {self, out, weight, bias, self->spare, 0};

    if (weight > 0) {
        memcpy(now.loads, self->loads, (size_t)self->arc_count * sizeof *now.loads);
        for (int arc = 0; arc < self->arc_count; arc++)
            price_ahead(&now, arc);
    }
    for (int host = 0; host < self->host_count; host++) {
        self->depths[host] = host == out->source ? 0 : -1;
        self->best_costs[host] = DBL_MAX;
        if (host != out->source)
            put(&now, host, now.bid_count++);
    }
    out->entering[out->source] = 0;
    offer_from(&now, out->source);
    while (now.bid_count) {
        int host = self->bids[0].host;

        if (weight > 0 && edge_cost(&now, out->entering[host]) > self->best_costs[host])
            renew_offers_to(&now, host);
        else
            join(&now, host);
    }
}
