/* What DFS makes of silence and of late packets: one flow with two paths, and no network. */
#include "sim/packets/model.h"
#include "support/check.h"

enum {
    TRIP_NS = 10000,
    LONG_NS = 10 * TRIP_NS,
    ROOM_PACKETS = 16, /* that the receiver has for the latency class */
};

static net home;
static flow only;
static lead paths[2];
static gauge gauges[2];

/* Bulk has no window, so it keeps to one path. */
static void begin(priority level)
{
    static port out = {.byte_ns = 0.08};

    home.rules = packet_rules_default();
    home.future.now_ns = 0;
    only = (flow){&home, level, .path_count = 2, .paths = paths, .gauges = gauges, .out = &out};
    only.bytes.window_bytes = level == PRIORITY_LATENCY ? ROOM_PACKETS * PAYLOAD_BYTES : 0;
    for (int i = 0; i < 2; i++) {
        paths[i] = (lead){.trip_ns = TRIP_NS};
        gauges[i] = (gauge){.path = i, .rate_bps = 100e9};
    }
}

static int choice_at(int64_t now_ns)
{
    home.future.now_ns = now_ns;
    return policy_choose(&only, PAYLOAD_BYTES);
}

TEST(bulk_leaves_a_path_that_stays_silent)
{
    begin(PRIORITY_BULK);
    stream_send(&only.bytes, 0, PAYLOAD_BYTES);
    assert_int_equal(choice_at(TRIP_NS), 0);
    assert_int_equal(choice_at(LONG_NS), -1);
    assert_int_equal((int64_t)paths[0].wait_ns, LONG_NS - TRIP_NS);
}

TEST(silence_counts_from_the_latest_progress)
{
    begin(PRIORITY_BULK);
    stream_send(&only.bytes, 0, PAYLOAD_BYTES);
    only.progress_ns = LONG_NS - TRIP_NS;
    assert_int_equal(choice_at(LONG_NS), 0);
}

TEST(silence_does_not_shorten_a_wait_that_was_measured)
{
    begin(PRIORITY_BULK);
    stream_send(&only.bytes, 0, PAYLOAD_BYTES);
    paths[0].wait_ns = LONG_NS;
    assert_int_equal(choice_at(TRIP_NS), -1);
}

TEST(no_path_is_blamed_for_an_idle_flow_or_for_the_silence_of_another)
{
    begin(PRIORITY_BULK);
    choice_at(LONG_NS);
    stream_send(&only.bytes, 0, PAYLOAD_BYTES);
    stream_send(&only.bytes, 1, PAYLOAD_BYTES);
    choice_at(LONG_NS);
    assert_true(paths[0].wait_ns == 0 && paths[1].wait_ns == 0);
}

/* Sends up to so many packets, and says how many the policy has allowed. */
static int send_up_to(int most)
{
    int count = 0;

    for (int path; count < most && (path = policy_choose(&only, PAYLOAD_BYTES)) >= 0; count++)
        stream_send(&only.bytes, path, PAYLOAD_BYTES);
    return count;
}

static void acknowledge(int64_t wait_ns)
{
    only.bytes.acked += PAYLOAD_BYTES;
    policy_learn(&only, &(packet){.sent_ns = home.future.now_ns - TRIP_NS - wait_ns,
                                  .bytes = PAYLOAD_BYTES});
}

TEST(late_packets_brake_a_latency_flow_until_it_has_drained)
{
    begin(PRIORITY_LATENCY);
    assert_int_equal(send_up_to(20), 20);
    acknowledge(TRIP_NS / 2);
    assert_int_equal(send_up_to(20), 20);
    for (int i = 0; i < 3; i++) {
        acknowledge(TRIP_NS);
        assert_int_equal(send_up_to(20), 1);
    }
    acknowledge(0);
    assert_int_equal(send_up_to(20), 2);
    while (only.bytes.acked < only.bytes.sent)
        acknowledge(TRIP_NS);
    assert_int_equal(send_up_to(100), 100);
}

TEST(the_brake_suits_the_size_of_the_buffer)
{
    begin(PRIORITY_LATENCY);
    send_up_to(2);
    acknowledge(TRIP_NS);
    assert_int_equal(send_up_to(100), ROOM_PACKETS / 2 - 1);

    begin(PRIORITY_LATENCY);
    only.bytes.window_bytes *= 2;
    send_up_to(2);
    acknowledge(TRIP_NS);
    assert_int_equal(send_up_to(100), 100);
}

TEST(latency_flows_are_told_what_bulk_leaves_of_the_buffer)
{
    static inbox in;

    begin(PRIORITY_LATENCY);
    only.in = &in;
    assert_int_equal(receiver_grant(&only), home.rules.reorder_bytes);
    in.bulk_flows = 1;
    assert_int_equal(receiver_grant(&only), home.rules.reserve_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bulk_leaves_a_path_that_stays_silent),
        cmocka_unit_test(silence_counts_from_the_latest_progress),
        cmocka_unit_test(silence_does_not_shorten_a_wait_that_was_measured),
        cmocka_unit_test(no_path_is_blamed_for_an_idle_flow_or_for_the_silence_of_another),
        cmocka_unit_test(late_packets_brake_a_latency_flow_until_it_has_drained),
        cmocka_unit_test(the_brake_suits_the_size_of_the_buffer),
        cmocka_unit_test(latency_flows_are_told_what_bulk_leaves_of_the_buffer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
