/* Leases as teams and aggregators come, rest and die, and as the controller restarts. */
#include "pool/controller_checks.h"

static party **add_working_team(int tenant_index, uint64_t id, int first_host)
{
    party **team = plaza_add_team(&square, tenant_index, id, first_host, 3);

    plaza_run(&square, SHARE_NS);
    assert_true(team_lease(team));
    return team;
}

static void assert_halves(party **one, party **other)
{
    assert_near(team_rate_bps(one), team_rate_bps(other), 0.1);
    assert_near((double)team_bytes(one, -1), SCARCE_BYTES / 2., 0.1);
    assert_near((double)team_bytes(other, -1), SCARCE_BYTES / 2., 0.1);
}

static const char *status(void)
{
    return plaza_status(&square, -1, STATUS_AS_JSON);
}

TEST(a_team_is_served_once_it_is_whole)
{
    start_scarce();

    party **team = square.parties + square.party_count;
    plaza_add_worker(&square, RED, 7, 0, 3, 0);
    plaza_add_worker(&square, RED, 7, 2, 3, 2);
    plaza_run(&square, 10 * SECOND_NS);
    assert_int_equal(plaza_tenant_bytes(&square, RED), 0);
    assert_contains(status(), "\"state\": \"gathering\", \"workers\": 3, \"present\": 2");
    plaza_add_worker(&square, RED, 7, 1, 3, 1);
    plaza_run(&square, 50 * MILLISECOND_NS);
    assert_true(team_lease(team));
    assert_near((double)team_bytes(team, LEAF0), SCARCE_BYTES, 0.05);
    plaza_run(&square, 100 * SECOND_NS);
    assert_int_equal(team[0]->offer_count, 1);
    assert_contains(status(), "\"state\": \"leased\"");
    assert_contains(plaza_status(&square, -1, STATUS_AS_TEXT), "\n  root at leaf0: ");
    assert_contains(plaza_metrics(&square),
                    "\nplait_pool_tenant_summed_bytes_total{tenant=\"red\"} 104857600\n");
}

TEST(a_new_team_has_its_share_in_time_even_if_the_old_one_will_not_yield)
{
    start_scarce();

    party **old = plaza_add_team(&square, RED, 1, 0, 3);
    plaza_run(&square, 50 * MILLISECOND_NS);
    assert_true(team_lease(old));
    for (int i = 0; i < 3; i++)
        old[i]->is_stubborn = true;

    party **young = add_working_team(BLUE, 2, 3);
    assert_halves(old, young);
    assert_int_equal(old[0]->offer_count, 2);
    team_kill(young);
    plaza_run(&square, SHARE_NS);
    assert_near((double)team_bytes(old, -1), SCARCE_BYTES, 0.05);
    assert_lacks(status(), "\"tenant\": \"blue\"");
}

TEST(weights_and_quotas_reach_the_allocator)
{
    square.tenants[RED].share.weight = 1.2;
    square.tenants[GREEN].share.quota_bytes = 16 * KIB;
    start_scarce();

    party **red = add_working_team(RED, 1, 0), **blue = add_working_team(BLUE, 1, 3);
    assert_true(team_rate_bps(red) > 1.15 * team_rate_bps(blue));

    party **green = add_working_team(GREEN, 1, 6);
    assert_in_range(team_bytes(green, -1), 8 * KIB, 16 * KIB);
}

TEST(an_idle_team_keeps_its_lease_until_the_memory_is_needed)
{
    start_scarce();

    party **idle = add_working_team(RED, 1, 0);
    uint64_t lease = team_lease(idle);
    team_set_busy(idle, false);
    plaza_run(&square, 60 * SECOND_NS);
    assert_contains(status(), "\"state\": \"idle\"");
    team_set_busy(idle, true);
    plaza_run(&square, SHARE_NS);
    assert_true(team_lease(idle) == lease);
    team_set_busy(idle, false);

    party **busy = add_working_team(BLUE, 2, 3);
    assert_near((double)team_bytes(busy, -1), SCARCE_BYTES, 0.05);
    assert_int_equal(team_bytes(idle, -1), 0);
    team_set_busy(idle, true);
    plaza_run(&square, SHARE_NS);
    assert_halves(idle, busy);
}

