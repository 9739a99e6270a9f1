/* Connections that break in jobs with no choice of links. The next dial tells what that means. */
#include <signal.h>
#include <unistd.h>

#include "api/session.h"
#include "io/join/sockets.h"
#include "io/peers.h"
#include "ways/wiring.h"

#define BULK (2 * MIB)

static void run_on_two_hosts(rank_body body, void *argument)
{
    hosts *machines = hosts_create(2);

    if (!machines)
        skip();
    assert_true(ranks_run(
        &(ranks_plan){2, .hosts = machines,
                      .environment = ENVIRONMENT("PLAIT_TIMEOUT=off", "PLAIT_PEER_TIMEOUT=off")},
        body, argument));
    hosts_free(machines);
}

static int reset_again_and_again(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    for (int round = 0; round < 8; round++) {
        int32_t *data = numbers(rank, BULK);
        plait_request *request = NULL;

        must(plait_allreduce(world, data, data, BULK, PLAIT_INT32, PLAIT_SUM, &request));
        usleep(300 * (useconds_t)round);
        if (rank == round % plait_size(world))
            connections(world, -1, true);
        must(plait_wait(&request));
        check_sums(data, plait_size(world), 0, BULK);
        free(data);
    }
    must(plait_barrier(world, NULL));
    rank_check(statistic(world, "path_failovers"), "no connection has been reset");
    return leave(world);
}

TEST(a_pairs_only_connection_may_be_reset_any_number_of_times)
{
    run_job(state, (ranks_plan){.count = 3}, reset_again_and_again, NULL);
}

static int reset_unseen(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    must(try_allreduce(world, MANY));
    if (rank == 1)
        shell("nft 'table inet wall { chain in { type filter hook input priority 0; "
              "tcp flags & rst == rst drop; }; }'");
    rank_barrier(2);
    if (rank == 0)
        rank_check(connections(world, -1, true), "there is no connection to reset");
    /* Rank 1 sends nothing meanwhile, so it cannot find out by itself. */
    while (!statistic(world, "path_failovers"))
        usleep(1000);
    must(try_allreduce(world, MANY));
    return leave(world);
}

TEST(a_connection_that_only_one_end_has_given_up_is_replaced)
{
    run_on_two_hosts(reset_unseen, NULL);
}

static bool reset_busy_extra_path(plait_comm *world)
{
    bool found = false;

    comm_lock(world);
    list_each (each, &world->owner->net->streams, path, link) {
        if (each->number >= CONNECTION_FIRST_EXTRA && path_is_open(each) &&
            each->out.bulk_bytes > 0) {
            socket_reset(each->fd);
            found = true;
        }
    }
    comm_unlock(world);
    return found;
}

/* The accepting end never writes, so nothing else would tell it of a reset that was lost. */
static void check_that_extra_paths_are_probed(plait_comm *world)
{
    comm_lock(world);
    list_each (each, &world->owner->net->streams, path, link) {
        int probes = 0;

        getsockopt(each->fd, SOL_SOCKET, SO_KEEPALIVE, &probes, &(socklen_t){sizeof probes});
        rank_check(probes || each->number < CONNECTION_FIRST_EXTRA, "an extra path is not probed");
    }
    comm_unlock(world);
}

/* A backed-up NIC is given extra paths on trial, and so is bulk data beside latency traffic. */
static int reset_extra_paths(int rank, void *unused)
{
    plait_comm *world = join();
    bool found = false;

    (void)unused;
    shell("tc qdisc add dev eth0 root tbf rate 200mbit burst 64kb latency 50ms");
    while (!all_agree(world, found || rank == 1)) {
        int32_t *data = numbers(rank, BULK);
        plait_request *request = NULL;

        must(rank ? plait_recv(world, data, BULK, PLAIT_INT32, 0, 0, NULL, &request)
                  : plait_send(world, data, BULK, PLAIT_INT32, 1, 0, &request));
        for (int i = 0; !rank && i < 300 && !(found = reset_busy_extra_path(world)); i++)
            usleep(1000);
        must(plait_wait(&request));
        check_numbers(data, 0, 0, BULK);
        free(data);
        if (rank == 1)
            check_that_extra_paths_are_probed(world);
    }
    return leave(world);
}

