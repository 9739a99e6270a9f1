/* Progressive filling by prices. All teams start at their rates alone, and rise together, each at
 * its tenant's weight over the number of that tenant's teams that still rise. Those that meet a
 * bottleneck stay there, and the others go on to the next level. */
#include "pool/allocate/auction.h"

#include <stdlib.h>

#include "base/units.h"
#include "pool/allocate/level.h"

/* A team stops if it offers this much of what the most hindered one does. One that is missed stops
 * at the next level, whereas one that is stopped wrongly loses its share. */
#define STOPPING_SHARE 0.1
/* Under first come, first served, a team leaves this much of its rate to later ones, since prices
 * do not come to rest between floors that only just fit. It is never short by more than the second.
 */
#define SLACK_SHARE 0.002
#define SHORT_SHARE_MAX 0.01
enum {
    LEVELS_FORESEEN = 4, /* a level may take so large a part of the work that is left */
    SWEEPS_WANTED = 120, /* or more, if it has no time for so many sweeps over the teams */
    HASTE = 4,           /* a level that only ranks a team's strands has so many times less work */
    SWEEPS_MIN = 40,     /* with fewer, a level does more harm than good */
};

double bidder_rate_bps(const bidder *self, const market *on)
{
    double sum = 0;

    for (int i = self->first_stream; i < self->end_stream; i++)
        sum += on->streams[i].rate;
    return sum;
}

int bidder_strand_count(const bidder *self, const market *on)
{
    int count = 0;

    for (int i = self->first_stream + 1; i < self->end_stream; i++)
        count += on->streams[i].rate > 0;
    return count;
}

static bool has_strands(const auction *self, int who)
{
    for (int i = self->bidders[who].first_stream + 1; i < self->bidders[who].end_stream; i++)
        if (!self->streams[i].is_closed)
            return true;
    return false;
}

static void offer_strands(auction *self, int who)
{
    for (int i = self->bidders[who].first_stream; i < self->bidders[who].end_stream; i++)
        self->is_withheld[i] = self->streams[i].is_closed;
}

/* Finds the next level. False if the work that is left is too little for one. */
static bool rise(auction *self, int64_t work, int levels)
{
    int64_t left = work - self->prices.work;

    if (self->draws && left <= SWEEPS_MIN * self->sweep_work)
        return false;
    level_find(self, MAX(1 + left / levels, MIN(left, SWEEPS_WANTED * self->sweep_work)));
    market_trim(self->prices.on);
    return true;
}

static void raise_floor(auction *self, int who)
{
    climber *each = &self->climbers[who];
    double reached = bidder_rate_bps(&self->bidders[who], self->prices.on);

    reached = MIN(reached, each->floor_bps + self->level * each->speed);
    each->floor_bps = MAX(each->floor_bps, reached);
}

/* ---- All together ---- */

static void stop(auction *self, int who)
{
    self->climbers[who].is_stopped = true;
    self->rising_counts[self->given->bids[who].tenant]--;
}

static double hindrance(const climber *each)
{
    return each->speed * each->base / each->floor_bps;
}

/* Returns the teams that have not stopped. */
static int set_speeds(auction *self)
{
    int left = 0;

    for (int who = 0; who < self->given->bid_count; who++) {
        climber *each = &self->climbers[who];
        const bidder *its = &self->bidders[who];
        int owner = self->given->bids[who].tenant;

        if (each->is_stopped)
            each->speed = 0;
        else if (its->aim_bps > 0)
            each->speed = MAX(its->aim_bps - its->alone_bps, AT_REST * its->alone_bps);
        else
            each->speed = self->given->tenants[owner].weight / self->rising_counts[owner];
        left += !each->is_stopped;
    }
    return left;
}

static void stop_the_hindered(auction *self)
{
    double worst = 0;

    for (int who = 0; who < self->given->bid_count; who++)
        worst = MAX(worst, hindrance(&self->climbers[who]));
    for (int who = 0; who < self->given->bid_count; who++) {
        const climber *each = &self->climbers[who];

        if (!each->is_stopped && (worst == 0 || hindrance(each) >= STOPPING_SHARE * worst))
            stop(self, who);
        raise_floor(self, who);
    }
}

static void serve_together(auction *self, int64_t work)
{
    for (int who = 0; who < self->given->bid_count; who++) {
        const stream *trees = &self->streams[self->bidders[who].first_stream];

        self->rising_counts[self->given->bids[who].tenant]++;
        if (!has_strands(self, who) && trees->rate >= trees->top * (1 - AT_REST))
            stop(self, who);
    }
    for (int i = 0; i < self->prices.on->stream_count; i++)
        if (!self->is_withheld[i])
            self->sweep_work += self->streams[i].end_toll - self->streams[i].first_toll;
    for (int left; (left = set_speeds(self)) > 0 && rise(self, work, MIN(left, LEVELS_FORESEEN));)
        stop_the_hindered(self);
}

/* ---- First come, first served ---- */

