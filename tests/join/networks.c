/* Ranks on hosts in network namespaces, wired in the ways that trip up other libraries. */
#include <stdlib.h>

#include "io/join/route.h"
#include "io/join/sockets.h"
#include "join/mesh.h"
#include "support/check.h"

enum {
    HOSTS = 3
};

static int make_hosts(void **state)
{
    *state = hosts_create(HOSTS);
    return 0;
}

static int free_hosts(void **state)
{
    hosts_free(*state);
    return 0;
}

static hosts *cluster(void **state)
{
    if (!*state)
        skip();
    return *state;
}

static void on_all(const hosts *all, const char *command)
{
    for (int host = 0; host < HOSTS; host++)
        assert_true(hosts_shell(all, host, "N=%d; %s", host + 1, command));
}

static void run(const hosts *all, int count, const char *const *environment, rank_body body,
                const void *argument)
{
    ranks_plan plan = {count, .hosts = all, .environment = environment};

    assert_true(ranks_run(&plan, body, (void *)argument));
}

/* Each connection between hosts must have a far end whose text starts as given. */
static int connect_through(int rank, void *start)
{
    mesh all;

    mesh_join(&all, NULL);
    mesh_connect_all(&all);
    for (int other = 0; other < all.size; other++) {
        int host = other * HOSTS / all.size;

        rank_check(job_host(all.job, other) == host, "rank %d is misplaced", other);
        rank_check(job_host_name(all.job, other)[4] == '0' + host, "rank %d is misnamed", other);
        if (host != job_host(all.job, rank))
            rank_check_contains(mesh_peer_text(&all, other), (char *)start);
    }
    mesh_leave(&all);
    return 0;
}

TEST(the_masters_name_may_resolve_to_127_0_1_1_on_its_own_host)
{
    hosts *all = cluster(state);

    hosts_set_names(all, 0, "127.0.0.1 localhost\n127.0.1.1 host0\n");
    run(all, 6, ENVIRONMENT("MASTER_ADDR=host0"), connect_through, "198.18.0.");
}

static int skip_bridge(int rank, void *unused)
{
    const address *chosen[CARD_ADDRESSES_MAX];
    mesh all;

    (void)unused;
    mesh_join(&all, NULL);

    const card *next = mesh_card(&all, (rank + 1) % HOSTS);

    rank_check(next->address_count == 3, "%zu addresses", next->address_count);
    rank_check(route_choose(mesh_card(&all, rank), next, chosen) == 1, "the bridge is a candidate");
    rank_check(!strcmp(chosen[0]->nic, "eth0") && chosen[0]->prefix_bits == 24, "not eth0's /24");
    mesh_connect_all(&all);
    mesh_leave(&all);
    return 0;
}

static const char add_docker0[] = "ip link add name docker0 up type veth peer name inside; "
                                  "ip link set inside up; ip address add 172.17.0.1/16 dev docker0";

TEST(a_container_bridge_with_one_address_everywhere_is_skipped)
{
    on_all(cluster(state), add_docker0);
    run(*state, 3, NULL, skip_bridge, NULL);
}

/* Only rank 0 dials, and only rank 1. */
static int dial_next(int rank, void *start)
{
    mesh all;

    mesh_join(&all, NULL);
    if (rank == 0)
        connector_dial(all.connector, 1);
    mesh_await(&all, rank < 2);
    rank_check(!all.failure.status, "%s", all.failure.text);
    if (rank == 0)
        rank_check_contains(mesh_peer_text(&all, 1), (char *)start);
    rank_barrier(all.size);
    mesh_leave(&all);
    return 0;
}

TEST(an_address_that_leads_nowhere_only_delays_the_next)
{
    on_all(cluster(state), "ip address flush dev eth0; ip address add 198.19.0.$N/24 dev eth0; "
                           "ip address add 198.18.0.$N/24 dev eth0; "
                           "nft 'table ip wall { chain input { type filter hook input priority 0; "
                           "ip daddr 198.19.0.0/24 drop; }; }'");
    run(*state, 3, NULL, dial_next, "198.18.0.2:");
}

TEST(ipv6_alone_is_enough)
{
    on_all(cluster(state),
           "ip -4 address flush dev eth0; ip address add fd00::$N/64 dev eth0 nodad");
    run(*state, 3, ENVIRONMENT("MASTER_ADDR=fd00::1"), connect_through, "[fd00::");
}

static int find_common_family(int rank, void *unused)
{
    mesh all;

    (void)unused;
    mesh_join(&all, NULL);
    if (rank == 0) {
        connector_dial(all.connector, 1);
        connector_dial(all.connector, 2);
        mesh_await(&all, 2);
        rank_check_contains(mesh_peer_text(&all, 1), "198.18.0.2:");
        rank_check_contains(mesh_peer_text(&all, 2), "[fd00::3]:");
    } else {
        mesh_await(&all, 1);

        const char *text = mesh_fail_to_dial(&all, 3 - rank);

        rank_check_contains(text, "for lack of a common network");
        rank_check_contains(text, "rank 1 (host1) has 198.18.0.2");
        rank_check_contains(text, "rank 2 (host2) has fd00::3");
    }
    rank_barrier(3);
    mesh_leave(&all);
    return 0;
}

