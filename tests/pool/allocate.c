/* The pool's allocator. To try other seeds, pass the first and how many. With --survey before them,
 * it only prints each case's distance from the linear program, for bench/pool_exact.py. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/file.h"
#include "pool/allocate/division.h"
#include "pool/allocate_case.h"

#define assert_near(value, wanted)                                                                 \
    do {                                                                                           \
        if (!(fabs((double)(value) / (wanted)-1) < 0.01))                                          \
            fail_msg("%s is %g, not %g", #value, (double)(value), (double)(wanted));               \
    } while (0)

static int first_seed = 1, seed_count = 60 / SEEDS_DIVISOR;

static double gain_bps(const pool_case *about, int who)
{
    return portion_total_bps(&about->portions[who]) - about->portions[who].alone_bps;
}

static size_t booked_bytes(const portion *got)
{
    size_t sum = 0;

    for (const grant *each = got->grants; each < got->grants + got->grant_count; each++)
        for (int i = 0; i < each->knot_count; i++)
            sum += booking_bytes((uint32_t)each->knots[i].fan_in, each->slots, each->chunk_bytes);
    return sum;
}

/* Teams of four, all on the first leaf or each on its own, with uplinks that do not limit. */
static void start_teams(pool_case *about, int leaves, int teams, double host_bps)
{
    case_start(about, leaves, 2, 24 / leaves, host_bps, 100 * host_bps);
    for (int who = 0; who < teams; who++)
        case_add_team(about, who, 4, 4 * who, 1);
}

TEST(one_team_with_enough_memory_has_one_strand_at_the_rate_of_its_links)
{
    pool_case about;
    const portion *got = &about.portions[0];

    case_start(&about, 1, 2, 8, 2e8, 1e10);
    case_add_team(&about, 0, 8, 0, 1);
    for (int i = 0; i < 4; i++)
        about.stocks[i].memory_bytes = 4 * MIB;
    case_allocate(&about);
    assert_int_equal(got->grant_count, 1);
    assert_int_equal(got->grants[0].knot_count, 1);
    assert_int_equal(got->grants[0].knots[0].aggregator, 0);
    assert_int_equal(got->grants[0].chunk_bytes, 16 * KIB);
    assert_int_equal(got->grants[0].slots, 4 * MIB / 9 / (16 * KIB));
    assert_int_equal(nearest_whole(got->grants[0].rate_bps), 200000000);
    assert_true(got->beside_bps == 0);
    assert_near(got->alone_bps, 2e8 / 1.75);
    case_free(&about);
}

TEST(gains_follow_weights_among_tenants_and_are_equal_within_one)
{
    pool_case about;

    start_teams(&about, 1, 3, 1e10);
    about.stocks[0].memory_bytes = 1600 * KIB;
    about.tenants[0].weight = 3;
    about.bids[2].tenant = 1;
    case_allocate(&about);
    assert_near(gain_bps(&about, 0), 6 * gain_bps(&about, 1));
    assert_near(gain_bps(&about, 1), gain_bps(&about, 2));
    assert_near(booked_bytes(&about.portions[0]), 1200 * KIB);

    /* What a team cannot use goes to its own tenant first. */
    about.bids[2].worker_count = 2;
    case_allocate(&about);
    assert_near(gain_bps(&about, 0), 3 * gain_bps(&about, 1));
    case_free(&about);
}

TEST(what_a_quota_denies_goes_to_others)
{
    pool_case about;

    start_teams(&about, 1, 2, 1e10);
    about.stocks[0].memory_bytes = 1600 * KIB;
    about.tenants[0] = (entitlement){100, 400 * KIB};
    case_allocate(&about);
    assert_near(booked_bytes(&about.portions[0]), 400 * KIB);
    assert_near(booked_bytes(&about.portions[1]), 1200 * KIB);
    about.tenants[0].quota_bytes = 0;
    case_allocate(&about);
    assert_int_equal(about.portions[0].grant_count, 0);
    assert_near(booked_bytes(&about.portions[1]), 1600 * KIB);
    case_free(&about);
}

