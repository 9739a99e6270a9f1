/* Recognising grids in any order, and nothing that merely looks like one. */
#include "fabric/grid.h"
#include "samples.h"

static void check_line(const fabric *graph, const grid *found, int member, int level)
{
    grid_level it = found->levels[level];
    int place = found->places[member], digit = place / it.stride % it.size;
    int next = found->members[place + ((digit + 1) % it.size - digit) * it.stride];
    int out = grid_nic(found, member, level, false), in = grid_nic(found, next, level, true);
    const fabric_network *network = &graph->networks[graph->nics[out].network];

    assert_int_equal(graph->nics[out].network, graph->nics[in].network);
    assert_true(graph->links[graph->nics[out].link].rate_bps >= it.rate_bps);
    if (it.wired == WIRING_RING)
        assert_int_equal(network->switch_count, 0);
    else
        assert_int_equal(out, grid_nic(found, member, level, true));
}

/* A shape is "none", or levels such as "ring4@2 switch3@1" with rates in Gbit. NULL is all hosts.
 */
static void assert_shape(const fabric *graph, const int *hosts, int count, const char *expected)
{
    uint64_t seed = (uint64_t)graph->links[0].ends[0].nic;
    int *all = hosts ? NULL : sample_order(graph->host_count, &seed);
    char shape[512] = "none";
    grid *found = NULL;
    size_t used = 0;
    fault why;

    count = hosts ? count : graph->host_count;
    hosts = hosts ? hosts : all;
    assert_ok(grid_find(graph, hosts, count, &found, &why), why);
    for (int level = 0; found && level < found->level_count; level++) {
        grid_level it = found->levels[level];

        used += (size_t)snprintf(shape + used, sizeof shape - used, "%s%s%d@%g", level ? " " : "",
                                 found->rails              ? "rail"
                                 : it.wired == WIRING_RING ? "ring"
                                                           : "switch",
                                 it.size, it.rate_bps / 1e9);
        for (int member = 0; member < count; member++) {
            assert_int_equal(found->members[found->places[member]], member);
            assert_int_equal(graph->nics[grid_nic(found, member, level, false)].host,
                             hosts[member]);
            assert_int_equal(graph->nics[grid_nic(found, member, level, true)].host, hosts[member]);
            check_line(graph, found, member, level);
        }
    }
    assert_string_equal(shape, expected);
    grid_free(found);
    free(all);
}

static void assert_shape_in_any_order(fabric *graph, const char *expected)
{
    for (uint64_t seed = 0; seed < (graph->host_count > 1000 ? 1 : 20); seed++) {
        graph = sample_shuffled(graph, seed);
        assert_shape(graph, NULL, 0, expected);
    }
    fabric_free(graph);
}