TEST(a_lease_is_not_moved_for_a_few_per_cent_unless_they_are_needed)
{
    square.tenants[BLUE].share.quota_bytes = 6 * KIB;
    start_scarce();

    party **large = add_working_team(RED, 1, 0), **small = add_working_team(BLUE, 2, 3);
    uint64_t lease = team_lease(large);
    assert_int_equal(large[0]->offer_count, 2);
    assert_near((double)team_bytes(large, -1), SCARCE_BYTES - 6 * KIB, 0.03);
    team_kill(small);
    plaza_run(&square, 10 * SECOND_NS);
    assert_true(team_lease(large) == lease);
}

TEST(a_stack_is_booked_from_its_root_and_has_all_its_lanes)
{
    plaza_close(&square);
    plaza_open(&square, "1G");
    for (int site = 0; site < SITES; site++)
        plaza_add_site(&square, site, 4 * MIB);
    plaza_start(&square);

    party **team = plaza_add_team(&square, RED, 1, 0, HOSTS);
    plaza_run(&square, SHARE_NS);
    assert_true(team_lease(team) && team[0]->terms.is_stacked);
    assert_int_equal(team[0]->offer_count, 1);
    for (party **site = square.sites; site < square.sites + SITES; site++)
        for (const holding *it = (*site)->holdings; it < (*site)->holdings + (*site)->holding_count;
             it++)
            assert_int_equal(it->lanes_offered, (1u << it->terms.fan_in) - 1);
}

TEST(a_frozen_job_loses_its_slots_and_gets_new_ones_when_it_thaws)
{
    start_scarce();

    party **frozen = add_working_team(RED, 1, 0), **other = add_working_team(BLUE, 2, 3);
    for (int i = 0; i < 3; i++)
        frozen[i]->is_frozen = true;
    plaza_run(&square, CORD_SILENCE_NS + SECOND_NS);
    assert_int_equal(team_bytes(frozen, -1), 0);
    assert_near((double)team_bytes(other, -1), SCARCE_BYTES, 0.05);
    for (int i = 0; i < 3; i++)
        frozen[i]->is_frozen = false;
    plaza_run(&square, SHARE_NS);
    assert_halves(frozen, other);
}

TEST(a_busy_team_that_sums_nothing_gives_way_to_others)
{
    start_scarce();

    party **stalled = add_working_team(RED, 1, 0);
    uint64_t lease = team_lease(stalled);
    stalled[0]->is_barren = true;
    plaza_run(&square, 40 * SECOND_NS);
    assert_true(team_lease(stalled) == lease);
    assert_contains(status(), "\"state\": \"stalled\"");

    party **other = add_working_team(BLUE, 2, 3);
    assert_near((double)team_bytes(other, -1), SCARCE_BYTES, 0.05);
    plaza_run(&square, 32 * SECOND_NS);
    assert_halves(stalled, other);

    /* Moments of idleness do not give it more time. */
    for (int i = 0; i < 4; i++) {
        team_set_busy(stalled, false);
        team_set_busy(stalled, true);
        plaza_run(&square, 10 * SECOND_NS);
    }
    assert_int_equal(team_bytes(stalled, -1), 0);
    stalled[0]->is_barren = false;
    plaza_run(&square, 150 * SECOND_NS);
    assert_halves(stalled, other);
}

TEST(a_team_moves_from_a_dead_aggregator_and_back_to_the_restarted_one)
{
    party *dead = start_scarce();
    plaza_add_site(&square, SPINE, SCARCE_BYTES / 2);

    party **team = add_working_team(RED, 1, 0);
    assert_true(team_bytes(team, LEAF0) && team_bytes(team, SPINE));
    party_kill(dead);
    plaza_run(&square, SECOND_NS);
    assert_true(team_lease(team) && team_bytes(team, SPINE));
    assert_contains(status(),
                    "\"leaf0\", \"enrolled\": false, \"memory_bytes\": 0, \"booked_bytes\": 0");
    plaza_add_site(&square, LEAF0, SCARCE_BYTES);
    plaza_run(&square, SHARE_NS);
    assert_true(team_lease(team) && team_bytes(team, LEAF0));
}

