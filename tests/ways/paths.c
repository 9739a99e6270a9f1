/* Hosts that share several networks use them all, and go on when some fail. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ways/wiring.h"

#define ONE_SUBNET "000011112222"
/* Elements: enough for every planner to use every link. */
#define BULK (2 * MIB)

enum {
    NICS = 4
};

static int fill_all_nics(int rank, void *unused)
{
    /* On a busy machine NICs back up, and extra paths would be counted too. */
    rank_setenv("PLAIT_PATHS", "1");

    plait_comm *world = join();

    (void)rank, (void)unused;
    must(try_allreduce(world, BULK));
    must(plait_barrier(world, NULL));
    /* An even share is a third of the buffer. */
    for (int nic = 0; nic < NICS; nic++) {
        traffic seen = traffic_of("nic%d", nic);

        rank_check(MIN(seen.received_bytes, seen.sent_bytes) > BULK * sizeof(int32_t) / 4,
                   "nic%d has received %ju bytes and sent %ju", nic, (uintmax_t)seen.received_bytes,
                   (uintmax_t)seen.sent_bytes);
    }
    /* All ranks have dialed at once, and those that lost may still be hanging up. */
    while (connections(world, -1, false) != 2 * NICS)
        usleep(1000);
    rank_barrier(3);
    return leave(world);
}

TEST(four_nics_in_four_subnets_all_carry_data)
{
    run_on(FOUR_SUBNETS, (ranks_plan){0}, fill_all_nics, NULL);
}

static void create_with_exact_arp(const char *nics, wiring *out)
{
    wiring_create(nics, out);
    wiring_tune(out, "ipv4/conf/all/arp_ignore", "1");
    wiring_tune(out, "ipv4/conf/all/arp_announce", "2");
}

/* No host has a routing rule, so the table would send everything through nic0. */
TEST(four_nics_in_one_subnet_all_carry_data)
{
    wiring made;

    create_with_exact_arp(ONE_SUBNET, &made);
    wiring_run(&made, (ranks_plan){0}, fill_all_nics, NULL);
    wiring_free(&made);
}

TEST(four_nics_in_one_ipv6_subnet_all_carry_data)
{
    run_on(":" ONE_SUBNET, (ranks_plan){0}, fill_all_nics, NULL);
}

/* Leaves so many of the two hosts as if the other's NICs had answered ARP for each other. */
static int reduce_after_wrong_arp(int rank, void *misled)
{
    int other = 1 - rank;

    shell("for i in 0 1; do ip link set nic$i address 02:00:00:00:0%d:0$i; done", rank);
    keep_warnings();

    plait_comm *world = join();

    rank_barrier(2);
    if (rank < *(int *)misled)
        shell("for i in 0 1; do for j in 0 1; do ip neighbour replace 198.18.1.$((%d + j)) "
              "dev nic$i lladdr 02:00:00:00:0%d:0$((1 - j)); done; done",
              2 * other + 1, other);
    rank_barrier(2);
    connections(world, -1, true);
    must(try_allreduce(world, BULK));
    if (rank == 1 && *(int *)misled == 1)
        rank_check_contains(warnings(), "arp_ignore");
    return leave(world);
}

TEST(packets_that_come_in_on_the_wrong_nic_do_not_stop_the_job)
{
    for (int misled = 1; misled <= 2; misled++) {
        wiring made;

        create_with_exact_arp("0011", &made);
        wiring_run(&made, (ranks_plan){0}, reduce_after_wrong_arp, &misled);
        wiring_free(&made);
    }
}

/* ---- Ways that fail ---- */

typedef struct firewall {
    const char *verdict, *warning;
} firewall;

static int reduce_behind_firewall(int rank, void *argument)
{
    const firewall *wall = argument;

    keep_warnings();

    plait_comm *world = join();

    shell("nft 'add table inet wall; add chain inet wall in { type filter hook input priority "
          "0; }; add rule inet wall in tcp flags == syn %s'",
          wall->verdict);
    rank_barrier(2);
    must(try_allreduce(world, BULK));
    rank_check_contains(warnings(), wall->warning);
    rank_check_contains(warnings(), rank ? "over host1/nic" : "over host0/nic");
    return leave(world);
}

TEST(the_chunks_of_a_way_that_cannot_be_opened_take_another)
{
    wiring made;

    wiring_create("01 01 01", &made);
    wiring_run(&made, (ranks_plan){0}, reduce_behind_firewall,
               &(firewall){"reject with tcp reset", "cannot be opened"});
    for (int host = 0; host < 2; host++)
        assert_true(hosts_shell(made.machines, host, "nft flush ruleset"));
    wiring_run(&made, (ranks_plan){0}, reduce_behind_firewall,
               &(firewall){"drop", "is slow to open"});
    wiring_free(&made);
}

/* Resets a subnet's connections, once a share of a call's data has come. */
static void reduce_through_reset(plait_comm *world, const char *nic, int subnet)
{
    int32_t *data = numbers(plait_rank(world), 4 * BULK);
    uint64_t before = traffic_of("%s", nic).received_bytes;
    plait_request *request = NULL;

    must(plait_allreduce(world, data, data, 4 * BULK, PLAIT_INT32, PLAIT_SUM, &request));
    if (plait_rank(world) == 0) {
        await_traffic(nic, before + MIB);
        rank_check(connections(world, subnet, true), "there is no connection to reset");
    }
    must(plait_wait(&request));
    check_sums(data, plait_size(world), 0, 4 * BULK);
    free(data);
    must(plait_barrier(world, NULL));
}

