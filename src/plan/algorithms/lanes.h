/* How a grid's data is divided. Each lane takes a share through the levels in an order of its own,
 * so that all links work at once. On rails a lane keeps to one level. Pure functions. */
#ifndef PLAIT_PLAN_LANES_H
#define PLAIT_PLAN_LANES_H

#include "plan/algorithms/branch.h"

typedef struct lane {
    int first_level, stage_count; /* stage s is on level (first_level + s) % level_count */
    bool mirrored;                /* in a ring of even size, the longer arm is the other one */
    double begin, end;            /* fractions of the data */
} lane;

typedef struct lanes {
    const grid *lattice;
    lane items[2 * GRID_LEVELS_MAX];
    int count;
} lanes;

/* Lanes that fill all links alike, or if not split, that all start on the fastest level. */
lanes lanes_divide(const grid *lattice, bool split);

static inline int lane_level(const lanes *all, const lane *self, int stage_number)
{
    return (self->first_level + stage_number) % all->lattice->level_count;
}

static inline int grid_digit(const grid *self, int member, int level)
{
    return self->places[member] / self->levels[level].stride % self->levels[level].size;
}

/* The host so many digits further along a member's line. */
static inline int grid_neighbour(const grid *self, int member, int level, int ahead)
{
    const grid_level *along = &self->levels[level];
    int digit = grid_digit(self, member, level);
    int other = ((digit + ahead) % along->size + along->size) % along->size;

    return self->members[self->places[member] + (other - digit) * along->stride];
}

/* How shares travel along a line; no hops at all stands for a direct exchange. */
reach lane_reach(const lanes *all, const lane *self, int level);

/* The way from a host to its neighbour on a level. */
int lane_way(const terrain *ground, int host, int neighbour, int level);

/* A host's part of the tree along which a lane sums one host's block. */
void lane_branch(const terrain *ground, const lanes *all, const lane *self, int root_host, int host,
                 branch *out);

/* As a recipe's describe. */
void lanes_describe(const placement *where, const lanes *all, collective kind, profile *out,
                    double *arc_seconds);

#endif
