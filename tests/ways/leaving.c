/* Finalizing, where paths are many and ranks relay for each other. */
#include <signal.h>
#include <unistd.h>

#include "ways/wiring.h"

static atomic_int *stage;

static int share_stage(void **state)
{
    (void)state;
    stage = ranks_share(sizeof *stage);
    return 0;
}

static int unshare_stage(void **state)
{
    (void)state;
    ranks_unshare(stage, sizeof *stage);
    return 0;
}

/* Small calls return before their frames have arrived. */
static int leave_at_once(int rank, void *unused)
{
    (void)unused;
    keep_warnings();
    for (int round = 0; round < 3; round++) {
        plait_comm *world = join();
        int32_t *data = numbers(rank, FEW);

        must(try_allreduce(world, MANY));
        for (int i = 0; i < 20; i++)
            must(plait_broadcast(world, data, data, FEW, PLAIT_INT32, round, NULL));
        check_numbers(data, round, 0, FEW);
        free(data);
        leave(world);
    }
    rank_check(!*warnings(), "%s", warnings());
    return 0;
}

TEST(an_orderly_end_loses_no_frame_and_raises_no_warning)
{
    run_on(FOUR_SUBNETS, (ranks_plan){0}, leave_at_once, NULL);
    run_on("01 12 23 30", (ranks_plan){0}, leave_at_once, NULL);
}

/* Once a receive from a rank fails, that rank has said goodbye. */
static void await_goodbye(plait_comm *world, int rank)
{
    plait_comm *pair = pair_of(world, plait_rank(world), rank);
    int32_t unused = 0;

    must_fail(plait_recv(pair, &unused, 1, PLAIT_INT32, 1, 0, NULL, NULL), PLAIT_ERROR_PEER,
              "has finalized");
    must(plait_finalize(pair));
}

/* Ranks 0 to 2 send to rank 7, once all that lie between have finalized. */
static int send_late(int rank, void *unused)
{
    plait_comm *world = join(), *late = NULL;
    int32_t *data = numbers(rank, MANY), *all = allocate(4 * MANY, sizeof *all);

    (void)unused;
    for (int other = 3; rank == 2 && other < 7; other++)
        await_goodbye(world, other);
    if (rank == 2)
        atomic_store(stage, 1);
    if (rank < 3 || rank == 7) {
        must(plait_subgroup(world, (int[]){0, 1, 2, 7}, 4, &late));
        await_count(stage, 1);
        must(plait_gather(late, data, all, MANY, PLAIT_INT32, 3, NULL));
    }
    for (int from = 0; rank == 7 && from < 3; from++)
        check_numbers(all + (size_t)from * MANY, from, 0, MANY);
    free(all);
    free(data);
    must(plait_finalize(late));
    return leave(world);
}

/* On eight hosts, the barrier at the start does not bring all ranks together. */
TEST(ranks_that_have_finalized_still_relay_for_new_circuits)
{
    run_on("01 12 23 34 45 56 67", (ranks_plan){0}, send_late, NULL);
}

/* Rank 1 leaves for good from between ranks 0 and 2, which have a circuit through it. */
static int lose_the_relay(int rank, void *error)
{
    plait_comm *world = join(), *pair = pair_of(world, 0, 2);

    if (pair)
        must(try_allreduce(pair, MANY));
    rank_barrier(plait_size(world));
    if (rank == 1) {
        must(plait_set_timeout(world, 200));
        plait_finalize(world);
        atomic_store(stage, 1);
        return 0;
    }
    if (pair) {
        await_count(stage, 1);
        if (error)
            must_fail(try_allreduce(pair, MANY), PLAIT_ERROR_PEER, error, "no other way");
        else
            must(try_allreduce(pair, MANY));
    }
    must(plait_finalize(pair));
    return leave(world);
}

TEST(a_subgroup_goes_around_a_relay_that_has_left)
{
    run_on(RING_OF_5, (ranks_plan){0}, lose_the_relay, NULL);
}

TEST(a_subgroup_with_no_other_way_names_the_relay_that_has_left)
{
    run_on(LINE_OF_3, (ranks_plan){0}, lose_the_relay, "its relay, rank 1 (host1)");
}

static int outlive_a_death(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    rank_barrier(plait_size(world));
    if (rank == 3)
        raise(SIGKILL);
    return leave(world);
}

TEST(relays_do_not_wait_for_the_dead)
{
    run_on(LINE_OF_5, (ranks_plan){.signals = (int[5]){[3] = SIGKILL}}, outlive_a_death, NULL);
}

static int outlive_a_power_cut(int rank, void *victim)
{
    rank_setenv("PLAIT_PEER_TIMEOUT", "3s");

    plait_comm *world = join();

    exchange_with_all(world, FEW);
    rank_barrier(plait_size(world));
    if (rank == *(int *)victim) {
        shell("ip address flush to 198.18.0.0/16");
        atomic_store(stage, rank + 1);
        raise(SIGKILL);
    }
    await_count(stage, *(int *)victim + 1);
    /* It fails in those ranks whose last frames were for or through the victim. */
    plait_finalize(world);
    return 0;
}

/* Rank 1 is the root of the tree, so the silence is first above a relay, and then below one. */
TEST(relays_do_not_wait_for_a_host_that_has_lost_power)
{
    for (int victim = 1; victim <= 3; victim += 2) {
        int signals[4] = {0};

        signals[victim] = SIGKILL;
        run_on("01 12 23", (ranks_plan){.signals = signals}, outlive_a_power_cut, &victim);
    }
}

static int leave_after_abort(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    rank_barrier(plait_size(world));
    if (rank == 1) {
        must(plait_abort(world));
        leave(world);
        atomic_store(stage, 1);
        return 0;
    }
    must_fail(plait_barrier(world, NULL), PLAIT_ERROR_ABORTED, "rank 1 (host1) has aborted");
    await_count(stage, 1);
    return leave(world);
}

TEST(after_a_failure_a_relay_does_not_wait_for_the_others)
{
    run_on(LINE_OF_3, (ranks_plan){0}, leave_after_abort, NULL);
}

static int leave_alone(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    if (rank == 1) {
        must(plait_set_timeout(world, 3000));
        leave(world);
        atomic_store(stage, 1);
        return 0;
    }
    await_count(stage, 1);
    return leave(world);
}

TEST(a_relay_whose_time_is_up_leaves_without_an_error)
{
    run_on(LINE_OF_3, (ranks_plan){0}, leave_alone, NULL);
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, share_stage, unshare_stage)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STAGED(an_orderly_end_loses_no_frame_and_raises_no_warning),
        STAGED(ranks_that_have_finalized_still_relay_for_new_circuits),
        STAGED(a_subgroup_goes_around_a_relay_that_has_left),
        STAGED(a_subgroup_with_no_other_way_names_the_relay_that_has_left),
        STAGED(relays_do_not_wait_for_the_dead),
        STAGED(relays_do_not_wait_for_a_host_that_has_lost_power),
        STAGED(after_a_failure_a_relay_does_not_wait_for_the_others),
        STAGED(a_relay_whose_time_is_up_leaves_without_an_error),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
