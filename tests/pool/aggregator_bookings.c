/* How an aggregator's bookings begin and end, and how it deals with the controller. */
#include "pool/aggregator_checks.h"

static const berth spine = {"198.18.0.3:7401", 9, 0};

static booking_terms pair(const char *tenant, uint32_t number)
{
    return rig_terms(tenant, number, 2, 2, CHUNK_BYTES, NO_PARENT);
}

static void sum_once(wire **lanes, uint32_t round)
{
    frame head = {.type = CORD_CHUNK, .round = round, .length = 4, .dtype = PLAIT_INT32};

    cord_deliver(lanes[0]->end, &head, &(int32_t){20});
    cord_deliver(lanes[1]->end, &head, &(int32_t){22});
    for (int i = 0; i < 2; i++) {
        parcel *sum = rig_take(lanes[i]);

        assert_int_equal(*(const int32_t *)sum->payload, 42);
        cord_sent(lanes[i]->end, sum);
    }
}

TEST(only_the_bookings_own_key_attaches_and_each_lane_once)
{
    calling first = {CORD_FOR_CHUNKS, 1, 0};
    secret key = rig_booking_key("ants", 1);
    rig self;

    open_enrolled(&self);
    send_booking(&self, pair("ants", 1));
    send_booking(&self, pair("ants", 2));
    send_booking(&self, pair("bees", 3));
    assert_null(rig_attach(&self, first, rig_booking_key("ants", 2)));
    assert_null(rig_attach(&self, first, rig_booking_key("bees", 3)));
    assert_null(rig_attach(&self, first, rig_booking_key("bees", 1)));
    assert_null(rig_attach(&self, first, key_from_text("ants")));
    assert_null(rig_attach(&self, first, rig_key()));
    assert_null(rig_attach(&self, first, pair("ants", 1).key));
    assert_null(rig_attach(&self, (calling){CORD_FOR_JOB, 1, 0}, key));
    assert_null(rig_attach(&self, (calling){CORD_FOR_CHUNKS, 4, 0}, rig_booking_key("ants", 4)));
    assert_null(rig_attach(&self, (calling){CORD_FOR_CHUNKS, 1, 2}, key));

    wire *lanes[] = {rig_attach(&self, first, key),
                     rig_attach(&self, (calling){CORD_FOR_CHUNKS, 1, 1}, key)};

    assert_null(rig_attach(&self, first, key));
    sum_once(lanes, 0);
    expect_metric(&self, "connections_refused_total 2");
    rig_close(&self);
}

static void expect_refused(rig *self, booking_terms terms, const char *part)
{
    send_booking(self, terms);
    expect_notice(self, SUBJECT_ENDED, terms.booking, part);
}

TEST(a_booking_past_a_limit_is_refused)
{
    wire *lanes[RIG_LANES];
    rig self;

    open_enrolled(&self);
    book_and_attach(&self, rig_terms("ants", 1, 3, 32, CHUNK_BYTES, NO_PARENT), lanes);
    expect_refused(&self, pair("bees", 2), "3072 bytes of memory, and 0 are free");
    send_notice(&self, SUBJECT_CANCEL, 1, NULL);
    expect_notice(&self, SUBJECT_ENDED, 1, "cancelled");
    self.has_no_memory = true;
    expect_refused(&self, pair("bees", 2), "the system has no memory");
    self.has_no_memory = false;
    expect_refused(&self, rig_terms("bees", 2, RIG_LANES, 1, CHUNK_BYTES, spine),
                   "17 connections, and 16 are free");
    for (uint32_t number = 1; number <= RIG_BOOKINGS; number++) {
        book_and_attach(&self, pair("ants", number), lanes);
        expect_refused(&self, pair("bees", number), "of that number");
    }
    expect_refused(&self, pair("bees", 9), "its most bookings");
    sum_once(lanes, 0);
    expect_metric(&self, "bookings_refused_total{cause=\"memory\"} 2");
    expect_metric(&self, "bookings_refused_total{cause=\"connections\"} 1");
    expect_metric(&self, "bookings_refused_total{cause=\"number\"} 4");
    expect_metric(&self, "bookings_refused_total{cause=\"bookings\"} 1");
    expect_metric(&self, "booked_bytes 12288");
    rig_close(&self);
}

TEST(a_booking_ends_with_any_cord_and_spares_the_others)
{
    wire *spared[2], *lanes[2];
    rig self;

    open_enrolled(&self);
    book_and_attach(&self, pair("bees", 5), spared);
    book_and_attach(&self, pair("ants", 1), lanes);
    sum_once(lanes, 0);
    rig_break(lanes[1], PLAIT_ERROR_PEER);
    assert_int_equal(expect_notice(&self, SUBJECT_ENDED, 1, "lane 1: cut").figure, 4);
    assert_null(lanes[0]->end);

    book_and_attach(&self, rig_terms("ants", 2, 2, 2, CHUNK_BYTES, spine), lanes);
    rig_break(self.parent, PLAIT_ERROR_PEER);
    expect_notice(&self, SUBJECT_ENDED, 2, "its parent at 198.18.0.3:7401: cut");
    assert_true(!lanes[0]->end && !lanes[1]->end);

    send_notice(&self, SUBJECT_CANCEL, 2, NULL);
    send_notice(&self, SUBJECT_CANCEL, (UINT64_C(1) << 32) + 5, NULL);
    assert_null(rig_take(self.control));
    sum_once(spared, 0);
    assert_int_equal(self.taken_bytes, booking_bytes(2, 2, CHUNK_BYTES));
    expect_metric(&self, "bookings_ended_total{cause=\"child_gone\"} 1");
    expect_metric(&self, "bookings_ended_total{cause=\"parent_gone\"} 1");
    rig_close(&self);
}

