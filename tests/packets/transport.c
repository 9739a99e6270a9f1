/* PFC, rate control, the reorder buffer and go-back-N. */
#include "packets/bed.h"

static const int ACROSS[][2] = {{0, 4}, {1, 5}, {2, 6}, {3, 7}};
static const int ONTO_ONE[][2] = {{0, 7}, {1, 7}, {2, 7}, {3, 7}, {4, 7}, {5, 7}};

/* The second spine is slow, so what is sprayed over both comes far out of order. */
static const char LOPSIDED[] = "version: 1\n"
                               "hosts: {a: [eth0], b: [eth0]}\n"
                               "switches: [left, right, fast, slow]\n"
                               "links:\n"
                               "- {between: [a/eth0, left], rate: 100Gbit}\n"
                               "- {between: [b/eth0, right], rate: 100Gbit}\n"
                               "- {between: [left, fast], rate: 100Gbit}\n"
                               "- {between: [right, fast], rate: 100Gbit}\n"
                               "- {between: [left, slow], rate: 10Gbit}\n"
                               "- {between: [right, slow], rate: 10Gbit}\n";
static const int A_TO_B[][2] = {{0, 1}};

TEST(pfc_loses_nothing_where_a_switch_without_it_drops)
{
    bed *at = bed_open("leafspine:2x2x4@100Gbit", 1);

    at->rules.switch_bytes = SWITCH_BYTES_MIN;
    at->rules.reorder_bytes = REORDER_UNLIMITED;
    for (policy each = 0; each < POLICY_COUNT; each++) {
        bed_use(at, each);
        at->rules.pfc = true;

        tally paused = bed_send(at, ONTO_ONE, 6, 256 * KIB);
        assert_int_equal(paused.drops + paused.retransmissions, 0);
        assert_int_equal(paused.packets, 6 * 64);
        assert_in_range(paused.switch_pauses, 1, paused.pauses - 1);
        assert_true(paused.paused_ns > 0);
        at->rules.pfc = false;

        tally lossy = bed_send(at, ONTO_ONE, 6, 256 * KIB);
        assert_int_equal(lossy.pauses, 0);
        assert_true(lossy.drops > 0 && lossy.timeouts > 0);
        assert_true(lossy.retransmissions >= lossy.drops);
        assert_int_equal(lossy.packets - lossy.retransmissions, 6 * 64);
    }
    bed_close(at);
}

TEST(rate_control_spares_the_pauses_and_shares_the_link)
{
    bed *at = bed_open("rails:8@100Gbit", 1);
    tally with = bed_send(at, ONTO_ONE, 2, 16 * MIB);

    at->rules.dcqcn = false;

    tally without = bed_send(at, ONTO_ONE, 2, 16 * MIB);
    assert_true(without.pauses > 0 && with.pauses == 0);
    assert_in_range(with.marks, 1, without.marks / 4);
    assert_true(with.throughput_bps > 0.5 * without.throughput_bps);
    assert_true(with.percentiles_ns[0] > with.percentiles_ns[100] / 2);
    bed_close(at);
}

TEST(go_back_n_recovers_from_every_size_of_buffer)
{
    bed *at = bed_open(LOPSIDED, 1);

    bed_use(at, POLICY_SPRAY);
    at->rules.reorder_bytes = REORDER_UNLIMITED;

    tally roomy = bed_send(at, A_TO_B, 1, 256 * KIB + 5);
    assert_int_equal(roomy.overflows + roomy.retransmissions, 0);
    at->rules.reorder_bytes = (size_t)roomy.depth_bytes;
    assert_int_equal(bed_send(at, A_TO_B, 1, 256 * KIB + 5).overflows, 0);
    for (int64_t bytes = roomy.depth_bytes - 1; bytes > 0; bytes /= 3) {
        at->rules.reorder_bytes = (size_t)bytes;

        tally tight = bed_send(at, A_TO_B, 1, 256 * KIB + 5);
        assert_in_range(tight.overflows, 1, tight.retransmissions);
        assert_in_range(tight.depth_bytes, 0, bytes);
        assert_int_equal(tight.packets - tight.retransmissions, roomy.packets);
    }
    bed_close(at);
}

