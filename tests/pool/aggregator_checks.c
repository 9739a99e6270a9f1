#include "pool/aggregator_checks.h"

#include <stdlib.h>

static parcel *expect_letter(rig *self, subject about)
{
    parcel *letter = rig_take(self->control);

    rig_require(letter);
    assert_int_equal(letter->head.type, CORD_LETTER);
    assert_int_equal(letter->head.step, about);
    return letter;
}

void expect_enrolment(rig *self, uint32_t holdings)
{
    secret key = rig_key();
    enrolment told;

    assert_memory_equal(&self->control->key, &key, sizeof key);
    assert_int_equal(self->control->claims.name, key_fingerprint(&key));
    cord_open(self->control->end);

    parcel *letter = expect_letter(self, SUBJECT_ENROL);

    assert_null(enrolment_read(letter->payload, letter->head.length, &told));
    assert_string_equal(told.name, "tor");
    assert_int_equal(told.memory_bytes, RIG_MEMORY_BYTES);
    assert_int_equal(told.holding_count, holdings);
    cord_sent(self->control->end, letter);
}

void open_enrolled(rig *self)
{
    rig_open(self);
    expect_enrolment(self, 0);
    send_notice(self, SUBJECT_ENROLLED, 0, "tor");
}

void send_notice(rig *self, subject about, uint64_t id, const char *reason)
{
    notice_post(&self->pen, about, id, 0, reason);
    rig_send_letters(self);
}

void send_booking(rig *self, booking_terms terms)
{
    booking_post(&self->pen, SUBJECT_BOOK, &terms);
    rig_send_letters(self);
}

void book_and_attach(rig *self, booking_terms terms, wire **lanes)
{
    send_booking(self, terms);
    expect_holding(self, terms.booking);
    for (uint32_t i = 0; i < terms.fan_in; i++) {
        lanes[i] = rig_attach(self, (calling){CORD_FOR_CHUNKS, terms.booking, i},
                              rig_booking_key(terms.tenant, terms.booking));
        rig_require(lanes[i]);
    }
}

notice expect_notice(rig *self, subject about, uint64_t id, const char *part)
{
    parcel *letter = expect_letter(self, about);
    notice told;

    assert_null(notice_read(letter->payload, letter->head.length, &told));
    assert_int_equal(told.id, id);
    assert_contains(told.reason, part);
    cord_sent(self->control->end, letter);
    return told;
}

booking_terms expect_holding(rig *self, uint32_t number)
{
    static const secret none;
    parcel *letter = expect_letter(self, SUBJECT_HOLDING);
    booking_terms told;

    assert_null(booking_read(letter->payload, letter->head.length, &told));
    assert_int_equal(told.booking, number);
    assert_memory_equal(&told.key, &none, sizeof none);
    assert_memory_equal(&told.parent_key, &none, sizeof none);
    cord_sent(self->control->end, letter);
    return told;
}

void expect_metric(const rig *self, const char *line)
{
    char *text = rig_metrics(self), whole[200];

    snprintf(whole, sizeof whole, "\nplait_aggregator_%s\n", line);
    assert_contains(text, whole);
    free(text);
}

int main(void)
{
    return run_sum_tests() | run_booking_tests() | run_switchboard_tests() | run_lender_tests() |
           run_flood_tests();
}