TEST(a_booking_whose_lanes_are_late_ends)
{
    wire *whole[2];
    rig self;

    open_enrolled(&self);
    book_and_attach(&self, pair("bees", 5), whole);
    send_booking(&self, pair("ants", 1));
    expect_holding(&self, 1);

    wire *lone = rig_attach(&self, (calling){CORD_FOR_CHUNKS, 1, 1}, rig_booking_key("ants", 1));

    rig_pass_time(&self, 3 * SECOND_NS - 1);
    assert_non_null(lone->end);
    rig_pass_time(&self, 1);
    expect_notice(&self, SUBJECT_ENDED, 1, "only 1 of its 2 lanes");
    assert_null(lone->end);
    sum_once(whole, 0);
    rig_close(&self);
}

TEST(use_is_reported_and_counted_by_tenant)
{
    wire *lanes[2];
    rig self;

    open_enrolled(&self);
    book_and_attach(&self, pair("a \"b\\", 1), lanes);
    sum_once(lanes, 0);
    sum_once(lanes, 1);
    rig_pass_time(&self, 5 * SECOND_NS);
    assert_int_equal(expect_notice(&self, SUBJECT_USE, 1, "").figure, 8);
    assert_null(rig_take(self.control));

    /* More tenants than it has room for come and go, and take no place that is in use. */
    for (uint32_t number = 2; number < 3 * RIG_BOOKINGS; number++) {
        send_booking(&self, pair((char[]){(char)('a' + number), 0}, number));
        send_notice(&self, SUBJECT_CANCEL, number, NULL);
    }
    expect_metric(&self, "tenant_summed_bytes_total{tenant=\"a \\\"b\\\\\"} 8");
    expect_metric(&self, "tenant_received_bytes_total{tenant=\"a \\\"b\\\\\"} 16");
    expect_metric(&self, "tenant_booked_bytes{tenant=\"a \\\"b\\\\\"} 3072");
    expect_metric(&self, "tenant_booked_bytes{tenant=\"l\"} 0");
    rig_close(&self);
}

TEST(bookings_outlive_the_controller_and_the_next_hears_of_them)
{
    wire *kept[2], *lost[2];
    rig self;

    open_enrolled(&self);
    book_and_attach(&self, pair("ants", 1), kept);
    book_and_attach(&self, pair("bees", 2), lost);
    for (uint32_t round = 0; round < 40; round++) {
        rig_break(self.control, round % 2 ? PLAIT_ERROR_MISMATCH : PLAIT_ERROR_PEER);
        rig_pass_time(&self, 500 * MILLISECOND_NS);
        sum_once(kept, round);
    }
    expect_metric(&self, "enrolled 0");
    rig_break(lost[0], PLAIT_ERROR_PEER);
    expect_enrolment(&self, 1);
    assert_string_equal(expect_holding(&self, 1).tenant, "ants");
    send_notice(&self, SUBJECT_REFUSAL, 0, "not in the fabric");
    assert_null(self.control->end);
    rig_pass_time(&self, 500 * MILLISECOND_NS);
    assert_null(aggregator_refusal(self.core));
    expect_enrolment(&self, 1);
    expect_holding(&self, 1);
    send_notice(&self, SUBJECT_ENROLLED, 0, "tor");
    rig_pass_time(&self, SECOND_NS);
    assert_int_equal(expect_notice(&self, SUBJECT_USE, 1, "").figure, 160);
    expect_metric(&self, "enrolled 1");
    rig_close(&self);
}

TEST(a_refusal_or_a_wrong_key_at_the_start_is_final)
{
    rig self;

    rig_open(&self);
    rig_pass_time(&self, 10 * SECOND_NS);
    assert_true(self.wires_made > 3 && !aggregator_refusal(self.core));
    rig_close(&self);

    rig_open(&self);
    rig_break(self.control, PLAIT_ERROR_MISMATCH);
    assert_contains(aggregator_refusal(self.core)->text, "198.18.0.1:7400: cut");
    rig_close(&self);

    rig_open(&self);
    expect_enrolment(&self, 0);
    send_notice(&self, SUBJECT_REFUSAL, 0, "not in the fabric");
    rig_pass_time(&self, 10 * SECOND_NS);
    assert_contains(aggregator_refusal(self.core)->text, "not in the fabric");
    assert_int_equal(self.wires_made, 1);
    rig_close(&self);
}

TEST(a_malformed_letter_breaks_the_controllers_cord_alone)
{
    static const subject subjects[] = {SUBJECT_BOOK, SUBJECT_CANCEL, SUBJECT_OFFER};

    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        wire *lanes[2];
        rig self;

        open_enrolled(&self);
        book_and_attach(&self, pair("ants", 1), lanes);
        cord_post(&self.pen, subjects[i], "junk", 4);
        rig_send_letters(&self);
        assert_null(self.control->end);
        sum_once(lanes, 0);
        rig_close(&self);
    }
}

int run_booking_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_bookings_own_key_attaches_and_each_lane_once),
        cmocka_unit_test(a_booking_past_a_limit_is_refused),
        cmocka_unit_test(a_booking_ends_with_any_cord_and_spares_the_others),
        cmocka_unit_test(a_booking_whose_lanes_are_late_ends),
        cmocka_unit_test(use_is_reported_and_counted_by_tenant),
        cmocka_unit_test(bookings_outlive_the_controller_and_the_next_hears_of_them),
        cmocka_unit_test(a_refusal_or_a_wrong_key_at_the_start_is_final),
        cmocka_unit_test(a_malformed_letter_breaks_the_controllers_cord_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
