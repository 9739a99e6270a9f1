/* Real ranks discover hosts in network namespaces, and all end with one fabric or one error. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/units.h"
#include "io/discover/listed.h"
#include "io/job.h"
#include "support/check.h"
#include "support/ranks.h"

enum {
    HOSTS = 3,
    SLOTS = 512,
};

/* What the ranks share: their results, and a store that is a log of writes. */
static struct shared {
    uint64_t digests[2 * HOSTS];
    atomic_int used;
    struct slot {
        atomic_bool ready;
        char key[64];
        size_t size;
        uint8_t value[4096];
    } slots[SLOTS];
} * shared;

typedef struct scene {
    bool through_store;
    /* For each host, a digit for each NIC that is plugged in, and ! if sockets are held to it;
     * NULL for no fabric. */
    const char *plugged;
    const char *error; /* a part of it, if the start must fail */
    int victim;        /* a rank that dies in discovery, or 0 */
} scene;

static plait_store_result store_set(void *dies, const char *key, const void *value, size_t size)
{
    int index = atomic_fetch_add(&shared->used, 1);

    rank_check(index < SLOTS && size <= sizeof shared->slots->value, "the store is full");
    if (dies && strstr(key, "/report/") && strcmp(strrchr(key, '/'), "/1") == 0)
        raise(SIGKILL);

    struct slot *slot = &shared->slots[index];

    snprintf(slot->key, sizeof slot->key, "%s", key);
    memcpy(slot->value, value, size);
    slot->size = size;
    atomic_store(&slot->ready, true);
    return PLAIT_STORE_OK;
}

static plait_store_result store_get(void *dies, const char *key, void *value, size_t capacity,
                                    size_t *size, int wait_ms)
{
    (void)dies;
    (void)wait_ms;
    for (const struct slot *it = shared->slots; it < shared->slots + SLOTS; it++) {
        if (atomic_load(&it->ready) && strcmp(it->key, key) == 0) {
            memcpy(value, it->value, MIN(it->size, capacity));
            *size = it->size;
            return PLAIT_STORE_OK;
        }
    }
    return PLAIT_STORE_ABSENT;
}

static void check_fabric(const job *joined, const char *expected)
{
    const fabric *graph = job_fabric(joined);
    fault plugged = {0};

    for (int rank = 0; rank < job_size(joined); rank += job_size(joined) / HOSTS) {
        const fabric_host *host = &graph->hosts[job_site(joined, rank)];

        rank_check(!strcmp(host->name, job_host_name(joined, rank)), "rank %d is misplaced", rank);
        fault_append(&plugged, rank ? " " : "");
        for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
            if (graph->nics[nic].link == FABRIC_NONE)
                continue;

            const char *device = job_nic_address(joined, nic)->nic;

            rank_check_contains(address_text(job_nic_address(joined, nic)),
                                graph->nics[nic].address);
            rank_check(!*device || !strcmp(device, graph->nics[nic].name), "held to %s", device);
            fault_append(&plugged, "%s%s", graph->nics[nic].name + strlen("eth"),
                         *device ? "!" : "");
        }
    }
    rank_check(strcmp(plugged.text, expected) == 0, "plugged in are %s", plugged.text);
    shared->digests[job_rank(joined)] = listed_digest(graph);
}

/* The victim of a start by address dies when it has waited a while for a probe that is dropped. */
static void die(int signal_number)
{
    (void)signal_number;
    raise(SIGKILL);
}

static int take_part(int rank, void *argument)
{
    const scene *expected = argument;
    plait_config config = PLAIT_CONFIG_INIT;
    bool dies = rank && rank == expected->victim;
    job *joined = NULL;
    settings options;
    fault why = {0};

    if (expected->through_store) {
        config.store = dies ? shared : NULL;
        config.store_set = store_set;
        config.store_get = store_get;
    } else if (expected->victim) {
        rank_barrier(HOSTS);
        signal(SIGALRM, die);
        alarm(dies);
    }
    if (!settings_read(environ, &options, &why))
        job_join(&config, &options, &joined, &why);
    rank_check(!joined == !!expected->error, "the start gave \"%s\"", joined ? "" : why.text);
    if (expected->error)
        rank_check_contains(why.text, expected->error);
    else
        rank_check(!job_fabric(joined) == !expected->plugged, "a fabric, or the lack of one");
    if (expected->plugged)
        check_fabric(joined, expected->plugged);
    job_free(joined);
    return 0;
}

