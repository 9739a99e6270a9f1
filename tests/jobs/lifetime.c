/* Starting and ending a job, and what a fork does to it. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/jobs.h"
#include "jobs/usage.h"

enum {
    RANKS = 3
};

static void start_and_end(int times)
{
    for (int i = 0; i < times; i++) {
        plait_comm *world = join();

        must(plait_barrier(world, NULL));
        leave(world);
    }
}

static int start_200_times(int rank, void *unused)
{
    int descriptors = usage_descriptors();

    (void)rank, (void)unused;
    start_and_end(20);

    /* A thread that has been joined may still be counted for a moment. */
    int threads = usage_threads() + 1;
    size_t resident = usage_resident_bytes();
    start_and_end(180);
    rank_check(usage_descriptors() == descriptors, "descriptors have leaked");
    rank_check(usage_threads() <= threads, "threads have leaked");
    rank_check(SANITIZED || usage_resident_bytes() < resident + 2 * MIB, "memory has leaked");
    return 0;
}

TEST(two_hundred_starts_leak_nothing)
{
    run_job(state, (ranks_plan){.count = RANKS}, start_200_times, NULL);
}

static int finalize_on_one_rank(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    must(plait_barrier(world, NULL));
    if (rank == 1)
        leave(world);
    rank_barrier(RANKS);
    /* The others still hold all their memory, which a sanitizer's exit handler might report. */
    if (rank != 1)
        _exit(0);
    return 0;
}

TEST(one_rank_finalizes_without_the_others)
{
    run_job(state, (ranks_plan){.count = RANKS}, finalize_on_one_rank, NULL);
}

static int send_and_leave(int rank, void *unused)
{
    plait_comm *world = join();
    int32_t *data = numbers(rank, FEW);

    (void)unused;
    if (rank == 0) {
        must(plait_broadcast(world, data, data, FEW, PLAIT_INT32, 0, NULL));
        must(plait_send(world, data, FEW, PLAIT_INT32, 1, 7, NULL));
        leave(world);
    }
    rank_barrier(2);
    if (rank == 1) {
        must(plait_broadcast(world, NULL, data, FEW, PLAIT_INT32, 0, NULL));
        check_numbers(data, 0, 0, FEW);
        memset(data, 0, FEW * sizeof *data);
        must(plait_recv(world, data, FEW, PLAIT_INT32, 0, 7, NULL, NULL));
        check_numbers(data, 0, 0, FEW);
        leave(world);
    }
    free(data);
    return 0;
}

TEST(what_a_rank_sent_before_it_left_still_arrives)
{
    run_job(state, (ranks_plan){.count = 2}, send_and_leave, NULL);
}

static void note_slowly(plait_status status, void *outcome)
{
    usleep(20000);
    *(int *)outcome = (int)status;
}

static int finalize_with_calls_in_flight(int rank, void *unused)
{
    plait_comm *world = join(), *twin = NULL;
    int32_t *kept = numbers(rank, MANY), *told = numbers(rank, MANY), unsent[2];
    plait_request *sum = NULL, *receive = NULL, *request = NULL;
    int sum_outcome = -1, receive_outcome = -1;

    (void)unused;
    must(plait_split(world, 0, 0, &twin));
    must(plait_allreduce(world, kept, kept, MANY, PLAIT_INT32, PLAIT_SUM, &sum));
    must(plait_allreduce(twin, told, told, MANY, PLAIT_INT32, PLAIT_SUM, &request));
    must(plait_notify(&request, note_slowly, &sum_outcome));
    must(plait_recv(world, unsent, 1, PLAIT_INT32, rank, 0, NULL, &receive));
    must(plait_recv(twin, unsent + 1, 1, PLAIT_INT32, rank, 0, NULL, &request));
    must(plait_notify(&request, note_slowly, &receive_outcome));
    leave(world);

    check_sums(kept, RANKS, 0, MANY);
    check_sums(told, RANKS, 0, MANY);
    rank_check(sum_outcome == PLAIT_OK && receive_outcome == PLAIT_ERROR_ABORTED,
               "the callbacks saw %d and %d", sum_outcome, receive_outcome);
    must_fail(plait_barrier(twin, NULL), PLAIT_ERROR_ABORTED, "finalized");
    must_fail(plait_subgroup(twin, &rank, 1, &world), PLAIT_ERROR_ABORTED, "left the job");
    must(plait_finalize(twin));
    must(plait_wait(&sum));
    must_fail(plait_wait(&receive), PLAIT_ERROR_ABORTED, "finalized");
    free(told);
    free(kept);
    return 0;
}

TEST(finalize_finishes_calls_and_callbacks_and_cancels_unmatched_receives)
{
    run_job(state, (ranks_plan){.count = RANKS}, finalize_with_calls_in_flight, NULL);
}

JOB_TEST(a_job_of_one_works, 1)
{
    must(try_allreduce(world, MANY));
    exchange_with_all(world, FEW);
}

