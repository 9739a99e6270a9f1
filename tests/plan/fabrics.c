/* The algorithms on fabrics: that they are right, what they ask of the links, and which is chosen.
 */
#include <stdlib.h>

#include "fabric/file.h"
#include "plan/ground.h"
#include "plan/survey.h"
#include "support/seed.h"

#define MIB_16 ((size_t)16 << 20)
#define VAST ((size_t)1 << 36)

static const char *const SMALL_FABRICS[] = {
    "rails:2@1Gbit,1Gbit",
    "rails:5@1Gbit",
    "rails:4@4Gbit,1Gbit,2Gbit",
    "bcube:3x3@1Gbit",
    "bcube:2x2x2@1Gbit",
    "bcube:2x5@1Gbit,3Gbit",
    "bcube:2x3x2@9Gbit,1Gbit,2Gbit",
    "ring:3@1Gbit",
    "ring:4@1Gbit",
    "ring:7@1Gbit",
    "torus:3x3@2Gbit,1Gbit",
    "torus:4x3@1Gbit,9Gbit",
    "torus:2x6@1Gbit",
    "torus:5x6@1Gbit,2Gbit",
    "leafspine:3x2x3@2Gbit,1Gbit",
    "fattree:4@1Gbit",
    "dragonfly:3x2x2@1Gbit",
    "random:1@1Gbit,4Gbit",
    "random:2@1Gbit,2Gbit,5Gbit",
};

static void assert_near(double value, double expected, double tolerance)
{
    if (!(value >= expected * (1 - tolerance) && value <= expected * (1 + tolerance)))
        fail_msg("%g is not within %g of %g", value, tolerance, expected);
}

/* The closed forms must say what the schedules do. */
static void check_description(const ground *on, plan_key key)
{
    size_t arcs = 2 * (size_t)on->graph->link_count;
    double *described = test_calloc(2 * arcs, sizeof(double)), *surveyed = described + arcs;
    profile said, found;
    fault why;

    assert_ok(plan_describe(on->where, key, &said, described, &why), why);
    assert_ok(survey_describe(on->where, key, &found, surveyed, &why), why);
    for (size_t arc = 0; arc < arcs; arc++)
        assert_near(described[arc] + said.link_s, surveyed[arc] + said.link_s, 1e-4);
    test_free(described);
}

static int check_all(const ground *on, uint64_t *seed, bool whole)
{
    int checked = 0;

    for (algorithm method = ALGORITHM_RAILS; method < ALGORITHM_COUNT; method++) {
        for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
            int root = collective_has_root(kind) ? (int)seed_below(seed, on->size) : 0;

            if (!algorithm_meets(method, &(demand){.kind = kind}) ||
                algorithm_misfit(method, on->where))
                continue;
            ground_verify(on, (plan_key){kind, method, root, false}, seed_next(seed));
            if (whole)
                check_description(on, (plan_key){kind, method, root, false});
            checked++;
        }
    }
    return checked;
}

TEST(every_algorithm_passes_the_verifier_with_hosts_in_any_order)
{
    uint64_t seed = 1;

    for (size_t i = 0; i < COUNT_OF(SMALL_FABRICS); i++) {
        ground on;

        ground_load(SMALL_FABRICS[i], &on);
        ground_shuffle(&on, &seed);
        ground_place(&on, on.graph->host_count);
        assert_true(check_all(&on, &seed, true) >= 7);
        ground_free(&on);
    }
}

TEST(subgroups_and_several_ranks_a_host_pass_too)
{
    uint64_t seed = 2;

    for (size_t i = 0; i < 6 * COUNT_OF(SMALL_FABRICS); i++) {
        ground on;

        ground_load(SMALL_FABRICS[i / 6], &on);
        ground_shuffle(&on, &seed);

        int hosts = on.graph->host_count;
        int used = i % 2 ? hosts : 2 + (int)seed_below(&seed, hosts - 1);
        int wanted = used + (int)seed_below(&seed, i % 3 * used + 1);
        int size = MIN(wanted, FIXTURE_RANKS_MAX);
        for (int rank = used; rank < size; rank++)
            on.sites[rank] = on.sites[i % 6 == 5 ? rank % used : (int)seed_below(&seed, used)];
        ground_place(&on, size);
        assert_true(check_all(&on, &seed, false) >= 7);
        ground_free(&on);
    }
}

