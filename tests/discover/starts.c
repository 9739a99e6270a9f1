/* Whole jobs start on networks that misbehave, and then work, warn or fail as they should. */
#include "ways/wiring.h"

typedef struct outlook {
    bool from_file;
    const char *warning; /* of rank 0, or NULL */
    const char *absent[3];
} outlook;

static int start_and_reduce(int rank, void *argument)
{
    const outlook *expected = argument;

    if (!expected->from_file)
        rank_setenv("PLAIT_FABRIC", "%s", "");
    keep_warnings();

    plait_comm *world = join();

    must(try_allreduce(world, 2 * MIB));
    if (rank == 0 && expected->warning)
        rank_check_contains(warnings(), expected->warning);
    for (const char *const *part = expected->absent; *part; part++)
        rank_check(!strstr(warnings(), *part), "%s", warnings());
    return leave(world);
}

/* All packets come in on nic0, as if it had been the first to answer ARP for nic1. */
TEST(subnets_on_one_switch_carry_data_without_the_sysctls)
{
    wiring made;

    wiring_create("012 012", &made);
    assert_true(hosts_shell(made.machines, 3,
                            "for i in 3 4 5; do ip link set link$i master switch0; done"));
    for (int host = 0; host < 3; host++)
        assert_true(hosts_shell(made.machines, host,
                                "ip link set nic0 address 02:00:00:00:00:0%d; for i in 1 2 3; do "
                                "for j in 0 1; do ip neighbour replace 198.18.$((j + 1)).$i "
                                "dev nic$j lladdr 02:00:00:00:00:0$i; done; done",
                                host + 1));
    wiring_run(&made, (ranks_plan){0}, start_and_reduce,
               &(outlook){.warning = "arp_ignore", .absent = {"the way to", "left out"}});
    wiring_run(&made, (ranks_plan){0}, start_and_reduce,
               &(outlook){.from_file = true, .absent = {"the way to"}});
    wiring_free(&made);
}

/* Two hosts have two cables, and drop some of what comes in on the second. */
static void run_with_loss(const char *family, const char *match, outlook expected)
{
    wiring made;

    wiring_create("01 01", &made);
    for (int host = 0; host < 2; host++)
        assert_true(hosts_shell(made.machines, host,
                                "nft 'table %s wall { chain in { type filter hook input priority "
                                "0; iifname nic1 %s drop; }; }'",
                                family, match));
    wiring_run(&made, (ranks_plan){0}, start_and_reduce, &expected);
    wiring_free(&made);
}

TEST(a_lost_arp_request_costs_no_nic)
{
    run_with_loss("arp", "numgen inc mod 1000 < 1", (outlook){.absent = {"left out", "ARP"}});
}

TEST(a_passing_loss_is_not_blamed_on_arp)
{
    run_with_loss("inet", "tcp flags == syn numgen inc mod 1000 < 2",
                  (outlook){.absent = {"left out", "ARP"}});
}

TEST(a_nic_that_stays_silent_or_gets_no_full_frames_is_named)
{
    outlook named = {.warning = "left out host1/nic1 (198.18.2.2)", .absent = {"/nic0"}};

    run_with_loss("inet", "", named);
    run_with_loss("inet", "meta length > 1000", named);
}

static int fail_to_start(int rank, void *unused)
{
    plait_comm *world = NULL;

    (void)unused;
    rank_setenv("PLAIT_FABRIC", "%s", "");
    rank_setenv("PLAIT_PEER_TIMEOUT", "3s");
    must_fail(plait_init(NULL, &world), PLAIT_ERROR_PEER,
              "init: ", rank < 2 ? "rank 2 (host2)" : "");
    return 0;
}

TEST(with_one_nic_a_host_that_cannot_be_reached_fails_the_start)
{
    wiring made;

    wiring_create("012", &made);
    assert_true(hosts_shell(made.machines, 3, "ip link set link2 nomaster"));
    wiring_run(&made, (ranks_plan){0}, fail_to_start, NULL);
    wiring_free(&made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subnets_on_one_switch_carry_data_without_the_sysctls),
        cmocka_unit_test(a_lost_arp_request_costs_no_nic),
        cmocka_unit_test(a_passing_loss_is_not_blamed_on_arp),
        cmocka_unit_test(a_nic_that_stays_silent_or_gets_no_full_frames_is_named),
        cmocka_unit_test(with_one_nic_a_host_that_cannot_be_reached_fails_the_start),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