TEST(mixed_families_use_the_one_in_common)
{
    hosts *all = cluster(state);

    assert_true(hosts_shell(all, 0, "ip address add fd00::1/64 dev eth0 nodad"));
    assert_true(hosts_shell(
        all, 2, "ip -4 address flush dev eth0; ip address add fd00::3/64 dev eth0 nodad"));
    for (int host = 0; host < HOSTS; host++)
        hosts_set_names(all, host, "198.18.0.1 host0\nfd00::1 host0\n");
    run(all, 3, ENVIRONMENT("MASTER_ADDR=host0"), find_common_family, NULL);
}

/* ---- A firewall that admits ten ports ---- */

static const char add_firewall[] =
    "nft 'table inet wall { chain input { type filter hook input priority 0; "
    "iifname eth0 tcp flags & (syn | ack) == syn tcp dport != 20000-20009 drop; }; }'";

TEST(ten_ports_are_enough_with_plait_ports)
{
    on_all(cluster(state), add_firewall);
    run(*state, 6, ENVIRONMENT("PLAIT_PORTS=20000-20009"), mesh_body, NULL);
    run(*state, 27, ENVIRONMENT("PLAIT_PORTS=20000-20009", "MASTER_PORT=20003"), mesh_body, NULL);
}

static int meet_firewall(int rank, void *unused)
{
    (void)unused;
    if (rank == 0)
        mesh_fail_to_join(NULL, PLAIT_ERROR_TIMEOUT, "ranks 1 and 2 did not join", "port 29501");
    else
        mesh_fail_to_join(NULL, PLAIT_ERROR_TIMEOUT, "198.18.0.1:29501 (timed out)", "PLAIT_PORTS");
    return 0;
}

static int dial_firewall(int rank, void *unused)
{
    mesh all;

    (void)unused;
    mesh_join(&all, NULL);
    if (rank == 0) {
        const char *text = mesh_fail_to_dial(&all, 2);
        fault expected;

        fault_write(&expected, PLAIT_OK,
                    "rank 2 (host2) cannot be reached at 198.18.0.3:%u (timed out); open "
                    "PLAIT_PORTS in its firewall",
                    mesh_card(&all, 2)->port);
        rank_check_contains(text, expected.text);
    }
    rank_barrier(3);
    mesh_leave(&all);
    return 0;
}

TEST(without_plait_ports_the_address_and_port_are_named)
{
    on_all(cluster(state), add_firewall);
    run(*state, 3, ENVIRONMENT("MASTER_PORT=29500", "PLAIT_TIMEOUT=200ms"), meet_firewall, NULL);
    run(*state, 3, ENVIRONMENT("MASTER_PORT=20000", "PLAIT_PEER_TIMEOUT=200ms"), dial_firewall,
        NULL);
}

/* ---- Starts that cannot work ---- */

typedef struct refusal {
    plait_status status;
    const char *part, *other_part;
} refusal;

static int be_refused(int rank, void *argument)
{
    const refusal *expected = argument;

    (void)rank;
    mesh_fail_to_join(NULL, expected->status, expected->part, expected->other_part);
    return 0;
}

TEST(settings_that_cannot_work_are_named_at_the_start)
{
    hosts *all = cluster(state);

    run(all, 3, ENVIRONMENT("PLAIT_TRANSPORTS=shm"), be_refused,
        &(refusal){PLAIT_ERROR_ARGUMENT, "rank 0 (host0) and rank 1 (host1)", "add tcp"});
    run(all, 6, ENVIRONMENT("PLAIT_PORTS=20000-20001"), be_refused,
        &(refusal){PLAIT_ERROR_SYSTEM, "(host0) found no TCP port", "PLAIT_PORTS"});
    run(all, 2, ENVIRONMENT("PLAIT_IFACES=ib0"), be_refused,
        &(refusal){PLAIT_ERROR_ARGUMENT, "PLAIT_IFACES: \"ib0\"", "lo, eth0 (198.18.0."});
    run(all, 1,
        ENVIRONMENT("RANK=1", "WORLD_SIZE=2", "MASTER_ADDR=nowhere", "PLAIT_PEER_TIMEOUT=1ms"),
        be_refused, &(refusal){PLAIT_ERROR_ARGUMENT, "MASTER_ADDR", "cannot resolve \"nowhere\""});
}

static int claim_rank(int process, void *claimed)
{
    fault expected;

    if (process == 2)
        rank_setenv("RANK", "%d", *(int *)claimed);
    fault_write(&expected, PLAIT_OK, "one on host%d", *(int *)claimed);
    rank_barrier(3);
    mesh_fail_to_join(NULL, PLAIT_ERROR_MISMATCH, expected.text, "one on host2");
    return 0;
}

TEST(a_duplicate_rank_is_named_with_both_hosts)
{
    run(cluster(state), 3, ENVIRONMENT("PLAIT_TIMEOUT=700ms"), claim_rank, &(int){1});
    run(*state, 3, ENVIRONMENT("PLAIT_TIMEOUT=700ms"), claim_rank, &(int){0});
}

