#include "engine/spray.h"

#include "base/units.h"

/* How long from now until so many more bytes would have arrived. */
static double gauge_arrival_ns(const gauge *self, size_t bytes)
{
    return (double)self->delay_ns +
           (double)(self->queued_bytes + bytes) * 8 * SECOND_NS / self->rate_bps;
}

/* A path with this many times the delay of another is left, even if that stalls the stream. In the
 * packet simulator, from 1.2 to 4 gives bulk throughput within 2%; never leaving costs 13%. */
static const double SLOW_FACTOR = 2;

/* After a turn, all that is sent is exposed until the turn is acknowledged. That is as much as is
 * in flight now, or as the new path takes in a round trip. If it overfills the window, the turn
 * would stall the stream. */
static bool turn_is_free(const stream *bulk, const gauge *onto, size_t bytes)
{
    double trip_bytes = 2 * (double)onto->delay_ns * onto->rate_bps / 8 / SECOND_NS;

    return MAX((double)(bulk->sent - bulk->acked), trip_bytes) + (double)bytes <=
           (double)bulk->window_bytes;
}

int spray_choose(const gauge *gauges, int count, size_t bytes, const stream *bulk)
{
    double best_ns = 0;
    int best = -1, present = -1;

    for (int i = 0; i < count; i++) {
        double arrival_ns = gauge_arrival_ns(&gauges[i], bytes);

        if (bulk && gauges[i].path == bulk->path)
            present = i;
        if (best < 0 || arrival_ns < best_ns) {
            best = i;
            best_ns = arrival_ns;
        }
    }
    if (!bulk || best < 0 || bulk->sent == bulk->acked)
        return best;
    if (present >= 0 && !turn_is_free(bulk, &gauges[best], bytes) &&
        (double)gauges[present].delay_ns <= SLOW_FACTOR * (double)gauges[best].delay_ns)
        best = present;
    return stream_admits(bulk, gauges[best].path, bytes) ? best : -1;
}
