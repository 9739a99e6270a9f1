/* Wildfire between real processes, through the public functions. */
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "jobs/jobs.h"

enum {
    LEARNERS = 6,
    COUNT = 5000,
    STEPS = 24,
};

static plait_wildfire *light(plait_comm *world, plait_wildfire_mode mode, int overlap,
                             plait_dtype dtype)
{
    plait_wildfire_config config = PLAIT_WILDFIRE_CONFIG_INIT;
    plait_wildfire *fire = NULL;

    config.mode = mode;
    config.group_size = 3;
    config.period = 2;
    config.overlap = overlap;
    config.max_wait_ms = 50;
    must(plait_wildfire_create(world, COUNT, dtype, &config, &fire));
    return fire;
}

static uint64_t figure(const plait_wildfire *fire, const char *name)
{
    uint64_t value = 0;

    must(plait_wildfire_statistic(fire, name, &value));
    return value;
}

/* Each step adds the rank to every weight. */
static void train(plait_wildfire *fire, double *weights, int rank, int steps)
{
    for (int step = 0; step < steps; step++) {
        for (size_t i = 0; i < COUNT; i++)
            weights[i] += rank;
        if (plait_wildfire_step(fire))
            must(plait_wildfire_average(fire, weights));
    }
}

/* So the final mean shows whether any step of any learner was lost. Learner r makes 4 r steps. */
JOB_TEST(no_progress_is_lost_in_any_mode_whoever_finishes_first, LEARNERS)
{
    for (int variant = 0; variant < 6; variant++) {
        plait_wildfire *fire =
            light(world, (plait_wildfire_mode)(variant / 2), variant % 2, PLAIT_FLOAT64);
        double *weights = allocate(COUNT, sizeof *weights),
               mean = 4.0 * (1 + 4 + 9 + 16 + 25) / LEARNERS;

        train(fire, weights, rank, 4 * rank);
        must(plait_wildfire_finish(fire, weights));
        rank_check(fabs(weights[0] - mean) < 1e-9 && weights[COUNT - 1] == weights[0],
                   "variant %d ends with %.12g, not %.12g", variant, weights[0], mean);
        rank_check(plait_wildfire_members(fire, NULL, 0) == LEARNERS, "some are missing");
        rank_check(figure(fire, "steps") == 4 * (uint64_t)rank, "it has lost count");
        must_fail(plait_wildfire_average(fire, weights), PLAIT_ERROR_ARGUMENT, "has finished");
        plait_wildfire_free(fire);
        free(weights);
    }
}

JOB_TEST(a_grid_says_who_took_part_and_what_it_cost, LEARNERS)
{
    plait_wildfire *fire = light(world, PLAIT_WILDFIRE_GRID, 0, PLAIT_FLOAT32);
    float *weights = allocate(COUNT, sizeof *weights);
    int members[LEARNERS];
    double spread = 0;

    weights[0] = (float)rank;
    must(plait_wildfire_spread(fire, weights, &spread));
    rank_check(fabs(spread - sqrt(17.5 / LEARNERS)) < 1e-6, "the spread is %g", spread);
    /* As after a checkpoint, so that the first round is on the second dimension. */
    must(plait_wildfire_seek(fire, 3));
    rank_check(plait_wildfire_step(fire), "no round is due");
    must(plait_wildfire_average(fire, weights));
    rank_check(plait_wildfire_members(fire, members, LEARNERS) == 2 && members[0] == rank % 3 &&
                   members[1] == rank % 3 + 3 && weights[0] == (float)(rank % 3) + 1.5F,
               "it has averaged with others");
    rank_check(figure(fire, "sent_bytes") == COUNT * sizeof(float), "it has sent more or less");
    rank_check(!plait_wildfire_step(fire) && figure(fire, "staleness") == 1, "the steps are wrong");
    must(plait_wildfire_average(fire, weights));
    must(plait_wildfire_spread(fire, weights, &spread));
    rank_check(spread == 0 && weights[0] == 2.5F && figure(fire, "rounds") == 2 &&
                   figure(fire, "waited_ns") > 0,
               "two rounds have not given the mean");
    must(try_allreduce(world, FEW));
    plait_wildfire_free(fire);
    free(weights);
}

