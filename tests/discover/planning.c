/* The pure parts of discovery, on made-up clusters: whom to probe, what to measure, and how. */
#include <stdlib.h>

#include "base/settings.h"
#include "base/units.h"
#include "io/discover/meter.h"
#include "io/discover/trials.h"
#include "support/check.h"

static roster all;
static survey site;

/* A machine for each rank, whose NIC j is in subnet j. */
static void make_cluster(int size, int nics)
{
    fault why;

    for (int rank = 0; rank < size; rank++) {
        uint64_t id = (uint64_t)rank;
        card made = {.rank = rank, .size = size, .machine = id, .network = id, .host = id};

        made.transports = TRANSPORT_TCP;
        made.port = 1;
        for (int j = 0; j < nics; j++)
            made.addresses[made.address_count++] =
                (address){4,
                          16,
                          {10, (uint8_t)j, (uint8_t)(rank >> 8), (uint8_t)rank},
                          .nic = {(char)('a' + j)}};
        assert_ok(rank ? roster_add(&all, &made, &why) : roster_start(&made, &all, &why), why);
    }
    assert_ok(roster_finish(&all, &why), why);
    assert_ok(survey_start(&all, false, &site, &why), why);
}

static int free_cluster(void **state)
{
    (void)state;
    survey_clear(&site);
    roster_free(&all);
    return 0;
}

/* Hosts answer each other if their numbers leave the same remainder. */
static void answer(int modulus)
{
    const found_nic *nics = site.found.nics;

    for (pairing *it = site.nics.all; it < site.nics.all + site.nics.count; it++)
        it->answered = (nics[it->a].host - nics[it->b].host) % modulus == 0;
    infer_networks(&site.found, site.nics.all, site.nics.count);
}

TEST(one_nic_a_host_is_no_choice)
{
    make_cluster(3, 1);
    assert_false(survey_has_choice(&all));

    card *last = &all.members[2].card;

    last->addresses[last->address_count++] = (address){6, 64, {0xfd}, .nic = "a"};
    last->addresses[last->address_count++] =
        (address){4, 16, {172, 17, 0, 1}, "docker0", .shared = true};
    assert_false(survey_has_choice(&all));
    last->addresses[1].nic[0] = 'b';
    assert_true(survey_has_choice(&all));
}

TEST(networks_that_alternate_in_a_huge_subnet_are_told_apart_with_few_probes)
{
    static int probes[3000];

    make_cluster(3000, 1);
    survey_pair_subnets(&site);
    answer(6);
    survey_pair_fragments(&site);
    answer(6);
    for (const pairing *it = site.nics.all; it < site.nics.all + site.nics.count; it++) {
        probes[it->a]++;
        probes[it->b]++;
    }
    for (int nic = 0; nic < 3000; nic++) {
        assert_int_equal(site.found.nics[nic].network, nic % 6);
        assert_in_range(probes[nic], 8, 40);
    }
}

typedef struct effort {
    int rounds, errands[CARD_ADDRESSES_MAX];
} effort;

/* Runs the trials on ideal switches. The first round gets only a share of the rates. */
static effort measure(double (*rate_bps)(int host, int nic), double first_share)
{
    trials *plan = NULL;
    effort spent = {0};
    fault why;

    survey_pair_subnets(&site);
    answer(1);
    assert_ok(trials_create(&site, &plan, &why), why);
    for (order next; (next = trials_plan(plan)).count; spent.rounds++) {
        for (errand *it = next.errands; it < next.errands + next.count; it++) {
            double supply_bps = 0, own_bps = rate_bps(it->from_site, it->from_address);

            for (const errand *other = next.errands; other < next.errands + next.count; other++) {
                assert_false(other->to_site == it->from_site &&
                             other->to_address == it->from_address);
                if (other->from_site == it->from_site && other->from_address == it->from_address)
                    supply_bps += rate_bps(other->to_site, other->to_address);
            }
            it->steady = first_share == 1 || spent.rounds;
            it->rate_bps = MIN(supply_bps, own_bps) * (it->steady ? 1 : first_share);
            spent.errands[it->from_address]++;
        }
        trials_learn(plan);
    }
    trials_free(plan);
    return spent;
}

static double mixed_bps(int host, int nic)
{
    return nic ? 10e6 : host == 2 ? 500e6 : host == 5 ? 200e6 : 100e6;
}

TEST(each_nic_gets_its_own_rate_and_a_slow_network_only_samples)
{
    make_cluster(9, 2);

    effort spent = measure(mixed_bps, 0.5);

    for (int nic = 0; nic < 18; nic += 2)
        assert_int_equal(site.found.nics[nic].rate_bps, mixed_bps(nic / 2, 0));
    assert_in_range(spent.errands[1], 1, 4);
}

static double stranded_bps(int host, int nic)
{
    return nic ? 10e6 + 1e6 * host : host ? 400e6 : 1e6;
}

TEST(a_slow_network_that_is_needed_is_measured_in_full)
{
    make_cluster(6, 2);
    measure(stranded_bps, 1);
    for (int nic = 0; nic < 12; nic++)
        assert_int_equal(site.found.nics[nic].rate_bps, stranded_bps(nic / 2, nic % 2));
}

static double choked_bps(int host, int nic)
{
    (void)host;
    return nic ? 0 : 1e9;
}

