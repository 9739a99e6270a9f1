/* The parts that work without a network: the wheel, the throttle and DFS's choice. */
#include "sim/packets/model.h"
#include "support/check.h"
#include "support/seed.h"

TEST(the_wheel_keeps_the_order_of_the_plain_agenda)
{
    static wheel fast;
    static char subjects[50000];
    agenda plain = {0};
    uint64_t seed = 1;
    size_t added = 0, taken = 0;
    event got, wanted;

    do {
        for (int i = 0; i < (added < 1000 ? 2 : 1) && added < sizeof subjects; i++, added++) {
            int64_t ahead_ns = (int64_t)seed_below(&seed, UINT64_C(1) << seed_below(&seed, 24));

            agenda_add(&plain, fast.now_ns + ahead_ns - 2, NULL, &subjects[added]);
            wheel_add(&fast, fast.now_ns + ahead_ns - 2, NULL, &subjects[added]);
        }
        assert_true(agenda_next(&plain, &wanted));
        assert_true(wheel_next(&fast, &got));
        assert_ptr_equal(got.subject, wanted.subject);
        assert_int_equal(fast.now_ns, wanted.at_ns);
    } while (++taken < added);
    assert_int_equal(taken, sizeof subjects);
    assert_false(wheel_next(&fast, &got));
    agenda_clear(&plain);
    wheel_clear(&fast);
}

static int64_t gbit_at(throttle *pace, int64_t now_us)
{
    return nearest_whole(throttle_rate_bps(pace, now_us * MICROSECOND_NS) / 1e9);
}

TEST(marks_halve_the_rate_once_a_period_and_it_climbs_back)
{
    throttle pace = throttle_open(400e9);

    throttle_mark(&pace, 0);
    throttle_mark(&pace, 49 * MICROSECOND_NS);
    assert_int_equal(gbit_at(&pace, 49), 200);
    throttle_mark(&pace, 50 * MICROSECOND_NS);
    assert_int_equal(gbit_at(&pace, 104), 100);
    assert_int_equal(gbit_at(&pace, 105), 250);
    assert_int_equal(gbit_at(&pace, 160), 325);
    assert_int_equal(gbit_at(&pace, 1000), 400);

    /* After 256 quiet periods, alpha has fallen to 1 / e. */
    throttle_mark(&pace, MICROSECOND_NS * 257 * 50);
    assert_int_equal(gbit_at(&pace, INT64_C(257) * 50), 326);
}

/* Both paths take 25,000 bytes in a round trip. The stream has 10,000 in flight on the first. */
static int choice(size_t window_bytes, int64_t first_delay_ns)
{
    const gauge gauges[] = {{0, 10000, 100e9, first_delay_ns}, {1, 0, 100e9, 1000}};
    const stream bulk = {window_bytes, .sent = 10000};

    return spray_choose(gauges, 2, 1000, &bulk);
}

TEST(bulk_turns_when_that_is_free_or_its_path_is_slow)
{
    assert_int_equal(choice(26000, 1000), 1);
    assert_int_equal(choice(25000, 1000), 0);
    assert_int_equal(choice(25000, 3000), 1);
    assert_int_equal(choice(0, 2000), 0);
    assert_int_equal(choice(0, 3000), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wheel_keeps_the_order_of_the_plain_agenda),
        cmocka_unit_test(marks_halve_the_rate_once_a_period_and_it_climbs_back),
        cmocka_unit_test(bulk_turns_when_that_is_free_or_its_path_is_slow),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
