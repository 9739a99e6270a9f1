/* Messages between rank 0 and the others after the roster, by the way that the roster came: it is
 * the only one that is known to reach everyone.
 *
 * A rank and rank 0 take turns, and rank 0 ends with an outcome for all, which may come at any
 * time. In a store, these are the keys report/RANK/N, order/RANK/N and outcome. The owner
 * dispatches the poller; one thread at a time. */
#ifndef PLAIT_IO_DISCOVER_EXCHANGE_H
#define PLAIT_IO_DISCOVER_EXCHANGE_H

#include "io/join/rendezvous.h"

enum {
    MESSAGE_BYTES_MAX = 32768 /* but for an outcome */
};

typedef struct exchange exchange;

typedef struct message {
    const uint8_t *bytes; /* until the next exchange_send or exchange_take; NULL if none has come */
    size_t size;
    bool is_outcome;
} message;

/* Takes the meeting's lines. */
plait_status exchange_create(const meeting *meet, const roster *all, int poller, exchange **out,
                             fault *why);
void exchange_free(exchange *self);

plait_status exchange_send(exchange *self, int rank, const void *bytes, size_t size,
                           int64_t deadline_ns, fault *why);
/* Never waits. It fails once any rank is lost, and with an outcome that is an error. */
plait_status exchange_take(exchange *self, int rank, message *out, fault *why);
/* When to ask again even if the poller stays quiet. */
int64_t exchange_next_ns(const exchange *self, int64_t waiting_since_ns, int64_t now_ns);

/* On rank 0. The body of an error is its text. */
plait_status exchange_announce(exchange *self, plait_status status, const void *body, size_t size,
                               int64_t deadline_ns, fault *why);

#endif
