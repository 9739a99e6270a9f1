/* Hosts that share no network talk through others, whatever those do meanwhile. */
#include <netinet/tcp.h>
#include <signal.h>
#include <unistd.h>

#include "api/session.h"
#include "io/join/sockets.h"
#include "io/peers.h"
#include "jobs/usage.h"
#include "ways/requests.h"
#include "ways/wiring.h"

static void hear_from_any(plait_comm *world, int rank)
{
    int32_t *data = numbers(rank, MANY);
    unsigned heard = 1;

    if (rank)
        must(plait_send(world, data, MANY, PLAIT_INT32, 0, 7, NULL));
    for (int i = 1; !rank && i < plait_size(world); i++) {
        plait_envelope from;

        must(plait_recv(world, data, MANY, PLAIT_INT32, PLAIT_ANY_RANK, 7, &from, NULL));
        check_numbers(data, from.rank, 0, MANY);
        heard |= 1U << from.rank;
    }
    rank_check(rank || heard + 1 == 1U << plait_size(world), "it has heard from %#x", heard);
    free(data);
}

static int talk_to_all(int rank, void *unused)
{
    plait_comm *world = join();
    uint64_t before = traffic_of("eth0").sent_bytes;

    (void)unused;
    exchange_with_all(world, FEW);
    exchange_with_all(world, MANY);
    hear_from_any(world, rank);
    must(try_allreduce(world, MANY));
    rank_check(traffic_of("eth0").sent_bytes - before < 16 * KIB, "data has taken eth0");
    return leave(world);
}

/* With small buffers, relays often find no room for what they have to pass on. */
TEST(cables_with_a_subnet_each_need_no_forwarding)
{
    wiring made;

    wiring_create(LINE_OF_5, &made);
    wiring_run(&made, (ranks_plan){0}, talk_to_all, NULL);
    wiring_tune(&made, "ipv4/tcp_wmem", "4096 16384 32768");
    wiring_run(&made, (ranks_plan){.count = 10}, talk_to_all, NULL);
    wiring_free(&made);
}

static int relay_under_the_lock(int rank, void *unused)
{
    plait_comm *world = join(), *ends = NULL;
    bool between = rank == 3 || rank == 4;

    (void)unused;
    if (between)
        comm_lock(world);
    rank_barrier(plait_size(world));
    if (!between) {
        must(plait_subgroup(world, (int[]){0, 1, 2, 5, 6, 7}, 6, &ends));
        exchange_with_all(ends, MANY);
    }
    rank_barrier(plait_size(world));
    if (between)
        comm_unlock(world);
    must(plait_finalize(ends));
    return leave(world);
}

/* On eight hosts, the barrier at the start does not bring all ranks together. */
TEST(a_relay_makes_and_serves_circuits_while_its_rank_holds_the_lock)
{
    run_on("01 12 23 34 45 56 67", (ranks_plan){0}, relay_under_the_lock, NULL);
}

static int rest(int rank, void *relaying)
{
    plait_comm *world = join();

    shell("[ $(cat /proc/%d/task/*/comm | grep -c plait-relay) = %d ]", getpid(),
          *(unsigned *)relaying >> rank & 1);
    exchange_with_all(world, MANY);
    rank_barrier(plait_size(world));

    int64_t began_ns = usage_cpu_ns();

    usleep(500000);
    rank_check(usage_cpu_ns() - began_ns < 100 * MILLISECOND_NS, "it does not rest");
    rank_barrier(plait_size(world));
    return leave(world);
}

TEST(only_a_rank_that_can_relay_has_a_thread_for_it_and_that_rests)
{
    run_on(LINE_OF_3, (ranks_plan){.count = 6}, rest, &(unsigned){1 << 2 | 1 << 3});
    run_on("01 01", (ranks_plan){0}, rest, &(unsigned){0});
}

static void reset_circuits(plait_comm *world)
{
    comm_lock(world);
    list_each (each, &world->owner->net->streams, path, link) {
        if (each->is_relayed)
            socket_reset(each->fd);
    }
    comm_unlock(world);
}

/* The relay hears neither end's reset. The test brings its probes forward, but turns none on. */
static int abandon_a_circuit(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    exchange_with_all(world, FEW);
    if (rank == 1)
        shell("nft 'table inet wall { chain in { type filter hook input priority 0; "
              "tcp flags & rst == rst drop; }; }'");
    usleep(200000); /* for the last receipts, which would show up a reset when sent again */
    rank_barrier(3);

    int needed = connections(world, -1, false);

    rank_barrier(3);
    if (rank == 0)
        reset_circuits(world);
    while (rank != 1 && !statistic(world, "path_failovers"))
        usleep(1000);
    exchange_with_all(world, FEW);
    rank_barrier(3);
    if (rank == 1) {
        shell("nft flush ruleset");
        for (int fd = 0; fd < DESCRIPTORS_SEARCHED; fd++)
            setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){1}, sizeof(int));
        while (connections(world, -1, false) > needed)
            usleep(1000);
    }
    rank_barrier(3);
    return leave(world);
}

TEST(a_circuit_that_its_ends_have_given_up_unheard_is_freed)
{
    run_on(LINE_OF_3, (ranks_plan){0}, abandon_a_circuit, NULL);
}

/* ---- Deaths ---- */

typedef struct death {
    int victim;
    const char *error; /* NULL if ranks 0 and 2 must go on */
} death;

