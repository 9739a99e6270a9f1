/* The ranks that are left agree on who they are, and go on. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "jobs/jobs.h"

enum {
    RANKS = 5
};

typedef struct stage {
    atomic_int joined, step, pid;
    int victims[RANKS]; /* the signal that ends each, or 0 */
} stage;

static plait_comm *join_all(stage *shared, int count)
{
    plait_comm *world = join();

    atomic_fetch_add(&shared->joined, 1);
    await_count(&shared->joined, count);
    return world;
}

static void run_stage(void **state, int count, const stage *script, const char *const *environment,
                      rank_body body)
{
    stage *shared = ranks_share(sizeof *shared);

    memcpy(shared->victims, script->victims, sizeof shared->victims);
    run_job(state, (ranks_plan){count, .environment = environment, .signals = script->victims},
            body, shared);
    ranks_unshare(shared, sizeof *shared);
}

/* Finalizes the old group first, as programs will. */
static plait_comm *shrink(plait_comm *old)
{
    plait_comm *left = NULL;

    must(plait_shrink(old, &left));
    rank_check(plait_barrier(old, NULL) != PLAIT_OK, "the old group takes calls");
    must(plait_finalize(old));
    return left;
}

static void check_survivors(plait_comm *left, int rank, const stage *shared, int first_size)
{
    int count = 0;

    for (int i = 0; i < first_size; i++) {
        if (!shared->victims[i])
            rank_check(plait_job_rank(left, count++) == i, "rank %d is missing", i);
    }
    rank_check(plait_size(left) == count, "%d ranks are left, not %d", plait_size(left), count);
    rank_check(plait_job_rank(left, plait_rank(left)) == rank, "it has another's rank");
    rank_check(plait_job_rank(left, count) == -1, "a rank beyond the group has a number");
    must(try_allreduce(left, MANY));
    exchange_with_all(left, FEW);
    must(plait_barrier(left, NULL));
}

static int lose_victims(int rank, void *argument)
{
    stage *shared = argument;
    plait_comm *world = join_all(shared, RANKS);

    if (shared->victims[rank])
        raise(SIGKILL);
    must_fail(try_allreduce(world, MANY), PLAIT_ERROR_PEER, "rank");
    world = shrink(world);
    check_survivors(world, rank, shared, RANKS);
    return leave(world);
}

TEST(survivors_go_on_without_rank_0)
{
    run_stage(state, RANKS, &(stage){.victims = {SIGKILL}}, NULL, lose_victims);
}

/* Ranks that have exited count on neither side, so a minority may be all that is left. */
TEST(one_survivor_of_five_goes_on)
{
    run_stage(state, RANKS, &(stage){.victims = {SIGKILL, SIGKILL, SIGKILL, 0, SIGKILL}}, NULL,
              lose_victims);
}

static void *kill_when_all_shrink(void *argument)
{
    await_count(&((stage *)argument)->step, RANKS - 2);
    raise(SIGKILL);
    return NULL;
}

/* Rank 0 leads the agreement, which rank 4 holds up until that is dead. */
static int lose_the_leader(int rank, void *argument)
{
    stage *shared = argument;
    plait_comm *world = join_all(shared, RANKS);
    pthread_t killer;

    if (rank == 2)
        raise(SIGKILL);
    must_fail(try_allreduce(world, MANY), PLAIT_ERROR_PEER, "rank");
    if (rank == 0) {
        atomic_store(&shared->pid, getpid());
        rank_check(pthread_create(&killer, NULL, kill_when_all_shrink, shared) == 0, "no thread");
    }
    while (rank == 4 && (!atomic_load(&shared->pid) || kill(atomic_load(&shared->pid), 0) == 0))
        usleep(1000);
    atomic_fetch_add(&shared->step, 1);
    world = shrink(world);
    check_survivors(world, rank, shared, RANKS);
    return leave(world);
}