/* So that what it cannot keep is there for those who come later. Returns whether it lost any. */
static bool keep_fastest_strands(auction *self, int who)
{
    const bidder *its = &self->bidders[who];
    int most = strands_to_keep(bidder_strand_count(its, self->prices.on));
    bool has_lost = false;

    for (int i = its->first_stream + 1; i < its->end_stream; i++) {
        double rate = self->streams[i].rate;
        int faster = 0;

        for (int other = its->first_stream + 1; other < its->end_stream; other++)
            faster += self->streams[other].rate > rate ||
                      (self->streams[other].rate == rate && other < i);
        self->is_withheld[i] = rate == 0 || faster >= most;
    }
    for (int i = its->first_stream + 1; i < its->end_stream; i++) {
        has_lost |= self->is_withheld[i] && self->streams[i].rate > 0;
        self->streams[i].rate = self->is_withheld[i] ? 0 : self->streams[i].rate;
    }
    return has_lost;
}

static void rise_in_turn(auction *self, int who, int64_t work)
{
    const bidder *its = &self->bidders[who];
    market *on = self->prices.on;

    level_find(self, work);
    while (keep_fastest_strands(self, who))
        level_find(self, bidder_strand_count(its, on) > STRANDS_MAX ? work / HASTE : work);
    market_trim(on);
}

static bool is_anybody_short(const auction *self, int last)
{
    for (int who = 0; who <= last; who++)
        if (bidder_rate_bps(&self->bidders[who], self->prices.on) <
            (1 - SHORT_SHARE_MAX) * self->climbers[who].floor_bps)
            return true;
    return false;
}

/* Earlier teams move aside for it among their own strands. Where that costs them some of their
 * rates, for want of work, it has what they leave as they are. */
static void take_turn(auction *self, int who, int64_t work)
{
    int streams = self->prices.on->stream_count;

    for (int i = 0; i < streams; i++)
        self->kept_bps[i] = self->streams[i].rate;
    for (int other = 0; other < self->given->bid_count; other++)
        self->climbers[other].is_fixed = other > who;
    offer_strands(self, who);
    rise_in_turn(self, who, work);
    if (!is_anybody_short(self, who))
        return;
    for (int i = 0; i < streams; i++)
        self->streams[i].rate = self->kept_bps[i];
    for (int other = 0; other < who; other++)
        self->climbers[other].is_fixed = true;
    offer_strands(self, who);
    rise_in_turn(self, who, work);
}

static void serve_in_turn(auction *self, int64_t work)
{
    int count = self->given->bid_count;

    for (int i = 0; i < self->prices.on->stream_count; i++)
        self->is_withheld[i] = self->streams[i].rate == 0;
    for (int who = 0; who < count; who++) {
        climber *each = &self->climbers[who];

        each->speed = 1;
        take_turn(self, who, work / count);
        raise_floor(self, who);
        each->floor_bps = MAX(each->floor_bps * (1 - SLACK_SHARE), self->bidders[who].alone_bps);
        each->speed = 0;
    }
}

/* Returns whether any team has a strand to bid for. */
static bool seat_bidders(auction *self)
{
    bool is_worthwhile = false;

    for (int who = 0; who < self->given->bid_count; who++) {
        const bidder *its = &self->bidders[who];

        for (int i = its->first_stream; i < its->end_stream; i++) {
            self->streams[i].rate =
                i == its->first_stream ? its->alone_bps : self->streams[i].least;
            self->costs[i] = its->alone_bps; /* its unit, until there are prices */
        }
        self->turns[who] = who;
        self->climbers[who].floor_bps = its->alone_bps;
        offer_strands(self, who);
        is_worthwhile |= has_strands(self, who);
    }
    return is_worthwhile;
}

static bool serve(auction *self, market *on, int64_t work)
{
    price_list prices;
    bool has_memory = prices_open(&prices, on, self->costs);

    self->prices = prices;
    if (has_memory && self->given->rule == SHARING_FIRST_COME)
        serve_in_turn(self, work);
    else if (has_memory)
        serve_together(self, work);
    on->work += self->prices.work;
    prices_close(&self->prices);
    return has_memory;
}

bool auction_hold(market *on, const bidder *bidders, const allocation_input *given, int64_t work)
{
    size_t teams = (size_t)given->bid_count + 1, streams = (size_t)on->stream_count + 1;
    auction self = {.given = given,
                    .bidders = bidders,
                    .streams = on->streams,
                    .climbers = calloc(teams, sizeof(climber)),
                    .turns = calloc(teams, sizeof(int)),
                    .costs = calloc(streams, sizeof(double)),
                    .kept_bps = calloc(streams, sizeof(double)),
                    .is_withheld = calloc(streams, sizeof(bool)),
                    .rising_counts = calloc((size_t)given->tenant_count + 1, sizeof(int)),
                    .firmness = 1};
    bool has_memory = self.climbers && self.turns && self.costs && self.kept_bps &&
                      self.is_withheld && self.rising_counts;

    if (has_memory && seat_bidders(&self))
        has_memory = serve(&self, on, work);
    market_weigh(on);
    free(self.climbers);
    free(self.turns);
    free(self.costs);
    free(self.kept_bps);
    free(self.is_withheld);
    free(self.rising_counts);
    return has_memory;
}