JOB_TEST(a_process_can_be_in_two_jobs_at_once, RANKS)
{
    plait_comm *second = join();

    must(try_allreduce(second, MANY));
    must(try_allreduce(world, MANY));
    leave(second);
    must(try_allreduce(world, FEW));
}

/* ---- Forked children ---- */

static void reap(pid_t child)
{
    int status = -1;

    rank_check(child > 0 && waitpid(child, &status, 0) == child && status == 0,
               "the child ended with status %d", status);
}

JOB_TEST(a_forked_child_that_exits_has_no_effect, RANKS)
{
    int32_t *data = numbers(rank, MANY);
    plait_request *request = NULL;

    exchange_with_all(world, 1);
    must(plait_allreduce(world, data, data, MANY, PLAIT_INT32, PLAIT_SUM, &request));

    /* The sanitizers' exit handlers do not expect threads to have vanished. */
    pid_t child = fork();
    if (child == 0) {
        must_fail(plait_barrier(world, NULL), PLAIT_ERROR_ARGUMENT, "barrier: a child of fork");
        must_fail(plait_abort(world), PLAIT_ERROR_ARGUMENT, "a child of fork");
        must_fail(plait_wait(&request), PLAIT_ERROR_ARGUMENT, "a child of fork");
        must(plait_finalize(world));
    }
    if (child == 0 && SANITIZED)
        _exit(0);
    if (child == 0)
        exit(0);
    reap(child);
    must(plait_wait(&request));
    check_sums(data, RANKS, 0, MANY);
    exchange_with_all(world, FEW);
    free(data);
}

static int finalize_beside_a_child(int rank, void *unused)
{
    plait_comm *world = join();
    int lifeline[2];

    (void)unused;
    rank_check(pipe(lifeline) == 0, "no pipe");

    pid_t child = fork();
    if (child == 0) {
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &(char){0}, 1));
    }
    for (int turn = 0; turn < 2; turn++) {
        rank_barrier(2);
        if (turn == rank)
            leave(world);
    }
    close(lifeline[1]);
    reap(child);
    return 0;
}

TEST(a_child_that_holds_the_sockets_does_not_hold_up_finalize)
{
    run_job(state, (ranks_plan){.count = 2}, finalize_beside_a_child, NULL);
}

/* ---- The caller's store ---- */

typedef struct store {
    atomic_int used;
    struct entry {
        atomic_bool ready;
        char key[64], value[4096];
        size_t size;
    } entries[2 * RANKS + 2];
} store;

static plait_store_result store_set(void *opaque, const char *key, const void *value, size_t size)
{
    store *self = opaque;
    size_t index = (size_t)atomic_fetch_add(&self->used, 1);

    if (index >= COUNT_OF(self->entries) || size > sizeof self->entries[0].value)
        return PLAIT_STORE_FAILED;

    struct entry *added = &self->entries[index];
    snprintf(added->key, sizeof added->key, "%s", key);
    memcpy(added->value, value, added->size = size);
    atomic_store(&added->ready, true);
    return PLAIT_STORE_OK;
}

static plait_store_result store_get(void *opaque, const char *key, void *value, size_t capacity,
                                    size_t *size, int wait_ms)
{
    const store *self = opaque;

    (void)wait_ms;
    for (size_t i = COUNT_OF(self->entries); i-- > 0;) {
        const struct entry *found = &self->entries[i];

        if (atomic_load(&found->ready) && strcmp(found->key, key) == 0) {
            *size = found->size;
            memcpy(value, found->value, MIN(*size, capacity));
            return PLAIT_STORE_OK;
        }
    }
    return PLAIT_STORE_ABSENT;
}

static int meet_through_store(int rank, void *shared)
{
    plait_config config = PLAIT_CONFIG_INIT;
    plait_comm *world = NULL;

    config.rank = RANKS - 1 - rank;
    config.size = RANKS;
    config.store = shared;
    config.store_set = store_set;
    config.store_get = store_get;
    must(plait_init(&config, &world));
    rank_check(plait_rank(world) == config.rank, "the environment has won over the config");
    must(try_allreduce(world, MANY));
    return leave(world);
}

TEST(ranks_meet_through_the_callers_store)
{
    store *shared = ranks_share(sizeof *shared);

    run_job(state, (ranks_plan){RANKS, .environment = ENVIRONMENT("MASTER_ADDR=", "MASTER_PORT=")},
            meet_through_store, shared);
    ranks_unshare(shared, sizeof *shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(two_hundred_starts_leak_nothing),
        OVER_BOTH(one_rank_finalizes_without_the_others),
        OVER_BOTH(what_a_rank_sent_before_it_left_still_arrives),
        OVER_BOTH(finalize_finishes_calls_and_callbacks_and_cancels_unmatched_receives),
        OVER("shm,tcp", a_job_of_one_works),
        OVER_BOTH(a_process_can_be_in_two_jobs_at_once),
        OVER_BOTH(a_forked_child_that_exits_has_no_effect),
        OVER_BOTH(a_child_that_holds_the_sockets_does_not_hold_up_finalize),
        OVER_BOTH(ranks_meet_through_the_callers_store),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
