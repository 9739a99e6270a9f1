/* Ways between hosts, against a plain search, and the loads that they put on links. */
#include "fabric/routes.h"
#include "base/units.h"
#include "samples.h"
#include "support/seed.h"

enum {
    HOSTS_MAX = 32,
    ARCS_MAX = 256,
    UNREACHED = 1000,
};

static const bool none[ARCS_MAX];
static const obstacles nothing = {none, none};

typedef struct rig {
    fabric *graph;
    routes *all;
} rig;

static rig rig_open(fabric *graph)
{
    rig self = {.graph = graph};
    fault why;

    assert_ok(routes_create(graph, &self.all, &why), why);
    return self;
}

static void rig_close(rig self)
{
    routes_free(self.all);
    fabric_free(self.graph);
}

static void add_load(void *context, int arc, double share)
{
    double *loads = context;

    assert_true(arc < ARCS_MAX && loads[arc] == 0 && share > 0);
    loads[arc] = share;
}

static double hop_rate_bps(rig self, hop taken)
{
    double loads[ARCS_MAX] = {0}, rate_bps = RATE_MAX_BPS;

    routes_spread(self.all, taken, add_load, loads);
    for (int arc = 0; arc < 2 * self.graph->link_count; arc++)
        if (loads[arc] > 0)
            rate_bps = MIN(rate_bps, arc_rate_bps(self.graph, arc));
    return rate_bps;
}

typedef struct best {
    int hop_count;
    double rate_bps;
} best;

/* The fewest hops to each host, and the widest way of so many, over all pairs of NICs. */
static void search(rig self, int from, obstacles avoided, best *found)
{
    const fabric_nic *nics = self.graph->nics;

    for (int host = 0; host < self.graph->host_count; host++)
        found[host] = host == from ? (best){0, RATE_MAX_BPS} : (best){UNREACHED, 0};
    for (int round = 0; round < self.graph->host_count; round++) {
        for (int a = 0; a < self.graph->nic_count; a++) {
            if (found[nics[a].host].hop_count != round || (round && avoided.hosts[nics[a].host]))
                continue;
            for (int b = 0; b < self.graph->nic_count; b++) {
                best *far = &found[nics[b].host];

                if (nics[a].network != nics[b].network || far->hop_count <= round ||
                    avoided.nics[a] || avoided.nics[b])
                    continue;

                double rate_bps = hop_rate_bps(self, (hop){a, b});
                *far = (best){round + 1,
                              MAX(far->rate_bps, MIN(found[nics[a].host].rate_bps, rate_bps))};
            }
        }
    }
}

static void check_way(rig self, way it, int from, int to, obstacles avoided)
{
    const fabric_nic *nics = self.graph->nics;
    double rate_bps = RATE_MAX_BPS;

    for (int i = 0; i < it.hop_count; i++) {
        assert_int_equal(nics[it.hops[i].from].host, from);
        assert_int_equal(nics[it.hops[i].from].network, nics[it.hops[i].to].network);
        assert_true(!i || !avoided.hosts[from]);
        assert_false(avoided.nics[it.hops[i].from] || avoided.nics[it.hops[i].to]);
        from = nics[it.hops[i].to].host;

        double hop_bps = hop_rate_bps(self, it.hops[i]);
        rate_bps = MIN(rate_bps, hop_bps);
    }
    assert_int_equal(from, to);
    assert_true(it.rate_bps == rate_bps);
}

/* The other routes have been asked other things before. */
static void check_pair(rig self, routes *other, int a, int b, best expected)
{
    int count = routes_count(self.all, a, b);

    assert_in_range(count, 1, expected.hop_count > 1 ? 4 : WAYS_MAX);
    assert_int_equal(routes_count(other, b, a), count);
    for (int i = 0; i < count; i++) {
        way there = routes_way(self.all, a, b, i), back = routes_way(other, b, a, i);

        check_way(self, there, a, b, nothing);
        assert_int_equal(there.hop_count, expected.hop_count);
        assert_true(i ? there.rate_bps <= expected.rate_bps : there.rate_bps == expected.rate_bps);
        assert_int_equal(back.latency_ns, there.latency_ns);
        for (int j = 0; j < there.hop_count; j++) {
            assert_int_equal(there.hops[j].from, back.hops[back.hop_count - 1 - j].to);
            assert_int_equal(there.hops[j].to, back.hops[back.hop_count - 1 - j].from);
        }
    }
}

