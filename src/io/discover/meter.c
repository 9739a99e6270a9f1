#include "io/discover/meter.h"

#include "base/sort.h"
#include "base/units.h"

/* TCP speeds up, and a rate limiter spends what it has saved. */
static const int64_t warm_up_ns = 8 * MILLISECOND_NS;
/* At 100 Mbit/s, a stretch holds 14 jumbo frames. */
static const int64_t stretch_ns = 10 * MILLISECOND_NS;
static const int64_t window_ns = 50 * MILLISECOND_NS;
/* From about 5 Gbit/s, frames are so many that half of the window will do. */
static const double ample_bytes = 16e6;
/* Between the quartiles; an undisturbed link stays under 2%. */
static const double steady_spread = 0.05;

void meter_note(meter *self, int64_t now_ns, double bytes)
{
    if (!self->began_ns)
        self->began_ns = now_ns;

    int64_t earliest_ns =
        self->count ? self->readings[self->count - 1].time_ns + window_ns / METER_READINGS_MAX
                    : self->began_ns + warm_up_ns;

    if (now_ns >= earliest_ns && self->count < METER_READINGS_MAX)
        self->readings[self->count++] = (struct reading){now_ns, bytes};
}

int64_t meter_end_ns(const meter *self)
{
    const struct reading *first = self->readings;

    if (self->count < 2 || first[self->count - 1].time_ns - first->time_ns < stretch_ns)
        return FOREVER_NS;
    return first->time_ns +
           (first[self->count - 1].bytes - first->bytes < ample_bytes ? window_ns : window_ns / 2);
}

static double rate_between(const struct reading *from, const struct reading *to)
{
    return 8 * (to->bytes - from->bytes) * (double)SECOND_NS /
           (double)(to->time_ns - from->time_ns);
}

double meter_rate_bps(const meter *self, bool *steady)
{
    const struct reading *from = self->readings, *end = from + self->count;
    double rates[METER_READINGS_MAX];
    size_t count = 0;

    for (const struct reading *to = from; to < end;) {
        if (to->time_ns - from->time_ns >= stretch_ns)
            rates[count++] = rate_between(from++, to);
        else
            to++;
    }
    *steady = false;
    if (!count)
        return 0;
    sort_doubles(rates, count);
    *steady =
        count >= 3 && rates[3 * count / 4] - rates[count / 4] <= steady_spread * rates[count / 2];
    return rates[count / 2];
}
