/* Generators: fabrics made from a few numbers. Pure functions.
 *
 * A generator draws on a sketch, which keeps its first fault and ignores what follows. So a
 * generator checks nothing but its own numbers. */
#ifndef PLAIT_FABRIC_GENERATOR_H
#define PLAIT_FABRIC_GENERATOR_H

#include "fabric/inside.h"

enum {
    RECIPE_ITEMS_MAX = FABRIC_HOST_NICS_MAX
};

/* "3x3@200Mbit,100Mbit". The last rate is repeated to the end of its array. */
typedef struct recipe {
    int sizes[RECIPE_ITEMS_MAX], size_count;
    double rates_bps[RECIPE_ITEMS_MAX];
    int rate_count;
} recipe;

typedef struct sketch {
    fabric *graph;
    plait_status status;
    fault *why;
} sketch;

#define sketch_refuse(self, ...)                                                                   \
    ((self)->status = (self)->status ? (self)->status : refuse((self)->why, __VA_ARGS__))

/* A product of sizes; it is 0, and the sketch has failed, if that is more than the limit. */
int sketch_count(sketch *self, const int *sizes, int count, int most, const char *things);

/* Hosts are h0, h1, ..., and their NICs eth0, eth1, ... */
void sketch_hosts(sketch *self, int count, int nics_each);
/* Gives its number. */
int sketch_switch(sketch *self, const char *format, ...) PRINTF_LIKE(2);
void sketch_link(sketch *self, link_end a, link_end b, double rate_bps);
/* Finishes the fabric, and gives each network a subnet if there are enough. */
void sketch_finish(sketch *self);

void generate_rails(sketch *out, const recipe *given);
void generate_bcube(sketch *out, const recipe *given);
void generate_torus(sketch *out, const recipe *given);
void generate_leafspine(sketch *out, const recipe *given);
void generate_fattree(sketch *out, const recipe *given);
void generate_dragonfly(sketch *out, const recipe *given);
void generate_random(sketch *out, const recipe *given);

#endif