JOB_TEST(one_that_has_finished_takes_part_in_the_spread, 2)
{
    plait_wildfire *fire = light(world, PLAIT_WILDFIRE_READY, 1, PLAIT_BFLOAT16);
    uint16_t *weights = allocate(COUNT, sizeof *weights);
    double spread = 0;

    weights[7] = rank ? 0x4080 : 0; /* 4 */
    if (rank == 1) {
        must(plait_wildfire_average(fire, weights));
        must(plait_wildfire_spread(fire, weights, &spread));
        rank_check(spread == 2, "the spread is %g", spread);
    }
    must(plait_wildfire_finish(fire, weights));
    rank_check(weights[7] == 0x4000, "the mean is not 2");
    plait_wildfire_free(fire);
    free(weights);
}

/* Rank 0 convenes. Rank 1 leaves in good order, and does not finish. */
static int lose_two(int rank, void *mode)
{
    plait_comm *world = join();
    plait_wildfire *fire = light(world, *(plait_wildfire_mode *)mode, 0, PLAIT_FLOAT64);
    double *weights = allocate(COUNT, sizeof *weights), range[2];
    int members[LEARNERS];
    plait_comm *rest = NULL;

    train(fire, weights, rank, rank < 2 ? STEPS / 4 : STEPS);
    if (rank == 0)
        raise(SIGKILL);
    if (rank > 1) {
        must(plait_wildfire_finish(fire, weights));
        rank_check(plait_wildfire_members(fire, members, LEARNERS) == 4 && members[0] == 2,
                   "others have finished");
        range[0] = weights[0];
        range[1] = -weights[0];
        must(plait_subgroup(world, members, 4, &rest));
        must(plait_allreduce(rest, range, range, 2, PLAIT_FLOAT64, PLAIT_MAX, NULL));
        rank_check(range[0] == -range[1] && range[0] > STEPS && range[0] < 5 * STEPS,
                   "the weights are %g", range[0]);
        must(plait_finalize(rest));
    }
    plait_wildfire_free(fire);
    free(weights);
    return leave(world);
}

TEST(the_others_go_on_to_one_model_after_a_death)
{
    for (plait_wildfire_mode mode = 0; mode <= PLAIT_WILDFIRE_RANDOM; mode++)
        run_job(state, (ranks_plan){LEARNERS, .signals = (int[LEARNERS]){SIGKILL}}, lose_two,
                &mode);
}

/* Twice it goes on alone. The third time it is too stale for that, and the other comes only later.
 */
JOB_TEST(a_learner_that_is_too_stale_waits_past_its_limit, 2)
{
    plait_wildfire_config config = PLAIT_WILDFIRE_CONFIG_INIT;
    plait_wildfire *fire = NULL;
    double weight = rank;

    config.period = 1;
    config.max_wait_ms = rank ? 60000 : 5;
    config.max_staleness = 3;
    must(plait_wildfire_create(world, 1, PLAIT_FLOAT64, &config, &fire));
    if (rank == 1) {
        must(plait_recv(world, NULL, 0, PLAIT_UINT8, 0, 0, NULL, NULL));
        usleep(100000);
    }
    for (int step = 0; step < (rank ? 1 : 3); step++) {
        if (step == 2)
            must(plait_send(world, NULL, 0, PLAIT_UINT8, 1, 0, NULL));
        rank_check(plait_wildfire_step(fire), "no round is due");
        must(plait_wildfire_average(fire, &weight));
    }
    rank_check(weight == 0.5 && figure(fire, "rounds_alone") == (rank ? 0 : 2),
               "it has not waited");
    must(plait_wildfire_finish(fire, &weight));
    plait_wildfire_free(fire);
}

/* With no limit on its wait, the second would hang if it were not told that the first is not
 * coming. */
JOB_TEST(nobody_waits_for_a_learner_that_is_asking_for_the_spread, 2)
{
    plait_wildfire_config config = PLAIT_WILDFIRE_CONFIG_INIT;
    plait_wildfire *fire = NULL;
    double weight = 2.0 * rank, spread = 0;

    config.max_wait_ms = INT_MAX;
    config.overlap = 1;
    must(plait_wildfire_create(world, 1, PLAIT_FLOAT64, &config, &fire));
    if (rank == 1) {
        must(plait_wildfire_average(fire, &weight));
        must(plait_wildfire_wait(fire, &weight));
    }
    must(plait_wildfire_spread(fire, &weight, &spread));
    rank_check(spread == 1 && figure(fire, "rounds_alone") == (uint64_t)rank, "the spread is %g",
               spread);
    plait_wildfire_free(fire);
}

