/* The allocator against linear programs, which CLP solves. They have a column for each team's ring,
 * for each aggregator alone, and for each as the root of the leaf switches' aggregators. A series
 * of them finds the rates alone, and another the lexicographic max-min of the gains. */
#include <Clp_C_Interface.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "pool/allocate/division.h"
#include "pool/allocate_case.h"

#define TOLERANCE 0.02
/* In units of a host's rate: what a floor gives way to CLP's rounding, and the least real rise. */
#define GIVE 1e-9
#define RISE 1e-5

/* After the limits, a row for each team has its rate, less its speed times the level. */
typedef struct program {
    const pool_case *about;
    double unit_bps;
    tariff columns[TEAMS_MOST * (1 + 2 * STOCKS_MOST)];
    int owners[TEAMS_MOST * (1 + 2 * STOCKS_MOST)], column_count;
    double floors[TEAMS_MOST];
} program;

static void add_column(program *self, int who, tariff paid)
{
    self->owners[self->column_count] = who;
    self->columns[self->column_count++] = paid;
}

static void add_strand(program *self, int who, int root, bool is_stacked)
{
    const pool_case *about = self->about;
    int workers = about->bids[who].worker_count, homes[TEAM_WORKERS_MOST] = {0};
    knot knots[STOCKS_MOST] = {{root, workers}};
    grant strand = {.knots = knots, .knot_count = 1, .homes = homes};
    double hold_s;

    for (int leaf = 0; is_stacked && leaf < about->leaves; leaf++) {
        int below = 0;

        for (int i = 0; i < workers; i++)
            below += about->hosts[who][i] / about->leaf_hosts == leaf;
        if (leaf == root || below < 2)
            continue;
        for (int i = 0; i < workers; i++)
            if (about->hosts[who][i] / about->leaf_hosts == leaf)
                homes[i] = strand.knot_count;
        knots[strand.knot_count++] = (knot){leaf, below};
        knots[0].fan_in -= below - 1;
    }
    add_column(self, who, case_strand_tariff(about, who, &strand, &hold_s));
}

static void append(Clp_Simplex *model, const double *values, double gain)
{
    int rows[ROW_COUNT + TEAMS_MOST], count = 0;
    double kept[ROW_COUNT + TEAMS_MOST];

    for (int row = 0; row < ROW_COUNT + TEAMS_MOST; row++) {
        rows[count] = row;
        kept[count] = values[row];
        count += fabs(values[row]) > 1e-10;
    }
    Clp_addColumns(model, 1, &(double){0}, &(double){DBL_MAX}, &(double){-gain},
                   (CoinBigIndex[]){0, count}, rows, kept);
}

/* False if CLP finds no optimum. */
static bool try_level(const program *self, const double *speeds, double give, double *level)
{
    double lows[ROW_COUNT + TEAMS_MOST], highs[ROW_COUNT + TEAMS_MOST];
    double values[ROW_COUNT + TEAMS_MOST] = {0};
    Clp_Simplex *model = Clp_newModel();

    for (int row = 0; row < ROW_COUNT + TEAMS_MOST; row++) {
        lows[row] = row < ROW_COUNT ? -DBL_MAX : self->floors[row - ROW_COUNT] - give;
        highs[row] = row < ROW_COUNT ? 1 : DBL_MAX;
        values[row] = row < ROW_COUNT ? 0 : -speeds[row - ROW_COUNT];
    }
    Clp_setLogLevel(model, 0);
    Clp_addRows(model, ROW_COUNT + TEAMS_MOST, lows, highs,
                (CoinBigIndex[ROW_COUNT + TEAMS_MOST + 1]){0}, (int[]){0}, values);
    append(model, values, 1);
    for (int i = 0; i < self->column_count; i++) {
        for (int row = 0; row < ROW_COUNT + TEAMS_MOST; row++)
            values[row] = row < ROW_COUNT ? self->unit_bps * self->columns[i].rows[row]
                                          : row - ROW_COUNT == self->owners[i];
        append(model, values, 0);
    }
    Clp_primal(model, 0);

    bool is_optimal = Clp_isProvenOptimal(model);
    *level = -Clp_objectiveValue(model);
    Clp_deleteModel(model);
    return is_optimal;
}

/* How far the teams can rise above their floors at these speeds. Those come from earlier programs,
 * so now and then they are out by as much as CLP's own tolerance. */
static double highest_level(const program *self, const double *speeds)
{
    double level = 0;

    if (!try_level(self, speeds, GIVE, &level) && !try_level(self, speeds, 100 * GIVE, &level))
        fail_msg("seed %d: CLP finds no optimum", (int)self->about->seed);
    return level;
}

static double speed_of(const pool_case *about, const bool *is_stuck, int who)
{
    int owner = about->bids[who].tenant, siblings = 0;

    for (int other = 0; other < about->team_count; other++)
        siblings += !is_stuck[other] && about->bids[other].tenant == owner;
    return about->tenants[owner].weight / siblings;
}

