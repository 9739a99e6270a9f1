/* Calls that return at once, and the ways of seeing them end. */
#include <pthread.h>
#include <unistd.h>

#include "io/clock.h"
#include "jobs/jobs.h"

enum {
    RANKS = 3
};

JOB_TEST(many_requests_may_be_in_flight_and_awaited_in_any_order, RANKS)
{
    enum {
        CALLS = 300
    };
    plait_request *requests[CALLS];
    int32_t *data[CALLS];
    size_t counts[CALLS];

    /* The others post all their calls before the last rank posts any. */
    if (rank == RANKS - 1)
        rank_barrier(RANKS);
    for (size_t i = 0; i < CALLS; i++) {
        counts[i] = i % 60 == 7 ? MANY : i * 37;
        data[i] = numbers(rank, counts[i]);
        must(i % 3 ? plait_allreduce(world, data[i], data[i], counts[i], PLAIT_INT32, PLAIT_SUM,
                                     &requests[i])
                   : plait_broadcast(world, data[i], data[i], counts[i], PLAIT_INT32, 1,
                                     &requests[i]));
    }
    if (rank != RANKS - 1)
        rank_barrier(RANKS);
    must(try_allreduce(world, FEW));
    for (size_t turn = 0; turn < CALLS; turn++) {
        size_t i = rank == 0 ? turn : CALLS - 1 - turn;

        must(plait_wait(&requests[i]));
        rank_check(!requests[i], "the request is still there");
        if (i % 3)
            check_sums(data[i], RANKS, 0, counts[i]);
        else
            check_numbers(data[i], 1, 0, counts[i]);
        free(data[i]);
    }
}

/* Rank 0 can finish only if the others do their part while they make no call. The pauses find the
 * background thread in each of its states. */
JOB_TEST(requests_progress_with_no_call, RANKS)
{
    for (useconds_t pause_us = 0; pause_us <= 30000; pause_us += 5000) {
        int32_t *data = numbers(rank, MANY);
        plait_request *request = NULL;

        usleep(pause_us);
        must(plait_allreduce(world, data, data, MANY, PLAIT_INT32, PLAIT_SUM, &request));
        if (rank == 0)
            must(plait_wait(&request));
        rank_barrier(RANKS);
        must(plait_wait(&request));
        check_sums(data, RANKS, 0, MANY);
        free(data);
    }
}

JOB_TEST(test_waits_its_time_and_turns_true_in_the_end, RANKS)
{
    plait_request *request = NULL;
    int done = -1;

    if (rank != 0) {
        int64_t began_ns = clock_now_ns();

        must(plait_barrier(world, &request));
        must(plait_test(&request, 0, &done));
        rank_check(!done && request, "the barrier has ended without rank 0");
        must(plait_test(&request, 30, &done));
        rank_check(!done && request, "the barrier has ended without rank 0");
        rank_check(clock_now_ns() - began_ns >= 30 * MILLISECOND_NS, "it has not waited");
    }
    rank_barrier(RANKS);
    if (rank == 0)
        must(plait_barrier(world, &request));
    do
        must(plait_test(&request, rank == 1, &done));
    while (!done);
    rank_check(!request, "the request is still there");
    done = 0;
    must(plait_test(&request, 0, &done));
    rank_check(done, "a NULL request has not ended");
}

/* ---- Callbacks ---- */

enum {
    LINKS = 100
};

typedef struct chain {
    plait_comm *world;
    pthread_t caller;
    int32_t data;
    atomic_int ended;
} chain;

static void add_link(chain *self, plait_callback then)
{
    plait_request *request = NULL;

    self->data = number(plait_rank(self->world), (size_t)atomic_load(&self->ended));
    must(plait_allreduce(self->world, &self->data, &self->data, 1, PLAIT_INT32, PLAIT_SUM,
                         &request));
    must(plait_notify(&request, then, self));
    rank_check(!request, "the request is still there");
}

static void on_link(plait_status status, void *argument)
{
    chain *self = argument;

    must(status);
    rank_check(!pthread_equal(pthread_self(), self->caller), "it runs on the caller's thread");
    check_sums(&self->data, plait_size(self->world), (size_t)atomic_load(&self->ended), 1);
    must_fail(plait_finalize(self->world), PLAIT_ERROR_ARGUMENT, "callback");
    if (atomic_fetch_add(&self->ended, 1) + 1 < LINKS)
        add_link(self, on_link);
}

JOB_TEST(a_callback_may_start_the_next_call_but_not_finalize, RANKS)
{
    chain calls = {world, .caller = pthread_self()};

    add_link(&calls, on_link);
    await_count(&calls.ended, LINKS);
}

JOB_TEST(callbacks_run_while_the_caller_is_blocked, RANKS)
{
    chain calls = {.caller = pthread_self()};

    must(plait_split(world, 0, 0, &calls.world));
    add_link(&calls, on_link);
    if (rank == 0)
        await_count(&calls.ended, LINKS);
    must(plait_barrier(world, NULL));
    await_count(&calls.ended, LINKS);
    must(plait_finalize(calls.world));
}

static void count_success(plait_status status, void *counter)
{
    must(status);
    atomic_fetch_add((atomic_int *)counter, 1);
}

JOB_TEST(each_callback_comes_once_also_for_a_request_that_has_ended, RANKS)
{
    plait_request *requests[50];
    plait_comm *twin = NULL;
    atomic_int calls = 0;

    must(plait_split(world, 0, 0, &twin));
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        must(plait_barrier(twin, &requests[i]));
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (i == COUNT_OF(requests) / 2)
            must(plait_barrier(twin, NULL));
        must(plait_notify(&requests[i], count_success, &calls));
    }
    must(plait_finalize(twin));
    rank_check(atomic_load(&calls) == (int)COUNT_OF(requests), "%d came", atomic_load(&calls));
}

static void count_abort(plait_status status, void *counter)
{
    must_fail(status, PLAIT_ERROR_ABORTED, named(0));
    atomic_fetch_add((atomic_int *)counter, 1);
}

JOB_TEST(a_callback_can_read_the_error, 2)
{
    plait_request *request = NULL;
    atomic_int calls = 0;
    int32_t data = 0;

    must(plait_recv(world, &data, 1, PLAIT_INT32, 1 - rank, 0, NULL, &request));
    must(plait_notify(&request, count_abort, &calls));
    rank_barrier(2);
    if (rank == 0)
        must(plait_abort(world));
    await_count(&calls, 1);
    rank_check(!*plait_last_error(), "this thread has the error too: %s", plait_last_error());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(many_requests_may_be_in_flight_and_awaited_in_any_order),
        OVER_BOTH(requests_progress_with_no_call),
        OVER_BOTH(test_waits_its_time_and_turns_true_in_the_end),
        OVER_BOTH(a_callback_may_start_the_next_call_but_not_finalize),
        OVER_BOTH(callbacks_run_while_the_caller_is_blocked),
        OVER_BOTH(each_callback_comes_once_also_for_a_request_that_has_ended),
        OVER_BOTH(a_callback_can_read_the_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
