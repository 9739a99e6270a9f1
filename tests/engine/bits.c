/* Sums that round, so that the order of summation shows in their last bits. */
#include <inttypes.h>

#include "engine/rig.h"
#include "reduce/half.h"
#include "support/check.h"
#include "support/seed.h"

enum {
    SEEDS = 300,
    COUNT_MAX = 3000
};

static float inputs[TRIAL_RANKS_MAX][COUNT_MAX], outputs[TRIAL_RANKS_MAX][COUNT_MAX];
static struct request requests[TRIAL_RANKS_MAX];

static float draw_number(uint64_t *seed)
{
    return ((float)seed_below(seed, 1 << 24) - 8e6F) / (float)(1 + seed_below(seed, 1 << 24));
}

static void run_allreduce(rig *job, size_t count, plait_dtype dtype)
{
    fault why;

    rig_start(job);
    for (int rank = 0; rank < job->size; rank++) {
        const call given = {.kind = COLLECTIVE_ALLREDUCE,
                            .send.base = inputs[rank],
                            .recv.base = outputs[rank],
                            .count = count,
                            .dtype = dtype};

        rig_post(job, &job->jobs[rank], &given, &requests[rank]);
    }
    for (int rank = 0; rank < job->size; rank++)
        assert_ok(rig_wait(job, &requests[rank], &why), why);
    rig_stop(job);
}

/* Returns how many elements differ from the sum in the order of the ranks. */
static int sum_floats(uint64_t seed, bool reproducible)
{
    size_t count = 1 + seed * 7919 % (seed % 2 ? 30 : COUNT_MAX);
    int differing = 0;
    rig job;

    rig_draw(seed, 0, &job);
    job.reproducible = reproducible;
    for (int rank = 0; rank < job.size; rank++) {
        for (size_t i = 0; i < count; i++)
            inputs[rank][i] = draw_number(&seed);
    }
    run_allreduce(&job, count, PLAIT_FLOAT32);
    for (int rank = 1; rank < job.size; rank++)
        assert_memory_equal(outputs[rank], outputs[0], count * sizeof(float));
    for (size_t i = 0; i < count; i++) {
        float sum = inputs[0][i];

        for (int rank = 1; rank < job.size; rank++)
            sum += inputs[rank][i];
        differing += sum != outputs[0][i];
    }
    return differing;
}

TEST(every_rank_gets_the_same_bits)
{
    int differing = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        differing += sum_floats(seed, false);
    assert_true(differing > 0); /* or these numbers would show no order at all */
}

TEST(reproducible_sums_go_in_the_order_of_the_ranks)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        assert_int_equal(sum_floats(seed, true), 0);
}

TEST(reproducible_sums_round_half_types_once)
{
    for (uint64_t first = 1; first <= SEEDS; first++) {
        uint64_t seed = first;
        size_t count = 1 + seed_below(&seed, COUNT_MAX);
        uint16_t halves[COUNT_MAX];
        float sums[COUNT_MAX] = {0};
        rig job;

        rig_draw(first, 0, &job);
        job.reproducible = true;
        for (int rank = 0; rank < job.size; rank++) {
            for (size_t i = 0; i < count; i++) {
                halves[i] = bfloat16_narrow(draw_number(&seed));
                sums[i] = (rank ? sums[i] : -0.0F) + bfloat16_widen(halves[i]);
            }
            memcpy(inputs[rank], halves, count * sizeof *halves);
        }
        run_allreduce(&job, count, PLAIT_BFLOAT16);
        for (size_t i = 0; i < count; i++)
            halves[i] = bfloat16_narrow(sums[i]);
        for (int rank = 0; rank < job.size; rank++)
            assert_memory_equal(outputs[rank], halves, count * sizeof *halves);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rank_gets_the_same_bits),
        cmocka_unit_test(reproducible_sums_go_in_the_order_of_the_ranks),
        cmocka_unit_test(reproducible_sums_round_half_types_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