/* A team is stuck if it cannot rise even by itself. One always is, though what the floors give way
 * may be worth more than RISE to it. Returns how many more are. */
static int find_stuck(const program *self, bool *is_stuck)
{
    double rises[TEAMS_MOST] = {0}, least = DBL_MAX;
    int count = 0;

    for (int who = 0; who < self->about->team_count; who++) {
        double alone[TEAMS_MOST] = {0};

        alone[who] = 1;
        rises[who] = is_stuck[who] ? DBL_MAX : highest_level(self, alone);
        least = MIN(least, rises[who]);
    }
    for (int who = 0; who < self->about->team_count; who++) {
        if (rises[who] < 10 * RISE || rises[who] == least) {
            is_stuck[who] = true;
            count++;
        }
    }
    return count;
}

static void fill(program *self, bool is_weighted)
{
    bool is_stuck[TEAMS_MOST] = {false};
    int teams = self->about->team_count;

    for (int left = teams; left > 0; left -= find_stuck(self, is_stuck)) {
        double speeds[TEAMS_MOST] = {0};

        for (int who = 0; who < teams; who++)
            if (!is_stuck[who])
                speeds[who] = is_weighted ? speed_of(self->about, is_stuck, who) : 1;

        double level = highest_level(self, speeds) - 100 * GIVE;
        for (int who = 0; who < teams; who++)
            self->floors[who] += MAX(level, 0) * speeds[who];
    }
}

static void solve(program *self, double *alone_bps, double *best_bps)
{
    const pool_case *about = self->about;

    for (int who = 0; who < about->team_count; who++)
        add_column(self, who, case_ring_tariff(about, who));
    fill(self, false);
    for (int who = 0; who < about->team_count; who++) {
        alone_bps[who] = self->floors[who] * self->unit_bps;
        for (int i = 0; about->bids[who].worker_count > 2 && i < 2 * case_stock_count(about); i++)
            add_strand(self, who, i / 2, i % 2);
    }
    fill(self, true);
    for (int who = 0; who < about->team_count; who++)
        best_bps[who] = self->floors[who] * self->unit_bps;
}

/* Those of a case's worst teams, before and after rounding. */
typedef struct errors {
    double before, after;
    double allocation_s;
    int gainers, teams;
} errors;

static errors compare(int seed)
{
    pool_case drawn, *about = &drawn;

    case_draw(about, (uint64_t)seed, true);
    case_build(about);

    program exact = {.about = about, .unit_bps = about->host_bps[0]};
    double alone_bps[TEAMS_MOST] = {0}, best_bps[TEAMS_MOST] = {0};
    errors worst = {.teams = about->team_count};
    clock_t started = clock();
    division relaxed;
    fault why;

    case_allocate(about);
    worst.allocation_s = (double)(clock() - started) / CLOCKS_PER_SEC;
    solve(&exact, alone_bps, best_bps);
    assert_ok(division_open(&relaxed, &about->input, &why), why);
    assert_true(division_solve(&relaxed, 0));
    for (int who = 0; who < about->team_count; who++) {
        const portion *got = &about->portions[who];
        double before = bidder_rate_bps(&relaxed.bidders[who], &relaxed.rates) / best_bps[who] - 1;
        double after = portion_total_bps(got) / best_bps[who] - 1;

        if (fabs(got->alone_bps / alone_bps[who] - 1) > 1e-3)
            fail_msg("seed %d, team %d: alone %g for %g", seed, who, got->alone_bps,
                     alone_bps[who]);
        worst.before = MAX(worst.before, fabs(before));
        worst.after = MAX(worst.after, fabs(after));
        worst.gainers += best_bps[who] > 1.1 * alone_bps[who];
    }
    division_close(&relaxed);
    case_free(about);
    return worst;
}

void compare_with_linear_program(int first_seed, int seed_count)
{
    int teams = 0, gainers = 0;

    for (int seed = first_seed; seed < first_seed + seed_count; seed++) {
        errors worst = compare(seed);

        if (worst.before > TOLERANCE || worst.after > TOLERANCE)
            fail_msg("seed %d: a team is off by %.4f, and one by %.4f when rounded", seed,
                     worst.before, worst.after);
        teams += worst.teams;
        gainers += worst.gainers;
    }
    assert_true(seed_count < 10 || gainers > teams / 2);
}

void survey_with_linear_program(int first_seed, int seed_count)
{
    for (int seed = first_seed; seed < first_seed + seed_count; seed++) {
        errors worst = compare(seed);

        printf("{\"seed\": %d, \"before\": %g, \"after\": %g, \"seconds\": %g}\n", seed,
               worst.before, worst.after, worst.allocation_s);
    }
}
