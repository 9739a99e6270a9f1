/* How much memory a call's buffers span, which decides whether it writes past the cache. */
#include "engine/layout.h"

#include "support/check.h"

enum {
    RANKS = 4,
    BLOCK_BYTES = 40,
    ALL_BYTES = RANKS * BLOCK_BYTES,
};

static char first[ALL_BYTES], second[ALL_BYTES];

static size_t bytes_of(side input, side output)
{
    return layout_bytes(&(layout){
        {input, output}, .count = BLOCK_BYTES / 4, .element_bytes = 4, .rank = 1, .size = RANKS});
}

TEST(buffers_that_lie_apart_both_count)
{
    side single = {.base = first}, all = {.base = second, .per_rank = true};

    assert_int_equal(bytes_of(single, (side){.base = second}), 2 * BLOCK_BYTES);
    assert_int_equal(bytes_of(single, all), BLOCK_BYTES + ALL_BYTES);
    assert_int_equal(bytes_of((side){0}, single), 2 * BLOCK_BYTES);
}

TEST(a_buffer_within_the_other_does_not)
{
    side own = {.base = first + BLOCK_BYTES}, all = {.base = first, .per_rank = true};

    assert_int_equal(bytes_of(own, own), BLOCK_BYTES);
    assert_int_equal(bytes_of(own, all), ALL_BYTES);
    assert_int_equal(bytes_of(all, own), ALL_BYTES);
}

TEST(uneven_blocks_count_as_long_as_they_are)
{
    const size_t counts[RANKS] = {0, 2, 30, 1}, offsets[RANKS] = {0, 0, 2, 32};

    assert_int_equal(bytes_of((side){.base = first}, (side){second, true, counts, offsets}),
                     (2 + 33) * 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_that_lie_apart_both_count),
        cmocka_unit_test(a_buffer_within_the_other_does_not),
        cmocka_unit_test(uneven_blocks_count_as_long_as_they_are),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
