/* From the first auction's rates to strands with whole slots. Max-min is touchy: when a team loses
 * a crumb, the fair rates among the strands that are left can be far from the first. And many
 * choices of strands have the same rates, of which some round better than others. So where there is
 * time, a rounding that strays is done again, by auctions that aim at the first rates. */
#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "pool/allocate/division.h"

/* Host trees are not worth running beside strands for less than this of a team's rate. */
#define BESIDE_SHARE_MIN 0.002
/* Of a team's first rate. A rounding within the first is good enough. One beyond the second has met
 * a limit that the first auction did not know, and then weights are a better guide than aims. */
#define STRAY_WANTED 0.01
#define STRAY_MAX 0.05
/* No try begins after so much work in all, which takes about 0.1 s. */
#define TRYING_WORK INT64_C(80000000)
/* Nor does a pass that only thins the strands out by a part. */
#define GRADUAL_WORK INT64_C(60000000)
enum {
    PASSES_MAX = 6,
    OPEN_ENDED_PASSES = 3,
    TRIES_MAX = 8 * CRUMB_RULE_COUNT,
    HOPELESS_TRIES = 2 * CRUMB_RULE_COUNT, /* if none of so many is within STRAY_MAX */
};

/* All that a rounding changes. */
typedef struct snapshot {
    stream *streams;
    grant *drafts; /* which share their knots and homes with the division's */
} snapshot;

static bool has_too_many(const division *self)
{
    for (const bidder *its = self->bidders; its < self->bidders + self->given->bid_count; its++)
        if (strands_to_keep(bidder_strand_count(its, &self->rates)) > STRANDS_MAX)
            return true;
    return false;
}

/* Each auction is among the streams that the last sifting has left. */
static bool choose_strands(division *self)
{
    for (int pass = 1;; pass += !self->is_gradual) {
        bool has_lost;

        self->is_gradual = pass == 1 && self->rates.work < GRADUAL_WORK && has_too_many(self);
        if (!sift_streams(self, pass <= OPEN_ENDED_PASSES, &has_lost))
            return false;
        if (!has_lost || pass == PASSES_MAX)
            return floors_restore(self);
        if (!division_solve(self, pass))
            return false;
    }
}

static void drop_idle_trees(division *self)
{
    for (const bidder *its = self->bidders; its < self->bidders + self->given->bid_count; its++) {
        stream *trees = &self->rates.streams[its->first_stream];

        if (trees->rate < BESIDE_SHARE_MIN * bidder_rate_bps(its, &self->rates))
            trees->rate = 0;
    }
}

/* What the auction's errors and the sifting have left free goes to the strands first. */
static void top_up_strands(division *self)
{
    stream *streams = self->rates.streams;

    drop_idle_trees(self);
    for (const bidder *its = self->bidders; its < self->bidders + self->given->bid_count; its++)
        for (int i = its->first_stream + 1; i < its->end_stream; i++)
            streams[i].speed = streams[i].rate;
    market_fill(&self->rates);
}

static void top_up_trees(division *self)
{
    for (int who = 0; who < self->given->bid_count; who++)
        self->rates.streams[self->bidders[who].first_stream].speed = self->bidders[who].alone_bps;
    market_fill(&self->rates);
    drop_idle_trees(self);
}

static bool round_once(division *self)
{
    if (!choose_strands(self))
        return false;
    top_up_strands(self);
    if (!slots_deal(self))
        return false;
    top_up_trees(self);
    return true;
}

static void copy(const division *self, snapshot to, snapshot from)
{
    for (int i = 0; i < self->draft_count; i++) {
        to.streams[i] = from.streams[i];
        to.drafts[i] = from.drafts[i];
    }
}

static double first_rate_bps(const bidder *its, snapshot first)
{
    return bidder_rate_bps(its, &(market){.streams = first.streams});
}

static double worst_stray(const division *self, snapshot first)
{
    double worst = 0;

    for (const bidder *its = self->bidders; its < self->bidders + self->given->bid_count; its++)
        worst =
            MAX(worst, fabs(bidder_rate_bps(its, &self->rates) / first_rate_bps(its, first) - 1));
    return worst;
}

/* As when a hopeful sifting was wrong. */
static bool has_futile_strands(const division *self)
{
    for (const bidder *its = self->bidders; its < self->bidders + self->given->bid_count; its++)
        if (bidder_strand_count(its, &self->rates) &&
            bidder_rate_bps(its, &self->rates) < its->alone_bps)
            return true;
    return false;
}

static bool is_worth_a_try(const division *self, double least_stray, int tries)
{
    return least_stray > STRAY_WANTED && self->rates.work < TRYING_WORK &&
           tries < (least_stray < STRAY_MAX ? TRIES_MAX : HOPELESS_TRIES);
}

static bool try_roundings(division *self, snapshot first, snapshot best)
{
    snapshot now = {self->rates.streams, self->drafts};

    copy(self, first, now);
    if (!round_once(self))
        return false;
    if (self->given->rule == SHARING_FIRST_COME)
        return true;
    copy(self, best, now);

    double least = MIN(worst_stray(self, first), STRAY_MAX);
    for (bidder *its = self->bidders; its < self->bidders + self->given->bid_count; its++)
        its->aim_bps = first_rate_bps(its, first);
    for (int tries = 0; is_worth_a_try(self, least, tries); tries++) {
        copy(self, now, first);
        self->crumbs = (crumb_rule)(tries % CRUMB_RULE_COUNT);
        self->is_hopeful = tries / CRUMB_RULE_COUNT % 2;
        if (!division_solve(self, 0) || !round_once(self))
            return false;

        double stray = worst_stray(self, first);
        if (stray < least && !has_futile_strands(self)) {
            least = stray;
            copy(self, best, now);
        }
    }
    copy(self, now, best);
    return true;
}

bool rounding_choose(division *self)
{
    size_t count = (size_t)self->draft_count + 1;
    snapshot first = {calloc(2 * count, sizeof(stream)), calloc(2 * count, sizeof(grant))};
    bool has_memory =
        first.streams && first.drafts &&
        try_roundings(self, first, (snapshot){first.streams + count, first.drafts + count});

    free(first.streams);
    free(first.drafts);
    return has_memory;
}
