/* Ranks that die, stop, dawdle, abort or leave. The others learn which, and nothing hangs. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "jobs/jobs.h"

enum {
    RANKS = 4,
    VICTIM = 2,
    /* Longer than a call waits before it sends its signature. */
    PROBED_US = 700000,
};

static const int victim_is_killed[RANKS] = {[VICTIM] = SIGKILL};

/* The survivors leave together, or one might name another that has just left. */
static int leave_with_survivors(plait_comm *world)
{
    rank_barrier(RANKS - 1);
    return leave(world);
}

/* Returns once every rank has come out of plait_init, which the fault would otherwise hit. */
static plait_comm *join_all(atomic_int *joined)
{
    plait_comm *world = join();

    atomic_fetch_add(joined, 1);
    await_count(joined, RANKS);
    return world;
}

static void run_with_victim(void **state, const char *setting, rank_body body)
{
    atomic_int *joined = ranks_share(sizeof *joined);

    run_job(state,
            (ranks_plan){RANKS, .environment = ENVIRONMENT(setting), .signals = victim_is_killed},
            body, joined);
    ranks_unshare(joined, sizeof *joined);
}

static int die_in_mid_transfer(int rank, void *joined)
{
    plait_comm *world = join_all(joined), *rest = NULL;
    plait_status status = PLAIT_OK;

    for (int call = 0; status == PLAIT_OK; call++) {
        if (rank == VICTIM && call == 3) {
            int32_t *data = numbers(rank, MANY);
            plait_request *request = NULL;

            must(plait_allreduce(world, data, data, MANY, PLAIT_INT32, PLAIT_SUM, &request));
            raise(SIGKILL);
            free(data);
        }
        status = try_allreduce(world, MANY);
    }
    must_fail(status, PLAIT_ERROR_PEER, named(VICTIM), "died");
    must_fail(plait_barrier(world, NULL), PLAIT_ERROR_PEER, named(VICTIM));

    must(plait_subgroup(world, (int[]){0, 1, 3}, RANKS - 1, &rest));
    must(try_allreduce(rest, MANY));
    must(plait_finalize(rest));
    return leave_with_survivors(world);
}

TEST(a_killed_rank_is_named_and_the_rest_can_form_a_group)
{
    run_with_victim(state, NULL, die_in_mid_transfer);
}

static int die_before_sending(int rank, void *joined)
{
    plait_comm *world = join_all(joined);
    int32_t data = 0;

    if (rank == VICTIM)
        raise(SIGKILL);
    must_fail(
        plait_recv(world, &data, 1, PLAIT_INT32, rank ? PLAIT_ANY_RANK : VICTIM, 0, NULL, NULL),
        PLAIT_ERROR_PEER, named(VICTIM));
    return leave_with_survivors(world);
}

TEST(receives_do_not_wait_for_a_killed_rank)
{
    run_with_victim(state, NULL, die_before_sending);
}

static int stop_for_good(int rank, void *joined)
{
    plait_comm *world = join_all(joined);

    if (rank == VICTIM)
        raise(SIGSTOP);
    must_fail(try_allreduce(world, MANY), PLAIT_ERROR_PEER, named(VICTIM), "stopped");
    return leave_with_survivors(world);
}

TEST(a_stopped_rank_is_named_at_the_peer_timeout)
{
    run_with_victim(state, "PLAIT_PEER_TIMEOUT=3s", stop_for_good);
}

static int dawdle(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    if (rank == VICTIM)
        usleep(4500000);
    must(try_allreduce(world, MANY));
    return leave(world);
}

TEST(a_busy_rank_outlasts_the_peer_timeout)
{
    run_job(state, (ranks_plan){RANKS, .environment = ENVIRONMENT("PLAIT_PEER_TIMEOUT=3s")}, dawdle,
            NULL);
}

JOB_TEST(a_timeout_names_the_rank_that_did_not_call, RANKS)
{
    int32_t data = 0;

    exchange_with_all(world, 1);
    must(plait_set_timeout(world, rank == VICTIM ? PLAIT_NO_TIMEOUT : 2000));
    rank_barrier(RANKS);
    must_fail(rank == VICTIM ? plait_recv(world, &data, 1, PLAIT_INT32, 0, 0, NULL, NULL)
                             : try_allreduce(world, FEW),
              PLAIT_ERROR_TIMEOUT, "timed out after 2", named(VICTIM), "did not make this call");
    must_fail(plait_barrier(world, NULL), PLAIT_ERROR_TIMEOUT, named(VICTIM));
}

JOB_TEST(a_receive_times_out_too, 2)
{
    int32_t data = 0;

    rank_barrier(2);
    must(plait_set_timeout(world, rank == 0 ? 50 : PLAIT_NO_TIMEOUT));
    must_fail(plait_recv(world, &data, 1, PLAIT_INT32, 1 - rank, 0, NULL, NULL),
              PLAIT_ERROR_TIMEOUT, "recv", named(0), named(1));
}

