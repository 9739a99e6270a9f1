/* A team offers more for rate the further it is below the level, buys on its cheapest stream and
 * sells on its dearest. The level moves to where all offers for a unit of it add up to a fixed
 * reward. At rest it is as high as the limits allow, and only teams at a bottleneck offer anything.
 *
 * The constants were chosen on 30,000 small cases against a linear program, and on 32 teams
 * scattered over 1,024 hosts. */
#include "pool/allocate/level.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"

/* A team trades until its costs are this much as far apart as they were. */
#define GAP_LEFT 0.3
/* A round needs no more sweeps once the teams' unrest is this much of the prices' last move. */
#define CALM_SHARE 0.1
/* Later levels can magnify an error ten thousand times. So a level comes this near to rest for as
 * long as its work is enough for so many more sweeps, which it is in small cases. */
#define AT_FINE_REST 1e-8
#define FINE_SWEEPS 2000
enum {
    ROUNDS_MAX = 100000,  /* for one level; prices settle after each */
    ROUNDS_A_SWEEP = 200, /* if so many bring no rest, each gets one more sweep over the teams */
    SWEEPS_MAX = 4,     /* of a round; more would leave too few rounds for the prices to move in */
    SURVEY_ROUNDS = 8,  /* a survey visits all tolls, and a sweep only the watched ones */
    REVIEW_ROUNDS = 16, /* between changes of firmness */
    RESTLESS_RATIO = 5, /* of unrest to strain, above which firmness falls again */
    FIRMNESS_MAX = 4096,
    JOINT_FROM_ROUND = 64,        /* most small levels are nearly at rest by then */
    JOINT_TRADES_MAX = 8,         /* before each sweep */
    JOINT_FIRMNESS_MAX = 1 << 20, /* beyond it, a double's last digit would cause unrest */
    LAST_DOUBLINGS = 4,           /* of firmness, in the second half of a level's work */
};

static void find_extremes(auction *self, int who)
{
    const bidder *its = &self->bidders[who];
    int cheapest = its->first_stream, dearest = -1;

    for (int i = its->first_stream; i < its->end_stream; i++) {
        if (!self->is_withheld[i] && self->costs[i] < self->costs[cheapest])
            cheapest = i;
        if (self->streams[i].rate > self->streams[i].least &&
            (dearest < 0 || self->costs[i] >= self->costs[dearest]))
            dearest = i;
    }
    self->climbers[who].cheapest = cheapest;
    self->climbers[who].dearest = dearest < 0 ? cheapest : dearest;
    self->prices.work += (int64_t)2 * (its->end_stream - its->first_stream);
}

/* From one stream to another. Either may be -1, and then the team's rate changes. */
static void trade(auction *self, climber *each, int from, int to)
{
    int sign = (from < 0) - (to < 0);

    if (from >= 0)
        prices_propose(&self->prices, from, -1);
    if (to >= 0)
        prices_propose(&self->prices, to, 1);

    double most =
        from >= 0 ? self->streams[from].rate - self->streams[from].least : self->streams[to].top;
    double moved = prices_trade(&self->prices, sign * climber_offer(self, each),
                                abs(sign) * climber_fading(self, each), most);
    each->rate_bps += sign * moved;
    if (from >= 0) {
        self->streams[from].rate -= moved;
        self->costs[from] = prices_cost(&self->prices, from);
    }
    if (to >= 0) {
        self->streams[to].rate += moved;
        self->costs[to] = prices_cost(&self->prices, to);
    }
}

/* Returns how far the team was from its best choice. */
static double shop_around(auction *self, int who)
{
    const bidder *its = &self->bidders[who];
    climber *each = &self->climbers[who];
    double unrest = 0;
    int trades = 2; /* and one for each stream in use */

    for (int i = its->first_stream; i < its->end_stream; i++) {
        if (!self->is_withheld[i])
            self->costs[i] = prices_cost(&self->prices, i);
        trades += self->streams[i].rate > 0;
    }
    for (; trades > 0; trades--) {
        find_extremes(self, who);

        double worth = climber_offer(self, each);
        double low = self->costs[each->cheapest], high = self->costs[each->dearest];
        double gap = (MAX(high, worth) - MIN(low, worth)) * each->floor_bps;

        unrest = MAX(unrest, gap);
        if (gap < MAX(self->rest / 10, GAP_LEFT * unrest))
            break;
        trade(self, each, worth >= high ? -1 : each->dearest, worth <= low ? -1 : each->cheapest);
    }
    return unrest;
}

/* To where the teams' offers for a unit of it add up to its reward. */
static void move_level(auction *self)
{
    double price = 0, slope = 0;

    for (climber *each = self->climbers; each < self->climbers + self->given->bid_count; each++) {
        price += each->speed * climber_offer(self, each);
        slope += climber_fading(self, each) * each->speed * each->speed;
    }
    self->level = MAX(self->level + (self->reward - price) / slope, 0);
}