/* Under UBSan, it shows a copy from NULL. */
JOB_TEST(a_model_without_weights_needs_no_buffer, 2)
{
    plait_wildfire_config config = PLAIT_WILDFIRE_CONFIG_INIT;
    plait_wildfire *fire = NULL;

    config.mode = PLAIT_WILDFIRE_GRID;
    config.overlap = 1;
    must(plait_wildfire_create(world, 0, PLAIT_FLOAT32, &config, &fire));
    must(plait_wildfire_average(fire, NULL));
    must(plait_wildfire_wait(fire, NULL));
    rank_check(plait_wildfire_members(fire, NULL, 0) == 2, "it has been alone");
    must(plait_wildfire_finish(fire, NULL));
    plait_wildfire_free(fire);
}

static void *abort_group(void *world)
{
    must(plait_abort(world));
    return NULL;
}

JOB_TEST(an_abort_releases_a_learner_that_has_finished, 2)
{
    plait_wildfire *fire = light(world, PLAIT_WILDFIRE_READY, 0, PLAIT_FLOAT64);
    double *weights = allocate(COUNT, sizeof *weights);
    pthread_t watchdog;

    rank_barrier(2);
    if (rank == 1) {
        rank_check(pthread_create(&watchdog, NULL, abort_group, world) == 0, "no thread");
        must_fail(plait_wildfire_finish(fire, weights), PLAIT_ERROR_ABORTED, "aborted");
        pthread_join(watchdog, NULL);
    }
    rank_barrier(2);
    if (rank == 0)
        must(plait_wildfire_finish(fire, weights));
    plait_wildfire_free(fire);
    free(weights);
}

JOB_TEST(wrong_settings_are_refused, 2)
{
    plait_wildfire_config config = PLAIT_WILDFIRE_CONFIG_INIT;
    plait_wildfire *fire = NULL;
    uint64_t value = 0;

    must_fail(plait_wildfire_create(world, 1, PLAIT_INT32, NULL, &fire), PLAIT_ERROR_ARGUMENT,
              "floating");
    config.group_size = 1;
    must_fail(plait_wildfire_create(world, 1, PLAIT_FLOAT32, &config, &fire), PLAIT_ERROR_ARGUMENT,
              "group_size is 1");
    config.group_size = 2 + rank;
    must_fail(plait_wildfire_create(world, 1, PLAIT_FLOAT32, &config, &fire), PLAIT_ERROR_MISMATCH,
              "group_size, from 2 to 3");
    must(plait_wildfire_create(world, 1, PLAIT_FLOAT32, NULL, &fire));
    must_fail(plait_wildfire_average(fire, NULL), PLAIT_ERROR_ARGUMENT, "weights is NULL");
    must_fail(plait_wildfire_statistic(fire, "wait", &value), PLAIT_ERROR_ARGUMENT, "waited_ns");
    plait_wildfire_free(fire);
    plait_wildfire_free(NULL);
}

static int leave_in_mid_round(int rank, void *unused)
{
    plait_comm *world = join();
    plait_wildfire *fire = light(world, PLAIT_WILDFIRE_GRID, 1, PLAIT_FLOAT64);
    double *weights = allocate(COUNT, sizeof *weights);

    (void)unused;
    if (rank == 0) {
        must(plait_wildfire_average(fire, weights));
        must(plait_finalize(world));
        must_fail(plait_wildfire_average(fire, weights), PLAIT_ERROR_ABORTED, "finalized");
    }
    rank_barrier(2);
    if (rank == 1) {
        train(fire, weights, rank, 4);
        must(plait_wildfire_finish(fire, weights));
        rank_check(weights[0] == 4, "it has not gone on alone");
        must(plait_finalize(world));
    }
    plait_wildfire_free(fire);
    free(weights);
    return 0;
}

TEST(it_may_outlive_the_job)
{
    run_job(state, (ranks_plan){.count = 2}, leave_in_mid_round, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(no_progress_is_lost_in_any_mode_whoever_finishes_first),
        OVER("shm", a_grid_says_who_took_part_and_what_it_cost),
        OVER("tcp", one_that_has_finished_takes_part_in_the_spread),
        OVER_BOTH(the_others_go_on_to_one_model_after_a_death),
        OVER("tcp", a_learner_that_is_too_stale_waits_past_its_limit),
        OVER("shm", nobody_waits_for_a_learner_that_is_asking_for_the_spread),
        OVER("shm", a_model_without_weights_needs_no_buffer),
        OVER("shm", an_abort_releases_a_learner_that_has_finished),
        OVER("shm", wrong_settings_are_refused),
        OVER("tcp", it_may_outlive_the_job),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
