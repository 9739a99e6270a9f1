/* What the aggregator's tests share. They are one program, with a group for each file. */
#ifndef PLAIT_TESTS_POOL_AGGREGATOR_CHECKS_H
#define PLAIT_TESTS_POOL_AGGREGATOR_CHECKS_H

#include "pool/aggregator_rig.h"
#include "support/check.h"

#define CHUNK_BYTES CHUNK_BYTES_MIN
#define NO_PARENT ((berth){"", 0, 0})

int run_sum_tests(void);
int run_booking_tests(void);
int run_switchboard_tests(void);
int run_lender_tests(void);
int run_flood_tests(void);

/* Opens the rig, and answers its enrolment. */
void open_enrolled(rig *self);
/* Welcomes the latest dial to the controller, and checks the enrolment. */
void expect_enrolment(rig *self, uint32_t holdings);
void send_notice(rig *self, subject about, uint64_t id, const char *reason);
void send_booking(rig *self, booking_terms terms);
/* Books, and attaches all lanes. */
void book_and_attach(rig *self, booking_terms terms, wire **lanes);

/* Of the next letter to the controller. */
notice expect_notice(rig *self, subject about, uint64_t id, const char *part);
booking_terms expect_holding(rig *self, uint32_t number);
/* A whole line, less the prefix of its name. */
void expect_metric(const rig *self, const char *line);

#endif
