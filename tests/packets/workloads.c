/* Whole workloads: that they repeat, that their bytes add up, and what DFS promises of them. */
#include "packets/bed.h"

static workload small_moe(void)
{
    workload load = workload_default();

    load.kind = PATTERN_MOE;
    load.bytes = 256 * KIB;
    load.experts = 4;
    load.layers = 2;
    load.expert_percent = 30;
    load.bulk_percent = 70;
    return load;
}

TEST(a_seed_repeats_and_every_policy_meets_the_same_traffic)
{
    bed *at = bed_open("fattree:4@100Gbit", 1);
    const workload load = small_moe();
    const packet_report first = bed_run(at, &load);

    for (policy each = 0; each < POLICY_COUNT; each++) {
        bed_use(at, each);

        packet_report once = bed_run(at, &load), again = bed_run(at, &load);
        assert_memory_equal(&once, &again, sizeof once);
        for (priority level = 0; level < PRIORITY_COUNT; level++) {
            const tally *got = &once.classes[level];

            assert_true(got->bytes > 0);
            assert_int_equal(got->bytes, first.classes[level].bytes);
            assert_int_equal((got->packets - got->retransmissions) * PAYLOAD_BYTES, got->bytes);
        }
    }
    at->rules.seed++;
    assert_int_not_equal(bed_run(at, &load).end_ns, first.end_ns);
    bed_close(at);
}

TEST(bulk_never_overflows_under_dfs_where_spraying_does)
{
    const size_t sizes_kib[] = {0, 16, 64, 256, 512};
    bed *at = bed_open("fattree:4@100Gbit", 1);
    const workload load = small_moe();
    int64_t reordered = 0, latency_overflows = 0;

    for (size_t i = 0; i < 2 * COUNT_OF(sizes_kib); i++) {
        at->rules.seed = (int)i;
        at->rules.reorder_bytes = sizes_kib[i / 2] * KIB;
        at->rules.reserve_bytes = i % 2 ? at->rules.reorder_bytes / 2 : 0;

        packet_report got = bed_run(at, &load);
        const tally *bulk = &got.classes[PRIORITY_BULK];
        assert_int_equal(bulk->overflows + bulk->retransmissions, 0);
        assert_in_range(bulk->depth_bytes, 0, at->rules.reorder_bytes - at->rules.reserve_bytes);
        reordered += bulk->reordered;
        latency_overflows += got.classes[PRIORITY_LATENCY].overflows;
    }
    assert_true(reordered > 1000 && latency_overflows > 0);
    bed_use(at, POLICY_SPRAY);
    at->rules.reorder_bytes = 64 * KIB;
    assert_true(bed_run(at, &load).classes[PRIORITY_BULK].overflows > 0);
    bed_close(at);
}

TEST(a_hot_expert_overflows_a_small_buffer_under_spraying_and_not_under_dfs)
{
    bed *at = bed_open("fattree:4@100Gbit", 1);
    workload load = workload_default();

    load.kind = PATTERN_MOE;
    load.layers = 1;
    load.skew = 16;
    load.bulk_percent = 0;
    bed_use(at, POLICY_SPRAY);
    at->rules.reorder_bytes = REORDER_UNLIMITED;

    int64_t ideal_ns = bed_run(at, &load).classes[PRIORITY_LATENCY].percentiles_ns[100];
    at->rules.reorder_bytes = 32 * KIB;
    assert_true(bed_run(at, &load).classes[PRIORITY_LATENCY].overflows > 0);
    bed_use(at, POLICY_DFS);

    tally experts = bed_run(at, &load).classes[PRIORITY_LATENCY];
    assert_int_equal(experts.overflows, 0);
    assert_in_range(experts.percentiles_ns[100], 0, ideal_ns * 11 / 10);
    bed_close(at);
}

