/* When extra paths are tried, kept, given up and replaced. */
#include "io/spray/trial.h"

#include "support/check.h"

static const int64_t spell_ns = 20 * MILLISECOND_NS;

typedef struct network {
    trial verdict;
    int64_t now_ns;
    int sprayed_spells;
} network;

static void run_for(network *self, int64_t duration_ns, double alone_bps, double sprayed_bps)
{
    self->sprayed_spells = 0;
    for (int64_t end_ns = self->now_ns + duration_ns; self->now_ns < end_ns;
         self->now_ns += spell_ns) {
        self->sprayed_spells += self->verdict.sprays;
        trial_judge(&self->verdict, self->verdict.sprays ? sprayed_bps : alone_bps, self->now_ns);
    }
}

TEST(paths_that_help_are_kept)
{
    network capped = {0};

    run_for(&capped, 5 * spell_ns, 50e6, 200e6);
    assert_true(capped.verdict.sprays);
    run_for(&capped, 60 * SECOND_NS, 50e6, 200e6);
    assert_int_equal(capped.sprayed_spells, 60 * SECOND_NS / spell_ns);
}

TEST(a_stall_and_its_end_prove_nothing)
{
    network failing = {0};

    run_for(&failing, SECOND_NS, 0, 0);
    assert_false(failing.verdict.sprays);
    run_for(&failing, SECOND_NS, 20e6, 200e6);
    assert_true(failing.verdict.is_proven);
    trial_start_over(&failing.verdict, failing.now_ns);
    run_for(&failing, SECOND_NS / 2, 20e6, 200e6);
    assert_int_equal(failing.sprayed_spells, 0);
}

TEST(paths_that_change_nothing_are_given_up_until_the_rate_falls)
{
    network plain = {0};

    run_for(&plain, SECOND_NS, 200e6, 195e6);
    assert_true(plain.sprayed_spells > 0 && !plain.verdict.sprays);
    run_for(&plain, 600 * SECOND_NS, 200e6, 195e6);
    assert_int_equal(plain.sprayed_spells, 0);
    run_for(&plain, SECOND_NS, 100e6, 200e6);
    assert_true(plain.verdict.sprays);
}

TEST(a_lucky_flow_goes_on_sharing)
{
    network shared = {0};

    run_for(&shared, 60 * SECOND_NS, 200e6, 160e6);
    assert_true(shared.verdict.sprays && !trial_has_failed(&shared.verdict));
}

TEST(a_link_that_has_become_slow_is_tried_ever_more_rarely)
{
    network slowed = {0};

    run_for(&slowed, SECOND_NS, 200e6, 200e6);
    run_for(&slowed, 600 * SECOND_NS, 100e6, 100e6);
    assert_in_range(slowed.sprayed_spells, 1, 600 * SECOND_NS / spell_ns / 50);
}

TEST(replacements_slow_down_while_they_change_nothing)
{
    trial verdict = {0};
    int count = 0;

    for (int64_t now_ns = 0; now_ns < 10 * SECOND_NS; now_ns += spell_ns)
        count += trial_allows_replacing(&verdict, 100e6, now_ns);
    assert_in_range(count, 4, 8);
    assert_true(trial_allows_replacing(&verdict, 150e6, 20 * SECOND_NS));
    assert_true(trial_allows_replacing(&verdict, 200e6, 20 * SECOND_NS + 10 * spell_ns));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_that_help_are_kept),
        cmocka_unit_test(paths_that_change_nothing_are_given_up_until_the_rate_falls),
        cmocka_unit_test(a_stall_and_its_end_prove_nothing),
        cmocka_unit_test(a_lucky_flow_goes_on_sharing),
        cmocka_unit_test(a_link_that_has_become_slow_is_tried_ever_more_rarely),
        cmocka_unit_test(replacements_slow_down_while_they_change_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
