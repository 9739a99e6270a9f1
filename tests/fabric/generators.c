/* The generators' shapes, addresses and refusals. */
#include <arpa/inet.h>

#include "base/hash.h"
#include "samples.h"

static void assert_link(const char *generator, const char *name, double rate_bps)
{
    fabric *graph = sample(generator);
    int link = 0;
    fault why;

    assert_ok(fabric_parse_link(graph, name, &link, &why), why);
    assert_true(graph->links[link].rate_bps == rate_bps);
    fabric_free(graph);
}

TEST(regular_fabrics_have_their_shapes)
{
    static const struct {
        const char *text;
        int counts[4]; /* hosts, switches, links, networks */
    } cases[] = {
        {"rails:9@200Mbit,200Mbit", {9, 2, 18, 2}},
        {"rails:1@1G", {1, 1, 1, 1}},
        {"bcube:2x3x4@1G", {24, 26, 72, 26}},
        {"torus:3x2@1G", {6, 0, 9, 9}},
        {"ring:2@1G", {2, 0, 1, 1}},
        {"Ring:5@1G", {5, 0, 5, 5}},
        {"leafspine:4x2x8@1G", {32, 6, 40, 1}},
        {"fattree:4@1G", {16, 20, 48, 1}},
        {"dragonfly:5x4x2@1G", {40, 20, 80, 1}},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fabric *it = sample(cases[i].text);
        int counts[] = {it->host_count, it->switch_count, it->link_count, it->network_count};

        assert_memory_equal(counts, cases[i].counts, sizeof counts);
        fabric_free(it);
    }
    assert_link("rails:4@4G,1G", "h3/eth1-rail1", 1e9);
    assert_link("bcube:2x3@1G,2G", "h5/eth0-sw0_2", 1e9);
    assert_link("bcube:2x3@1G,2G", "h5/eth1-sw1_1", 2e9);
    assert_link("torus:3x3@2G,1G", "h2/eth0-h0/eth1", 2e9);
    assert_link("torus:3x3@2G,1G", "h1/eth2-h4/eth3", 1e9);
    assert_link("leafspine:4x2x8@1G,4G", "leaf3-spine1", 4e9);
    assert_link("leafspine:4x2x8@1G,4G", "h8-leaf1", 1e9);
    assert_link("fattree:4@1G", "agg3-core2", 1e9);
    assert_link("dragonfly:3x2x1@1G,2G,3G", "sw1_0-sw1_1", 2e9);
    assert_link("dragonfly:3x2x1@1G,2G,3G", "sw0_0-sw1_1", 3e9);
}

static uint32_t address_of(const fabric *graph, int nic)
{
    struct in_addr bits;

    assert_int_equal(inet_pton(AF_INET, graph->nics[nic].address, &bits), 1);
    return ntohl(bits.s_addr) - (198U << 24 | 18 << 16);
}

/* Claims the least subnet that holds each network, with its first and last address to spare. */
static void assert_own_subnets(const char *text)
{
    static bool taken[3 << 15];
    fabric *graph = sample(text);

    memset(taken, 0, sizeof taken);
    for (const fabric_network *it = graph->networks; it < graph->networks + graph->network_count;
         it++) {
        uint32_t first = address_of(graph, it->nics[0]) - 1, size = 4;
        uint32_t last = address_of(graph, it->nics[it->nic_count - 1]) + 1;

        while (first / size != last / size)
            size *= 2;
        assert_true(first % size == 0 && first + size <= sizeof taken);
        assert_null(memchr(taken + first, true, size));
        memset(taken + first, true, size);
    }
    fabric_free(graph);
}

TEST(every_network_has_its_own_subnet)
{
    fabric *small = sample("rails:2@1G,1G"), *huge = sample("torus:128x128@1G");

    assert_string_equal(small->nics[0].address, "198.18.1.1");
    assert_string_equal(small->nics[3].address, "198.18.2.2");
    assert_string_equal(huge->nics[0].address, "");
    fabric_free(huge);
    fabric_free(small);
    assert_own_subnets("ring:383@1G");
    assert_own_subnets("ring:384@1G");
    assert_own_subnets("rails:255@1G,1G");
    assert_own_subnets("torus:16x16x16@1G");
    assert_own_subnets("random:1x2000@1G");
}

