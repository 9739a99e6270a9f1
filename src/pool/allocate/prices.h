/* Prices on a market's limits, by the method of multipliers. Pure.
 *
 * A limit's price is its base, plus its stiffness times its overload, and never negative.
 * A trade changes some rates until it no longer pays at those prices. Then each base becomes its
 * price. At rest no limit is overloaded, and only full ones cost anything. */
#ifndef PLAIT_POOL_ALLOCATE_PRICES_H
#define PLAIT_POOL_ALLOCATE_PRICES_H

#include "pool/allocate/market.h"

typedef struct price_list {
    market *on;
    double *stiffnesses;       /* by limit */
    double *bases, *pressures; /* by limit; a price is its pressure, or 0 if that is less */
    /* Most limits of a large fabric never fill. One has a price only once it has come near to that,
     * and each stream's tolls on those come first. */
    bool *is_watched;
    int *watched, watched_count;
    int *watched_ends; /* by stream */
    double *changes;   /* by limit, in the trade that is being made */
    bool *is_changed;
    int *changed, changed_count;
    int64_t work; /* visits to tolls */
} price_list;

/* At the rate in `units`, a stream at a bottleneck will cost about 1. False when memory has run
 * out. It is to be closed either way. */
bool prices_open(price_list *self, market *on, const double *units);
void prices_close(price_list *self);

/* Catches up with the streams' rates. Returns whether more limits are watched now. */
bool prices_survey(price_list *self);
/* Makes each base its price. Returns the worst overload, or slack of a limit that had a price. */
double prices_settle(price_list *self);
void prices_forget(price_list *self);
/* Multiplies all stiffnesses. */
void prices_stiffen(price_list *self, double factor);

/* Of one unit of the stream's rate. */
double prices_cost(price_list *self, int index);
/* Adds how fast the costs of some streams rise with this one's rate. Not in the midst of a trade.
 */
void prices_couple(price_list *self, int index, const int *others, int count, double *out);

/* Adds to the next trade: the stream's rate changes by so much for each unit of it. */
void prices_propose(price_list *self, int index, double change);
/* Returns how many units pay, up to `most`, if the first earns `reward` and each one after it
 * `fading` less. The prices then count them, and the caller changes the rates. */
double prices_trade(price_list *self, double reward, double fading, double most);

#endif