TEST(an_extra_path_that_is_reset_in_mid_transfer_loses_nothing)
{
    run_on_two_hosts(reset_extra_paths, NULL);
}

static int lose_the_only_link(int rank, void *unused)
{
    plait_comm *world = join();
    int32_t *data = numbers(rank, BULK);
    plait_request *request = NULL;

    (void)unused;
    must(try_allreduce(world, FEW));
    rank_barrier(2);
    if (rank == 0)
        shell("ip link set eth0 down");
    rank_barrier(2);
    must(plait_allreduce(world, data, data, BULK, PLAIT_INT32, PLAIT_SUM, &request));
    if (rank == 0)
        shell("sleep 2; ip link set eth0 up");
    must(plait_wait(&request));
    check_sums(data, 2, 0, BULK);
    free(data);
    return leave(world);
}

TEST(the_only_link_may_be_out_for_two_seconds)
{
    run_on_two_hosts(lose_the_only_link, NULL);
}

/* Rank 1 stops with a receive open, so the message fills its window. */
static int stop_reading(int rank, void *shared)
{
    atomic_int *reader = shared;
    plait_comm *world = join();
    int32_t *data = numbers(rank, 8 * BULK);
    uint64_t before = traffic_of("eth0").received_bytes;
    plait_request *request = NULL;

    if (rank == 1)
        atomic_store(reader, getpid());
    rank_barrier(2);
    must(rank ? plait_recv(world, data, 8 * BULK, PLAIT_INT32, 0, 0, NULL, &request)
              : plait_send(world, data, 8 * BULK, PLAIT_INT32, 1, 0, &request));
    if (rank == 1) {
        await_traffic("eth0", before + 256 * KIB);
        raise(SIGSTOP);
    } else {
        await_stop(atomic_load(reader));
        usleep(1200000);
        kill(atomic_load(reader), SIGCONT);
    }
    must(plait_wait(&request));
    check_numbers(data, 0, 0, 8 * BULK);
    free(data);
    rank_check(!statistic(world, "path_failovers"), "the path has been given up");
    rank_barrier(2);
    return leave(world);
}

TEST(a_peer_that_stops_reading_is_not_taken_for_a_dead_link)
{
    atomic_int *reader = ranks_share(sizeof *reader);

    run_on_two_hosts(stop_reading, reader);
    ranks_unshare(reader, sizeof *reader);
}

/* ---- Fates ---- */

typedef struct parting {
    bool is_eviction;
    fate expected;
    plait_status status;
    const char *text;
} parting;

static int give_up_on_rank_1(int rank, void *argument)
{
    const parting *how = argument;
    plait_comm *world = join();
    engine *core = network_engine(world->owner->net);
    int32_t unused = 0;

    rank_barrier(2);
    if (rank == 0) {
        comm_lock(world);
        engine_exclude(core, 1, how->is_eviction);
        progress_hand_over(world->owner->driver);
        comm_unlock(world);
    } else {
        must_fail(plait_recv(world, &unused, 1, PLAIT_INT32, 0, 0, NULL, NULL), how->status,
                  named(0), how->text);
        comm_lock(world);
        rank_check(engine_fate(core, 0) == how->expected, "fate %d", engine_fate(core, 0));
        comm_unlock(world);
    }
    rank_barrier(2);
    return leave(world);
}

TEST(a_rank_that_has_been_given_up_does_not_take_the_other_for_dead)
{
    run_job(state, (ranks_plan){.count = 2}, give_up_on_rank_1,
            &(parting){false, FATE_ESTRANGED, PLAIT_ERROR_PEER, "has given this rank up"});
    run_job(state, (ranks_plan){.count = 2}, give_up_on_rank_1,
            &(parting){true, FATE_EVICTING, PLAIT_ERROR_EVICTED, "out of the job"});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER("tcp", a_pairs_only_connection_may_be_reset_any_number_of_times),
        cmocka_unit_test(a_connection_that_only_one_end_has_given_up_is_replaced),
        cmocka_unit_test(an_extra_path_that_is_reset_in_mid_transfer_loses_nothing),
        cmocka_unit_test(the_only_link_may_be_out_for_two_seconds),
        cmocka_unit_test(a_peer_that_stops_reading_is_not_taken_for_a_dead_link),
        OVER_BOTH(a_rank_that_has_been_given_up_does_not_take_the_other_for_dead),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
