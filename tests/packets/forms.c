/* The simulator against closed forms. Times may be off by a nanosecond a link, from rounding. */
#include "packets/bed.h"

#define PACKETS(count) ((size_t)(count)*PAYLOAD_BYTES)

static const int ACROSS[][2] = {{0, 4}, {1, 5}, {2, 6}, {3, 7}};

/* The first packet is stored and forwarded at each link, and the others follow it. */
static double pipeline_ns(int packets, int links)
{
    return (packets + links - 1) * PACKET_NS + links * LINK_NS;
}

TEST(one_flow_fills_its_path_under_every_policy)
{
    const int goals[][2] = {{1, 2}, {2, 4}, {15, 6}}; /* a host, and the links up to it */
    bed *at = bed_open("fattree:4@100Gbit", 1);

    for (policy each = 0; each < POLICY_COUNT; each++) {
        bed_use(at, each);
        for (size_t i = 0; i < COUNT_OF(goals); i++) {
            tally got = bed_send(at, (const int[][2]){{0, goals[i][0]}}, 1, PACKETS(200));

            assert_near(got.percentiles_ns[100], pipeline_ns(200, goals[i][1]), goals[i][1]);
            assert_int_equal(got.packets, 200);
            assert_int_equal(got.marks + got.pauses + got.overflows, 0);
        }
    }
    bed_close(at);
}

TEST(no_size_of_window_slows_a_lone_flow)
{
    bed *at = bed_open("fattree:4@100Gbit", 1);

    at->rules.reserve_bytes = 0;
    for (size_t kib = 0; kib <= 256; kib += 8) {
        at->rules.reorder_bytes = kib * KIB;
        assert_near(bed_send(at, (const int[][2]){{0, 15}}, 1, PACKETS(200)).percentiles_ns[100],
                    pipeline_ns(200, 6), 6);
    }
    bed_close(at);
}

TEST(the_slowest_link_sets_the_pace)
{
    bed *at = bed_open("leafspine:2x1x4@100Gbit,25Gbit", 1);

    at->rules.dcqcn = false;
    assert_near(bed_send(at, ACROSS, 1, PACKETS(100)).percentiles_ns[100],
                (2 + 4 * 101) * PACKET_NS + 4 * LINK_NS, 4);
    bed_close(at);
}

TEST(a_short_packet_and_a_relay_take_what_they_should)
{
    bed *at = bed_open("ring:5@100Gbit", 1);

    assert_near(bed_send(at, (const int[][2]){{0, 1}}, 1, 18).percentiles_ns[100], 8 + LINK_NS, 1);

    tally relayed = bed_send(at, (const int[][2]){{0, 2}}, 1, PACKETS(50));
    assert_near(relayed.percentiles_ns[100], pipeline_ns(50, 2), 2);
    assert_int_equal(relayed.packets, 100);
    bed_close(at);
}

TEST(an_incast_takes_the_sum_of_its_messages)
{
    bed *at = bed_open("rails:17@100Gbit", 1);
    workload load = {PATTERN_INCAST, PACKETS(64), .level = PRIORITY_BULK};

    at->rules.dcqcn = false;
    at->rules.switch_bytes = 64 * KIB;
    for (load.senders = 2; load.senders <= 16; load.senders *= 2) {
        packet_report got = bed_run(at, &load);

        assert_near(got.end_ns, pipeline_ns(load.senders * 64, 2), 2);
        assert_true(got.classes[PRIORITY_BULK].pauses >= load.senders);
        assert_int_equal(got.classes[PRIORITY_BULK].switch_pauses, 0);
    }
    bed_close(at);
}

/* Four flows hash onto four spines, and the fullest sets the time. Of the 256 ways to do so, 24,
 * 180, 48 and 4 have one, two, three and four flows there. */
TEST(hashed_flows_collide_as_balls_in_bins_do)
{
    const double ways[] = {0, 24, 180, 48, 4};
    const int seeds = 512, packets = 8;
    int seen[5] = {0};
    bed *at = bed_open("leafspine:2x4x4@100Gbit", 1);

    bed_use(at, POLICY_HASH);
    for (at->rules.seed = 0; at->rules.seed < seeds; at->rules.seed++) {
        tally got = bed_send(at, ACROSS, 4, PACKETS(packets));
        double took_ns = (double)got.percentiles_ns[100];
        int fullest = (int)nearest_whole((took_ns - pipeline_ns(0, 4)) / PACKET_NS / packets);

        assert_in_range(fullest, 1, 4);
        assert_near(took_ns, pipeline_ns(fullest * packets, 4), 4);
        assert_int_equal(got.reordered, 0);
        seen[fullest]++;
    }
    for (int fullest = 1; fullest <= 4; fullest++) {
        double share = ways[fullest] / 256, miss = seen[fullest] - seeds * share;

        assert_true(miss * miss < 3 * 3 * seeds * share * (1 - share)); /* standard deviations */
    }
    bed_close(at);
}

TEST(spraying_and_dfs_avoid_those_collisions)
{
    bed *at = bed_open("leafspine:2x4x4@100Gbit", 1);

    at->rules.reorder_bytes = REORDER_UNLIMITED;
    for (policy each = POLICY_SPRAY; each <= POLICY_DFS; each++) {
        bed_use(at, each);
        assert_near(bed_send(at, ACROSS, 4, PACKETS(1000)).percentiles_ns[100],
                    pipeline_ns(1000, 4), 0.1 * pipeline_ns(1000, 4));
    }
    bed_close(at);
}

TEST(the_latency_class_goes_first)
{
    bed *at = bed_open("rails:3@100Gbit", 1);
    packet_report got;
    net *over = NULL;
    fault why;

    at->rules.dcqcn = false;
    assert_ok(net_create(&at->job, &at->rules, &over, &why), why);
    net_send(over, &(message){0, 2, 0, PRIORITY_BULK, .bytes = PACKETS(100)});
    net_send(over, &(message){1, 2, 0, PRIORITY_LATENCY, .bytes = PACKETS(100)});
    assert_ok(net_finish(over, &why), why);
    net_report(over, &got);
    /* One bulk packet has begun, and is not cut short. */
    assert_near(got.classes[PRIORITY_LATENCY].percentiles_ns[100], pipeline_ns(101, 2), 2);
    assert_near(got.classes[PRIORITY_BULK].percentiles_ns[100], pipeline_ns(200, 2), 2);
    net_free(over);
    bed_close(at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_flow_fills_its_path_under_every_policy),
        cmocka_unit_test(no_size_of_window_slows_a_lone_flow),
        cmocka_unit_test(the_slowest_link_sets_the_pace),
        cmocka_unit_test(a_short_packet_and_a_relay_take_what_they_should),
        cmocka_unit_test(an_incast_takes_the_sum_of_its_messages),
        cmocka_unit_test(hashed_flows_collide_as_balls_in_bins_do),
        cmocka_unit_test(spraying_and_dfs_avoid_those_collisions),
        cmocka_unit_test(the_latency_class_goes_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
