/* Several threads of a rank in plait at once. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "jobs/jobs.h"
#include "support/seed.h"

enum {
    THREADS = 4,
    CALLS = 150,
};

typedef struct worker {
    pthread_t thread;
    plait_comm *group;
    uint64_t seed; /* the same on all ranks */
    atomic_int called_back;
} worker;

static void start(worker *self, void *(*work)(void *))
{
    rank_check(pthread_create(&self->thread, NULL, work, self) == 0, "no thread");
}

static void count_success(plait_status status, void *counter)
{
    must(status);
    atomic_fetch_add((atomic_int *)counter, 1);
}

static void allreduce_in_some_way(worker *self, size_t count, uint64_t way)
{
    int32_t *data = numbers(plait_rank(self->group), count);
    plait_request *request = NULL;
    int done = 0;

    must(plait_allreduce(self->group, data, data, count, PLAIT_INT32, PLAIT_SUM,
                         way == 0 ? NULL : &request));
    if (way == 1) {
        must(plait_wait(&request));
    } else if (way == 2) {
        while (!done)
            must(plait_test(&request, 1, &done));
    } else if (way == 3) {
        atomic_store(&self->called_back, 0);
        must(plait_notify(&request, count_success, &self->called_back));
        await_count(&self->called_back, 1);
    }
    check_sums(data, plait_size(self->group), 0, count);
    free(data);
}

static void *call_at_random(void *argument)
{
    worker *self = argument;
    uint64_t own_seed = self->seed + CALLS * (uint64_t)(plait_rank(self->group) + 1);

    for (int call = 0; call < CALLS; call++) {
        size_t count = seed_below(&self->seed, call % 25 ? FEW : MANY);

        /* Long enough for the threads that wait to fall asleep. */
        if (seed_below(&own_seed, 20) == 0)
            usleep(2000);
        allreduce_in_some_way(self, count, seed_below(&own_seed, 4));
        if (call % 30 == 0) {
            plait_comm *parent = self->group;

            must(plait_split(parent, 0, (int)seed_below(&own_seed, 9), &self->group));
            must(plait_finalize(parent));
        }
    }
    must(plait_finalize(self->group));
    return NULL;
}

static void work_in_threads(plait_comm *world, int rank)
{
    worker workers[THREADS] = {0};

    (void)rank;
    for (int i = 0; i < THREADS; i++) {
        workers[i].seed = (uint64_t)i << 32;
        must(plait_split(world, 0, 0, &workers[i].group));
        start(&workers[i], call_at_random);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
}

/* Ranks wait in another way when they outnumber the cores, which two are the least likely to. */
TEST(threads_call_their_own_groups_at_once)
{
    run_job(state, (ranks_plan){.count = 2}, join_and_run, &(member){work_in_threads});
    run_job(state, (ranks_plan){.count = 5}, join_and_run, &(member){work_in_threads});
}

static void *receive_in_vain(void *argument)
{
    worker *self = argument;
    int32_t data = 0;

    must_fail(
        plait_recv(self->group, &data, 1, PLAIT_INT32, plait_rank(self->group), 0, NULL, NULL),
        PLAIT_ERROR_ABORTED, "finalized");
    must(plait_finalize(self->group));
    return NULL;
}

static int work_beside_blocked_threads(int rank, void *unused)
{
    plait_comm *world = join();
    worker workers[THREADS] = {0};

    (void)rank, (void)unused;
    for (int i = 0; i < THREADS; i++) {
        must(plait_split(world, 0, 0, &workers[i].group));
        start(&workers[i], receive_in_vain);
    }
    for (int call = 0; call < 50; call++)
        must(try_allreduce(world, call % 10 ? FEW : MANY));
    leave(world);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    return 0;
}

TEST(blocked_threads_hold_up_no_other_and_are_released_by_finalize)
{
    run_job(state, (ranks_plan){.count = 2}, work_beside_blocked_threads, NULL);
}

static void ignore(int signal_number)
{
    (void)signal_number;
}

static int work_under_signals(int rank, void *unused)
{
    (void)unused;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);

    plait_comm *world = join();
    for (int call = 0; call < 20; call++) {
        for (int pause = 0; pause < 5 && rank == call % 3; pause++)
            usleep(1000);
        must(try_allreduce(world, call % 4 ? FEW : MANY));
    }
    leave(world);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return 0;
}

TEST(signals_that_interrupt_the_caller_do_no_harm)
{
    run_job(state, (ranks_plan){.count = 3}, work_under_signals, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(threads_call_their_own_groups_at_once),
        OVER_BOTH(blocked_threads_hold_up_no_other_and_are_released_by_finalize),
        OVER_BOTH(signals_that_interrupt_the_caller_do_no_harm),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
