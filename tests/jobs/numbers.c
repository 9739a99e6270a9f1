/* Floating point across ranks: NaN, and the same bits under PLAIT_REPRODUCIBLE. */
#include <math.h>

#include "jobs/jobs.h"
#include "support/seed.h"

enum {
    RANKS = 5
};

/* Rank r has NaN at the indices that leave r when divided by this, so some indices have none. */
#define NAN_PERIOD (RANKS + 2)

static void check_extreme(plait_comm *world, plait_op op, size_t count)
{
    size_t own = (size_t)plait_rank(world);
    float *data = allocate(count, sizeof *data);

    for (size_t i = 0; i < count; i++)
        data[i] = i % NAN_PERIOD == own ? NAN : (float)number((int)own, i);
    must(plait_allreduce(world, data, data, count, PLAIT_FLOAT32, op, NULL));
    for (size_t i = 0; i < count; i++) {
        float extreme = (float)number(op == PLAIT_MIN ? 0 : RANKS - 1, i);

        rank_check(i % NAN_PERIOD < RANKS ? isnan(data[i]) : data[i] == extreme,
                   "element %zu of %zu is %g", i, count, data[i]);
    }
    free(data);
}

JOB_TEST(nan_wins_min_and_max_on_any_rank_at_any_index, RANKS)
{
    static const size_t counts[] = {NAN_PERIOD, FEW, MANY};

    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        check_extreme(world, PLAIT_MIN, counts[i]);
        check_extreme(world, PLAIT_MAX, counts[i]);
    }
}

/* ---- The same bits ---- */

#define SAMPLE ((size_t)257)

static const struct format {
    plait_dtype dtype;
    int fraction_bits, bias;
} formats[] = {
    {PLAIT_FLOAT16, 10, 15},
    {PLAIT_BFLOAT16, 7, 127},
    {PLAIT_FLOAT32, 23, 127},
    {PLAIT_FLOAT64, 52, 1023},
};

/* The sums of the samples that the first job's rank 0 got. */
typedef struct record {
    bool taken;
    char sums[COUNT_OF(formats)][SAMPLE * sizeof(double)];
} record;

/* Signs and sizes vary, so that another order of summation rounds differently. */
static void fill_sample(char *out, const struct format *type, int rank)
{
    size_t bytes = plait_dtype_size(type->dtype);
    uint64_t seed = (uint64_t)rank * SAMPLE * 3;

    for (size_t i = 0; i < SAMPLE; i++) {
        uint64_t bits = seed_below(&seed, UINT64_C(1) << type->fraction_bits);

        bits |= ((uint64_t)type->bias - 4 + seed_below(&seed, 9)) << type->fraction_bits;
        bits |= seed_below(&seed, 2) << (8 * bytes - 1);
        memcpy(out + i * bytes, &bits, bytes);
    }
}

/* Sums the samples at each of the places in a buffer of count elements. */
static void compare_inside(plait_comm *world, const struct format *type, size_t count,
                           const char *alone)
{
    size_t bytes = plait_dtype_size(type->dtype);
    size_t places[] = {0, count / 3, count / 2, count - SAMPLE};
    char *data = allocate(count, bytes);

    for (size_t i = 0; i < COUNT_OF(places); i++)
        fill_sample(data + places[i] * bytes, type, plait_rank(world));
    must(plait_allreduce(world, data, data, count, type->dtype, PLAIT_SUM, NULL));
    for (size_t i = 0; i < COUNT_OF(places); i++)
        rank_check(memcmp(data + places[i] * bytes, alone, SAMPLE * bytes) == 0,
                   "type %d differs at element %zu of %zu", type->dtype, places[i], count);
    free(data);
}

static int sum_samples(int rank, void *argument)
{
    record *first = argument;
    plait_comm *world = join();

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        char alone[sizeof first->sums[i]] = {0};

        fill_sample(alone, &formats[i], rank);
        must(plait_allreduce(world, alone, alone, SAMPLE, formats[i].dtype, PLAIT_SUM, NULL));
        if (rank == 0 && !first->taken)
            memcpy(first->sums[i], alone, sizeof alone);
        rank_barrier(RANKS);
        rank_check(memcmp(alone, first->sums[i], sizeof alone) == 0,
                   "type %d differs from the first job's rank 0", formats[i].dtype);
        compare_inside(world, &formats[i], 10 * SAMPLE, alone);
        compare_inside(world, &formats[i], MANY, alone);
    }
    return leave(world);
}

TEST(reproducible_sums_do_not_depend_on_size_place_or_wiring)
{
    static const char *const wirings[][2] = {
        {"PLAIT_TRANSPORTS=shm", "PLAIT_ALGORITHM="},
        {"PLAIT_TRANSPORTS=tcp", "PLAIT_ALGORITHM="},
        {"PLAIT_TRANSPORTS=shm", "PLAIT_ALGORITHM=ring"},
    };
    record *first = ranks_share(sizeof *first);

    for (size_t i = 0; i < COUNT_OF(wirings); i++) {
        ranks_plan plan = {RANKS, .environment = ENVIRONMENT("PLAIT_REPRODUCIBLE=1", wirings[i][0],
                                                             wirings[i][1])};

        run_job(NULL, plan, sum_samples, first);
        first->taken = true;
    }
    ranks_unshare(first, sizeof *first);
}

JOB_TEST(all_ranks_get_the_same_bits_in_any_mode, RANKS)
{
    for (const struct format *type = formats; type < formats + COUNT_OF(formats); type++) {
        size_t bytes = SAMPLE * plait_dtype_size(type->dtype);
        char own[SAMPLE * sizeof(double)], first[sizeof own];

        fill_sample(own, type, rank);
        must(plait_allreduce(world, own, own, SAMPLE, type->dtype, PLAIT_AVG, NULL));
        must(plait_broadcast(world, own, first, SAMPLE, type->dtype, 0, NULL));
        rank_check(memcmp(own, first, bytes) == 0, "type %d differs from rank 0", type->dtype);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(nan_wins_min_and_max_on_any_rank_at_any_index),
        cmocka_unit_test(reproducible_sums_do_not_depend_on_size_place_or_wiring),
        OVER_BOTH(all_ranks_get_the_same_bits_in_any_mode),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