static int suffer_resets(int rank, void *unused)
{
    (void)unused;
    keep_warnings();

    plait_comm *world = join();

    reduce_through_reset(world, "nic1", 1);
    reduce_through_reset(world, "nic1", -1);
    must(try_allreduce(world, BULK));
    rank_check_contains(warnings(), rank ? "host1/nic1 - host0/nic1 has broken"
                                         : "host0/nic1 - host1/nic1 has broken");
    return leave(world);
}

TEST(paths_that_are_reset_in_mid_transfer_lose_nothing)
{
    run_on("01 01 01", (ranks_plan){0}, suffer_resets, NULL);
}

static int lose_a_peer(int rank, void *in_transfer)
{
    plait_comm *world = join();
    int32_t *data = numbers(rank, 8 * BULK);
    plait_request *request = NULL;

    must(try_allreduce(world, BULK));
    rank_barrier(3);
    if (rank == 2 && *(bool *)in_transfer) {
        uint64_t before = traffic_of("nic0").received_bytes;

        must(plait_allreduce(world, data, data, 8 * BULK, PLAIT_INT32, PLAIT_SUM, &request));
        await_traffic("nic0", before + 256 * KIB);
    }
    if (rank == 2)
        raise(SIGKILL);

    plait_status status =
        plait_allreduce(world, data, data, 8 * BULK, PLAIT_INT32, PLAIT_SUM, NULL);

    must_fail(status ? status : plait_barrier(world, NULL), PLAIT_ERROR_PEER,
              "rank 2 (host2) has died");
    free(data);
    return leave(world);
}

TEST(a_death_is_seen_without_a_timeout)
{
    ranks_plan killing = {.signals = (int[]){0, 0, SIGKILL}};
    wiring made;

    wiring_create(FOUR_SUBNETS, &made);
    wiring_run(&made, killing, lose_a_peer, &(bool){false});
    wiring_run(&made, killing, lose_a_peer, &(bool){true});
    wiring_free(&made);
}

static int die_beside_a_silent_way(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    shell("nft 'table inet wall { chain in { type filter hook input priority 0; "
          "iifname nic2 tcp flags == syn drop; }; }'");
    rank_barrier(2);
    must(try_allreduce(world, BULK));
    rank_barrier(2);
    if (rank == 1) {
        /* As when it dies with bytes unread: a hang-up would tell more than a reset. */
        for (int fd = 0; fd < DESCRIPTORS_SEARCHED; fd++)
            setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        raise(SIGKILL);
    }
    must_fail(plait_barrier(world, NULL), PLAIT_ERROR_PEER, "rank 1 (host1)");
    return leave(world);
}

TEST(a_way_that_is_silent_does_not_hide_a_death)
{
    ranks_plan killing = {.signals = (int[]){0, SIGKILL}};

    run_on("01 01 01", killing, die_beside_a_silent_way, NULL);
}

/* ---- Resources ---- */

static void limit_descriptors(rlim_t hard)
{
    closefrom(STDERR_FILENO + 1);
    rank_check(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){hard, hard}), "cannot set the limit");
}

/* This is ample for one connection to each rank. */
static int learn_the_need(int rank, void *needed)
{
    plait_comm *world = NULL;

    limit_descriptors(40);
    must_fail(plait_init(NULL, &world), PLAIT_ERROR_SYSTEM, " needs ", "the limit is 40");
    if (rank == 0)
        *(rlim_t *)needed = strtoul(strstr(plait_last_error(), " needs ") + 7, NULL, 10);
    return 0;
}

static int work_with_the_need(int rank, void *needed)
{
    (void)rank;
    limit_descriptors(*(rlim_t *)needed);

    plait_comm *world = join();

    must(try_allreduce(world, BULK));
    exchange_with_all(world, MANY);
    return leave(world);
}

TEST(the_descriptors_that_ways_need_are_named_and_suffice)
{
    wiring made;

    wiring_create("01234 01234 01234 01234 01234 01234", &made);

    rlim_t *needed = ranks_share(sizeof *needed);

    wiring_run(&made, (ranks_plan){0}, learn_the_need, needed);
    wiring_run(&made, (ranks_plan){0}, work_with_the_need, needed);
    ranks_unshare(needed, sizeof *needed);
    wiring_free(&made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(four_nics_in_four_subnets_all_carry_data),
        cmocka_unit_test(four_nics_in_one_subnet_all_carry_data),
        cmocka_unit_test(four_nics_in_one_ipv6_subnet_all_carry_data),
        cmocka_unit_test(packets_that_come_in_on_the_wrong_nic_do_not_stop_the_job),
        cmocka_unit_test(the_chunks_of_a_way_that_cannot_be_opened_take_another),
        cmocka_unit_test(paths_that_are_reset_in_mid_transfer_lose_nothing),
        cmocka_unit_test(a_death_is_seen_without_a_timeout),
        cmocka_unit_test(a_way_that_is_silent_does_not_hide_a_death),
        cmocka_unit_test(the_descriptors_that_ways_need_are_named_and_suffice),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
