/* The rules of the arithmetic, against values that were worked out without the kernels. */
#include "support/check.h"

#include "base/limits.h"
#include "reduce/half.h"
#include "reduce/kernels.h"
#include "values.h"

enum {
    COPIES = 67
}; /* more than a vector of any type */

/* Checks that the values, one a source, reduce to the expected bits on every set of kernels. */
static void assert_reduces(plait_dtype dtype, plait_op op, const uint64_t *values, size_t count,
                           uint64_t expected)
{
    static const void *sources[RANKS_MAX];
    uint8_t copies[8][COPIES * 8];
    uint8_t target[COPIES * 8];
    size_t size = dtype_size(dtype);
    size_t rows = 0;
    const kernel_set *sets[KERNEL_SETS_MAX];
    size_t set_count = kernel_sets_list(sets);

    for (size_t s = 0; s < count; s++) {
        if (s == 0 || values[s] != values[s - 1]) {
            assert_in_range(++rows, 1, 8);
            for (size_t i = 0; i < COPIES; i++)
                memcpy(copies[rows - 1] + i * size, &values[s], size);
        }
        sources[s] = copies[rows - 1];
    }
    for (size_t k = 0; k < set_count; k++) {
        memset(target, 0xa5, sizeof target);
        kernel_set_run(sets[k], &(reduction){target, sources, count, COPIES, dtype, op, count});
        for (size_t i = 0; i < COPIES; i++) {
            uint64_t got = 0;

            memcpy(&got, target + i * size, size);
            if (memcmp(&got, &expected, size) != 0)
                fail_msg("%s %s %s of %#jx and %zu more is %#jx, not %#jx", sets[k]->name,
                         dtype_name(dtype), op_name(op), (uintmax_t)values[0], count - 1,
                         (uintmax_t)got, (uintmax_t)expected);
        }
    }
}

#define assert_result(dtype, op, expected, ...)                                                    \
    assert_reduces(dtype, op, (const uint64_t[]){__VA_ARGS__},                                     \
                   sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), expected)

/* A finite, positive value, from the definition of the format. */
static double float_value(plait_dtype dtype, uint64_t bits)
{
    float_format f = float_format_of(dtype);
    int exponent = (int)(bits / f.least_normal);
    int bias = (int)(f.one / f.least_normal);
    double fraction = (double)(bits % f.least_normal) / (double)f.least_normal;

    return exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
}

/* The bits of a value that the type holds exactly. */
static uint64_t float_bits(plait_dtype dtype, double value)
{
    float_format f = float_format_of(dtype);
    int exponent = ilogb(value);
    double fraction = ldexp(fabs(value), -exponent) - 1;

    return (value < 0 ? f.sign : 0) + f.one + (uint64_t)exponent * f.least_normal +
           (uint64_t)(fraction * (double)f.least_normal);
}

static uint64_t integer_greatest(plait_dtype dtype)
{
    static const uint64_t greatest[] = {INT8_MAX,  UINT8_MAX,  INT16_MAX, UINT16_MAX,
                                        INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX};

    return greatest[dtype];
}

TEST(integers_give_the_plain_answers)
{
    for (plait_dtype dtype = PLAIT_INT8; dtype <= PLAIT_UINT64; dtype++) {
        assert_result(dtype, PLAIT_SUM, 17, 6, 7, 4);
        assert_result(dtype, PLAIT_PROD, 84, 6, 7, 2);
        assert_result(dtype, PLAIT_MIN, 4, 6, 4, 7);
        assert_result(dtype, PLAIT_MAX, 7, 6, 7, 4);
        assert_result(dtype, PLAIT_AVG, 5, 6, 7, 4);
        assert_result(dtype, PLAIT_BAND, 4, 6, 7, 12);
        assert_result(dtype, PLAIT_BOR, 15, 6, 7, 12);
        assert_result(dtype, PLAIT_BXOR, 13, 6, 7, 12);
    }
}

TEST(integers_wrap_and_keep_their_sign)
{
    for (plait_dtype dtype = PLAIT_INT8; dtype <= PLAIT_UINT64; dtype++) {
        uint64_t greatest = integer_greatest(dtype);
        uint64_t least = ~greatest;
        bool is_signed = dtype % 2 == 0;

        assert_result(dtype, PLAIT_SUM, least, greatest, 1);
        assert_result(dtype, PLAIT_PROD, 1, greatest, greatest);
        assert_result(dtype, PLAIT_MIN, least, 5, least, greatest);
        assert_result(dtype, PLAIT_MAX, greatest, 5, greatest, least);
        assert_result(dtype, PLAIT_MIN, is_signed ? -1 : 1, -1, 1);
    }
}