TEST(spare_memory_becomes_slots_by_weight_and_up_to_a_bound)
{
    pool_case about;

    start_teams(&about, 1, 2, 1e8);
    about.stocks[0].memory_bytes = 20 * (80 * KIB);
    about.tenants[0].weight = 3;
    case_allocate(&about);
    assert_near(about.portions[1].grants[0].rate_bps, 1e8);
    assert_int_equal(about.portions[0].grants[0].slots, 13);
    assert_int_equal(about.portions[1].grants[0].slots, 6);
    about.stocks[0].memory_bytes = 1024 * MIB;
    case_allocate(&about);
    assert_int_equal(about.portions[0].grants[0].slots, 17);
    case_free(&about);
}

TEST(the_pool_goes_off_the_paths_and_the_baselines_do_not)
{
    pool_case about;

    start_teams(&about, 2, 3, 1e8);
    about.stocks[0].memory_bytes = 128 * KIB;
    about.stocks[1].memory_bytes = 4 * MIB;
    case_allocate(&about);
    for (int who = 0; who < 3; who++) {
        assert_int_equal(about.portions[who].grant_count, 1);
        assert_near(about.portions[who].grants[0].rate_bps, 1e8);
    }
    about.rule = SHARING_STATIC;
    case_allocate(&about);
    for (int who = 0; who < 3; who++)
        assert_near(booked_bytes(&about.portions[who]), 128.0 * KIB / 3);

    double share_bps = gain_bps(&about, 0);
    about.rule = SHARING_FIRST_COME;
    case_allocate(&about);
    assert_near(gain_bps(&about, 0), 3 * share_bps);
    assert_int_equal(about.portions[1].grant_count + about.portions[2].grant_count, 0);
    case_free(&about);
}

TEST(a_spare_host_is_used_as_far_as_its_link_goes)
{
    pool_case about;

    start_teams(&about, 1, 1, 1e8);
    about.stocks[3].memory_bytes = 64 * MIB;
    about.host_bps[24] = 2e8;
    case_allocate(&about);
    assert_near(about.portions[0].grants[0].rate_bps, 2e8 / 4);
    assert_near(about.portions[0].beside_bps, 0.5e8 / 1.5);
    case_free(&about);
}

TEST(thin_uplinks_call_for_a_stack_and_without_one_for_no_aggregator)
{
    pool_case about;
    const portion *got = &about.portions[0];

    case_start(&about, 3, 1, 4, 1e9, 1e9);
    case_add_team(&about, 0, 12, 0, 1);
    for (int i = 0; i < 4; i++)
        about.stocks[i].memory_bytes = 16 * MIB;
    case_allocate(&about);
    assert_int_equal(got->grant_count, 1);
    assert_int_equal(got->grants[0].knot_count, 4);
    assert_near(got->grants[0].rate_bps, 1e9);
    for (int i = 0; i < 3; i++)
        about.stocks[i].memory_bytes = 0;
    case_allocate(&about);
    assert_int_equal(got->grant_count, 0);
    assert_near(got->beside_bps, got->alone_bps);
    case_free(&about);
}

TEST(a_team_that_gets_no_booking_tries_another_aggregator)
{
    pool_case about;

    start_teams(&about, 1, 3, 1e8);
    for (int i = 0; i < 3; i++)
        about.stocks[i] = (stock){64 * MIB, RATE_MAX_BPS, 1, 100};
    case_allocate(&about);
    for (int who = 0; who < 3; who++)
        assert_near(portion_total_bps(&about.portions[who]), 1e8);
    case_free(&about);
}

TEST(teams_on_the_same_hosts_share_the_gain_of_one_booking)
{
    pool_case about;

    case_start(&about, 2, 1, 2, 1e8, 1e8);
    case_add_team(&about, 0, 3, 0, 1);
    case_add_team(&about, 1, 3, 0, 1);
    about.stocks[0] = (stock){4 * MIB, RATE_MAX_BPS, 1, 100};
    about.stocks[1].memory_bytes = 4 * MIB;
    case_allocate(&about);
    for (int who = 0; who < 2; who++)
        assert_near(portion_total_bps(&about.portions[who]), 1e8 / (1 + 4.0 / 3));
    case_free(&about);
}