TEST(a_restarted_aggregator_gets_in_though_its_old_cord_never_closed)
{
    party *old = start_scarce(), **team = add_working_team(RED, 1, 0);

    old->is_frozen = true;
    party_kill(old);

    party *young = plaza_add_site(&square, LEAF0, SCARCE_BYTES);
    plaza_run(&square, 3 * SECOND_NS);
    assert_true(young->is_enrolled && !young->break_count);
    assert_true(team_lease(team) && team_bytes(team, LEAF0));
}

TEST(a_team_shuns_an_aggregator_that_it_cannot_use_for_longer_and_longer)
{
    party *near = start_scarce();
    plaza_add_site(&square, SPINE, SCARCE_BYTES);

    party **team = plaza_add_team(&square, RED, 1, 0, 3);
    team[2]->blind_to = LEAF0;
    plaza_run(&square, SHARE_NS);
    assert_true(team_lease(team) && team_bytes(team, SPINE) && !team_bytes(team, LEAF0));
    plaza_run(&square, 100 * SECOND_NS);
    assert_in_range(team[2]->offer_count, 6, 12);

    team[2]->blind_to = -1;
    near->is_barren = true;
    plaza_run(&square, 30 * SECOND_NS);
    assert_true(team_lease(team) && !team_bytes(team, LEAF0));
    party_kill(near);
    plaza_add_site(&square, LEAF0, SCARCE_BYTES);
    plaza_run(&square, SHARE_NS);
    assert_true(team_lease(team) && team_bytes(team, LEAF0));
}

TEST(a_team_whose_leases_keep_breaking_waits_and_leaves_others_in_peace)
{
    start_scarce();

    party **steady = add_working_team(RED, 1, 0), **failing = add_working_team(BLUE, 2, 3);
    for (int i = 0; i < 600; i++) {
        failing[0]->asked.lease = 0;
        if (failing[0]->terms.lease)
            ask_post(&failing[0]->line, &failing[0]->asked);
        plaza_run(&square, 100 * MILLISECOND_NS);
    }
    assert_in_range(failing[0]->offer_count, 8, 12);
    assert_contains(status(), "\"state\": \"failing\"");
    assert_near((double)team_bytes(steady, -1), SCARCE_BYTES, 0.05);
    plaza_run(&square, 32 * SECOND_NS);
    assert_halves(steady, failing);
}

TEST(an_aggregator_that_ignores_its_letters_is_passed_over_or_made_to_enrol_again)
{
    party *near = start_scarce();

    near->is_mute = true;
    plaza_add_site(&square, SPINE, SCARCE_BYTES);

    party **team = plaza_add_team(&square, RED, 1, 0, 3);
    plaza_run(&square, 4 * SECOND_NS);
    assert_true(team_lease(team) && team_bytes(team, SPINE));
    plaza_run(&square, 5 * SECOND_NS);
    assert_int_equal(near->break_count, 1);
}

TEST(a_restarted_controller_keeps_the_leases_that_still_fit)
{
    start_scarce();

    party **red = add_working_team(RED, 1, 0), **blue = add_working_team(BLUE, 2, 3);
    uint64_t leases[] = {team_lease(red), team_lease(blue)};
    char shown[64];

    plaza_stop(&square);
    plaza_run(&square, 5 * SECOND_NS);
    red[1]->is_frozen = true;
    plaza_start(&square);
    plaza_run(&square, 600 * MILLISECOND_NS);
    snprintf(shown, sizeof shown, "\"lease\": \"%016llx\"", (unsigned long long)leases[0]);
    assert_contains(status(), shown);
    assert_contains(status(), "\"settled\": false");
    assert_contains(status(), "\"state\": \"returning\"");
    red[1]->is_frozen = false;
    plaza_run(&square, 20 * SECOND_NS);
    assert_true(team_lease(red) == leases[0] && team_lease(blue) == leases[1]);
    assert_lacks(status(), "\"rate_bps\": 0");
    team_kill(blue);
    plaza_run(&square, SHARE_NS);
    assert_near((double)team_bytes(red, -1), SCARCE_BYTES, 0.05);
}

