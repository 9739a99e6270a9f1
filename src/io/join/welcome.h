/* What a porch and a newcomer say to each other after the handshake. Pure functions.
 *
 * The porch sends a byte of flags. The newcomer opens its listeners as they say, and sends its
 * card, after four bytes of length. Then the porch sends beats, each of which the newcomer answers
 * with a byte, until it has a verdict: the text of an error, or the welcome. Beats and verdicts
 * start with the head of a rendezvous's verdict, and a beat has no body. */
#ifndef PLAIT_IO_JOIN_WELCOME_H
#define PLAIT_IO_JOIN_WELCOME_H

#include "io/discover/chart.h"
#include "io/join/rendezvous.h"

enum {
    FLAG_RANKS_ON_LOOPBACK = 1 << 0,
    FLAG_PORCH_ON_LOOPBACK = 1 << 1,
    /* The largest roster takes 48 MiB, and a fabric with the most links about as much. */
    WELCOME_BYTES_MAX = 1 << 27,
};

#define BEAT_NS SECOND_NS
/* The verdict of a porch whose rank leaves in good order. Others may still let the newcomer in. */
#define STATUS_FAREWELL PLAIT_ERROR_ABORTED

/* How long either waits for the other's next word. */
static inline int64_t welcome_silence_ns(const settings *options)
{
    return MAX(options->peer_timeout_ns, 3 * BEAT_NS);
}

/* The ranks that are not gone are the members of the group. */
typedef struct welcome {
    int rank;
    uint64_t group;
    roster roster;
    chart wiring;
} welcome;

/* One serves all ranks that the roster has just gained. The caller frees the bytes. */
plait_status welcome_encode(const roster *all, const chart *wiring, uint64_t group, uint8_t **bytes,
                            size_t *size, fault *why);

/* False if it is malformed. */
bool welcome_read_head(const uint8_t head[VERDICT_HEAD_BYTES], plait_status *status, size_t *size);
/* For the process of that card. The caller ends the roster and the chart. */
plait_status welcome_decode(const uint8_t *bytes, size_t size, const card *own, welcome *out,
                            fault *why);

#endif
