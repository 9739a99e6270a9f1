/* The steps behind grid.h: excerpt.c finds what joins the members, product.c guesses their digits,
 * and grid.c checks the guess. */
#ifndef PLAIT_FABRIC_PRODUCT_H
#define PLAIT_FABRIC_PRODUCT_H

#include "fabric/grid.h"

/* A member's NIC on a network. */
typedef struct tap {
    int member, nic;
} tap;

/* The part of a fabric that joins some hosts. A network that joins no two of them has no taps. */
typedef struct excerpt {
    const fabric *graph;
    const int *hosts; /* by member */
    int member_count;
    int *first_taps; /* by network, and one more */
    tap *taps;       /* a network's are in the order of members, and then of NICs */
} excerpt;

typedef struct factor {
    grid_level level;
    int *digits;        /* by member */
    double fastest_bps; /* this and the next are known once it has been checked */
    bool all_cables;
} factor;

typedef struct product {
    factor factors[GRID_LEVELS_MAX];
    int count;
} product;

/* Fills in the taps, given zeros in first_taps and an int of zero for each network as scratch.
 * False if a network of several switches joins two members. */
bool excerpt_fill(excerpt *self, int *owners);

/* The network may be FABRIC_NONE. */
static inline int excerpt_tap_count(const excerpt *self, int network)
{
    return network == FABRIC_NONE ? 0 : self->first_taps[network + 1] - self->first_taps[network];
}

static inline const tap *excerpt_taps(const excerpt *self, int network)
{
    return &self->taps[self->first_taps[network]];
}

/* How many ints product_guess needs. */
size_t product_room(const excerpt *part);

/* If the excerpt is a product of lines, finds its finest factors, in which a ring of four is two
 * lines of two. If it is none, it returns false or a wrong guess: one whose sizes multiply to the
 * number of members and whose digits are in range, but no more. The digits lie in the room. */
bool product_guess(const excerpt *part, int *room, product *out);

#endif
