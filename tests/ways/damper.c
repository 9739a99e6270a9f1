/* How long a link that has failed is held off. */
#include "io/links/damper.h"
#include "support/check.h"

#define STEP_NS (100 * MILLISECOND_NS)

/* The link fails, and works again at once. Returns how long it is held, and moves the time on. */
static int64_t fail_and_return(damper *self, int64_t *now_ns)
{
    int64_t failed_ns = *now_ns;

    damper_fail(self, *now_ns);
    while (!damper_check(self, true, *now_ns))
        *now_ns += STEP_NS;
    damper_return(self, *now_ns);
    return *now_ns - failed_ns;
}

TEST(each_flap_doubles_the_hold_up_to_a_bound)
{
    static const int64_t holds_s[] = {1, 2, 4, 8, 16, 32, 60, 60};
    damper hold = {0};
    int64_t now_ns = 0;

    for (size_t i = 0; i < COUNT_OF(holds_s); i++, now_ns += 3 * SECOND_NS)
        assert_int_equal(fail_and_return(&hold, &now_ns), holds_s[i] * SECOND_NS);
}

TEST(service_earns_forgiveness)
{
    damper hold = {0};
    int64_t now_ns = SECOND_NS;

    for (int i = 0; i < 5; i++)
        fail_and_return(&hold, &now_ns);
    now_ns += 2 * DAMPER_PROBATION_NS;
    assert_int_equal(fail_and_return(&hold, &now_ns), 4 * SECOND_NS);
    now_ns += 1000 * DAMPER_PROBATION_NS;
    assert_int_equal(fail_and_return(&hold, &now_ns), DAMPER_FIRST_HOLD_NS);
}

TEST(a_bad_check_starts_the_hold_again_and_a_long_outage_does_not_lengthen_it)
{
    damper hold = {0};
    int64_t now_ns = SECOND_NS;

    damper_fail(&hold, now_ns);
    for (int i = 0; i < 1200; i++, now_ns += STEP_NS)
        assert_false(damper_check(&hold, i % 10 != 9, now_ns));
    assert_false(damper_check(&hold, true, now_ns));
    assert_true(damper_check(&hold, true, now_ns + DAMPER_FIRST_HOLD_NS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_flap_doubles_the_hold_up_to_a_bound),
        cmocka_unit_test(service_earns_forgiveness),
        cmocka_unit_test(a_bad_check_starts_the_hold_again_and_a_long_outage_does_not_lengthen_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