/* With an aggregator at each switch, for one team of every so many hosts. */
static portion allocate_on(const char *text, size_t memory_bytes, int stride)
{
    fabric *graph = NULL;
    routes *ways = NULL;
    portion got;
    fault why;

    assert_ok(fabric_load(text, &graph, &why), why);
    assert_ok(routes_create(graph, &ways, &why), why);

    stock *stocks = calloc((size_t)graph->switch_count + 1, sizeof *stocks);
    int *hosts = calloc((size_t)graph->host_count, sizeof *hosts);
    assert_true(stocks && hosts);
    for (int hub = 0; stocks && hub < graph->switch_count; hub++) {
        fabric_aggregator added = {.host = FABRIC_NONE, .hub = hub};

        snprintf(added.name, sizeof added.name, "a%d", hub);
        assert_ok(fabric_add_aggregator(graph, added, &why), why);
        stocks[hub] = (stock){memory_bytes, 0, 100, 1000};
    }
    for (int host = 0; hosts && host < graph->host_count; host += stride)
        hosts[host / stride] = host;

    bid asked = {.worker_count = graph->host_count / stride, .hosts = hosts};
    allocation_input given = {.graph = graph,
                              .ways = ways,
                              .stocks = stocks,
                              .tenants = &(entitlement){1, SIZE_MAX},
                              .tenant_count = 1,
                              .bids = &asked,
                              .bid_count = 1};
    assert_ok(allocate(&given, &got, &why), why);
    free(stocks);
    free(hosts);
    routes_free(ways);
    fabric_free(graph);
    return got;
}

TEST(each_rail_has_a_strand)
{
    portion got = allocate_on("rails:8@10Gbit,25Gbit", 64 * MIB, 1);

    assert_int_equal(got.grant_count, 2);
    assert_near(got.alone_bps, 35e9 / 1.75);
    assert_near(got.grants[0].rate_bps + got.grants[1].rate_bps, 35e9);
    portion_free(&got);
}

TEST(hosts_that_share_no_switch_get_no_grant)
{
    assert_int_equal(allocate_on("bcube:3x3@1Gbit", 64 * MIB, 1).grant_count, 0);
    assert_int_equal(allocate_on("torus:3x3@1Gbit", 64 * MIB, 1).grant_count, 0);
}

TEST(a_team_has_few_strands_however_many_would_help)
{
    portion got = allocate_on("leafspine:2x12x4@1Gbit,100Gbit", 32 * KIB, 1);

    assert_int_equal(got.grant_count, STRANDS_MAX);
    portion_free(&got);
}

/* One worker on each of 288 edge switches, which is more than a root has lanes. */
TEST(a_scattered_team_has_leaves_above_its_own_switches)
{
    portion got = allocate_on("fattree:24@1Gbit", 64 * MIB, 12);

    assert_near(portion_total_bps(&got), 1e9);
    portion_free(&got);
}

TEST(the_largest_team_is_stacked)
{
    portion got = allocate_on("leafspine:16x2x256@10Gbit", 1024 * MIB, 1);

    assert_true(got.grant_count > 0);
    assert_near(portion_total_bps(&got), 1e10);
    for (int i = 0; i < got.grant_count; i++)
        for (int at = 0; at < got.grants[i].knot_count; at++)
            assert_in_range(got.grants[i].knots[at].fan_in, 2, FAN_IN_MAX);
    portion_free(&got);
}

TEST(bad_input_is_named)
{
    pool_case about;
    sharing rule;
    fault why;

    start_teams(&about, 1, 2, 1e8);
    case_build(&about);
    about.hosts[1][3] = 99;
    assert_int_equal(allocate(&about.input, about.portions, &why), PLAIT_ERROR_ARGUMENT);
    assert_string_equal(why.text, "bid 1: there is no host 99");
    about.tenants[0].weight = 0;
    assert_int_equal(allocate(&about.input, about.portions, &why), PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, "weight is 0");
    about.input.bid_count = 0;
    assert_ok(allocate(&about.input, NULL, &why), why);
    assert_int_equal(sharing_parse("fair", &rule, &why), PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, "first-come");
    case_free(&about);
}

