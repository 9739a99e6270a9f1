/* A fabric with ranks, to send packets over. Each function fails the test if it cannot do its job.
 */
#ifndef PLAIT_TESTS_PACKETS_BED_H
#define PLAIT_TESTS_PACKETS_BED_H

#include "sim/packets/net.h"
#include "support/check.h"

enum {
    BED_RANKS_MAX = 64,
    LINK_NS = 1000, /* the latency of all its links */
};

/* How long a full packet holds a link of 100 Gbit/s. */
#define PACKET_NS ((PAYLOAD_BYTES + OVERHEAD_BYTES) * 0.08)

typedef struct bed {
    fabric *graph;
    int sites[BED_RANKS_MAX];
    rehearsal job;
    packet_rules rules; /* nearly the defaults, for the test to change */
} bed;

/* A generator, or a file's contents if the text has several lines. */
bed *bed_open(const char *text, int ranks_per_host);
void bed_close(bed *self);

void bed_use(bed *self, policy chosen);

/* Sends a bulk message for each pair of ranks, all at once. */
plait_status bed_try(bed *self, const int (*pairs)[2], int count, size_t bytes, packet_report *out,
                     fault *why);
/* The same, and checks that every byte has come, and once. */
tally bed_send(bed *self, const int (*pairs)[2], int count, size_t bytes);

packet_report bed_run(bed *self, const workload *load);

#define assert_near(value, expected, error)                                                        \
    do {                                                                                           \
        double got_ = (double)(value), wanted_ = (double)(expected);                               \
        if (!(got_ >= wanted_ - (error) && got_ <= wanted_ + (error)))                             \
            fail_msg("%s is %.9g, and not %.9g", #value, got_, wanted_);                           \
    } while (0)

#endif