TEST(generated_grids_are_recognised)
{
    static const char *const cases[][2] = {
        {"rails:9@1G,4G", "rail9@4 rail9@1"},
        {"rails:3@1G", "rail3@1"},
        {"ring:2@1G", "rail2@1"},
        {"ring:3@1G", "ring3@1"},
        {"ring:4@1G", "ring4@1"},
        {"ring:5@1G", "ring5@1"},
        {"ring:6@1G", "ring6@1"},
        {"bcube:2x2@1G", "switch2@1 switch2@1"},
        {"bcube:3x3@1G", "switch3@1 switch3@1"},
        {"bcube:2x3x4@1G,3G,2G", "switch3@3 switch4@2 switch2@1"},
        {"torus:2x2@1G", "ring4@1"},
        {"torus:2x2@1G,2G", "switch2@2 switch2@1"},
        {"torus:2x2x2@1G", "ring4@1 switch2@1"},
        {"torus:3x3@1G,2G", "ring3@2 ring3@1"},
        {"torus:4x4@1G", "ring4@1 ring4@1"},
        {"torus:4x4@1G,2G", "ring4@2 ring4@1"},
        {"torus:2x3x4x5@5G,1G,2G,3G", "ring5@3 switch2@5 ring4@2 ring3@1"},
        {"torus:16x16x16@1G", "ring16@1 ring16@1 ring16@1"},
        {"bcube:64x64@1G", "switch64@1 switch64@1"},
        {"leafspine:2x2x2@1G", "none"},
        {"random:1@1G", "none"},
        {"rails:1@1G", "none"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_shape_in_any_order(sample(cases[i][0]), cases[i][1]);
}

/* Rows of the given wiring at 3Gbit, and columns that are rings at 1Gbit and close with a twist. */
static fabric *rows_in_rings(wiring wired, int width, int height, int twist)
{
    char *text = NULL;
    size_t size = 0;
    FILE *to = open_memstream(&text, &size);

    fputs("version: 1\nhosts:\n", to);
    for (int host = 0; host < width * height; host++)
        fprintf(to, "  h%d: [e, w, n, s]\n", host);
    fputs("switches:\n", to);
    for (int row = 0; row < height; row++)
        fprintf(to, "- row%d\n", row);
    fputs("links:\n", to);
    for (int host = 0; host < width * height; host++) {
        int x = host % width, y = host / width;

        if (wired == WIRING_RING)
            fprintf(to, "- {between: [h%d/e, h%d/w], rate: 3G}\n", host,
                    y * width + (x + 1) % width);
        else
            fprintf(to, "- {between: [h%d/e, row%d], rate: 3G}\n", host, y);
        fprintf(to, "- {between: [h%d/n, h%d/s], rate: 1G}\n", host,
                y + 1 < height ? host + width : (x + twist) % width);
    }
    fclose(to);

    fabric *graph = sample(text);
    free(text);
    return graph;
}

TEST(switches_and_rings_mix)
{
    assert_shape_in_any_order(rows_in_rings(WIRING_SWITCH, 2, 4, 0), "switch2@3 ring4@1");
    assert_shape_in_any_order(rows_in_rings(WIRING_SWITCH, 3, 3, 0), "switch3@3 ring3@1");
    assert_shape_in_any_order(rows_in_rings(WIRING_SWITCH, 4, 5, 0), "switch4@3 ring5@1");
    assert_shape_in_any_order(rows_in_rings(WIRING_RING, 6, 5, 0), "ring6@3 ring5@1");
}

TEST(a_twist_or_a_doubled_cable_is_no_grid)
{
    for (int width = 3; width <= 6; width++) {
        for (int height = 2; height <= 6; height++) {
            for (int twist = height > 2; twist < width; twist++) {
                assert_shape_in_any_order(rows_in_rings(WIRING_RING, width, height, twist), "none");
                assert_shape_in_any_order(rows_in_rings(WIRING_SWITCH, width, height, twist),
                                          "none");
            }
        }
    }
}

TEST(any_missing_or_slow_link_spoils_a_grid)
{
    static const char *const texts[] = {"rails:4@1G,1G", "bcube:3x3@1G", "torus:4x3@1G",
                                        "ring:4@1G", "bcube:2x2x2@1G"};
    fault why;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        fabric *graph = sample(texts[i]), *left = NULL;

        for (int link = 0; link < graph->link_count; link++) {
            bool gone[32] = {0};

            gone[link] = true;
            assert_ok(fabric_without(graph, gone, NULL, NULL, &left, &why), why);
            assert_shape(left, NULL, 0, "none");
            fabric_free(left);
            graph->links[link].rate_bps = 0.85e9;
            assert_shape(graph, NULL, 0, "none");
            graph->links[link].rate_bps = 1e9;
        }
        fabric_free(graph);
    }

    fabric *measured = sample("torus:4x3@2G,1G");
    measured->links[5].rate_bps = 1.85e9;
    assert_shape_in_any_order(measured, "ring4@1.85 ring3@1");
}

TEST(subsets_are_grids_of_their_own)
{
    fabric *torus = sample("torus:5x3@2G,1G"), *cube = sample("bcube:3x3@2G,1G");

    assert_shape(torus, (int[]){7, 5, 9, 6, 8}, 5, "ring5@2");
    assert_shape(torus, (int[]){0, 1, 5, 6, 10, 11}, 6, "switch2@2 ring3@1");
    assert_shape(torus, (int[]){0, 1, 2}, 3, "none");
    assert_shape(torus, (int[]){0, 2}, 2, "none");
    assert_shape(cube, (int[]){8, 0, 2, 6, 3, 5}, 6, "switch2@2 switch3@1");
    assert_shape(cube, (int[]){7, 1, 4}, 3, "rail3@1");
    assert_shape(cube, (int[]){0, 1, 3}, 3, "none");
    assert_shape(cube, (int[]){0, 1, 5, 8}, 4, "none");
    fabric_free(cube);
    fabric_free(torus);
}

TEST(parallel_links_are_rails)
{
#define TWO_HOSTS "version: 1\nhosts: {a: [x, y], b: [x, y]}\nswitches: [s]\nlinks:\n"
    assert_shape_in_any_order(
        sample(TWO_HOSTS "- {between: [a/x, b/y], rate: 1G}\n- {between: [a/y, b/x], rate: 2G}\n"),
        "rail2@2 rail2@1");
    assert_shape_in_any_order(
        sample(TWO_HOSTS "- {between: [a/x, s], rate: 1G}\n- {between: [a/y, s], rate: 2G}\n"
                         "- {between: [b/x, s], rate: 2G}\n- {between: [b/y, s], rate: 1G}\n"),
        "rail2@2 rail2@1");
    assert_shape_in_any_order(
        sample(TWO_HOSTS "- {between: [a/x, s], rate: 1G}\n- {between: [a/y, s], rate: 1G}\n"
                         "- {between: [b/x, s], rate: 1G}\n"),
        "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_grids_are_recognised),
        cmocka_unit_test(switches_and_rings_mix),
        cmocka_unit_test(a_twist_or_a_doubled_cable_is_no_grid),
        cmocka_unit_test(any_missing_or_slow_link_spoils_a_grid),
        cmocka_unit_test(subsets_are_grids_of_their_own),
        cmocka_unit_test(parallel_links_are_rails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