/* Gives whether it has switches that are linked. */
static bool check_irregular(const fabric *graph)
{
    int cables = 0, trunks = 0, other_rates = 0;

    for (int host = 0; host < graph->host_count; host++)
        assert_in_range(graph->hosts[host].nic_count, 1, 4);
    for (const fabric_network *it = graph->networks; it < graph->networks + graph->network_count;
         it++) {
        cables += !it->switch_count;
        trunks += it->switch_count > 1 ? it->switch_count - 1 : 0;
        for (int i = 1; i < it->nic_count; i++)
            assert_true(graph->nics[it->nics[i - 1]].host < graph->nics[it->nics[i]].host);
    }
    for (int link = 0; link < graph->link_count; link++)
        other_rates += graph->links[link].rate_bps != graph->links[0].rate_bps;
    assert_int_equal(graph->link_count, graph->nic_count - cables + trunks);
    assert_true(graph->host_count < 5 || (cables && graph->switch_count && other_rates));
    return trunks;
}

TEST(random_fabrics_are_irregular)
{
    int hosts = 0, nics = 0, trunked = 0, sizes = 0;
    char text[64];

    for (int seed = 0; seed < 1000; seed++) {
        snprintf(text, sizeof text, "random:%d@1G,1G,4G", seed);

        fabric *graph = sample(text);
        trunked += check_irregular(graph);
        sizes |= 1 << graph->host_count;
        hosts += graph->host_count;
        nics += graph->nic_count;
        fabric_free(graph);

        snprintf(text, sizeof text, "random:%dx%d@1G,2G", seed, 2 + seed % 40);
        graph = sample(text);
        check_irregular(graph);
        assert_int_equal(graph->host_count, 2 + seed % 40);
        fabric_free(graph);
    }
    assert_int_equal(sizes, (1 << 13) - (1 << 5));
    assert_in_range(100 * nics / hosts, 220, 240);
    assert_in_range(trunked, 100, 500);
}

TEST(a_seed_gives_the_same_fabric_for_ever)
{
    uint64_t hash = 0;
    char generator[64];

    for (int seed = 1; seed <= 20; seed++) {
        snprintf(generator, sizeof generator, "random:%d%s@100M,200M,400M", seed,
                 seed > 18 ? "x300" : "");

        fabric *graph = sample(generator);
        char *text = sample_written(graph);
        for (const char *at = text; *at; at++)
            hash = hash_add(hash, (uint64_t)*at);
        free(text);
        fabric_free(graph);
    }
    assert_int_equal(hash, UINT64_C(0x79d9cd580bbc751d));
}

TEST(wrong_text_gets_its_cause)
{
    static const char *const cases[][2] = {
        {"bcub:3x3@1G", "did you mean bcube:3x3@1G?"},
        {"torus", "did you mean torus:3x3@"},
        {"mesh:3@1G", "the generators are rails, bcube"},
        {"no/such:file", "there is no file"},
        {"/", "Is a directory"},
        {"ring:4", "no rate (the form is ring:HOSTS@RATE"},
        {"ring:4@25", "add a unit"},
        {"ring:4@1G,1G", "at most 1 rate"},
        {"ring:4x4@1G", "too many numbers"},
        {"rails:4@1G,", "\"\" is not a rate"},
        {"leafspine:4x4@1G", "too few numbers"},
        {"bcube:3x1@1G", "\"1\" is not a whole number from 2"},
        {"bcube:2x2x2@1G,1G", "one rate, or 3"},
        {"fattree:5@1G", "must be even"},
        {"fattree:32768@1G", "at most 32768 hosts"},
        {"torus:9999x9999x9999x9999x9999x9999@1G", "at most 32768 hosts"},
        {"leafspine:32768x32768x1@1G", "at most 524288 links"},
        {"dragonfly:32768x1x1@1G", "at most 524288 links"},
        {"random:1x1@1G", "HOSTS must be from 2"},
    };
    fabric *graph = NULL;
    fault why;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(fabric_load(cases[i][0], &graph, &why), PLAIT_ERROR_ARGUMENT);
        assert_contains(why.text, cases[i][1]);
    }
    assert_null(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regular_fabrics_have_their_shapes),
        cmocka_unit_test(every_network_has_its_own_subnet),
        cmocka_unit_test(random_fabrics_are_irregular),
        cmocka_unit_test(a_seed_gives_the_same_fabric_for_ever),
        cmocka_unit_test(wrong_text_gets_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
