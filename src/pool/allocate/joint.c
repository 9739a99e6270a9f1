/* A trade among all teams at once, by Newton's method. Teams that trade one at a time zigzag along
 * limits that are nearly parallel, and the firmer the prices, the shorter their steps. But a late
 * level may have to outbid an early one ten thousand times over, which only firm prices reach. */
#include <math.h>

#include "pool/allocate/level.h"

enum {
    /* Streams in use. The work is their cube, and with so many that of about twenty sweeps. */
    PARTIES_MAX = 63,
    ROW = PARTIES_MAX + 1, /* the level comes after them */
};

/* Along most directions no price changes. This much of each slope stands in for one there, and the
 * trade then goes on until a stream is empty or a limit is full. */
#define RIDGE 1e-10
/* A trade that gets so far has met no empty stream and no new limit worth another. */
#define WHOLE_PART 0.99

typedef struct bargain {
    int count;
    int streams[PARTIES_MAX];
    climber *owners[PARTIES_MAX];
    double slopes[ROW][ROW]; /* of each one's loss with each rate; the lower triangle */
    double moves[ROW];       /* at first, what a unit of each would earn */
} bargain;

/* False if there are too many. */
static bool list_parties(const auction *self, bargain *deal)
{
    deal->count = 0;
    for (int who = 0; who < self->given->bid_count; who++) {
        const bidder *its = &self->bidders[who];

        for (int i = its->first_stream; i < its->end_stream; i++) {
            if (self->streams[i].rate <= self->streams[i].least)
                continue;
            if (deal->count == PARTIES_MAX)
                return false;
            deal->streams[deal->count] = i;
            deal->owners[deal->count++] = &self->climbers[who];
        }
    }
    return true;
}

static void measure_slopes(auction *self, bargain *deal)
{
    int count = deal->count;
    double *of_level = deal->slopes[count];

    for (int i = 0; i < count; i++) {
        const climber *each = deal->owners[i];
        double *row = deal->slopes[i], fading = climber_fading(self, each);

        for (int other = 0; other <= i; other++)
            row[other] = deal->owners[other] == each ? fading : 0;
        prices_couple(&self->prices, deal->streams[i], deal->streams, i + 1, row);
        of_level[i] = -fading * each->speed;
        deal->moves[i] = climber_offer(self, each) - prices_cost(&self->prices, deal->streams[i]);
    }
    of_level[count] = 0;
    deal->moves[count] = self->reward;
    for (climber *each = self->climbers; each < self->climbers + self->given->bid_count; each++) {
        of_level[count] += climber_fading(self, each) * each->speed * each->speed;
        deal->moves[count] -= climber_offer(self, each) * each->speed;
    }
}

/* Cholesky's method, in place. The first so many moves become those after which none earns more. */
static void solve(bargain *deal, int count)
{
    double(*lower)[ROW] = deal->slopes, *moves = deal->moves;

    for (int i = 0; i < count; i++) {
        double ridge = RIDGE * lower[i][i];

        for (int j = 0; j <= i; j++) {
            double rest = lower[i][j];

            for (int k = 0; k < j; k++)
                rest -= lower[i][k] * lower[j][k];
            lower[i][j] = j < i ? rest / lower[j][j] : sqrt(MAX(rest, 0) + ridge);
        }
        for (int j = 0; j < i; j++)
            moves[i] -= lower[i][j] * moves[j];
        moves[i] /= lower[i][i];
    }
    for (int i = count - 1; i >= 0; i--) {
        moves[i] /= lower[i][i];
        for (int j = 0; j < i; j++)
            moves[j] -= lower[i][j] * moves[i];
    }
}

/* Of the whole of the moves, until the stream is at its least. */
static double part_to_empty(const auction *self, const bargain *deal, int party)
{
    const stream *it = &self->streams[deal->streams[party]];

    return deal->moves[party] < 0 ? (it->least - it->rate) / deal->moves[party] : INFINITY;
}

/* Returns the part of the moves that pays, which the prices then count. */
static double haggle(auction *self, const bargain *deal, double rise)
{
    double reward = self->reward * rise, fading = 0;
    double most = rise < 0 ? MIN(self->level / -rise, 1) : 1;
    int party = 0;

    for (climber *each = self->climbers; each < self->climbers + self->given->bid_count; each++) {
        double gain_bps = -rise * each->speed;

        for (; party < deal->count && deal->owners[party] == each; party++) {
            prices_propose(&self->prices, deal->streams[party], deal->moves[party]);
            most = MIN(most, part_to_empty(self, deal, party));
            gain_bps += deal->moves[party];
        }
        reward += climber_offer(self, each) * gain_bps;
        fading += climber_fading(self, each) * gain_bps * gain_bps;
    }
    return prices_trade(&self->prices, reward, fading, most);
}

bool joint_trade(auction *self)
{
    bargain deal;
    bool may_rise = self->level > 0;

    if (!list_parties(self, &deal))
        return false;
    measure_slopes(self, &deal);
    solve(&deal, deal.count + may_rise);
    self->prices.work += deal.count * deal.count * deal.count / 6;

    double rise = may_rise ? deal.moves[deal.count] : 0, part = haggle(self, &deal, rise);
    self->level = MAX(self->level + part * rise, 0);
    for (int i = 0; i < deal.count; i++) {
        stream *it = &self->streams[deal.streams[i]];
        bool is_empty = part >= part_to_empty(self, &deal, i);

        it->rate = is_empty ? it->least : it->rate + part * deal.moves[i];
        deal.owners[i]->rate_bps += part * deal.moves[i];
    }
    return part > 0 && part < WHOLE_PART;
}
