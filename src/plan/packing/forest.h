/* Tree packing: weighted spanning trees over a group's hosts that load the links as evenly as can
 * be. It uses only + - * / and a fixed amount of work, so all ranks find the same trees. */
#ifndef PLAIT_PLAN_FOREST_H
#define PLAIT_PLAN_FOREST_H

#include "fabric/routes.h"

/* Hosts are numbered as in the group. */
typedef struct forest_order {
    const fabric *graph;
    routes *ways;
    const int *sites; /* each host's number in the fabric */
    int host_count;
    /* How many blocks start from each host and must reach all others. NULL asks for one block that
     * goes up each tree and comes down again, as in all-reduce. */
    const int *blocks;
    double bound_s; /* for a byte of a block, as far as it is known; the search stops near it */
} forest_order;

/* The way to a host's parent or child. */
typedef struct bond {
    int host;
    int way;
} bond;

typedef struct tree {
    int root;
    double weight; /* those of one root add up to 1; in all-reduce, those of all trees */
    bond *parents; /* by host; the root's host is FABRIC_NONE */
} tree;

typedef struct forest {
    tree *trees; /* by rising root, unless it is for all-reduce */
    int tree_count;
    double bound_s; /* the order's, or a higher one that the search has proved */
} forest;

/* Gives NULL if the order is too large to pack in bounded time and memory. */
plait_status forest_pack(const forest_order *order, forest **out, fault *why);
void forest_free(forest *self);

#endif
