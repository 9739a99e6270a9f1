/* Cases for the allocator on leaf-spine fabrics, with a model of their loads that is written from
 * docs/pool-sharing.md and shares no code with it. */
#ifndef PLAIT_TESTS_POOL_ALLOCATE_CASE_H
#define PLAIT_TESTS_POOL_ALLOCATE_CASE_H

#include "base/units.h"
#include "pool/allocate.h"
#include "support/check.h"

enum {
    LEAVES_MOST = 4,
    SPINES_MOST = 2,
    HOSTS_MOST = 25,
    TEAMS_MOST = 6,
    TEAM_WORKERS_MOST = 12,
    /* One at each leaf, then at each spine, and then one at a spare host on the first spine. */
    STOCKS_MOST = LEAVES_MOST + SPINES_MOST + 1,

    /* The rows of a tariff. Links have two: up, and down. */
    HOST_ROWS = 0,
    TRUNK_ROWS = HOST_ROWS + 2 * HOSTS_MOST,
    MEMORY_ROWS = TRUNK_ROWS + 2 * LEAVES_MOST * SPINES_MOST,
    INTAKE_ROWS = MEMORY_ROWS + STOCKS_MOST,
    QUOTA_ROWS = INTAKE_ROWS + STOCKS_MOST,
    ROW_COUNT = QUOTA_ROWS + TEAMS_MOST,
};

typedef struct pool_case {
    uint64_t seed;
    int leaves, spines, leaf_hosts;
    double host_bps[HOSTS_MOST], trunk_bps[LEAVES_MOST][SPINES_MOST];
    int64_t latency_ns;
    stock stocks[STOCKS_MOST];
    entitlement tenants[TEAMS_MOST];
    int hosts[TEAMS_MOST][TEAM_WORKERS_MOST];
    bid bids[TEAMS_MOST];
    int team_count;
    sharing rule;

    fabric *graph;
    allocation_input input;
    portion portions[TEAMS_MOST];
} pool_case;

/* The share of each limit that one bit a second takes. */
typedef struct tariff {
    double rows[ROW_COUNT];
} tariff;

/* No aggregator has memory, and no tenant a quota. */
void case_start(pool_case *self, int leaves, int spines, int leaf_hosts, double host_bps,
                double trunk_bps);
/* Of hosts first, first + stride and so on. */
void case_add_team(pool_case *self, int owner, int workers, int first, int stride);
/* With `is_continuous`, no limit is one that a linear program cannot state. */
void case_draw(pool_case *self, uint64_t seed, bool is_continuous);
/* Makes the fabric and the input. */
void case_build(pool_case *self);
/* Builds if need be, allocates, and checks every limit. */
void case_allocate(pool_case *self);
void case_free(pool_case *self);

static inline int case_stock_count(const pool_case *self)
{
    return self->leaves + self->spines + 1;
}

tariff case_ring_tariff(const pool_case *self, int who);
/* From its knots and homes. */
tariff case_strand_tariff(const pool_case *self, int who, const grant *strand, double *hold_s);

double portion_total_bps(const portion *self);

/* Of allocate_exact.c. */
void compare_with_linear_program(int first_seed, int seed_count);
/* Prints a line of JSON for each case, and goes on after a miss. */
void survey_with_linear_program(int first_seed, int seed_count);

#endif