/* With all experts chosen, each rank sends each other a quarter of its bytes, there and back. */
TEST(moe_dispatches_and_combines_at_the_load_that_is_asked)
{
    for (int ranks_per_host = 1; ranks_per_host <= 2; ranks_per_host++) {
        bed *at = bed_open("rails:8@100Gbit", ranks_per_host);
        workload load = small_moe();

        load.top_k = 4;
        load.bulk_percent = 0;

        packet_report got = bed_run(at, &load);
        const tally *experts = &got.classes[PRIORITY_LATENCY];
        assert_int_equal(experts->messages, at->job.size * (4 - ranks_per_host) * 2 * load.layers);
        assert_int_equal(experts->bytes, (size_t)experts->messages * load.bytes / 4);
        assert_near(experts->throughput_bps, 8 * 30e9, 1e8);
        assert_int_equal(got.classes[PRIORITY_BULK].messages, 0);
        bed_close(at);
    }
}

TEST(a_hot_expert_lengthens_the_tail)
{
    bed *at = bed_open("rails:8@100Gbit", 1);
    workload load = small_moe();

    load.bulk_percent = 0;
    load.experts = 8;
    load.skew = 1;

    int64_t even_ns = bed_run(at, &load).classes[PRIORITY_LATENCY].percentiles_ns[99];
    load.skew = 50;
    assert_true(bed_run(at, &load).classes[PRIORITY_LATENCY].percentiles_ns[99] > 2 * even_ns);
    bed_close(at);
}

TEST(the_ranks_of_a_super_node_share_out_its_nics)
{
    bed *at = bed_open("rails:4@100Gbit,100Gbit", 4);
    packet_report got = bed_run(at, &(workload){PATTERN_PERMUTATION, .bytes = 256 * KIB});

    assert_int_equal(got.classes[PRIORITY_LATENCY].messages, 16);
    assert_near(got.end_ns, (2 * 64 + 1) * PACKET_NS + 2 * LINK_NS, 2);
    bed_close(at);
}

TEST(every_collective_runs_over_switches_relays_and_super_nodes)
{
    const char *fabrics[] = {"leafspine:2x2x2@100Gbit", "bcube:2x2@100Gbit", "ring:5@100Gbit"};

    for (size_t i = 0; i < COUNT_OF(fabrics); i++) {
        bed *at = bed_open(fabrics[i], 2);

        bed_use(at, POLICY_SPRAY);
        at->rules.reorder_bytes = 8 * KIB;
        at->rules.pfc = i != 0;
        at->job.calls = 2;
        for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
            at->job.need.kind = kind;
            at->job.need.block_bytes = kind == COLLECTIVE_BARRIER ? 0 : 20000;

            packet_report got = bed_run(at, &(workload){.level = PRIORITY_BULK});
            assert_true(got.classes[PRIORITY_BULK].bytes > 6 * (int64_t)at->job.need.block_bytes);
        }
        bed_close(at);
    }
}

TEST(bml_reaches_its_closed_form_with_no_pause)
{
    const double bytes = 4 * MIB, hosts = 9, nics = 2;
    const double form_ns = 2 * (hosts - 1) / hosts / nics * bytes / PAYLOAD_BYTES * 10 * PACKET_NS;
    bed *at = bed_open("bcube:3x3@10Gbit", 1);

    at->job.need.block_bytes = (size_t)bytes;

    packet_report got = bed_run(at, &(workload){.level = PRIORITY_BULK});
    assert_in_range(got.end_ns, form_ns, 1.05 * form_ns);
    assert_int_equal(got.classes[PRIORITY_BULK].pauses, 0);
    bed_close(at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seed_repeats_and_every_policy_meets_the_same_traffic),
        cmocka_unit_test(bulk_never_overflows_under_dfs_where_spraying_does),
        cmocka_unit_test(a_hot_expert_overflows_a_small_buffer_under_spraying_and_not_under_dfs),
        cmocka_unit_test(moe_dispatches_and_combines_at_the_load_that_is_asked),
        cmocka_unit_test(a_hot_expert_lengthens_the_tail),
        cmocka_unit_test(the_ranks_of_a_super_node_share_out_its_nics),
        cmocka_unit_test(every_collective_runs_over_switches_relays_and_super_nodes),
        cmocka_unit_test(bml_reaches_its_closed_form_with_no_pause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
