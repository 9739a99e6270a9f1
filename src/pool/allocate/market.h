/* Streams that compete for limits, such as arcs and memory. Pure; one thread at a time.
 *
 * A stream has a rate, and a toll for each limit that it loads. Every limit is full at a load of 1.
 * Limits are numbered by the caller, and streams in the order of their making. */
#ifndef PLAIT_POOL_ALLOCATE_MARKET_H
#define PLAIT_POOL_ALLOCATE_MARKET_H

#include "fabric/routes.h"

typedef struct toll {
    int limit;
    double load; /* at a rate of 1 */
} toll;

typedef struct stream {
    int first_toll, end_toll;
    double top; /* the rate at which it alone would fill a limit */
    double rate;
    double least; /* of the rates that an auction may give it */
    double speed; /* for market_fill */
    bool is_closed;
} stream;

typedef struct market {
    stream *streams;
    toll *tolls;
    int stream_count, toll_count, limit_count;
    double *loads; /* by limit, as of the last call that says so */
    int64_t work;  /* of the auctions that have ended; so no two draw the same turns */

    double *pending; /* by limit, for the stream that is being made; otherwise zeros */
    int *touched, touched_count;
} market;

/* False when memory has run out. It is to be closed either way. */
bool market_open(market *self, int limit_count);
void market_close(market *self);

/* ---- Making a stream ---- */

void market_charge(market *self, int limit, double load);
/* Charges a transfer between two hosts to the limits that have the numbers of its arcs. It divides
 * among their ways by rate. Within a host it is free. */
void market_charge_transfer(market *self, const fabric *graph, routes *ways, int from_host,
                            int to_host, double volume);
/* The top rate that the charges so far allow. */
double market_pending_top(const market *self);
/* Makes a stream of the charges, at rate 0. False when memory has run out. */
bool market_add(market *self);

/* Of limits that all streams load in the same proportions, keeps the tightest, and numbers those
 * anew. A team's NICs become one limit. False when memory has run out. */
bool market_simplify(market *self);

/* ---- Moving rates. All of these leave the loads right. ---- */

void market_weigh(market *self);
void market_move(market *self, stream *which, double change);
/* By how much the stream's rate can rise, with all else as it is. */
double market_room(const market *self, const stream *which);
/* Slows each stream by the worst overload among its limits. */
void market_trim(market *self);
/* Progressive filling: each rate rises at its speed until one of its limits is full. All speeds
 * are 0 afterwards. */
void market_fill(market *self);

#endif