TEST(dfs_keeps_off_a_slow_path)
{
    bed *at = bed_open(LOPSIDED, 1);

    for (at->rules.seed = 0; at->rules.seed < 4; at->rules.seed++) {
        at->rules.reorder_bytes = at->rules.seed % 2 ? MIB : 0;
        assert_true(bed_send(at, A_TO_B, 1, 8 * MIB).throughput_bps > 50e9);
    }
    bed_close(at);
}

TEST(a_flowlet_ends_only_at_a_gap)
{
    bed *at = bed_open("leafspine:2x4x4@100Gbit", 1);

    bed_use(at, POLICY_HASH);

    tally hashed = bed_send(at, ACROSS, 4, 256 * KIB);
    bed_use(at, POLICY_FLOWLET);
    at->rules.flowlet_gap_ns = (int64_t)PACKET_NS + 1;

    tally unbroken = bed_send(at, ACROSS, 4, 256 * KIB);
    assert_memory_equal(&unbroken, &hashed, sizeof hashed);
    at->rules.flowlet_gap_ns -= 2;
    assert_true(bed_send(at, ACROSS, 4, 256 * KIB).reordered > 0);
    bed_close(at);
}

TEST(a_deadlock_of_pfc_is_reported)
{
    static const char circle[] =
        "version: 1\n"
        "hosts: {a: [e], b: [e], c: [e], d: [e], e: [e]}\n"
        "switches: [s0, s1, s2, s3, s4]\n"
        "links:\n"
        "- {between: [a/e, s0], rate: 100G}\n- {between: [s0, s1], rate: 10G}\n"
        "- {between: [b/e, s1], rate: 100G}\n- {between: [s1, s2], rate: 10G}\n"
        "- {between: [c/e, s2], rate: 100G}\n- {between: [s2, s3], rate: 10G}\n"
        "- {between: [d/e, s3], rate: 100G}\n- {between: [s3, s4], rate: 10G}\n"
        "- {between: [e/e, s4], rate: 100G}\n- {between: [s4, s0], rate: 10G}\n";
    static const int two_on[][2] = {{0, 2}, {1, 3}, {2, 4}, {3, 0}, {4, 1}};
    bed *at = bed_open(circle, 1);
    packet_report got;
    fault why;

    at->rules.switch_bytes = SWITCH_BYTES_MIN;
    at->rules.dcqcn = false;
    assert_int_equal(bed_try(at, two_on, 5, MIB, &got, &why), PLAIT_ERROR_TIMEOUT);
    assert_contains(why.text, "PFC has deadlocked");
    assert_contains(why.text, "s0 to s1");
    at->rules.pfc = false;
    bed_send(at, two_on, 5, 256 * KIB);
    bed_close(at);
}

TEST(a_storm_of_retransmissions_ends_at_the_limit)
{
    bed *at = bed_open(LOPSIDED, 1);
    packet_report got;
    fault why;

    bed_use(at, POLICY_SPRAY);
    at->rules.reorder_bytes = 0;
    at->rules.packets_max = 300;
    assert_int_equal(bed_try(at, A_TO_B, 1, MIB, &got, &why), PLAIT_ERROR_TIMEOUT);
    assert_contains(why.text, "not done after 300 packets");
    bed_close(at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pfc_loses_nothing_where_a_switch_without_it_drops),
        cmocka_unit_test(rate_control_spares_the_pauses_and_shares_the_link),
        cmocka_unit_test(go_back_n_recovers_from_every_size_of_buffer),
        cmocka_unit_test(dfs_keeps_off_a_slow_path),
        cmocka_unit_test(a_flowlet_ends_only_at_a_gap),
        cmocka_unit_test(a_deadlock_of_pfc_is_reported),
        cmocka_unit_test(a_storm_of_retransmissions_ends_at_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