static void check_all_pairs(fabric *graph, uint64_t seed)
{
    rig self = rig_open(graph), other = rig_open(graph);
    best found[HOSTS_MAX] = {{0}}, around[HOSTS_MAX] = {{0}};
    bool relayed = false, hosts[HOSTS_MAX] = {0}, nics[ARCS_MAX] = {0};
    obstacles avoided = {hosts, nics};

    for (int a = 0; a < graph->host_count; a++) {
        for (int host = 0; host < graph->host_count; host++)
            hosts[host] = !seed_below(&seed, 4);
        for (int nic = 0; nic < graph->nic_count; nic++)
            nics[nic] = a % 2 && !seed_below(&seed, 6);
        search(self, a, nothing, found);
        search(self, a, avoided, around);
        assert_int_equal(routes_count(self.all, a, a), 0);
        for (int b = 0; b < graph->host_count; b++) {
            way detour;

            if (a == b)
                continue;
            check_pair(self, other.all, a, b, found[b]);
            relayed = relayed || found[b].hop_count > 1;
            assert_int_equal(routes_detour(other.all, a, b, &avoided, &detour),
                             around[b].hop_count != UNREACHED);
            if (around[b].hop_count != UNREACHED) {
                check_way(self, detour, a, b, avoided);
                assert_int_equal(detour.hop_count, around[b].hop_count);
            }
        }
    }
    assert_int_equal(routes_need_relays(self.all), relayed);
    routes_free(other.all);
    rig_close(self);
}

TEST(ways_are_shortest_widest_and_the_same_from_both_ends)
{
    static const char *const regular[] = {"rails:5@1G,2G",   "bcube:3x2x3@1G,2G,3G",
                                          "torus:5x4@2G,1G", "ring:3@1G",
                                          "fattree:4@1G",    "dragonfly:4x2x2@3G,2G,1G"};
    char text[64];

    for (size_t i = 0; i < COUNT_OF(regular); i++)
        check_all_pairs(sample_shuffled(sample(regular[i]), i), i);
    for (int seed = 0; seed < 150; seed++) {
        snprintf(text, sizeof text, "random:%dx%d@1G,2G,4G", seed, 2 + seed % 25);
        check_all_pairs(sample(text), (uint64_t)seed);
    }
}

/* From h0, in many orders of the fabric. add_load refuses an arc that comes twice. */
static void assert_disjoint(const char *text, int to, int count)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        char name[16];
        rig self = rig_open(sample_shuffled(sample(text), seed));
        double loads[ARCS_MAX] = {0};

        snprintf(name, sizeof name, "h%d", to);

        int a = fabric_find_host(self.graph, "h0"), b = fabric_find_host(self.graph, name);
        assert_int_equal(routes_count(self.all, a, b), count);
        for (int i = 0; i < count; i++) {
            way it = routes_way(self.all, a, b, i);

            for (int j = 0; j < it.hop_count; j++)
                routes_spread(self.all, it.hops[j], add_load, loads);
        }
        rig_close(self);
    }
}

TEST(relayed_ways_on_grids_share_no_link)
{
    assert_disjoint("ring:6@1G", 3, 2);
    assert_disjoint("ring:6@1G", 2, 1);
    assert_disjoint("bcube:3x3@1G", 4, 2);
    assert_disjoint("bcube:3x3x3@1G", 13, 3);
    assert_disjoint("torus:5x5@1G", 7, 2);
    assert_disjoint("torus:4x4@1G", 10, 4);
}

