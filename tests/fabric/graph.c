/* Building a fabric, finding its parts, and taking some away. */
#include <math.h>

#include "samples.h"

static const char mixed[] =
    "version: 1\n"
    "hosts: {a: {x: 10.0.0.1, y: 'fd00::1', z: ''}, b-1: [x, y, z], c: [x, idle]}\n"
    "switches: [leaf-0, leaf-1, lone]\n"
    "aggregators: {on-c: {at: c}, on-leaf: {at: leaf-1}}\n"
    "links:\n"
    "- {between: [a/x, leaf-0], rate: 1G}\n"
    "- {between: [leaf-1, b-1/x], rate: 1G}\n"
    "- {between: [leaf-0, leaf-1], rate: 2G}\n"
    "- {between: [a/y, b-1/y], rate: 3G}\n"
    "- {between: [a/z, b-1/z], rate: 3G}\n"
    "- {between: [c/x, leaf-0], rate: 1G}\n";

TEST(linked_switches_are_one_network)
{
    fabric *graph = sample(mixed);

    assert_int_equal(graph->network_count, 3);
    assert_int_equal(graph->networks[0].nic_count, 3);
    assert_memory_equal(graph->networks[0].nics, ((int[]){0, 3, 6}), 3 * sizeof(int));
    assert_int_equal(graph->networks[0].switch_count, 2);
    assert_memory_equal(graph->networks[2].nics, ((int[]){2, 5}), 2 * sizeof(int));
    assert_int_equal(graph->networks[2].switch_count, 0);
    assert_int_equal(graph->nics[7].network, FABRIC_NONE);
    assert_int_equal(graph->switches[1].network, 0);
    assert_int_equal(graph->switches[2].network, FABRIC_NONE);
    assert_int_equal(nic_arc(graph, 3), 3);
    fabric_free(graph);
}

TEST(an_address_is_found_in_any_spelling)
{
    fabric *graph = sample(mixed);

    assert_int_equal(fabric_find_address(graph, "::ffff:10.0.0.1"), 0);
    assert_int_equal(fabric_find_address(graph, "[FD00:0::0001]"), 1);
    assert_int_equal(fabric_find_address(graph, "10.0.0.2"), FABRIC_NONE);
    assert_int_equal(fabric_find_address(graph, ""), FABRIC_NONE);
    assert_int_equal(fabric_find_host(graph, "leaf-0"), FABRIC_NONE);
    fabric_free(graph);
}

TEST(links_are_found_as_people_name_them)
{
    static const struct {
        const char *text;
        int link;
    } good[] = {{"a/y", 3},        {"b-1/z", 4},        {"leaf-1-leaf-0", 2},
                {"a/x-leaf-0", 0}, {"b-1 - leaf-1", 1}, {"b-1-a/z", 4}};
    static const char *const bad[][2] = {{"a-b-1", "2 links fit a-b-1; name one by its NIC"},
                                         {"a-c", "there is no link a-c"},
                                         {"c/idle", "nothing is plugged"},
                                         {"a/w", "no NIC \"w\"; it has x, y, z"},
                                         {"b-1", "is not a link"},
                                         {"a-laef-0", "did you mean leaf-0?"},
                                         {"d/x", "no host \"d\""},
                                         {"", "no host or switch"}};
    fabric *graph = sample(mixed);
    int link = FABRIC_NONE;
    fault why;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(fabric_parse_link(graph, good[i].text, &link, &why), why);
        assert_int_equal(link, good[i].link);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(fabric_parse_link(graph, bad[i][0], &link, &why), PLAIT_ERROR_ARGUMENT);
        assert_contains(why.text, bad[i][1]);
    }
    fabric_free(graph);
}

TEST(what_is_left_closes_up)
{
    fabric *graph = sample(mixed), *left = NULL;
    fault why;

    assert_ok(fabric_without(graph, NULL, NULL, NULL, &left, &why), why);
    assert_true(fabric_digest(left) == fabric_digest(graph));
    fabric_free(left);

    assert_ok(fabric_without(graph, (bool[6]){[3] = true}, (bool[3]){[2] = true}, (bool[3]){true},
                             &left, &why),
              why);
    char *text = sample_written(left);
    assert_string_equal(text,
                        "version: 1\nhosts:\n  a: {x: 10.0.0.1, \"y\": \"fd00::1\", z: \"\"}\n"
                        "  b-1: [x, \"y\", z]\nswitches: [leaf-1, lone]\n"
                        "aggregators:\n  on-leaf: {at: leaf-1}\nlinks:\n"
                        "  - {between: [leaf-1, b-1/x], rate: 1Gbit}\n"
                        "  - {between: [a/z, b-1/z], rate: 3Gbit}\n");
    free(text);
    fabric_free(left);

    assert_int_equal(fabric_without(graph, NULL, NULL, (bool[3]){true}, &left, &why),
                     PLAIT_ERROR_ARGUMENT);
    assert_string_equal(why.text, "the fabric is split: no links lead from a to c");
    assert_int_equal(fabric_without(graph, NULL, (bool[3]){true, true, true}, NULL, &left, &why),
                     PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, "no hosts");
    fabric_free(graph);
}

TEST(the_digest_covers_rates_and_not_names)
{
    fabric *graph = sample(mixed);
    uint64_t digest = fabric_digest(graph);

    graph->hosts[0].name[0] = 'q';
    graph->nics[0].address[0] = '2';
    assert_true(fabric_digest(graph) == digest);
    graph->links[5].rate_bps++;
    assert_true(fabric_digest(graph) != digest);
    graph->links[5].rate_bps--;
    graph->links[5].latency_ns++;
    assert_true(fabric_digest(graph) != digest);
    fabric_free(graph);
}

TEST(a_refused_addition_changes_nothing)
{
    const fabric_link bad[] = {
        {{{0, FABRIC_NONE}, {FABRIC_NONE, 0}}, NAN, 0},
        {{{0, FABRIC_NONE}, {FABRIC_NONE, 0}}, 0, 0},
        {{{0, FABRIC_NONE}, {FABRIC_NONE, 0}}, 1e9, -1},
        {{{0, FABRIC_NONE}, {FABRIC_NONE, 1}}, 1e9, 0},
        {{{0, 0}, {FABRIC_NONE, 0}}, 1e9, 0},
    };
    fabric *graph = NULL;
    fault why;

    assert_ok(fabric_create(&graph, &why), why);
    assert_int_equal(fabric_add_nic(graph, "eth0", "", &why), PLAIT_ERROR_ARGUMENT);
    assert_ok(fabric_add_host(graph, "h", &why), why);
    assert_int_equal(fabric_add_nic(graph, "eth0", "nonsense", &why), PLAIT_ERROR_ARGUMENT);
    assert_ok(fabric_add_nic(graph, "eth0", "", &why), why);
    assert_ok(fabric_add_switch(graph, "s", &why), why);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(fabric_add_link(graph, bad[i], &why), PLAIT_ERROR_ARGUMENT);
    assert_int_equal(graph->hosts[0].nic_count, 1);
    assert_int_equal(graph->nics[0].link, FABRIC_NONE);
    fabric_free(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(linked_switches_are_one_network),
        cmocka_unit_test(an_address_is_found_in_any_spelling),
        cmocka_unit_test(links_are_found_as_people_name_them),
        cmocka_unit_test(what_is_left_closes_up),
        cmocka_unit_test(the_digest_covers_rates_and_not_names),
        cmocka_unit_test(a_refused_addition_changes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
