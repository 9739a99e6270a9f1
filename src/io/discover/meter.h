/* A rate from the times at which bytes came. Pure functions. All zeros is an empty meter.
 *
 * The reader may be kept from running, and so may the senders. So the rate is not the bytes over
 * the time, but the median of that quotient over many short stretches. */
#ifndef PLAIT_IO_DISCOVER_METER_H
#define PLAIT_IO_DISCOVER_METER_H

#include <stdbool.h>
#include <stdint.h>

enum {
    METER_READINGS_MAX = 256
};

typedef struct meter {
    int64_t began_ns;
    int count;
    struct reading {
        int64_t time_ns;
        double bytes;
    } readings[METER_READINGS_MAX];
} meter;

/* The bytes that have come so far. Call it whenever some come, once all senders have begun. */
void meter_note(meter *self, int64_t now_ns, double bytes);
/* When it will have seen enough. */
int64_t meter_end_ns(const meter *self);
/* Gives 0 if it has not seen a stretch. It is steady if most stretches agree. */
double meter_rate_bps(const meter *self, bool *steady);

#endif