/* The victim dies while data passes between ranks 0 and 2. */
static int die_in_transfer(int rank, void *argument)
{
    const death *scene = argument;
    plait_comm *world = join(), *pair = pair_of(world, 0, 2);
    int32_t *data = numbers(rank / 2, 8 * MIB);
    uint64_t before = traffic_of("nic0").received_bytes;
    plait_request *request = NULL;

    rank_barrier(plait_size(world));
    if (pair)
        must(plait_allreduce(pair, data, data, 8 * MIB, PLAIT_INT32, PLAIT_SUM, &request));
    if (rank == scene->victim) {
        await_traffic("nic0", before + MIB);
        raise(SIGKILL);
    }
    if (pair) {
        plait_status status = plait_wait(&request);

        if (status == PLAIT_OK)
            check_sums(data, 2, 0, 8 * MIB);
        /* The victim may have been slow to die. */
        for (int i = 0; status == PLAIT_OK && (scene->error || i < 3); i++)
            status = try_allreduce(pair, MANY);
        if (scene->error)
            must_fail(status, PLAIT_ERROR_PEER, scene->error);
        else
            must(status);
    }
    free(data);
    must(plait_finalize(pair));
    return leave(world);
}

TEST(a_killed_relay_is_gone_around)
{
    run_on(RING_OF_5, (ranks_plan){.signals = (int[5]){[1] = SIGKILL}}, die_in_transfer,
           &(death){1, NULL});
}

TEST(a_killed_relay_without_a_detour_is_named)
{
    run_on(LINE_OF_3, (ranks_plan){.signals = (int[3]){[1] = SIGKILL}}, die_in_transfer,
           &(death){1, "its relay, rank 1 (host1)"});
}

TEST(a_killed_peer_is_not_taken_for_a_relay)
{
    run_on(RING_OF_5, (ranks_plan){.signals = (int[5]){[2] = SIGKILL}}, die_in_transfer,
           &(death){2, "rank 2 (host2) has died"});
}

static int lose_the_first_relay(int rank, void *unused)
{
    plait_comm *world = join(), *pair = pair_of(world, 0, 4), *survivors = NULL;

    (void)unused;
    if (pair)
        must(try_allreduce(pair, MANY));
    rank_barrier(6);
    if (rank == 2)
        raise(SIGKILL);
    while (pair && !all_agree(pair, statistic(world, "path_failovers")))
        continue;
    if (pair)
        must(try_allreduce(pair, MANY));
    must(plait_subgroup(world, (int[]){0, 1, 3, 4, 5}, 5, &survivors));
    must(plait_barrier(survivors, NULL));
    /* Rank 3 will stay only for open circuits, and after a second barrier all of them are. */
    must(plait_barrier(survivors, NULL));
    must(plait_finalize(survivors));
    must(plait_finalize(pair));
    return leave(world);
}

TEST(another_rank_of_its_host_takes_over_from_a_killed_relay)
{
    run_on(LINE_OF_3, (ranks_plan){6, .signals = (int[6]){[2] = SIGKILL}}, lose_the_first_relay,
           NULL);
}

/* Its kernel goes on acknowledging, so only the receipts from end to end can tell. */
static int freeze_the_relay(int rank, void *shared)
{
    atomic_int *process = shared;
    plait_comm *world = join(), *pair = pair_of(world, 0, 2);

    if (pair)
        must(try_allreduce(pair, MANY));
    if (rank == 1)
        atomic_store(process, getpid());
    rank_barrier(5);
    if (rank == 0) {
        kill(atomic_load(process), SIGSTOP);
        await_stop(atomic_load(process));
    }
    if (pair)
        must(try_allreduce(pair, MANY));
    if (rank == 0)
        kill(atomic_load(process), SIGCONT);
    rank_barrier(5);
    must(plait_finalize(pair));
    return leave(world);
}

TEST(a_frozen_relay_is_gone_around)
{
    wiring made;

    wiring_create(RING_OF_5, &made);

    atomic_int *process = ranks_share(sizeof *process);

    wiring_run(&made, (ranks_plan){0}, freeze_the_relay, process);
    ranks_unshare(process, sizeof *process);
    wiring_free(&made);
}

/* ---- Requests ---- */

static int make_requests(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    if (rank == 0) {
        ask_wrongly(world->owner->members);
        ask_too_much(world->owner->members);
    }
    exchange_with_all(world, MANY);
    return leave(world);
}

TEST(a_relay_makes_only_hops_of_the_fabric_and_only_so_many)
{
    run_on(LINE_OF_3, (ranks_plan){0}, make_requests, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cables_with_a_subnet_each_need_no_forwarding),
        cmocka_unit_test(a_relay_makes_and_serves_circuits_while_its_rank_holds_the_lock),
        cmocka_unit_test(only_a_rank_that_can_relay_has_a_thread_for_it_and_that_rests),
        cmocka_unit_test(a_circuit_that_its_ends_have_given_up_unheard_is_freed),
        cmocka_unit_test(a_killed_relay_is_gone_around),
        cmocka_unit_test(a_killed_relay_without_a_detour_is_named),
        cmocka_unit_test(a_killed_peer_is_not_taken_for_a_relay),
        cmocka_unit_test(another_rank_of_its_host_takes_over_from_a_killed_relay),
        cmocka_unit_test(a_frozen_relay_is_gone_around),
        cmocka_unit_test(a_relay_makes_only_hops_of_the_fabric_and_only_so_many),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
