/* A group on a fabric, to test on. */
#ifndef PLAIT_TESTS_PLAN_GROUND_H
#define PLAIT_TESTS_PLAN_GROUND_H

#include "base/units.h"
#include "plan/fixture.h"

typedef struct ground {
    const char *text;
    fabric *graph;
    int *sites; /* by rank; they start as one rank a host */
    int size;
    routes *ways;
    placement *where;
} ground;

/* Load, make any changes, and place. */
void ground_load(const char *text, ground *out);
void ground_take(const char *text, fabric *graph, ground *out);
void ground_fail(ground *self, const char *link);
void ground_shuffle(ground *self, uint64_t *seed);
void ground_place(ground *self, int size);
void ground_free(ground *self);

/* Bit r of the mask says whether rank r works in place. */
void ground_verify(const ground *self, plan_key key, uint64_t in_place_mask);

typedef struct outlook {
    algorithm method;
    double seconds, bound_s;
} outlook;

outlook ground_outlook(const ground *self, demand need);

#endif