TEST(logical_operations_give_0_or_1)
{
    for (plait_dtype dtype = PLAIT_INT8; dtype <= PLAIT_UINT64; dtype++) {
        uint64_t top_bit = ~(integer_greatest(dtype | 1) >> 1);

        for (plait_op op = PLAIT_LAND; op <= PLAIT_LXOR; op++) {
            assert_result(dtype, op, 1, top_bit);
            assert_result(dtype, op, 0, 0);
            assert_result(dtype, op, 0, 0, 0);
            assert_result(dtype, op, op != PLAIT_LAND, 0, 6);
            assert_result(dtype, op, op != PLAIT_LXOR, 2, top_bit);
            assert_result(dtype, op, 1, 2, 4, 8);
        }
    }
}

TEST(integer_averages_do_not_wrap_and_truncate_towards_zero)
{
    static uint64_t values[RANKS_MAX];

    for (plait_dtype dtype = PLAIT_INT8; dtype <= PLAIT_UINT64; dtype++) {
        uint64_t greatest = integer_greatest(dtype);
        uint64_t least = ~greatest;

        for (size_t s = 0; s < RANKS_MAX; s++)
            values[s] = greatest - (s == 0);
        assert_reduces(dtype, PLAIT_AVG, values, dtype < PLAIT_INT64 ? 300 : RANKS_MAX,
                       greatest - 1);
        assert_result(dtype, PLAIT_AVG, least, least, least, least);
        if (dtype % 2 == 0)
            assert_result(dtype, PLAIT_AVG, -3, -3, -4);
    }
}

TEST(an_average_with_divisor_1_is_a_sum)
{
    float a[2] = {1.5F, -2};
    const float b[2] = {4, 0.25F};

    reduce_run(&(reduction){a, (const void *[]){a, b}, 2, 2, PLAIT_FLOAT32, PLAIT_AVG, 1});
    assert_true(a[0] == 5.5F && a[1] == -1.75F);
}

TEST(floats_give_the_plain_answers)
{
    for (plait_dtype dtype = PLAIT_FLOAT16; dtype <= PLAIT_FLOAT64; dtype++) {
        uint64_t a = float_bits(dtype, 1.5), b = float_bits(dtype, -2), c = float_bits(dtype, 8);

        assert_result(dtype, PLAIT_SUM, float_bits(dtype, 7.5), a, b, c);
        assert_result(dtype, PLAIT_PROD, float_bits(dtype, -24), a, b, c);
        assert_result(dtype, PLAIT_MIN, b, a, b, c);
        assert_result(dtype, PLAIT_MAX, c, a, c, b);
        assert_result(dtype, PLAIT_AVG, float_bits(dtype, 2.5), a, b, c);
        assert_result(dtype, PLAIT_AVG, float_bits(dtype, -0.25), a, b);
    }
    /* 5 / 3 is 0x3fd55555, while 5 times the float nearest a third is 0x3fd55556. */
    assert_result(PLAIT_FLOAT32, PLAIT_AVG, 0x3fd55555, 0x40a00000, 0, 0);
}

TEST(sources_are_combined_from_the_left)
{
    for (plait_dtype dtype = PLAIT_BFLOAT16; dtype <= PLAIT_FLOAT64; dtype++) {
        uint64_t one = float_bits(dtype, 1);
        uint64_t big = float_bits(dtype, 0x1p60), minus_big = float_bits(dtype, -0x1p60);

        assert_result(dtype, PLAIT_SUM, 0, one, big, minus_big);
        assert_result(dtype, PLAIT_SUM, one, big, minus_big, one);
    }
}

TEST(any_nan_anywhere_gives_the_one_nan)
{
    for (plait_dtype dtype = PLAIT_FLOAT16; dtype <= PLAIT_FLOAT64; dtype++) {
        float_format f = float_format_of(dtype);
        const uint64_t nans[] = {f.nan, f.nan | f.sign, f.infinity + 1, f.sign - 1};

        for (plait_op op = PLAIT_SUM; op <= PLAIT_AVG; op++) {
            for (size_t n = 0; n < sizeof nans / sizeof *nans; n++) {
                assert_result(dtype, op, f.nan, nans[n]);
                assert_result(dtype, op, f.nan, nans[n], f.one, f.infinity);
                assert_result(dtype, op, f.nan, f.one, nans[n], f.infinity | f.sign);
                assert_result(dtype, op, f.nan, 0, f.one, nans[n]);
            }
        }
        assert_result(dtype, PLAIT_SUM, f.nan, f.infinity, f.infinity | f.sign);
        assert_result(dtype, PLAIT_PROD, f.nan, f.infinity, 0);
    }
}

