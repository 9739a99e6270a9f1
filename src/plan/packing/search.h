/* What the packing's own files share. A load is the time for which a byte of a block keeps an arc
 * busy. */
#ifndef PLAIT_PLAN_SEARCH_H
#define PLAIT_PLAN_SEARCH_H

#include "plan/packing/forest.h"

typedef struct load {
    int arc;
    double seconds;
} load;

/* One direction of a way between two hosts. Edges 2k and 2k + 1 are each other's reverse. */
typedef struct edge {
    int from, to, way;
    uint32_t first_load, end_load;
} edge;

/* All that a tree may be made of. */
typedef struct edge_set {
    edge *edges;
    load *loads;
    uint32_t edge_count, load_count;
    uint32_t *leaving,
        *first_leaving; /* edges by the host that they leave, and where each starts */
    bool complete;      /* no way was left out, so prices prove a bound */
    bool too_large;
} edge_set;

/* False if memory runs out. Free it in any case. */
bool edges_list(const forest_order *order, edge_set *out);
void edges_free(edge_set *self);

/* A tree, while its weight is still being sought. */
typedef struct sapling {
    int source; /* its root; 0 in all-reduce */
    double weight;
    double cost;        /* at the latest prices */
    uint32_t *entering; /* the edge into each host but the source */
} sapling;

typedef struct search {
    const forest_order *order;
    edge_set set;
    int host_count, arc_count;

    sapling *saplings;
    int sapling_count, sapling_capacity;

    /* By arc. A price grows exponentially with the load, and is 1 at the peak. */
    double *loads, *prices, *units, *spare;
    double peak, sharpness;
    int64_t work; /* roughly, the arithmetic done so far */

    struct bid *bids; /* these are grow.c's */
    int *depths;
    double *best_costs;
} search;

/* e to the power of x, nearly. The C library's own differs between machines in the last bit. */
static inline double steep(double x)
{
    double power = 1 + (x < -500 ? -500 : x > 600 ? 600 : x) / 1024;

    for (int i = 0; i < 10; i++)
        power *= power;
    return power;
}

static inline double search_price(const search *self, double arc_load)
{
    return steep(self->sharpness * (arc_load / self->peak - 1));
}

/* ---- grow.c ---- */
bool grow_prepare(search *self);
/* Grows a cheap tree from its source. With a weight, each edge is priced as if it carried that much
 * more, and raises the prices for the next. The bias makes each level of depth that much dearer.
 * With neither, and for all-reduce, it is a cheapest tree. */
void grow(search *self, double weight, double bias, sapling *out);

/* ---- weights.c ---- */
void sapling_add_to(search *self, const sapling *added, double weight, double *loads);
double sapling_cost(search *self, const sapling *priced);
/* Sets the peak and the prices from the loads. */
void search_reprice(search *self);
/* Moves weight from the source's dearest tree to its cheapest. */
void search_shift(search *self, int source);

#endif
