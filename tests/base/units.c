/* Numbers, sizes, durations and rates as people type them. */
#include "base/units.h"
#include "support/check.h"

TEST(integers_are_whole_and_in_range)
{
    static const char *const bad[] = {"", "x", "1x", "1.0", "11", "-6", "99999999999999999999"};
    int64_t value = 0;
    fault why;

    assert_ok(parse_integer(" -5 ", -5, 10, &value, &why), why);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(parse_integer(bad[i], -5, 10, &value, &why), PLAIT_ERROR_ARGUMENT);
        assert_contains(why.text, "from -5 to 10");
    }
    assert_int_equal(value, -5);
}

TEST(sizes_are_in_powers_of_1024)
{
    static const struct {
        const char *text;
        size_t bytes;
    } good[] = {{"0", 0},
                {"4096", 4096},
                {"32K", 32 * KIB},
                {"1.5 MiB", 3 * MIB / 2},
                {"2gb", 2048 * MIB},
                {"1024T", (size_t)1 << 50}};
    static const char *const bad[] = {"", "K", "-1", "1e3", "0x10", "nan", "1.2.3", "1 Q", "1025T"};
    size_t bytes = 1;
    fault why;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(parse_size(good[i].text, &bytes, &why), why);
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(parse_size(bad[i], &bytes, &why), PLAIT_ERROR_ARGUMENT);
}

TEST(durations_need_a_unit)
{
    static const struct {
        const char *text;
        int64_t ns;
    } good[] = {{"800ns", 800},
                {"7us", 7000},
                {"1.001\u00b5s", 1001},
                {"500ms", SECOND_NS / 2},
                {"1.5 min", 90 * SECOND_NS},
                {"2H", 7200 * SECOND_NS},
                {"off", FOREVER_NS},
                {"99999999999h", FOREVER_NS}};
    static const char *const bad[] = {"", "30", "s", "-1s", "1 day", "offf"};
    int64_t ns = 0;
    fault why;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(parse_duration(good[i].text, &ns, &why), why);
        assert_int_equal(ns, good[i].ns);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(parse_duration(bad[i], &ns, &why), PLAIT_ERROR_ARGUMENT);
    assert_string_equal(duration_text(1500 * MILLISECOND_NS), "1500ms");
    assert_string_equal(duration_text(30 * SECOND_NS), "30s");
    assert_string_equal(duration_text(5 * MICROSECOND_NS), "5us");
    assert_string_equal(duration_text(1500), "1500ns");
    assert_string_equal(duration_text(0), "0s");
}

TEST(rates_are_decimal_bits)
{
    static const char *const same[] = {"25Gbit",  "25 Gbps", "25Gb/s",        "25G",
                                       "25GbE",   "25GE",    " 25 gbit/s ",   "25GBit",
                                       "25000Mb", "0.025T",  "25000000000bit"};
    static const struct {
        const char *text, *cause;
    } bad[] = {
        {"25", "add a unit"},       {"3GB/s", "counts bytes"},  {"3GB", "counts bytes"},
        {"3 MBps", "counts bytes"}, {"3GiB/s", "counts bytes"}, {"3 gbyte/s", "counts bytes"},
        {"", "not a rate"},         {"G", "not a rate"},        {"-1G", "not a rate"},
        {"2,5G", "not a rate"},     {"1Gibit", "not a rate"},   {"0Gbit", "from 1bit"},
        {"1001T", "to 1000Tbit"}};
    double rate_bps = 0;
    fault why;

    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_ok(parse_rate(same[i], &rate_bps, &why), why);
        assert_true(rate_bps == 25e9);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(parse_rate(bad[i].text, &rate_bps, &why), PLAIT_ERROR_ARGUMENT);
        assert_contains(why.text, bad[i].cause);
    }
    assert_string_equal(rate_text(200e6), "200Mbit");
    assert_string_equal(rate_text(2.05e9), "2.05Gbit");
    assert_string_equal(rate_text(198734512), "198.7Mbit");
    assert_string_equal(rate_text(999.99e6), "1Gbit");
    assert_string_equal(rate_text(0), "0bit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_whole_and_in_range),
        cmocka_unit_test(sizes_are_in_powers_of_1024),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(rates_are_decimal_bits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