/* Returns the worst overload, slack that has a price, or shortfall. */
static double settle(auction *self)
{
    double strain = prices_settle(&self->prices);

    for (climber *each = self->climbers; each < self->climbers + self->given->bid_count; each++) {
        if (each->is_fixed)
            continue;
        strain = MAX(strain, fabs(climber_shortfall(self, each)));
        each->base += self->firmness * EAGERNESS * climber_shortfall(self, each);
    }
    return strain;
}

static void set_firmness(auction *self, double firmness)
{
    prices_stiffen(&self->prices, firmness / self->firmness);
    self->firmness = firmness;
}

/* In a fixed order, teams that share many links can chase each other round them for ever. Returns
 * the greatest unrest. */
static double sweep(auction *self)
{
    int count = self->given->bid_count;
    int64_t first_work = self->prices.work;
    double unrest = 0;

    move_level(self);
    for (int turn = 0; turn < count; turn++) {
        uint64_t draw = hash_add((uint64_t)self->prices.on->work, self->draws++);
        int drawn = turn + (int)(draw % (uint64_t)(count - turn));
        int who = self->turns[drawn];
        double gap = self->climbers[who].is_fixed ? 0 : shop_around(self, who);

        self->turns[drawn] = self->turns[turn];
        self->turns[turn] = who;
        unrest = MAX(unrest, gap);
    }
    self->sweep_work = self->prices.work - first_work;
    return unrest;
}

/* Prices only creep while the teams are content with a small overload, and swing if they are too
 * firm for the teams to follow. */
static void review_firmness(auction *self, double unrest, double strain, double most)
{
    if (unrest < strain * self->firmness && self->firmness < most)
        set_firmness(self, 2 * self->firmness);
    else if (unrest > RESTLESS_RATIO * strain * self->firmness && self->firmness > 1)
        set_firmness(self, self->firmness / 2);
}

/* Speeds are scaled so that a team at a bottleneck will offer about 1. */
static void start(auction *self)
{
    double paces = 0;

    self->level = self->reward = 0;
    for (int who = 0; who < self->given->bid_count; who++) {
        climber *each = &self->climbers[who];

        each->base = 0;
        each->rate_bps = bidder_rate_bps(&self->bidders[who], self->prices.on);
        paces += each->speed / each->floor_bps;
        self->reward += each->speed > 0;
    }
    for (int who = 0; who < self->given->bid_count; who++)
        self->climbers[who].speed *= self->reward / paces;
    set_firmness(self, 1);
    prices_forget(&self->prices);
}

void level_find(auction *self, int64_t work)
{
    int64_t first_work = self->prices.work, spent = 0;
    double unrests = 0, strains = 0, strain = 0;
    bool is_touchy = self->given->rule != SHARING_FIRST_COME; /* whose floors have slack */

    start(self);
    for (int round = 1, survey_round = 1; round <= ROUNDS_MAX && spent < work; round++) {
        double unrest = 0;
        bool is_fine = is_touchy && work - spent > FINE_SWEEPS * self->sweep_work;
        bool is_joint =
            is_touchy && round >= JOINT_FROM_ROUND && work > FINE_SWEEPS * self->sweep_work;

        self->rest = is_fine ? AT_FINE_REST : AT_REST;
        for (int i = 0; i < MIN(1 + round / ROUNDS_A_SWEEP, SWEEPS_MAX); i++) {
            for (int trades = 0; is_joint && trades < JOINT_TRADES_MAX && joint_trade(self);)
                trades++;
            unrest = sweep(self);
            if (unrest < CALM_SHARE * strain * self->firmness)
                break;
        }
        strain = settle(self);

        bool is_at_rest = MAX(unrest, strain) < self->rest;
        if (is_at_rest || round == survey_round) {
            bool has_grown = prices_survey(&self->prices);

            if (is_at_rest && !has_grown)
                break;
            survey_round = round + (has_grown ? 1 : MIN(round, SURVEY_ROUNDS));
        }
        unrests += unrest;
        strains += strain;
        if (round % REVIEW_ROUNDS == 0) {
            review_firmness(self, unrests, strains, is_joint ? JOINT_FIRMNESS_MAX : FIRMNESS_MAX);
            unrests = strains = 0;
        }
        /* When work runs short, it matters more that the rates fit than that they are best. */
        spent = self->prices.work - first_work;

        int64_t doublings = MIN(spent, work) * (2 * LAST_DOUBLINGS + 1) / work - LAST_DOUBLINGS;
        if (doublings > 0 && self->firmness < (1 << doublings))
            set_firmness(self, 1 << doublings);
    }
}