static void run(const hosts *all, int count, const char *setting, scene expected)
{
    int signals[2 * HOSTS] = {0};
    ranks_plan plan = {count, ENVIRONMENT(setting), all, .signals = signals};

    signals[expected.victim] = expected.victim ? SIGKILL : 0;
    memset(shared, 0, sizeof *shared);
    assert_true(ranks_run(&plan, take_part, &expected));
    for (int rank = 1; rank < count; rank++)
        assert_int_equal(shared->digests[rank], shared->digests[0]);
}

static void on_all(const hosts *all, const char *command)
{
    for (int host = 0; host < HOSTS; host++)
        assert_true(hosts_shell(all, host, "N=%d; %s", host + 1, command));
}

/* Each host gets an eth1 without an address. Both NICs have one rate, so that neither is slow. */
static int make_hosts(void **state)
{
    hosts *all = *state = hosts_create(HOSTS);

    if (all)
        on_all(all, "for file in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$file; done; "
                    "ip link add name eth1 link eth0 up type macvlan; "
                    "tc qdisc add dev eth0 root tbf rate 100mbit burst 32k latency 50ms; "
                    "cd /proc/sys/net/ipv4/conf/all; echo 1 >arp_ignore; echo 2 >arp_announce");
    return 0;
}

static int free_hosts(void **state)
{
    hosts_free(*state);
    return 0;
}

static hosts *cluster(void **state, const char *command)
{
    if (!*state)
        skip();
    on_all(*state, command);
    return *state;
}

static const char second_subnet[] = "ip address add 198.18.1.$N/24 dev eth1";

static void drop_probes(const hosts *all, int host, const char *match)
{
    assert_true(hosts_shell(all, host,
                            "nft 'table inet wall { chain input { type filter hook input priority "
                            "0; %s tcp flags & (syn | ack) == syn drop; }; }'",
                            match));
}

TEST(all_ranks_get_one_fabric_by_address_and_through_a_store)
{
    hosts *all = cluster(state, second_subnet);

    run(all, 6, "PLAIT_TRANSPORTS=tcp", (scene){.plugged = "01 01 01"});
    run(all, 6, NULL, (scene){.through_store = true, .plugged = "01 01 01"});
    run(all, 3, "PLAIT_IFACES=eth1", (scene){0});
}

TEST(only_plait_ports_are_needed)
{
    hosts *all = cluster(state, second_subnet);

    for (int host = 0; host < HOSTS; host++)
        drop_probes(all, host, "tcp dport != 20000-20002");
    run(all, 6, "PLAIT_PORTS=20000-20002", (scene){.plugged = "01 01 01"});
}

TEST(a_network_may_have_either_family)
{
    run(cluster(state, "ip address add fd00::$N/64 dev eth1 nodad"), 3, NULL,
        (scene){.plugged = "01 01 01"});
}

TEST(a_nic_that_dials_out_but_lets_nobody_in_is_no_link)
{
    hosts *all = cluster(state, second_subnet);

    drop_probes(all, 1, "iifname eth1");
    run(all, 3, NULL, (scene){.plugged = "01 0 01"});
    drop_probes(all, 2, "iifname eth1");
    run(all, 3, NULL, (scene){0});
}

TEST(hosts_that_cannot_be_reached_fail_the_start_and_are_named)
{
    hosts *all = cluster(state, second_subnet);

    assert_true(hosts_shell(all, 2,
                            "ip link set eth1 down; ip link add name eth2 up type veth peer "
                            "name void; ip link set void up; ip address add 198.18.1.3/24 "
                            "dev eth2; ip address add 198.18.2.3/24 dev void"));
    run(all, 6, "PLAIT_IFACES=^eth0",
        (scene){.error = "rank 4 (host2) cannot be reached from rank 0 (host0) on any network"});
}

