#include "engine/spray.h"

#include "base/units.h"

double gauge_arrival_ns(const gauge *self, size_t bytes)
{
    return (double)self->delay_ns +
           (double)(self->queued_bytes + bytes) * 8 * SECOND_NS / self->rate_bps;
}

/* After a turn, all that is sent is exposed until the turn is acknowledged, which is about as much
 * as is in flight now. If that overfills the window, the turn would stall the stream. */
static bool turn_is_free(const stream *bulk, size_t bytes)
{
    return bulk->sent == bulk->acked || bulk->sent - bulk->acked + bytes <= bulk->window_bytes;
}

int spray_choose(const gauge *gauges, int count, size_t bytes, const stream *bulk)
{
    double best_ns = 0;
    int best = -1;

    for (int i = 0; bulk && !turn_is_free(bulk, bytes) && i < count; i++) {
        if (gauges[i].path == bulk->path)
            return stream_admits(bulk, bulk->path, bytes) ? i : -1;
    }
    for (int i = 0; i < count; i++) {
        double arrival_ns = gauge_arrival_ns(&gauges[i], bytes);

        if (bulk && !stream_admits(bulk, gauges[i].path, bytes))
            continue;
        if (best < 0 || arrival_ns < best_ns) {
            best = i;
            best_ns = arrival_ns;
        }
    }
    return best;
}