TEST(every_limit_holds_under_every_rule_and_the_answer_repeats)
{
    for (int seed = first_seed; seed < first_seed + 3 * seed_count; seed++) {
        pool_case about;

        case_draw(&about, (uint64_t)seed, false);
        for (sharing rule = SHARING_COUNT; rule-- > 0;) {
            about.rule = rule;
            case_allocate(&about);
        }

        double first_bps = portion_total_bps(&about.portions[0]);
        case_allocate(&about);
        assert_true(first_bps == portion_total_bps(&about.portions[0]));
        case_free(&about);
    }
}

TEST(an_auction_that_is_cut_short_leaves_nobody_slower)
{
    int slowed = 0;

    for (int seed = 1; seed <= 100; seed++) {
        pool_case about;
        division whole;
        fault why;

        case_draw(&about, (uint64_t)seed, true);
        case_build(&about);
        assert_ok(division_open(&whole, &about.input, &why), why);
        assert_true(auction_hold(&whole.rates, whole.bidders, &about.input, 3000));
        for (const bidder *its = whole.bidders; its < whole.bidders + about.team_count; its++)
            slowed += bidder_rate_bps(its, &whole.rates) < 0.95 * its->alone_bps;
        assert_true(floors_restore(&whole));
        for (const bidder *its = whole.bidders; its < whole.bidders + about.team_count; its++)
            assert_true(bidder_rate_bps(its, &whole.rates) > 0.997 * its->alone_bps);
        for (int limit = 0; limit < whole.rates.limit_count; limit++)
            assert_true(whole.rates.loads[limit] < 1.000001);
        division_close(&whole);
        case_free(&about);
    }
    assert_true(slowed > 0);
}

TEST(rates_are_within_two_percent_of_a_linear_program)
{
    compare_with_linear_program(first_seed, seed_count);
}

/* Three need very high prices before a level is at rest. In the others, a team that loses a crumb
 * in the first rounding moves the rest by 3 to 42%: one that is less than a chunk (51011), what a
 * strand that takes over from another cannot carry (12537, 14404), or a gain of 1% (800896). */
TEST(so_are_those_of_touchy_cases)
{
    static const int seeds[] = {2923, 3453,  50855, 2837,  3027,  3845,
                                4467, 51011, 12537, 14404, 800896};

    for (size_t i = 0; i < sizeof seeds / sizeof *seeds; i++)
        compare_with_linear_program(seeds[i], 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_team_with_enough_memory_has_one_strand_at_the_rate_of_its_links),
        cmocka_unit_test(gains_follow_weights_among_tenants_and_are_equal_within_one),
        cmocka_unit_test(what_a_quota_denies_goes_to_others),
        cmocka_unit_test(spare_memory_becomes_slots_by_weight_and_up_to_a_bound),
        cmocka_unit_test(the_pool_goes_off_the_paths_and_the_baselines_do_not),
        cmocka_unit_test(a_spare_host_is_used_as_far_as_its_link_goes),
        cmocka_unit_test(thin_uplinks_call_for_a_stack_and_without_one_for_no_aggregator),
        cmocka_unit_test(a_team_that_gets_no_booking_tries_another_aggregator),
        cmocka_unit_test(teams_on_the_same_hosts_share_the_gain_of_one_booking),
        cmocka_unit_test(each_rail_has_a_strand),
        cmocka_unit_test(hosts_that_share_no_switch_get_no_grant),
        cmocka_unit_test(a_team_has_few_strands_however_many_would_help),
        cmocka_unit_test(a_scattered_team_has_leaves_above_its_own_switches),
        cmocka_unit_test(the_largest_team_is_stacked),
        cmocka_unit_test(bad_input_is_named),
        cmocka_unit_test(every_limit_holds_under_every_rule_and_the_answer_repeats),
        cmocka_unit_test(an_auction_that_is_cut_short_leaves_nobody_slower),
        cmocka_unit_test(rates_are_within_two_percent_of_a_linear_program),
        cmocka_unit_test(so_are_those_of_touchy_cases),
    };

    if (argc == 4 && strcmp(argv[1], "--survey") == 0) {
        survey_with_linear_program((int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
        return 0;
    }
    if (argc > 1) {
        first_seed = (int)strtol(argv[1], NULL, 10);
        seed_count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
