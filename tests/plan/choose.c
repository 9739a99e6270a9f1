/* The choice of an algorithm. The cases lie far from any crossover, so that they outlast retuning.
 */
#include "plan/fixture.h"

#define TINY ((size_t)8)
#define VAST ((size_t)1 << 30)

static algorithm choose_on(const placement *where, const demand *need)
{
    algorithm chosen = ALGORITHM_ANY;
    fault why;

    assert_ok(plan_choose(where, need, &chosen, &why), why);
    return chosen;
}

static algorithm choose(spread how, int size, demand need)
{
    placement *where = place(how, size, false);
    algorithm chosen = choose_on(where, &need);

    placement_free(where);
    return chosen;
}

static demand plain(collective kind, size_t bytes)
{
    return (demand){.kind = kind, .block_bytes = bytes, .wanted = ALGORITHM_ANY};
}

static void assert_one_of(const char *names, algorithm method)
{
    assert_contains(names, algorithm_name(method));
}

TEST(small_messages_take_few_hops)
{
    assert_one_of("doubling oneshot",
                  choose(SPREAD_ONE_HOST, 2, plain(COLLECTIVE_ALLREDUCE, TINY)));
    assert_one_of("doubling", choose(SPREAD_HOST_EACH, 1024, plain(COLLECTIVE_ALLREDUCE, TINY)));
    assert_one_of("doubling", choose(SPREAD_HOST_EACH, 1000, plain(COLLECTIVE_BARRIER, 0)));
    assert_one_of("tree", choose(SPREAD_HOST_EACH, 1000, plain(COLLECTIVE_BROADCAST, TINY)));
    assert_one_of("tree", choose(SPREAD_FOURS, 1000, plain(COLLECTIVE_REDUCE, TINY)));
}

TEST(large_messages_take_few_bytes)
{
    assert_one_of("direct ring halving",
                  choose(SPREAD_ONE_HOST, 2, plain(COLLECTIVE_ALLREDUCE, VAST)));
    assert_one_of("direct", choose(SPREAD_ONE_HOST, 2, plain(COLLECTIVE_REDUCE, VAST)));
    assert_one_of("direct ring", choose(SPREAD_HOST_EACH, 9, plain(COLLECTIVE_ALLREDUCE, VAST)));
    assert_one_of("ring", choose(SPREAD_HOST_EACH, 9, plain(COLLECTIVE_BROADCAST, VAST)));
}

TEST(large_messages_cross_between_hosts_once)
{
    assert_one_of("hierarchy ring", choose(SPREAD_FOURS, 24, plain(COLLECTIVE_ALLREDUCE, VAST)));
    assert_one_of("hierarchy ring",
                  choose(SPREAD_INTERLEAVED, 24, plain(COLLECTIVE_ALLGATHER, VAST)));
    assert_one_of("ring", choose(SPREAD_UNEVEN, 20, plain(COLLECTIVE_REDUCE_SCATTER, VAST)));
}

TEST(a_crowded_group_takes_fewer_hops_still)
{
    placement *crowded = place(SPREAD_ONE_HOST, 8, true);
    demand need = plain(COLLECTIVE_ALLREDUCE, 256);

    assert_one_of("oneshot direct", choose_on(crowded, &need));
    placement_free(crowded);
}

static void check_demand(const placement *where, demand need)
{
    algorithm chosen = choose_on(where, &need);

    assert_true(algorithm_meets(chosen, &need));
    if (need.pairwise)
        assert_one_of("direct", chosen);
    else if (need.ordered && collective_reduces(need.kind))
        assert_one_of(need.wanted == chosen ? "direct oneshot server sharded" : "direct oneshot",
                      chosen);
    if (algorithm_meets(need.wanted, &need) && !algorithm_misfit(need.wanted, where))
        assert_int_equal(chosen, need.wanted);
}

TEST(every_demand_is_met)
{
    static const size_t sizes[] = {0, TINY, 32768, VAST, SIZE_MAX};

    for (int run = 0; run < SPREAD_COUNT * 12; run++) {
        placement *where = place(run % SPREAD_COUNT, 1 + run / SPREAD_COUNT, run % 2);

        for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++)
            for (algorithm wanted = 0; wanted <= ALGORITHM_ANY; wanted++)
                for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++)
                    check_demand(where, (demand){kind, sizes[i / 4], i & 1, i & 2, wanted, 0});
        placement_free(where);
    }
}

TEST(names)
{
    algorithm parsed = ALGORITHM_RING;
    fault why;

    for (algorithm method = 0; method < ALGORITHM_COUNT; method++) {
        assert_ok(algorithm_parse(algorithm_name(method), &parsed, &why), why);
        assert_int_equal(parsed, method);
    }
    assert_ok(algorithm_parse("Tree", &parsed, &why), why);
    assert_int_equal(parsed, ALGORITHM_TREE);
    assert_ok(algorithm_parse("", &parsed, &why), why);
    assert_int_equal(parsed, ALGORITHM_ANY);
    assert_int_equal(algorithm_parse("rign", &parsed, &why), PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, "\"rign\"; use one of ring, doubling,");
    assert_string_equal(algorithm_name(ALGORITHM_ANY), "unknown");
    assert_string_equal(collective_name(COLLECTIVE_REDUCE_SCATTER), "reduce_scatter");
    assert_string_equal(collective_name(COLLECTIVE_COUNT), "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_messages_take_few_hops),
        cmocka_unit_test(large_messages_take_few_bytes),
        cmocka_unit_test(large_messages_cross_between_hosts_once),
        cmocka_unit_test(a_crowded_group_takes_fewer_hops_still),
        cmocka_unit_test(every_demand_is_met),
        cmocka_unit_test(names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
