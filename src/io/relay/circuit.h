/* A relay's part of circuits: two connections each, whose bytes it passes on unread.
 *
 * It keeps none of them. What cannot go on stays in the socket that it came by, so TCP holds back
 * that circuit's sender and no other. An end's hang-up is passed on as one, and every other ending
 * as a reset. The owner holds the struct in place, and dispatches the poller; one thread at a time.
 */
#ifndef PLAIT_IO_RELAY_CIRCUIT_H
#define PLAIT_IO_RELAY_CIRCUIT_H

#include <stdatomic.h>

#include "base/units.h"
#include "io/job.h"
#include "io/join/door.h"

/* What one circuit moves before the next has its turn. */
#define CIRCUIT_TURN_BYTES (128 * KIB)

typedef struct turnover {
    _Atomic uint64_t sent_bytes, received_bytes;
} turnover;

typedef struct circuits {
    const job *members;
    logger log;
    int poller;
    list all;
    size_t count, count_max;
    int64_t silence_ns;
    turnover nics[FABRIC_HOST_NICS_MAX + 1]; /* by place in the host; the last for any other */
    char buffer[CIRCUIT_TURN_BYTES];
} circuits;

void circuits_open(circuits *self, const job *members, logger log, int poller, size_t count_max);
void circuits_close(circuits *self);

/* What has passed through a NIC of the fabric, or FABRIC_NONE. Any thread may ask and read. */
turnover *circuits_turnover(circuits *self, int nic);

/* It cuts a circuit one of whose neighbouring hosts is silent for SOCKET_STALE_NS; from now on, for
 * that long. */
void circuits_limit_silence(circuits *self, int64_t silence_ns);

/* Cuts those that a rank whose flag is set has dialed, or that lead to one next. */
void circuits_drop(circuits *self, const bool *ranks);
/* Whether an end of each has hung up. */
bool circuits_are_closing(const circuits *self);

/* Takes a visitor that asks for a hop, and answers it once that is made or has failed. */
void circuits_extend(circuits *self, visitor *asking);

#endif
