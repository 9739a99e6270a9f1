/* In elastic mode a call ends alike on all survivors, and one that fails can be made again. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "jobs/jobs.h"

enum {
    RANKS = 4,
    IN_FLIGHT = 3,
};

typedef struct stage {
    int victim, delay_us;
    atomic_int joined;
    atomic_int first_failures[RANKS];
} stage;

static void *kill_soon(void *shared)
{
    usleep((useconds_t)((stage *)shared)->delay_us);
    raise(SIGKILL);
    return NULL;
}

/* Returns the number of the first call that fails. It checks each result, or input. */
static int reduce_until_failure(plait_comm *world, int rank)
{
    int first = -1;

    for (int call = 0; first < 0;) {
        plait_request *requests[IN_FLIGHT] = {NULL};
        plait_status begun[IN_FLIGHT];
        int32_t *data[IN_FLIGHT];

        for (int i = 0; i < IN_FLIGHT; i++) {
            data[i] = numbers(rank, i ? FEW : MANY);
            begun[i] = plait_allreduce(world, data[i], data[i], i ? FEW : MANY, PLAIT_INT32,
                                       PLAIT_SUM, &requests[i]);
        }
        for (int i = 0; i < IN_FLIGHT; i++, call++) {
            if (begun[i] == PLAIT_OK && plait_wait(&requests[i]) == PLAIT_OK) {
                rank_check(first < 0, "call %d succeeded after call %d had failed", call, first);
                check_sums(data[i], RANKS, 0, i ? FEW : MANY);
            } else {
                check_numbers(data[i], rank, 0, i ? FEW : MANY);
                first = first < 0 ? call : first;
            }
            free(data[i]);
        }
    }
    return first;
}

static int die_at_some_time(int rank, void *argument)
{
    stage *shared = argument;
    plait_comm *world = join(), *left = NULL;
    pthread_t killer;

    atomic_fetch_add(&shared->joined, 1);
    await_count(&shared->joined, RANKS);
    if (rank == shared->victim)
        rank_check(pthread_create(&killer, NULL, kill_soon, shared) == 0, "no thread");
    atomic_store(&shared->first_failures[rank], reduce_until_failure(world, rank));
    rank_check_contains(plait_last_error(), named(shared->victim));
    must(plait_shrink(world, &left));
    must(plait_finalize(world));
    must(try_allreduce(left, MANY));
    return leave(left);
}

TEST(all_survivors_see_the_same_call_fail_with_its_input_intact)
{
    for (int run = 0; run < 2 * RANKS; run++) {
        stage *shared = ranks_share(sizeof *shared);
        int signals[RANKS] = {0}, witness = (run + 1) % RANKS;

        shared->victim = run % RANKS;
        shared->delay_us = 1000 + 2300 * run;
        signals[shared->victim] = SIGKILL;
        run_job(state, (ranks_plan){RANKS, ENVIRONMENT("PLAIT_ELASTIC=1"), .signals = signals},
                die_at_some_time, shared);
        for (int rank = 0; rank < RANKS; rank++) {
            if (rank != shared->victim)
                assert_int_equal(shared->first_failures[rank], shared->first_failures[witness]);
        }
        ranks_unshare(shared, sizeof *shared);
    }
}

/* Without the commit round, the root would not wait for it. */
static int leave_one_out(int rank, void *unused)
{
    plait_comm *world = join();
    int32_t *data = numbers(rank, FEW);

    (void)unused;
    rank_barrier(3);
    if (rank != 2) {
        must(plait_set_timeout(world, 1500));
        must_fail(plait_broadcast(world, data, data, FEW, PLAIT_INT32, 0, NULL),
                  PLAIT_ERROR_TIMEOUT, "broadcast #1", named(2), "did not make this call");
        check_numbers(data, rank, 0, FEW);
    }
    free(data);
    rank_barrier(3);
    return leave(world);
}

TEST(a_broadcast_that_one_rank_skips_is_undone_on_the_rest)
{
    run_job(state, (ranks_plan){3, .environment = ENVIRONMENT("PLAIT_ELASTIC=1")}, leave_one_out,
            NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(all_survivors_see_the_same_call_fail_with_its_input_intact),
        OVER("tcp", a_broadcast_that_one_rank_skips_is_undone_on_the_rest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