TEST(nics_on_one_network_pair_up_in_order)
{
    rig self = rig_open(
        sample("version: 1\nhosts: {a: [x, y, z], b: [x, y]}\nswitches: [s]\nlinks:\n"
               "- {between: [a/x, s], rate: 1G}\n- {between: [a/y, s], rate: 2G}\n"
               "- {between: [a/z, s], rate: 3G, latency: 1us}\n- {between: [b/x, s], rate: 9G}\n"
               "- {between: [b/y, s], rate: 9G}\n"));
    static const hop expected[] = {{2, 3}, {1, 4}, {0, 3}};

    assert_int_equal(routes_count(self.all, 0, 1), 3);
    for (int i = 0; i < 3; i++)
        assert_memory_equal(routes_way(self.all, 0, 1, i).hops, &expected[i], sizeof(hop));
    assert_int_equal(routes_way(self.all, 0, 1, 0).latency_ns, 6000);
    rig_close(self);

    self =
        rig_open(sample("rails:2@1G,2G,3G,4G,5G,6G,7G,8G,9G,10G,11G,12G,13G,14G,15G,16G,17G,1G"));
    assert_int_equal(routes_count(self.all, 0, 1), WAYS_MAX);
    for (int i = 0; i < WAYS_MAX; i++)
        assert_true(routes_way(self.all, 0, 1, i).rate_bps == (17 - i) * 1e9);
    rig_close(self);
}

TEST(first_ways_spread_over_equal_links)
{
    static const char *const texts[] = {"rails:64@1G,1G", "bcube:8x8@1G"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        rig self = rig_open(sample(texts[i]));
        int on_eth1 = 0;

        for (int a = 0; a < 64; a++)
            for (int b = a + 1; b < 64; b++)
                on_eth1 += routes_way(self.all, a, b, 0).hops[0].from % 2;
        assert_in_range(on_eth1, 900, 1116);
        rig_close(self);
    }
}

TEST(flows_on_average_load_links_as_the_spread_says)
{
    rig self = rig_open(sample("fattree:4@1G"));
    double spread[ARCS_MAX] = {0}, traced[ARCS_MAX] = {0}, total = 0;
    int quarters = 0;

    routes_spread(self.all, (hop){0, 15}, add_load, spread);
    for (uint64_t flow = 0; flow < 2000; flow++) {
        double loads[ARCS_MAX] = {0};

        routes_trace(self.all, (hop){0, 15}, flow, add_load, loads);
        for (int arc = 0; arc < ARCS_MAX; arc++)
            traced[arc] += loads[arc] / 2000;
    }
    for (int arc = 0; arc < ARCS_MAX; arc++) {
        assert_true(traced[arc] >= 0.85 * spread[arc] && traced[arc] <= 1.15 * spread[arc]);
        quarters += spread[arc] == 0.25;
        total += spread[arc];
    }
    assert_true(total == 6 && quarters == 8);
    assert_true(spread[nic_arc(self.graph, 0)] == 1 && spread[nic_arc(self.graph, 15) ^ 1] == 1);
    assert_int_equal(routes_way(self.all, 0, 15, 0).latency_ns, 6 * FABRIC_LATENCY_NS);
    rig_close(self);
}

static void sum_arcs(void *context, int arc, double share)
{
    *(double *)context += arc * share;
}

/* One set has no memory left to keep answers in, once it has been asked about every goal. */
TEST(answers_are_the_same_past_the_bound_on_memory)
{
    static const char *const texts[] = {"bcube:80x80@1G", "leafspine:2000x1x1@1G"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        rig full = rig_open(sample(texts[i])), fresh = rig_open(full.graph);
        int hosts = full.graph->host_count;

        for (int b = 1; b < hosts; b++)
            assert_true(routes_count(full.all, 0, b) > 0);
        for (int b = hosts - 20; b < hosts; b++) {
            way one = routes_way(full.all, 1, b, 0), other = routes_way(fresh.all, 1, b, 0);
            double sums[2] = {0};

            assert_int_equal(one.hop_count, other.hop_count);
            assert_memory_equal(one.hops, other.hops, (size_t)one.hop_count * sizeof(hop));
            routes_spread(full.all, one.hops[0], sum_arcs, &sums[0]);
            routes_spread(fresh.all, one.hops[0], sum_arcs, &sums[1]);
            assert_true(sums[0] == sums[1]);
        }
        routes_free(fresh.all);
        rig_close(full);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ways_are_shortest_widest_and_the_same_from_both_ends),
        cmocka_unit_test(relayed_ways_on_grids_share_no_link),
        cmocka_unit_test(nics_on_one_network_pair_up_in_order),
        cmocka_unit_test(first_ways_spread_over_equal_links),
        cmocka_unit_test(flows_on_average_load_links_as_the_spread_says),
        cmocka_unit_test(answers_are_the_same_past_the_bound_on_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