static void check_optimum(const char *text, const char *failed, const char *names, double seconds)
{
    demand need = {.kind = COLLECTIVE_ALLREDUCE, .block_bytes = MIB_16, .wanted = ALGORITHM_ANY};
    ground on;

    ground_load(text, &on);
    if (failed)
        ground_fail(&on, failed);
    ground_place(&on, on.graph->host_count);

    outlook best = ground_outlook(&on, need);
    assert_contains(names, algorithm_name(best.method));
    assert_near(best.bound_s, seconds, 0.002);
    assert_near(best.seconds, 1.02 * best.bound_s, 0.02);
    ground_free(&on);
}

TEST(known_optima_are_reached)
{
    check_optimum("rails:9@200Mbit", NULL, "ring direct rails", 1.193);
    check_optimum("rails:9@200Mbit,200Mbit", NULL, "rails direct", 0.597);
    check_optimum("rails:4@400Mbit,100Mbit", NULL, "rails", 0.403);
    check_optimum("bcube:3x3@200Mbit", NULL, "bml", 0.597);
    check_optimum("bcube:3x3@200Mbit", "h0/eth0", "packing", 0.671);
    check_optimum("bcube:2x2x2@100Mbit", NULL, "bml", 0.783);
    check_optimum("torus:3x3@200Mbit,100Mbit", NULL, "split", 0.398);
    check_optimum("ring:4@200Mbit", NULL, "split", 0.503);
}

/* Such as an aggregator's. The ranks' own links must still send 1.5 times the buffer each. */
TEST(hosts_without_ranks_do_not_lower_the_bound)
{
    demand need = {.kind = COLLECTIVE_ALLREDUCE, .block_bytes = MIB_16, .wanted = ALGORITHM_ANY};
    ground on;

    ground_load("rails:5@200Mbit", &on);
    ground_place(&on, 4);
    assert_near(ground_outlook(&on, need).bound_s, 1.5 * 8 * MIB_16 / 200e6, 1e-6);
    need.block_bytes = 8 * KIB;
    assert_near(ground_outlook(&on, need).bound_s, 1.5 * 8 * 8 * KIB / 200e6, 1e-6);
    ground_free(&on);
}

static double time_on(const char *text, collective kind, algorithm wanted, double *bound_s)
{
    ground on;

    ground_load(text, &on);
    ground_place(&on, on.graph->host_count);

    outlook found = ground_outlook(&on, (demand){kind, VAST, .wanted = wanted});
    assert_true(wanted == ALGORITHM_ANY || found.method == wanted);
    ground_free(&on);
    *bound_s = found.bound_s;
    return found.seconds;
}

TEST(the_torus_algorithms_stand_as_theory_says)
{
    const char *torus = "torus:3x3@200Mbit,100Mbit", *lopsided = "torus:3x3@800Mbit,100Mbit";
    double bound_s, split_s = time_on(torus, COLLECTIVE_ALLREDUCE, ALGORITHM_SPLIT, &bound_s);

    assert_near(time_on(torus, COLLECTIVE_ALLREDUCE, ALGORITHM_SEQUENTIAL, &bound_s) / split_s,
                1.875, 0.001);
    assert_near(time_on(torus, COLLECTIVE_ALLREDUCE, ALGORITHM_PIPELINED, &bound_s) / split_s,
                1.125, 0.001);
    split_s = time_on(lopsided, COLLECTIVE_ALLREDUCE, ALGORITHM_SPLIT, &bound_s);
    assert_near(time_on(lopsided, COLLECTIVE_ALLREDUCE, ALGORITHM_PIPELINED, &bound_s), split_s,
                0.001);
    assert_near(split_s, bound_s, 0.001);
}

