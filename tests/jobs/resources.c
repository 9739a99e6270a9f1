/* Jobs on a machine that is short of cores, descriptors or shared memory. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/clock.h"
#include "jobs/jobs.h"
#include "jobs/usage.h"

/* ---- Waiting ---- */

enum {
    LATE_RANK = 3,
    LATE_S = 10,
    PERCENT_MAX = 2,
};

typedef struct vigil {
    const char *transports;
    bool in_init;
} vigil;

/* Rank 1 leaves the waiting to the background thread for most of the time. */
static void wait_in_a_call(plait_comm *world, int rank)
{
    plait_request *request = NULL;

    must(plait_barrier(world, rank == 0 ? NULL : &request));
    if (rank == 1)
        sleep(LATE_S - 1);
    must(plait_wait(&request));
}

static int wait_for_the_last(int rank, void *argument)
{
    const vigil *how = argument;
    plait_comm *world = how->in_init ? NULL : join();

    rank_barrier(LATE_RANK + 1);

    int64_t before_ns = usage_cpu_ns();
    if (rank == LATE_RANK)
        sleep(LATE_S);
    if (how->in_init)
        world = join();
    else
        wait_in_a_call(world, rank);

    double percent = 100.0 * (double)(usage_cpu_ns() - before_ns) / (double)(LATE_S * SECOND_NS);
    printf("%s, %s: rank %d used %.2f%% of a core\n", how->transports,
           how->in_init ? "init" : "barrier", rank, percent);
    rank_check(percent < PERCENT_MAX, "it used %.2f%% of a core", percent);
    return leave(world);
}

/* The jobs run side by side, since they only sleep. */
TEST(three_ranks_wait_ten_seconds_for_a_fourth_on_next_to_no_cpu)
{
    static vigil vigils[] = {
        {"PLAIT_TRANSPORTS=shm", false},
        {"PLAIT_TRANSPORTS=tcp", false},
        {"PLAIT_TRANSPORTS=shm", true},
    };
    pid_t runners[COUNT_OF(vigils)];
    int failures = 0;

    fflush(NULL);
    for (size_t i = 0; i < COUNT_OF(vigils); i++) {
        ranks_plan plan = {LATE_RANK + 1,
                           .environment = ENVIRONMENT(vigils[i].transports, "PLAIT_IFACES=lo")};

        if ((runners[i] = fork()) == 0)
            _exit(!ranks_run(&plan, wait_for_the_last, &vigils[i]));
    }
    for (size_t i = 0; i < COUNT_OF(vigils); i++) {
        int status = -1;

        failures += runners[i] < 0 || waitpid(runners[i], &status, 0) < 0 || status != 0;
    }
    assert_int_equal(failures, 0);
}

/* ---- Limits ---- */

static void set_limit(int resource, rlim_t most)
{
    rank_check(setrlimit(resource, &(struct rlimit){most, most}) == 0, "cannot set the limit");
}

/* The hard limit is lowered to the very number that a start under a lower one asks for. */
static int work_with_few_descriptors(int rank, void *unused)
{
    plait_comm *world = NULL;
    rlim_t *needed = ranks_share(sizeof *needed);
    pid_t asker = fork();

    (void)rank, (void)unused;
    if (asker == 0) {
        set_limit(RLIMIT_NOFILE, (rlim_t)usage_descriptors() + 8);
        must_fail(plait_init(NULL, &world), PLAIT_ERROR_SYSTEM, "needs ", "ulimit -n");
        *needed = strtoul(strstr(plait_last_error(), "needs ") + strlen("needs "), NULL, 10);
        _exit(0);
    }
    rank_check(asker > 0 && waitpid(asker, NULL, 0) == asker && *needed, "no number was named");
    set_limit(RLIMIT_NOFILE, *needed);
    ranks_unshare(needed, sizeof *needed);

    world = join();
    exchange_with_all(world, FEW);
    must(try_allreduce(world, MANY));
    return leave(world);
}

TEST(the_descriptors_that_a_failed_start_asks_for_are_enough)
{
    run_job(state, (ranks_plan){.count = 40}, work_with_few_descriptors, NULL);
}

static int start_without_shared_memory(int rank, void *told)
{
    plait_comm *world = NULL;
    struct rlimit before;

    (void)rank;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * KIB, before.rlim_max});

    plait_status status = plait_init(NULL, &world);
    setrlimit(RLIMIT_FSIZE, &before);
    rank_check(status != PLAIT_OK, "it has started");
    /* The end that was dialed only sees the other hang up. */
    if (status == PLAIT_ERROR_SYSTEM) {
        must_fail(status, PLAIT_ERROR_SYSTEM, "KiB of shared memory", "PLAIT_TRANSPORTS=tcp");
        atomic_store((atomic_bool *)told, true);
    }
    return 0;
}

TEST(shared_memory_that_cannot_be_had_fails_the_start_with_advice)
{
    atomic_bool *told = ranks_share(sizeof *told);

    run_job(NULL, (ranks_plan){.count = 2}, start_without_shared_memory, told);
    assert_true(atomic_load(told));
    ranks_unshare(told, sizeof *told);
}

/* ---- Many ranks ---- */

enum {
    CROWD = 64
};

static int start_in_a_crowd(int rank, void *began_ns)
{
    plait_comm *world = join();

    rank_barrier(CROWD);
    if (rank == 0)
        printf("%d ranks started in %s\n", CROWD,
               duration_text(clock_now_ns() - *(const int64_t *)began_ns));
    must(try_allreduce(world, FEW));
    must(try_allreduce(world, MANY / 8));
    return leave(world);
}

TEST(sixty_four_ranks_start_and_sum)
{
    run_job(state, (ranks_plan){.count = CROWD}, start_in_a_crowd, &(int64_t){clock_now_ns()});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(the_descriptors_that_a_failed_start_asks_for_are_enough),
        cmocka_unit_test(shared_memory_that_cannot_be_had_fails_the_start_with_advice),
        OVER_BOTH(sixty_four_ranks_start_and_sum),
        cmocka_unit_test(three_ranks_wait_ten_seconds_for_a_fourth_on_next_to_no_cpu),
    };

    /* Gives up any privilege that would lift the limit on descriptors in transit. */
    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