TEST(zeros_denormals_and_infinities_follow_ieee_754)
{
    for (plait_dtype dtype = PLAIT_FLOAT16; dtype <= PLAIT_FLOAT64; dtype++) {
        float_format f = float_format_of(dtype);

        assert_result(dtype, PLAIT_MIN, f.sign, 0, f.sign);
        assert_result(dtype, PLAIT_MIN, f.sign, f.sign, 0);
        assert_result(dtype, PLAIT_MAX, 0, 0, f.sign);
        assert_result(dtype, PLAIT_MAX, 0, f.sign, 0);
        assert_result(dtype, PLAIT_SUM, f.sign, f.sign, f.sign);
        assert_result(dtype, PLAIT_SUM, 0, f.sign, 0);
        assert_result(dtype, PLAIT_SUM, 3, 1, 2);
        assert_result(dtype, PLAIT_MAX, 1, 0, 1);
        assert_result(dtype, PLAIT_AVG, 2, 1, 2);
        assert_result(dtype, PLAIT_AVG, 2, 2, 3);
        assert_result(dtype, PLAIT_SUM, f.infinity, f.infinity - 1, f.infinity - 1);
        assert_result(dtype, PLAIT_MIN, f.infinity | f.sign, f.one, f.infinity | f.sign);
    }
}

TEST(half_types_are_rounded_once)
{
    static uint64_t ones[4096];

    /* Rounding after each addition would stay at 2048 in float16, and at 256 in bfloat16. */
    for (plait_dtype dtype = PLAIT_FLOAT16; dtype <= PLAIT_BFLOAT16; dtype++) {
        for (size_t s = 0; s < 4096; s++)
            ones[s] = float_bits(dtype, 1);
        assert_reduces(dtype, PLAIT_SUM, ones, 4096, float_bits(dtype, 4096));
    }
    /* The sum of the greatest float16 and itself fits only in float32. */
    assert_result(PLAIT_FLOAT16, PLAIT_AVG, 0x7bff, 0x7bff, 0x7bff);
}

/* Tries each value, the tie between it and the next, and the floats on both sides of that tie. */
static void assert_converts(plait_dtype dtype, float (*widen)(uint16_t), uint16_t (*narrow)(float))
{
    float_format f = float_format_of(dtype);

    for (uint64_t bits = 0; bits < f.infinity; bits++) {
        float value = (float)float_value(dtype, bits);
        float tie = (float)((float_value(dtype, bits) + float_value(dtype, bits + 1)) / 2);

        assert_true(widen(bits) == value && widen(bits | f.sign) == -value);
        assert_int_equal(narrow(value), bits);
        assert_int_equal(narrow(nextafterf(tie, 0)), bits);
        assert_int_equal(narrow(tie), bits + bits % 2);
        assert_int_equal(narrow(-tie), (bits + bits % 2) | f.sign);
        assert_int_equal(narrow(nextafterf(tie, INFINITY)), bits + 1);
    }
    assert_true(widen(f.infinity) == INFINITY && widen(f.infinity | f.sign) == -INFINITY);
    for (uint64_t bits = f.infinity + 1; bits < f.sign; bits++)
        assert_true(isnan(widen(bits)) && isnan(widen(bits | f.sign)));
}

TEST(every_half_value_converts_to_nearest_even)
{
    assert_converts(PLAIT_FLOAT16, float16_widen, float16_narrow);
    assert_converts(PLAIT_BFLOAT16, bfloat16_widen, bfloat16_narrow);
}

TEST(types_and_operations_have_names)
{
    assert_string_equal(dtype_name(PLAIT_BFLOAT16), "bfloat16");
    assert_string_equal(op_name(PLAIT_BXOR), "bxor");
    assert_string_equal(dtype_name((plait_dtype)DTYPE_COUNT), "unknown");
    assert_string_equal(op_name((plait_op)-1), "unknown");
    for (plait_dtype dtype = 0; (int)dtype < DTYPE_COUNT; dtype++)
        assert_non_null(dtype_name(dtype));
    for (plait_op op = 0; (int)op < OP_COUNT; op++)
        assert_non_null(op_name(op));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_give_the_plain_answers),
        cmocka_unit_test(integers_wrap_and_keep_their_sign),
        cmocka_unit_test(logical_operations_give_0_or_1),
        cmocka_unit_test(integer_averages_do_not_wrap_and_truncate_towards_zero),
        cmocka_unit_test(an_average_with_divisor_1_is_a_sum),
        cmocka_unit_test(floats_give_the_plain_answers),
        cmocka_unit_test(sources_are_combined_from_the_left),
        cmocka_unit_test(any_nan_anywhere_gives_the_one_nan),
        cmocka_unit_test(zeros_denormals_and_infinities_follow_ieee_754),
        cmocka_unit_test(half_types_are_rounded_once),
        cmocka_unit_test(every_half_value_converts_to_nearest_even),
        cmocka_unit_test(types_and_operations_have_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
