/* The checks of plait bench endure must notice each way in which a sum goes wrong. */
#include "cli/endure/ramp.h"
#include "support/check.h"

enum {
    COUNT = 2500, /* whole blocks, and a rest */
    CALL = 7,
};

static void add(uint32_t *sum, int rank, int64_t call, size_t shift)
{
    uint32_t values[2 * COUNT];

    ramp_fill(ramp_of(rank, call), values, COUNT + shift);
    for (size_t i = 0; i < COUNT; i++)
        sum[i] += values[i + shift];
}

/* Ranks 0 and 5 are expected. This adds another contribution to rank 0's. */
static int64_t wrong_with(int rank, int64_t call, size_t shift)
{
    uint32_t sum[COUNT] = {0};

    add(sum, 0, CALL, 0);
    add(sum, rank, call, shift);
    return ramp_check_and_fill(ramp_add(ramp_of(0, CALL), ramp_of(5, CALL)), sum, (ramp){0}, sum,
                               COUNT);
}

static void stale_doubled_and_misplaced_data_show(void **state)
{
    (void)state;
    assert_int_equal(wrong_with(5, CALL, 0), 0);
    assert_int_equal(wrong_with(5, CALL - 1, 0), COUNT);
    assert_int_equal(wrong_with(0, CALL, 0), COUNT);
    assert_int_equal(wrong_with(5, CALL, 1024), COUNT);
}

static void each_element_is_checked_and_refilled(void **state)
{
    uint32_t values[COUNT];

    (void)state;
    ramp_fill(ramp_of(3, 0), values, COUNT);
    for (int call = 0; call < COUNT; call++) {
        values[call] ^= 1U << call % 32;
        assert_int_equal(
            ramp_check_and_fill(ramp_of(3, call), values, ramp_of(3, call + 1), values, COUNT), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stale_doubled_and_misplaced_data_show),
        cmocka_unit_test(each_element_is_checked_and_refilled),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
