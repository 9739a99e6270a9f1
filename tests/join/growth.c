/* Ranks that join a running job on hosts in network namespaces. */
#include "jobs/growing.h"
#include "ways/wiring.h"

#define TWO_RAILS "012 012"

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

static plait_comm *lose(plait_comm *comm, int victim)
{
    int size = plait_size(comm);

    /* Once it has ended on the victim, it ends well on all. */
    must(plait_barrier(comm, NULL));
    if (plait_job_rank(comm, plait_rank(comm)) == victim)
        raise(SIGKILL);
    return shrink_to(comm, size - 1);
}

/* The last of the processes takes the victim's place. It gets the fabric from the job. */
static plait_comm *restart(int rank, int size, int victim, const char *contacts)
{
    if (rank < size) {
        plait_comm *world = lose(start_elastic(size), victim);

        atomic_store(stage, 1);
        return grow_to(world, size);
    }
    await_count(stage, 1);
    rank_setenv("PLAIT_FABRIC", "%s", "");
    return join_late(contacts);
}

static void check_both_nics_are_used(plait_comm *comm)
{
    uint64_t before[] = {traffic_of("nic0").sent_bytes, traffic_of("nic1").sent_bytes};

    must(try_allreduce(comm, MANY));
    must(plait_barrier(comm, NULL));
    for (int nic = 0; nic < 2; nic++) {
        uint64_t sent = traffic_of("nic%d", nic).sent_bytes - before[nic];

        rank_check(sent > MANY * sizeof(int32_t) / 8, "nic%d has sent %ju bytes", nic,
                   (uintmax_t)sent);
    }
}

/* The first host that it is given has no rank any more. */
static int restart_rank_0(int rank, void *unused)
{
    plait_comm *world = restart(rank, 3, 0, "host0,host2");

    (void)unused;
    check_members(world, "123");
    check_both_nics_are_used(world);
    return leave(world);
}

TEST(a_rank_restarted_on_rails_uses_both)
{
    static const int host_of[] = {0, 1, 2, 0}, signals[4] = {SIGKILL};

    run_on(TWO_RAILS, (ranks_plan){4, .host_of = host_of, .signals = signals}, restart_rank_0,
           NULL);
}

static int restart_in_the_middle(int rank, void *unused)
{
    plait_comm *world = restart(rank, 9, 4, "host8");

    (void)unused;
    check_members(world, "012356789");
    check_both_nics_are_used(world);
    return leave(world);
}

TEST(a_rank_restarted_on_a_bcube_uses_both_levels)
{
    static const int host_of[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 4}, signals[10] = {[4] = SIGKILL};

    run_on(BCUBE, (ranks_plan){10, .host_of = host_of, .signals = signals}, restart_in_the_middle,
           NULL);
}

/* In the end hosts 0 and 2 have no way to each other but through the restarted rank. */
static int restart_and_relay(int rank, void *unused)
{
    plait_comm *world = restart(rank, 4, 1, "host0");

    (void)unused;
    check_members(world, "0234");
    world = lose(world, 3);
    check_members(world, "024");
    return leave(world);
}

TEST(a_restarted_rank_relays_for_the_others)
{
    static const int host_of[] = {0, 1, 2, 3, 1}, signals[5] = {[1] = SIGKILL, [3] = SIGKILL};

    run_on("01 12 23 30", (ranks_plan){5, .host_of = host_of, .signals = signals},
           restart_and_relay, NULL);
}

/* The job's fabric has only the hosts of its first ranks. */
static int come_from_elsewhere(int rank, void *unused)
{
    plait_comm *world = grow_to(rank < 2 ? start_elastic(2) : join_late("host1"), 5);

    (void)unused;
    check_members(world, "01234");
    return leave(world);
}

TEST(ranks_join_from_a_host_outside_the_fabric_and_from_one_within)
{
    static const int host_of[] = {0, 1, 2, 2, 0};

    run_on(TWO_RAILS, (ranks_plan){5, .host_of = host_of}, come_from_elsewhere, NULL);
}

/* ---- One link a host ---- */

static void run_on_two_hosts(const char *rules, ranks_plan plan, rank_body body)
{
    hosts *all = hosts_create(2);

    if (!all)
        skip();
    for (int host = 0; rules && host < 2; host++)
        assert_true(hosts_shell(all, host, "%s", rules));
    plan.hosts = all;
    run_job(NULL, plan, body, NULL);
    hosts_free(all);
}

/* The last comes through loopback, and must still listen where the other host can reach it. */
static int spread_from_one(int rank, void *unused)
{
    plait_comm *world = rank ? NULL : start_elastic(1);

    (void)unused;
    if (rank < 2) {
        world = grow_to(world ? world : join_late("no-such-host,host0"), 2);
        atomic_store(stage, 1);
    } else {
        await_count(stage, 1);
        rank_setenv("PLAIT_IFACES", "lo");
        aim_at("localhost");
        must_fail(plait_init(NULL, &world), PLAIT_ERROR_MISMATCH, "a new rank (host0)",
                  "rank 1 (host1) could reach it", "PLAIT_IFACES");
        rank_setenv("PLAIT_IFACES", "eth0");
    }
    world = grow_to(world ? world : join_late("localhost"), 3);
    check_members(world, "012");
    return leave(world);
}

TEST(a_job_of_one_spreads_to_other_hosts)
{
    static const int host_of[] = {0, 1, 0};

    run_on_two_hosts(NULL, (ranks_plan){3, .host_of = host_of}, spread_from_one);
}

TEST(it_does_so_behind_a_firewall_too)
{
    static const int host_of[] = {0, 1, 0};

    run_on_two_hosts("nft 'add table inet t; add chain inet t c { type filter hook input priority "
                     "0; }; add rule inet t c iifname eth0 tcp flags == syn tcp dport != "
                     "20000-20004 drop'",
                     (ranks_plan){3, ENVIRONMENT("PLAIT_PORTS=20000-20004"), .host_of = host_of},
                     spread_from_one);
}

static int knock_in_vain(int rank, void *unused)
{
    plait_comm *local = NULL, *other = NULL;

    (void)unused;
    for (int round = 0; round < 2; round++) {
        rank_setenv("MASTER_ADDR", round ? "host0" : "localhost");
        local = rank ? NULL : start_elastic(1);
        rank_barrier(2);
        if (rank) {
            aim_at("host0");
            rank_setenv("PLAIT_TIMEOUT", round ? "off" : "200ms");
        }
        if (rank && round)
            must_fail(plait_init(NULL, &other), PLAIT_ERROR_ARGUMENT, "a new rank (host1)",
                      "PLAIT_TRANSPORTS is shm");
        else if (rank)
            must_fail(plait_init(NULL, &other), PLAIT_ERROR_TIMEOUT, "found no job");
        rank_barrier(2);
        leave(local);
    }
    return 0;
}

TEST(a_job_on_loopback_or_without_tcp_is_closed_to_other_hosts)
{
    run_on_two_hosts(NULL, (ranks_plan){2, .environment = ENVIRONMENT("PLAIT_TRANSPORTS=shm")},
                     knock_in_vain);
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, share_stage, unshare_stage)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STAGED(a_rank_restarted_on_rails_uses_both),
        STAGED(a_rank_restarted_on_a_bcube_uses_both_levels),
        STAGED(a_restarted_rank_relays_for_the_others),
        STAGED(ranks_join_from_a_host_outside_the_fabric_and_from_one_within),
        STAGED(a_job_of_one_spreads_to_other_hosts),
        STAGED(it_does_so_behind_a_firewall_too),
        STAGED(a_job_on_loopback_or_without_tcp_is_closed_to_other_hosts),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