TEST(the_leader_may_die_during_a_shrink)
{
    run_stage(state, RANKS, &(stage){.victims = {SIGKILL, 0, SIGKILL}}, NULL, lose_the_leader);
}

static int keep_one_busy(int rank, void *argument)
{
    stage *shared = argument;
    plait_comm *world = join_all(shared, RANKS);

    if (shared->victims[rank])
        raise(SIGKILL);
    must_fail(try_allreduce(world, FEW), PLAIT_ERROR_PEER, "rank");
    if (rank == 0)
        usleep(3000000);
    world = shrink(world);
    check_survivors(world, rank, shared, RANKS);
    return leave(world);
}

TEST(a_busy_rank_is_waited_for_beyond_the_peer_timeout)
{
    run_stage(state, RANKS, &(stage){.victims = {[3] = SIGKILL}},
              ENVIRONMENT("PLAIT_PEER_TIMEOUT=2s"), keep_one_busy);
}

static int freeze_and_wake(int rank, void *argument)
{
    stage *shared = argument;
    plait_comm *world = join_all(shared, 3), *left = NULL;

    if (rank == 0) {
        atomic_store(&shared->pid, getpid());
        raise(SIGSTOP);
        rank_check(try_allreduce(world, MANY) != PLAIT_OK, "it has a sum");
        rank_check_contains(plait_last_error(), "out of the job");
        must_fail(plait_shrink(world, &left), PLAIT_ERROR_EVICTED, named(0), "out of the job");
        atomic_store(&shared->step, 1);
        return leave(world);
    }
    must_fail(try_allreduce(world, MANY), PLAIT_ERROR_PEER, named(0), "stopped");
    world = shrink(world);
    rank_check(plait_size(world) == 2, "%d ranks are left", plait_size(world));
    must(plait_barrier(world, NULL));
    kill(atomic_load(&shared->pid), SIGCONT);
    await_count(&shared->step, 1);
    must(try_allreduce(world, MANY));
    return leave(world);
}

TEST(a_frozen_rank_that_wakes_is_told_that_it_is_out)
{
    run_stage(state, 3, &(stage){0}, ENVIRONMENT("PLAIT_PEER_TIMEOUT=2s"), freeze_and_wake);
}

/* A stopped rank has not exited, and might be going on elsewhere. */
static int freeze_the_lower_of_two(int rank, void *argument)
{
    plait_comm *world = join_all(argument, 2), *left = NULL;

    if (rank == 0)
        raise(SIGSTOP);
    must_fail(try_allreduce(world, MANY), PLAIT_ERROR_PEER, named(0));
    must_fail(plait_shrink(world, &left), PLAIT_ERROR_NO_QUORUM, named(0));
    must_fail(plait_shrink(world, &left), PLAIT_ERROR_NO_QUORUM, named(0));
    rank_check(!left, "it got a group");
    return leave(world);
}

TEST(in_a_tie_the_higher_rank_has_no_quorum)
{
    run_stage(state, 2, &(stage){.victims = {SIGKILL}}, ENVIRONMENT("PLAIT_PEER_TIMEOUT=2s"),
              freeze_the_lower_of_two);
}

JOB_TEST(a_healthy_or_aborted_group_shrinks_to_itself, 3)
{
    plait_comm *pair = NULL, *same = NULL, *again = NULL;

    if (rank == 2)
        return;
    must(plait_subgroup(world, (int[]){1, 0}, 2, &pair));
    must(try_allreduce(pair, MANY));
    must(plait_shrink(pair, &same));
    must_fail(plait_barrier(pair, NULL), PLAIT_ERROR_ABORTED, "shrunk");
    must(plait_abort(same));
    must(plait_shrink(same, &again));
    rank_check(plait_job_rank(again, 0) == 1 && plait_size(again) == 2, "the ranks have changed");
    must(try_allreduce(again, MANY));
    must(plait_finalize(again));
    must(plait_finalize(same));
    must(plait_finalize(pair));
}