TEST(a_network_that_answers_but_carries_nothing_is_given_up)
{
    make_cluster(9, 2);
    measure(choked_bps, 1);
    for (int nic = 0; nic < 18; nic++)
        assert_int_equal(site.found.nics[nic].network, nic % 2 ? FABRIC_NONE : 0);
}

static double even_bps(int host, int nic)
{
    (void)host;
    return nic ? 25e9 : 100e9;
}

TEST(the_rounds_do_not_grow_with_the_cluster)
{
    make_cluster(1000, 2);
    assert_in_range(measure(even_bps, 1).rounds, 6, 12);
    for (int nic = 0; nic < 2000; nic++)
        assert_int_equal(site.found.nics[nic].rate_bps, even_bps(0, nic % 2));
}

TEST(one_empty_trial_costs_no_nic_its_place)
{
    for (int hosts = 2; hosts <= 9; hosts++) {
        make_cluster(hosts, 2);
        measure(even_bps, 0);
        for (int nic = 0; nic < 2 * hosts; nic++) {
            assert_int_equal(site.found.nics[nic].network, nic % 2);
            assert_int_equal(site.found.nics[nic].rate_bps, even_bps(0, nic % 2));
        }
        free_cluster(state);
    }
}

TEST(one_disturbed_trial_does_not_make_a_cable_slow)
{
    make_cluster(2, 2);
    measure(even_bps, 0.02);
    assert_int_equal(site.found.nics[0].rate_bps, even_bps(0, 0));
}

TEST(an_empty_trial_stands_if_there_is_no_time_for_another)
{
    trials *plan = NULL;
    fault why;

    make_cluster(2, 1);
    survey_pair_subnets(&site);
    answer(1);
    assert_ok(trials_create(&site, &plan, &why), why);
    assert_int_equal(trials_plan(plan).count, 1);
    trials_learn(plan);
    assert_int_equal(site.found.nics[1].network, 0);
    trials_cut_short(plan);
    assert_int_equal(site.found.nics[1].network, FABRIC_NONE);
    trials_free(plan);
}

/* Frames come at 200 Mbit/s. Twice nobody reads for 7 ms, and once nothing is sent for a while. */
static double read_meter(int64_t outage_ns, bool *steady)
{
    meter gauge = {0};
    double bytes = 50000;

    for (int64_t now_ns = 1; now_ns < meter_end_ns(&gauge); now_ns += 360 * MICROSECOND_NS) {
        int64_t ms = now_ns / MILLISECOND_NS;

        if (ms >= 30 && now_ns < 30 * MILLISECOND_NS + outage_ns)
            continue;
        bytes += 9000;
        if ((ms < 12 || ms >= 19) && (ms < 45 || ms >= 52))
            meter_note(&gauge, now_ns, bytes);
    }
    return meter_rate_bps(&gauge, steady);
}

TEST(the_meter_sees_through_a_burst_and_pauses)
{
    bool steady = false;

    assert_in_range(read_meter(0, &steady), 199e6, 201e6);
    assert_true(steady);
    assert_in_range(read_meter(2 * MILLISECOND_NS, &steady), 199e6, 201e6);
    read_meter(8 * MILLISECOND_NS, &steady);
    assert_false(steady);
    assert_int_equal(meter_rate_bps(&(meter){0}, &steady), 0);
}

static bool survives_the_wire(errand task, size_t cut)
{
    static errand room[ERRANDS_MAX];
    uint8_t bytes[64];
    writer to = {.bytes = bytes, .capacity = sizeof bytes};

    order_write(&(order){ORDER_PULL, SECOND_NS, &task, 1}, &to);
    return order_read(&(reader){bytes, to.size - cut, false}, &all, 0, &(order){.errands = room});
}

TEST(an_order_can_name_only_published_addresses)
{
    make_cluster(3, 2);
    assert_true(survives_the_wire((errand){.to_site = 2, .to_address = 1}, 0));
    assert_false(survives_the_wire((errand){.to_site = 2, .to_address = 1}, 1));
    assert_false(survives_the_wire((errand){.to_site = 2, .to_address = 2}, 0));
    assert_false(survives_the_wire((errand){.to_site = 2, .from_address = 2}, 0));
    assert_false(survives_the_wire((errand){.to_site = 3}, 0));
}

#define ON_CLUSTER(test) cmocka_unit_test_teardown(test, free_cluster)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_CLUSTER(one_nic_a_host_is_no_choice),
        ON_CLUSTER(networks_that_alternate_in_a_huge_subnet_are_told_apart_with_few_probes),
        ON_CLUSTER(each_nic_gets_its_own_rate_and_a_slow_network_only_samples),
        ON_CLUSTER(a_slow_network_that_is_needed_is_measured_in_full),
        ON_CLUSTER(a_network_that_answers_but_carries_nothing_is_given_up),
        ON_CLUSTER(the_rounds_do_not_grow_with_the_cluster),
        ON_CLUSTER(one_empty_trial_costs_no_nic_its_place),
        ON_CLUSTER(one_disturbed_trial_does_not_make_a_cable_slow),
        ON_CLUSTER(an_empty_trial_stands_if_there_is_no_time_for_another),
        cmocka_unit_test(the_meter_sees_through_a_burst_and_pauses),
        ON_CLUSTER(an_order_can_name_only_published_addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
