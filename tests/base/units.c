/* Numbers, sizes and durations as people type them. */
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
    } good[] = {{"7us", 7000},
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
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_whole_and_in_range),
        cmocka_unit_test(sizes_are_in_powers_of_1024),
        cmocka_unit_test(durations_need_a_unit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