/* ---- plait_abort ---- */

JOB_TEST(an_abort_fails_present_and_later_calls_on_all_ranks, RANKS)
{
    int32_t *data = numbers(rank, MANY);
    plait_request *request = NULL;

    if (rank != VICTIM)
        must(plait_allreduce(world, data, data, MANY, PLAIT_INT32, PLAIT_SUM, &request));
    rank_barrier(RANKS);
    if (rank == VICTIM)
        must(plait_abort(world));
    else
        must_fail(plait_wait(&request), PLAIT_ERROR_ABORTED, named(VICTIM), "aborted");
    free(data);
    must_fail(plait_barrier(world, NULL), PLAIT_ERROR_ABORTED, named(VICTIM));
    rank_barrier(RANKS);
}

static void *abort_soon(void *comm)
{
    usleep(50000);
    must(plait_abort(comm));
    return NULL;
}

JOB_TEST(another_thread_can_abort_a_blocked_call, 2)
{
    pthread_t thread;
    int32_t data = 0;

    rank_barrier(2);
    if (rank == 0)
        rank_check(pthread_create(&thread, NULL, abort_soon, world) == 0, "no thread");
    must_fail(plait_recv(world, &data, 1, PLAIT_INT32, 1 - rank, 0, NULL, NULL),
              PLAIT_ERROR_ABORTED, named(0));
    if (rank == 0)
        pthread_join(thread, NULL);
}

/* In a job of this size most pairs have no connection yet, and a receive sends no frame that the
 * aborting rank could answer. */
enum {
    STRANGERS = 12
};

static void abort_pairs_with_rank_0(plait_comm *world, int rank)
{
    for (int other = 1; other < STRANGERS; other++) {
        plait_comm *pair = NULL;
        int32_t data = 0;

        if (rank != 0 && rank != other)
            continue;
        must(plait_subgroup(world, (int[]){0, other}, 2, &pair));
        if (rank == 0)
            must(plait_abort(pair));
        must_fail(plait_recv(pair, &data, 1, PLAIT_INT32, 0, 0, NULL, NULL), PLAIT_ERROR_ABORTED,
                  named(0));
        must(plait_finalize(pair));
    }
}

JOB_TEST(an_abort_reaches_members_that_have_never_met_and_spares_the_job, STRANGERS)
{
    abort_pairs_with_rank_0(world, rank);
    must(try_allreduce(world, FEW));
}

JOB_TEST(an_abort_reaches_them_although_its_rank_leaves_at_once, STRANGERS)
{
    abort_pairs_with_rank_0(world, rank);
}

/* ---- Leaving early ---- */

JOB_TEST(a_rank_that_finalizes_early_is_named, RANKS)
{
    exchange_with_all(world, 1);
    rank_barrier(RANKS);
    if (rank != VICTIM)
        must_fail(try_allreduce(world, MANY), PLAIT_ERROR_PEER, named(VICTIM), "finalized");
}

static void finalize_group_early(plait_comm *world, bool sending, useconds_t delay_us)
{
    plait_comm *pair = NULL;
    int32_t *data = numbers(0, MANY);

    must(plait_split(world, 0, 0, &pair));
    if (plait_rank(world) == 0)
        usleep(delay_us);
    else
        must_fail(sending ? plait_send(pair, data, MANY, PLAIT_INT32, 0, 0, NULL)
                          : plait_barrier(pair, NULL),
                  PLAIT_ERROR_PEER, named(0), "finalized");
    must(plait_finalize(pair));
    free(data);
    rank_barrier(2);
}

/* The delays let the waiting rank's last frame come before the group is finalized. */
JOB_TEST(so_is_one_that_finalizes_only_a_subgroup, 2)
{
    finalize_group_early(world, false, 0);
    finalize_group_early(world, false, PROBED_US);
    finalize_group_early(world, true, 0);
    finalize_group_early(world, true, 50000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(a_killed_rank_is_named_and_the_rest_can_form_a_group),
        OVER_BOTH(receives_do_not_wait_for_a_killed_rank),
        OVER_BOTH(a_stopped_rank_is_named_at_the_peer_timeout),
        OVER_BOTH(a_busy_rank_outlasts_the_peer_timeout),
        OVER_BOTH(a_timeout_names_the_rank_that_did_not_call),
        OVER_BOTH(a_receive_times_out_too),
        OVER_BOTH(an_abort_fails_present_and_later_calls_on_all_ranks),
        OVER_BOTH(another_thread_can_abort_a_blocked_call),
        OVER_BOTH(an_abort_reaches_members_that_have_never_met_and_spares_the_job),
        OVER_BOTH(an_abort_reaches_them_although_its_rank_leaves_at_once),
        OVER_BOTH(a_rank_that_finalizes_early_is_named),
        OVER_BOTH(so_is_one_that_finalizes_only_a_subgroup),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