/* ---- Choosing NICs ---- */

static int publish(int rank, void *expected)
{
    fault nics = {0};
    mesh all;

    mesh_join(&all, NULL);
    for (size_t i = 0; i < mesh_card(&all, rank)->address_count; i++)
        fault_append(&nics, "%s%s", i ? " " : "", mesh_card(&all, rank)->addresses[i].nic);
    rank_check(strcmp(nics.text, expected) == 0, "published %s", nics.text);
    mesh_leave(&all);
    return 0;
}

TEST(plait_ifaces_takes_names_prefixes_and_exclusions)
{
    on_all(cluster(state), "ip link add name eth10 type veth peer name eth1; "
                           "ip address add 198.18.1.$N/24 dev eth1; ip link set eth1 up; "
                           "ip address add 198.18.10.$N/24 dev eth10; ip link set eth10 up");
    run(*state, 2, ENVIRONMENT("PLAIT_IFACES=eth1"), publish, "lo eth1");
    run(*state, 2, ENVIRONMENT("PLAIT_IFACES=eth"), publish, "lo eth0 eth1 eth10");
    run(*state, 2, ENVIRONMENT("PLAIT_IFACES=^eth0,eth1"), publish, "lo eth10");
}

static int listen_on_loopback(int rank, void *unused)
{
    address outside;
    mesh pair;

    (void)unused;
    mesh_join(&pair, NULL);
    address_parse("198.18.0.1", &outside);

    endpoint at = endpoint_at(&outside, mesh_card(&pair, rank)->port);
    int fd = socket_listen(&at);

    rank_check(fd >= 0, "the rank listens on eth0 too");
    mesh_connect_all(&pair);
    rank_check_contains(mesh_peer_text(&pair, 1 - rank), "127.0.0.1:");
    mesh_leave(&pair);
    return 0;
}

TEST(ranks_known_to_be_local_use_loopback_alone)
{
    static const char *const reasons[] = {"LOCAL_WORLD_SIZE=2", "PLAIT_IFACES=lo",
                                          "MASTER_ADDR=127.0.0.1"};

    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        ranks_plan plan = {2, .hosts = cluster(state), .host_of = (int[]){0, 0},
                           .environment = ENVIRONMENT("PLAIT_TRANSPORTS=tcp", reasons[i])};

        assert_true(ranks_run(&plan, listen_on_loopback, NULL));
    }
}

TEST(one_host_with_shared_memory_needs_no_port_for_data)
{
    ranks_plan plan = {4, .hosts = cluster(state), .host_of = (int[]){0, 0, 0, 0},
                       .environment = ENVIRONMENT("PLAIT_PORTS=20000")};

    assert_true(ranks_run(&plan, mesh_body, NULL));
}

static int buffer_two_segments(int rank, void *unused)
{
    const int loopback_segment_bytes = 65536;
    int bytes = 0;
    mesh pair;

    (void)unused;
    mesh_join(&pair, NULL);
    mesh_connect_all(&pair);
    getsockopt(pair.fds[1 - rank], SOL_SOCKET, SO_SNDBUF, &bytes, &(socklen_t){sizeof bytes});
    rank_check(bytes > 2 * loopback_segment_bytes, "the send buffer has %d bytes", bytes);
    mesh_leave(&pair);
    return 0;
}

TEST(loopback_has_room_for_several_segments_whatever_tcp_wmem_says)
{
    ranks_plan plan = {2, .hosts = cluster(state), .host_of = (const int[]){0, 0},
                       .environment = ENVIRONMENT("PLAIT_TRANSPORTS=tcp")};

    assert_true(hosts_shell(plan.hosts, 0, "echo 4096 16384 65536 >/proc/sys/net/ipv4/tcp_wmem"));
    assert_true(ranks_run(&plan, buffer_two_segments, NULL));
}

#define ON_HOSTS(test) cmocka_unit_test_setup_teardown(test, make_hosts, free_hosts)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_HOSTS(the_masters_name_may_resolve_to_127_0_1_1_on_its_own_host),
        ON_HOSTS(a_container_bridge_with_one_address_everywhere_is_skipped),
        ON_HOSTS(an_address_that_leads_nowhere_only_delays_the_next),
        ON_HOSTS(ipv6_alone_is_enough),
        ON_HOSTS(mixed_families_use_the_one_in_common),
        ON_HOSTS(ten_ports_are_enough_with_plait_ports),
        ON_HOSTS(without_plait_ports_the_address_and_port_are_named),
        ON_HOSTS(settings_that_cannot_work_are_named_at_the_start),
        ON_HOSTS(a_duplicate_rank_is_named_with_both_hosts),
        ON_HOSTS(plait_ifaces_takes_names_prefixes_and_exclusions),
        ON_HOSTS(ranks_known_to_be_local_use_loopback_alone),
        ON_HOSTS(one_host_with_shared_memory_needs_no_port_for_data),
        ON_HOSTS(loopback_has_room_for_several_segments_whatever_tcp_wmem_says),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