TEST(every_collective_with_a_bound_comes_near_it)
{
    static const collective kinds[] = {COLLECTIVE_ALLREDUCE, COLLECTIVE_REDUCE,
                                       COLLECTIVE_BROADCAST, COLLECTIVE_ALLGATHER,
                                       COLLECTIVE_REDUCE_SCATTER};

    for (size_t i = 0; i < COUNT_OF(SMALL_FABRICS) * COUNT_OF(kinds); i++) {
        const char *text = SMALL_FABRICS[i / COUNT_OF(kinds)];
        collective kind = kinds[i % COUNT_OF(kinds)];
        double bound_s, seconds = time_on(text, kind, ALGORITHM_ANY, &bound_s);

        if (seconds < 0.9999 * bound_s || seconds > 1.05 * bound_s)
            fail_msg("%s on %s takes %g of its bound", collective_name(kind), text,
                     seconds / bound_s);
    }
}

static void place_file(const char *text, ground *out)
{
    fabric *graph = NULL;
    fault why;

    assert_ok(fabric_parse("test", text, strlen(text), &graph, &why), why);
    ground_take("a file", graph, out);
    ground_place(out, graph->host_count);
}

TEST(nics_on_one_switch_pair_up_by_rate)
{
    ground on;

    place_file("{version: 1, hosts: {a: [x, y], b: [x, y]}, switches: [s], links: ["
               "{between: [a/x, s], rate: 9G}, {between: [a/y, s], rate: 1G},"
               "{between: [b/x, s], rate: 1G}, {between: [b/y, s], rate: 9G}]}",
               &on);
    check_description(&on, (plan_key){COLLECTIVE_ALLREDUCE, ALGORITHM_RAILS, 0, false});
    ground_free(&on);
}

TEST(each_root_gets_a_choice_of_its_own)
{
    demand need = {COLLECTIVE_BROADCAST, VAST, .wanted = ALGORITHM_ANY, .root = 2};
    ground on;

    place_file("{version: 1, hosts: {a: [x], b: [x], c: [x], d: [x]}, switches: [s], links: ["
               "{between: [a/x, s], rate: 9G}, {between: [b/x, s], rate: 1G},"
               "{between: [c/x, s], rate: 1G}, {between: [d/x, s], rate: 1G}]}",
               &on);

    double *loads = test_calloc(8, sizeof *loads);
    plan_key key = {need.kind, ground_outlook(&on, need).method, need.root, false};
    profile real;
    fault why;
    assert_ok(survey_describe(on.where, key, &real, loads, &why), why);
    for (int arc = 0; arc < 8; arc++)
        assert_true(loads[arc] < 1.05 * 8 / 1e9);
    test_free(loads);
    ground_free(&on);
}

TEST(small_messages_and_fixed_orders_keep_to_the_plain_algorithms)
{
    demand need = {.kind = COLLECTIVE_ALLREDUCE, .block_bytes = 8, .wanted = ALGORITHM_ANY};
    ground on;

    ground_load("rails:32@25Gbit,25Gbit", &on);
    ground_place(&on, on.graph->host_count);
    assert_contains("doubling", algorithm_name(ground_outlook(&on, need).method));
    need.block_bytes = VAST;
    need.ordered = true;
    assert_contains("direct", algorithm_name(ground_outlook(&on, need).method));
    need.ordered = false;
    need.wanted = ALGORITHM_BML;
    assert_contains(algorithm_misfit(ALGORITHM_BML, on.where), "BCube");
    assert_int_not_equal(ground_outlook(&on, need).method, ALGORITHM_BML);
    ground_free(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_passes_the_verifier_with_hosts_in_any_order),
        cmocka_unit_test(subgroups_and_several_ranks_a_host_pass_too),
        cmocka_unit_test(known_optima_are_reached),
        cmocka_unit_test(hosts_without_ranks_do_not_lower_the_bound),
        cmocka_unit_test(the_torus_algorithms_stand_as_theory_says),
        cmocka_unit_test(every_collective_with_a_bound_comes_near_it),
        cmocka_unit_test(nics_on_one_switch_pair_up_by_rate),
        cmocka_unit_test(each_root_gets_a_choice_of_its_own),
        cmocka_unit_test(small_messages_and_fixed_orders_keep_to_the_plain_algorithms),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
