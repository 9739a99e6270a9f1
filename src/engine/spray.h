/* DFS: which of several paths to one receiver takes the next piece of data. Pure functions, which
 * choose a connection for each chunk on hosts, and a route for each packet in the simulator.
 *
 * Latency traffic takes the path on which it should arrive first. So does bulk traffic, but only
 * while the bytes that could then arrive out of order fit the receiver's window.
 * Ma, Zheng and Zhang, EuroMLSys 2026, state the problem; this policy is plait's own. */
#ifndef PLAIT_ENGINE_SPRAY_H
#define PLAIT_ENGINE_SPRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bulk bytes for one receiver, numbered in the order of sending. It starts as all zeros. A turn
 * is a place where the path changes: only bytes behind an unacknowledged one can overtake. */
typedef struct stream {
    size_t window_bytes; /* as the receiver has granted it */
    uint64_t sent;
    uint64_t acked; /* all below it have arrived */
    uint64_t first_turn, last_turn;
    int path; /* of the latest bytes; -1 makes the next ones a turn */
} stream;

/* No more than these can be out of order at the receiver. */
static inline uint64_t stream_exposed_bytes(const stream *self)
{
    uint64_t safe = self->acked > self->first_turn ? self->acked : self->first_turn;

    return self->acked >= self->last_turn ? 0 : self->sent - safe;
}

/* Whether the window allows so many more bytes on the path. It never limits a single path. */
static inline bool stream_admits(const stream *self, int path, size_t bytes)
{
    return self->sent == self->acked || (path == self->path && self->acked >= self->last_turn) ||
           stream_exposed_bytes(self) + bytes <= self->window_bytes;
}

static inline void stream_send(stream *self, int path, size_t bytes)
{
    if (path != self->path) {
        if (self->acked >= self->last_turn)
            self->first_turn = self->sent;
        self->last_turn = self->sent;
        self->path = path;
    }
    self->sent += bytes;
}

/* What a sender knows of one path. */
typedef struct gauge {
    int path;            /* its number, as the stream knows it */
    size_t queued_bytes; /* given to it, and not known to have arrived */
    double rate_bps;     /* more than 0 */
    int64_t delay_ns;    /* of a piece that waits behind none of those */
} gauge;

/* An index into the gauges, or -1 to wait for an acknowledgement. Latency traffic has no stream. */
int spray_choose(const gauge *gauges, int count, size_t bytes, const stream *bulk);

#endif