TEST(a_restarted_controller_takes_back_what_its_new_tenants_may_not_have)
{
    start_scarce();

    party **red = add_working_team(RED, 1, 0), **blue = add_working_team(BLUE, 2, 3);
    party **green = add_working_team(GREEN, 3, 6);
    size_t quota_bytes = team_bytes(red, -1) / 2;

    plaza_stop(&square);
    for (int i = 0; i < 3; i++)
        blue[i]->is_frozen = true;
    team_set_busy(red, false);
    square.tenants[RED].share.quota_bytes = quota_bytes;
    square.setup.tenant_count = GREEN;
    plaza_start(&square);
    plaza_run(&square, SHARE_NS);
    assert_int_equal(team_bytes(red, -1) + team_bytes(blue, -1) + team_bytes(green, -1), 0);
    team_set_busy(red, true);
    plaza_run(&square, SHARE_NS);
    assert_in_range(team_bytes(red, -1), quota_bytes / 2, quota_bytes);
}

/* A stretch with a move, an inquiry and a restart, in which some allocations fail. Tells whether
 * any did. */
static bool play_with_failures(int after, int count)
{
    start_scarce();
    successes_left = after;
    failure_count = count;

    party **red = plaza_add_team(&square, RED, 1, 0, 3);
    plaza_run(&square, SECOND_NS);

    party **blue = plaza_add_team(&square, BLUE, 2, 3, 3);
    plaza_add(&square, CORD_FOR_STATUS, RED);
    plaza_run(&square, SECOND_NS);
    plaza_stop(&square);
    plaza_start(&square);
    plaza_run(&square, 2 * SECOND_NS);

    bool has_failed = failure_count < count;
    failure_count = 0;
    plaza_run(&square, 5 * SECOND_NS);
    assert_halves(red, blue);
    assert_int_equal(square.sites[LEAF0]->holding_count, 2);
    return has_failed;
}

TEST(it_recovers_from_the_failure_of_any_allocation)
{
    int after = 0;

    for (bool has_failed = true; has_failed; after++) {
        square.tenants[RED].share.quota_bytes = SCARCE_BYTES;
        has_failed = play_with_failures(after, after % 4 ? 1 : 3);
        close_square(state);
        open_square(state);
    }
    assert_true(after > 100);
}

int run_lease_tests(void)
{
    const struct CMUnitTest tests[] = {
        PLAZA_TEST(a_team_is_served_once_it_is_whole),
        PLAZA_TEST(a_new_team_has_its_share_in_time_even_if_the_old_one_will_not_yield),
        PLAZA_TEST(weights_and_quotas_reach_the_allocator),
        PLAZA_TEST(an_idle_team_keeps_its_lease_until_the_memory_is_needed),
        PLAZA_TEST(a_lease_is_not_moved_for_a_few_per_cent_unless_they_are_needed),
        PLAZA_TEST(a_stack_is_booked_from_its_root_and_has_all_its_lanes),
        PLAZA_TEST(a_frozen_job_loses_its_slots_and_gets_new_ones_when_it_thaws),
        PLAZA_TEST(a_busy_team_that_sums_nothing_gives_way_to_others),
        PLAZA_TEST(a_team_moves_from_a_dead_aggregator_and_back_to_the_restarted_one),
        PLAZA_TEST(a_restarted_aggregator_gets_in_though_its_old_cord_never_closed),
        PLAZA_TEST(a_team_shuns_an_aggregator_that_it_cannot_use_for_longer_and_longer),
        PLAZA_TEST(a_team_whose_leases_keep_breaking_waits_and_leaves_others_in_peace),
        PLAZA_TEST(an_aggregator_that_ignores_its_letters_is_passed_over_or_made_to_enrol_again),
        PLAZA_TEST(a_restarted_controller_keeps_the_leases_that_still_fit),
        PLAZA_TEST(a_restarted_controller_takes_back_what_its_new_tenants_may_not_have),
        PLAZA_TEST(it_recovers_from_the_failure_of_any_allocation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