/* Each of the two is the only neighbour of some ranks in the schedule, and of others not at all. */
static int skip_and_stop(int rank, void *argument)
{
    enum {
        SKIPS = 1,
        STOPS = 3
    };
    stage *shared = argument;
    plait_comm *world = join_all(shared, RANKS);
    char absent[160], silent[160];

    if (rank == STOPS)
        raise(SIGSTOP);
    if (rank != SKIPS) {
        must(plait_set_timeout(world, 4000));
        snprintf(absent, sizeof absent, "for %s, which did not make this call", named(SKIPS));
        snprintf(silent, sizeof silent, "for %s, which does not answer, so it is stopped",
                 named(STOPS));
        must_fail(try_allreduce(world, MANY), PLAIT_ERROR_TIMEOUT, absent, silent);
    }
    rank_barrier(RANKS - 1);
    must(plait_set_timeout(world, 100));
    plait_finalize(world);
    return 0;
}

TEST(a_rank_that_skips_a_call_and_one_that_is_stopped_are_told_apart)
{
    run_stage(state, RANKS, &(stage){.victims = {[3] = SIGKILL}},
              ENVIRONMENT("PLAIT_ALGORITHM=ring"), skip_and_stop);
}

/* Rank 1 waits for rank 0 in a group that has lost nobody, and so would never come to shrink. */
static int wait_in_another_group(int rank, void *argument)
{
    plait_comm *world = join_all(argument, 3), *pair = NULL, *left = NULL;

    if (rank == 2)
        raise(SIGKILL);
    must(plait_subgroup(world, (int[]){0, 1}, 2, &pair));
    must_fail(try_allreduce(rank ? pair : world, MANY), PLAIT_ERROR_PEER, named(2));
    must(plait_shrink(world, &left));
    must_fail(plait_shrink(world, &left), PLAIT_ERROR_ARGUMENT, "pass the newest");
    must(try_allreduce(left, MANY));
    must(plait_finalize(left));
    must(plait_finalize(pair));
    return leave(world);
}

TEST(a_rank_that_waits_in_another_group_comes_to_shrink)
{
    run_stage(state, 3, &(stage){.victims = {[2] = SIGKILL}}, NULL, wait_in_another_group);
}

JOB_TEST(a_receive_from_a_rank_that_shrinks_ends, 2)
{
    plait_comm *left = NULL;

    if (rank == 1)
        must_fail(plait_recv(world, NULL, 0, PLAIT_INT32, 0, 0, NULL, NULL), PLAIT_ERROR_PEER,
                  named(0), "shrinking");
    must(plait_shrink(world, &left));
    must(try_allreduce(left, FEW));
    must(plait_finalize(left));
}

JOB_TEST(wrong_calls_are_refused, 1)
{
    plait_comm *left = NULL;

    must_fail(plait_shrink(NULL, &left), PLAIT_ERROR_ARGUMENT, "comm is NULL");
    must_fail(plait_shrink(world, NULL), PLAIT_ERROR_ARGUMENT, "survivors is NULL");
    rank_check(plait_job_rank(NULL, 0) == -1 && plait_job_rank(world, -1) == -1, "it has a number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(survivors_go_on_without_rank_0),
        OVER_BOTH(one_survivor_of_five_goes_on),
        OVER_BOTH(the_leader_may_die_during_a_shrink),
        OVER("tcp", a_busy_rank_is_waited_for_beyond_the_peer_timeout),
        OVER_BOTH(a_frozen_rank_that_wakes_is_told_that_it_is_out),
        OVER("tcp", in_a_tie_the_higher_rank_has_no_quorum),
        OVER_BOTH(a_healthy_or_aborted_group_shrinks_to_itself),
        OVER("tcp", a_rank_that_skips_a_call_and_one_that_is_stopped_are_told_apart),
        OVER("shm", a_rank_that_waits_in_another_group_comes_to_shrink),
        OVER("shm", a_receive_from_a_rank_that_shrinks_ends),
        OVER("shm", wrong_calls_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
