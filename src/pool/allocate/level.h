/* One step of an auction: the highest level to which some teams can rise together while the others
 * keep their rates. Pure. */
#ifndef PLAIT_POOL_ALLOCATE_LEVEL_H
#define PLAIT_POOL_ALLOCATE_LEVEL_H

#include "pool/allocate/auction.h"
#include "pool/allocate/prices.h"

/* A level is found when loads, rates and prices are this near to rest, or nearer if that is cheap.
 */
#define AT_REST 3e-5
/* A team's offer grows by this much if it lacks all of its rate. */
#define EAGERNESS 3.0

typedef struct climber {
    bool is_stopped;
    bool is_fixed;         /* its streams keep their rates */
    double floor_bps;      /* at level 0 */
    double speed;          /* bits a second for a unit of the level */
    double rate_bps;       /* of all its streams */
    double base;           /* of its offer, for as much rate as its floor */
    int cheapest, dearest; /* streams; the dearest of those in use */
} climber;

typedef struct auction {
    const allocation_input *given;
    const bidder *bidders;
    stream *streams;
    price_list prices;
    climber *climbers;
    int *turns;         /* the teams, in the order of the last sweep */
    uint64_t draws;     /* 0 before the first sweep */
    double *costs;      /* by stream, as last seen */
    double *kept_bps;   /* by stream, to go back to */
    bool *is_withheld;  /* by stream: closed, or not on offer now */
    int *rising_counts; /* by tenant */
    int64_t sweep_work; /* of the last one, or an estimate for the first */
    double level, reward;
    double rest;     /* how near to it the level must come, for now */
    double firmness; /* a factor on eagerness and on all stiffnesses */
} auction;

/* As a share of its floor. */
static inline double climber_shortfall(const auction *self, const climber *each)
{
    return 1 + (self->level * each->speed - each->rate_bps) / each->floor_bps;
}

/* What the team would pay for one more bit a second. */
static inline double climber_offer(const auction *self, const climber *each)
{
    return (each->base + self->firmness * EAGERNESS * climber_shortfall(self, each)) /
           each->floor_bps;
}

/* By how much that falls with each bit a second that it gets. */
static inline double climber_fading(const auction *self, const climber *each)
{
    return self->firmness * EAGERNESS / (each->floor_bps * each->floor_bps);
}

/* Moves the level and all streams in use together, unless those are many. No team may be fixed.
 * Returns whether it was cut short, so that another would get further. */
bool joint_trade(auction *self);

/* Starts from the streams' rates, with the climbers' floors and speeds, which it scales. It ends
 * at rest, or after about so much work, when limits may still be overloaded. */
void level_find(auction *self, int64_t work);

#endif