/* The others are left as if host 1's eth1 had been the first to answer ARP for its other NICs. */
TEST(nics_that_answer_arp_for_each_other_count_as_one)
{
    hosts *all = cluster(state, "ip link set eth1 address 02:00:00:00:00:0$N; "
                                "ip address add 198.18.0.10$N/24 dev eth1");

    run(all, 3, NULL, (scene){.plugged = "0!1! 0!1! 0!1!"});
    on_all(all, "echo 0 >/proc/sys/net/ipv4/conf/all/arp_ignore; "
                "ip link add name eth2 link eth0 up type macvlan; "
                "ip address add 198.18.2.$N/24 dev eth2");
    for (int host = 0; host < HOSTS; host += 2)
        assert_true(hosts_shell(all, host,
                                "for i in 0 1; do ip neighbour replace 198.18.0.2 dev eth$i lladdr "
                                "02:00:00:00:00:02; done; ip neighbour replace 198.18.2.2 dev eth2 "
                                "lladdr 02:00:00:00:00:02"));
    run(all, 3, NULL, (scene){.plugged = "02 02 02"});
}

TEST(a_nic_is_held_to_if_an_excluded_one_shares_its_subnet)
{
    hosts *all = cluster(state, second_subnet);

    on_all(all, "ip link add name eth2 link eth0 up type macvlan; "
                "ip address add 198.18.0.10$N/24 dev eth2");
    run(all, 3, "PLAIT_IFACES=^eth0", (scene){.plugged = "12! 12! 12!"});
}

/* Hosts 0 and 1 also share the subnet of eth1, and host 2 lies behind the gateway alone. */
TEST(nics_that_answer_across_subnets_are_one_network)
{
    hosts *all = cluster(state, "ip address flush dev eth0; "
                                "ip address add 198.18.$((4 * N - 4)).1/24 dev eth0; "
                                "ip route add 198.18.0.0/16 via 198.18.$((4 * N - 4)).254; "
                                "[ $N = 3 ] || ip address add 198.19.0.$N/24 dev eth1");

    assert_true(hosts_shell(all, HOSTS,
                            "echo 1 >/proc/sys/net/ipv4/ip_forward; for n in 0 4 8; do "
                            "ip address add 198.18.$n.254/24 dev switch; done"));
    run(all, 3, NULL, (scene){.plugged = "0!1 0!1 0!"});
}

/* Host 0 has IPv4 for host 1 and IPv6 for host 2, on one NIC. */
TEST(hosts_that_no_fabric_describes_start_without_one)
{
    hosts *all = cluster(state, "[ $N = 2 ] || ip address add fd00::$N/64 dev eth0 nodad; "
                                "[ $N != 1 ] || ip address add 198.19.0.1/24 dev eth1; "
                                "[ $N != 3 ] || ip -4 address flush dev eth0");

    run(all, 3, NULL, (scene){.through_store = true});
}

TEST(a_rank_that_dies_meanwhile_is_named)
{
    hosts *all = cluster(state, second_subnet);

    run(all, 3, "PLAIT_PEER_TIMEOUT=1s",
        (scene){.through_store = true, .victim = 1, .error = "rank 1 (host1) fell silent"});
    drop_probes(all, 1, "");
    run(all, 3, NULL, (scene){.victim = 2, .error = "rank 2 (host2) died or left"});
}

#define ON_HOSTS(test) cmocka_unit_test_setup_teardown(test, make_hosts, free_hosts)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_HOSTS(all_ranks_get_one_fabric_by_address_and_through_a_store),
        ON_HOSTS(only_plait_ports_are_needed),
        ON_HOSTS(a_network_may_have_either_family),
        ON_HOSTS(a_nic_that_dials_out_but_lets_nobody_in_is_no_link),
        ON_HOSTS(hosts_that_cannot_be_reached_fail_the_start_and_are_named),
        ON_HOSTS(nics_that_answer_arp_for_each_other_count_as_one),
        ON_HOSTS(a_nic_is_held_to_if_an_excluded_one_shares_its_subnet),
        ON_HOSTS(nics_that_answer_across_subnets_are_one_network),
        ON_HOSTS(hosts_that_no_fabric_describes_start_without_one),
        ON_HOSTS(a_rank_that_dies_meanwhile_is_named),
    };

    hosts_isolate();
    shared = ranks_share(sizeof *shared);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
