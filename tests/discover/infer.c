/* From answers and rates to a fabric. */
#include "fabric/infer.h"

#include <stdio.h>

#include "support/check.h"

static findings found;

/* NIC j of host i has the number i * nics_each + j. */
static void start(int hosts, int nics_each)
{
    fault why;

    assert_ok(findings_start(hosts, hosts * nics_each, &found, &why), why);
    for (int nic = 0; nic < found.nic_count; nic++) {
        found.nics[nic] = (found_nic){.host = nic / nics_each, .network = nic % nics_each};
        found.host_names[nic / nics_each] = "host";
        snprintf(found.nics[nic].name, FABRIC_NIC_NAME_MAX, "eth%c", '0' + nic % nics_each);
    }
}

static int finish(void **state)
{
    (void)state;
    findings_clear(&found);
    return 0;
}

static void set_rates(const double *mbit)
{
    for (int nic = 0; nic < found.nic_count; nic++)
        found.nics[nic].rate_bps = mbit[nic] * 1e6;
}

static void assert_rates(const double *mbit)
{
    for (int nic = 0; nic < found.nic_count; nic++)
        assert_int_equal(found.nics[nic].rate_bps, mbit[nic] * 1e6);
}

/* A digit or a dash for each NIC. */
static void assert_networks(const char *expected)
{
    char text[32] = "";

    for (int nic = 0; nic < found.nic_count; nic++)
        text[nic] = "-0123456789"[found.nics[nic].network + 1];
    assert_string_equal(text, expected);
}

TEST(a_subnet_falls_into_the_parts_that_answer)
{
    const pairing pairs[] = {{0, 1, true},  {2, 3, true},  {1, 2, false},
                             {0, 3, false}, {4, 0, false}, {4, 3, false}};
    int islands[5];

    start(5, 1);
    infer_networks(&found, pairs, COUNT_OF(pairs));
    assert_networks("0022-");
    assert_int_equal(infer_islands(&found, NULL, 0, islands), 3);
    assert_memory_equal(islands, ((int[]){0, 0, 2, 2, 4}), sizeof islands);
    assert_int_equal(infer_islands(&found, (pairing[]){{1, 4, true}, {0, 2, false}}, 2, islands),
                     2);
}

TEST(a_nic_that_answers_only_some_leaves_the_network)
{
    const pairing pairs[] = {{0, 1, true}, {0, 2, false}, {0, 3, false},
                             {1, 2, true}, {1, 3, true},  {2, 3, true}};

    start(4, 1);
    infer_networks(&found, pairs, COUNT_OF(pairs));
    assert_networks("-111");
}

TEST(rates_that_nearly_agree_become_one_of_three_digits)
{
    start(4, 2);
    set_rates((double[]){203, 99.94, 199.46, 97, 192, 0, 198, 150.04});
    infer_rates(&found);
    assert_rates((double[]){199, 99.9, 199, 99.9, 199, 99.9, 199, 150});
}

TEST(a_gentle_slope_of_rates_is_not_flattened)
{
    start(8, 1);
    set_rates((double[]){100, 96, 92, 88, 84, 80, 77, 74});
    infer_rates(&found);
    assert_true(found.nics[0].rate_bps >= 92e6 && found.nics[7].rate_bps <= 80e6);
}

TEST(slow_links_go_unless_a_host_needs_them)
{
    start(3, 3);
    set_rates((double[]){400, 50, 10, 400, 50, 10, 400, 49, 10});
    assert_int_equal(infer_enough_bps(&found), 400e6);
    infer_leave_out_slow(&found);
    assert_networks("01-01-0--");
    findings_clear(&found);

    start(3, 2);
    set_rates((double[]){400, 10, 400, 10, 400, 10});
    found.nics[4].network = FABRIC_NONE;
    infer_leave_out_slow(&found);
    assert_networks("0101-1");
}

TEST(the_fabric_has_cables_switches_and_sound_names)
{
    fabric *graph = NULL;
    fault why;

    start(3, 2);
    set_rates((double[]){100, 300, 200, 400, 100, 0});
    found.nics[5].network = FABRIC_NONE;
    found.host_names[0] = found.host_names[1] = "switch0";
    found.host_names[2] = "-a b.c";
    snprintf(found.nics[0].name, FABRIC_NIC_NAME_MAX, "123456789012+45");
    snprintf(found.nics[1].name, FABRIC_NIC_NAME_MAX, "123456789012@45");
    assert_ok(infer_fabric(&found, &graph, &why), why);
    assert_string_equal(graph->hosts[1].name, "switch0_1");
    assert_string_equal(graph->hosts[2].name, "_a_b.c");
    assert_string_equal(graph->nics[0].name, "123456789012_45");
    assert_string_equal(graph->nics[1].name, "123456789012__1");
    assert_int_equal(graph->switch_count, 1);
    assert_int_equal(graph->link_count, 4);
    assert_int_equal(graph->links[graph->nics[2].link].rate_bps, 200e6);
    assert_int_equal(graph->nics[1].link, graph->nics[3].link);
    assert_int_equal(graph->links[graph->nics[3].link].rate_bps, 300e6);
    assert_int_equal(graph->nics[5].link, FABRIC_NONE);
    fabric_free(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_subnet_falls_into_the_parts_that_answer, finish),
        cmocka_unit_test_teardown(a_nic_that_answers_only_some_leaves_the_network, finish),
        cmocka_unit_test_teardown(rates_that_nearly_agree_become_one_of_three_digits, finish),
        cmocka_unit_test_teardown(a_gentle_slope_of_rates_is_not_flattened, finish),
        cmocka_unit_test_teardown(slow_links_go_unless_a_host_needs_them, finish),
        cmocka_unit_test_teardown(the_fabric_has_cables_switches_and_sound_names, finish),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
