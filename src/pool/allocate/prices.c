#include "pool/allocate/prices.h"

#include <math.h>
#include <stdlib.h>

#include "base/units.h"

/* Of a limit that a stream fills at its unit. Half or twice as much converges nearly as fast. */
#define STIFFNESS 2.0
#define WATCHED_FROM_LOAD 0.98
/* A trade's size is good enough once it leaves this much of the first unit's profit. */
#define PROFIT_LEFT 1e-3
#define TRADE_TRIES 12
/* A short loop over tolls takes as long as this many more visits, in branches that are missed. */
#define CALL_WORK 16

static void watch(price_list *self, int limit)
{
    if (!self->is_watched[limit])
        self->watched[self->watched_count++] = limit;
    self->is_watched[limit] = true;
}

static void put_watched_first(price_list *self)
{
    toll *tolls = self->on->tolls;

    for (int i = 0; i < self->on->stream_count; i++) {
        const stream *each = &self->on->streams[i];
        int *end = &self->watched_ends[i];

        for (int at = *end; !each->is_closed && at < each->end_toll; at++, self->work++) {
            toll paid = tolls[at];

            if (self->is_watched[paid.limit]) {
                tolls[at] = tolls[*end];
                tolls[(*end)++] = paid;
            }
        }
    }
}

/* A limit that streams load heavily has a low price when it is full, and must be as much softer. */
static void set_stiffnesses(price_list *self, const double *units)
{
    const market *on = self->on;
    double *sums = self->changes;

    for (int i = 0; i < on->stream_count; i++) {
        const stream *each = &on->streams[i];

        for (int at = each->first_toll; !each->is_closed && at < each->end_toll; at++) {
            double load = on->tolls[at].load * units[i];

            self->stiffnesses[on->tolls[at].limit] += load;
            sums[on->tolls[at].limit] += load * load;
        }
    }
    for (int limit = 0; limit < on->limit_count; limit++) {
        self->stiffnesses[limit] =
            sums[limit] > 0 ? STIFFNESS * self->stiffnesses[limit] / sums[limit] : 1;
        sums[limit] = 0;
    }
}

bool prices_open(price_list *self, market *on, const double *units)
{
    size_t count = (size_t)on->limit_count + 1;

    *self = (price_list){.on = on,
                         .stiffnesses = calloc(count, sizeof(double)),
                         .bases = calloc(count, sizeof(double)),
                         .pressures = calloc(count, sizeof(double)),
                         .is_watched = calloc(count, sizeof(bool)),
                         .watched = calloc(count, sizeof(int)),
                         .watched_ends = calloc((size_t)on->stream_count + 1, sizeof(int)),
                         .changes = calloc(count, sizeof(double)),
                         .is_changed = calloc(count, sizeof(bool)),
                         .changed = calloc(count, sizeof(int))};
    if (!self->stiffnesses || !self->bases || !self->pressures || !self->is_watched ||
        !self->watched || !self->watched_ends || !self->changes || !self->is_changed ||
        !self->changed)
        return false;
    /* Each stream's tightest limit, so that none looks free at any rate. */
    for (int i = 0; i < on->stream_count; i++) {
        const stream *each = &on->streams[i];
        int tightest = self->watched_ends[i] = each->first_toll;

        for (int at = tightest; at < each->end_toll; at++)
            if (on->tolls[at].load > on->tolls[tightest].load)
                tightest = at;
        if (tightest < each->end_toll && !each->is_closed)
            watch(self, on->tolls[tightest].limit);
    }
    set_stiffnesses(self, units);
    put_watched_first(self);
    prices_survey(self);
    return true;
}

void prices_close(price_list *self)
{
    free(self->stiffnesses);
    free(self->bases);
    free(self->pressures);
    free(self->is_watched);
    free(self->watched);
    free(self->watched_ends);
    free(self->changes);
    free(self->is_changed);
    free(self->changed);
}

bool prices_survey(price_list *self)
{
    market *on = self->on;
    int before = self->watched_count;

    market_weigh(on);
    for (int i = 0; i < on->stream_count; i++)
        if (on->streams[i].rate > 0)
            self->work += on->streams[i].end_toll - on->streams[i].first_toll;
    for (int limit = 0; limit < on->limit_count; limit++, self->work++) {
        self->pressures[limit] =
            self->bases[limit] + self->stiffnesses[limit] * (on->loads[limit] - 1);
        if (on->loads[limit] >= WATCHED_FROM_LOAD)
            watch(self, limit);
    }
    if (self->watched_count > before)
        put_watched_first(self);
    return self->watched_count > before;
}

double prices_settle(price_list *self)
{
    double worst = 0;

    for (int i = 0; i < self->watched_count; i++, self->work++) {
        int limit = self->watched[i];
        double rise = MAX(self->pressures[limit], 0) - self->bases[limit];

        self->bases[limit] += rise;
        self->pressures[limit] += rise;
        worst = MAX(worst, fabs(rise) / self->stiffnesses[limit]);
    }
    return worst;
}

void prices_forget(price_list *self)
{
    for (int i = 0; i < self->watched_count; i++)
        self->bases[self->watched[i]] = 0;
    prices_survey(self);
}

void prices_stiffen(price_list *self, double factor)
{
    for (int limit = 0; limit < self->on->limit_count; limit++, self->work++) {
        self->stiffnesses[limit] *= factor;
        self->pressures[limit] += (factor - 1) * (self->pressures[limit] - self->bases[limit]);
    }
}

double prices_cost(price_list *self, int index)
{
    const toll *tolls = self->on->tolls;
    int first = self->on->streams[index].first_toll, end = self->watched_ends[index];
    double cost = 0;

    for (int at = first; at < end; at++) {
        double pressure = self->pressures[tolls[at].limit];

        /* Twice its price, without a branch that cannot be predicted. */
        cost += tolls[at].load * (pressure + fabs(pressure));
    }
    self->work += CALL_WORK + end - first;
    return cost / 2;
}

void prices_couple(price_list *self, int index, const int *others, int count, double *out)
{
    const toll *tolls = self->on->tolls;
    const stream *streams = self->on->streams;

    for (int at = streams[index].first_toll; at < self->watched_ends[index]; at++)
        if (self->pressures[tolls[at].limit] > 0)
            self->changes[tolls[at].limit] = self->stiffnesses[tolls[at].limit] * tolls[at].load;
    for (int i = 0; i < count; i++) {
        int first = streams[others[i]].first_toll, end = self->watched_ends[others[i]];
        double slope = 0;

        for (int at = first; at < end; at++)
            slope += self->changes[tolls[at].limit] * tolls[at].load;
        out[i] += slope;
        self->work += CALL_WORK + end - first;
    }
    for (int at = streams[index].first_toll; at < self->watched_ends[index]; at++)
        self->changes[tolls[at].limit] = 0;
}

void prices_propose(price_list *self, int index, double change)
{
    const toll *tolls = self->on->tolls;
    int first = self->on->streams[index].first_toll, end = self->watched_ends[index];

    for (int at = first; at < end; at++) {
        int limit = tolls[at].limit;

        self->changed[self->changed_count] = limit;
        self->changed_count += !self->is_changed[limit];
        self->is_changed[limit] = true;
        self->changes[limit] += change * tolls[at].load;
    }
    self->work += CALL_WORK + end - first;
}

/* What one more unit would cost after so many, and how fast that rises. */
static double cost_after(price_list *self, double units, double fading, double *slope)
{
    double cost = fading * units, squares = fading;

    for (int i = 0; i < self->changed_count; i++) {
        int limit = self->changed[i];
        double change = self->changes[limit], rise = self->stiffnesses[limit] * change;
        double pressure = self->pressures[limit] + units * rise;
        double priced = change * (pressure > 0);

        cost += priced * pressure;
        squares += priced * rise;
    }
    self->work += CALL_WORK + self->changed_count;
    *slope = squares;
    return cost;
}

/* Newton's method, within a bracket. */
static double units_that_pay(price_list *self, double reward, double fading, double most)
{
    double slope, first_profit = reward - cost_after(self, 0, fading, &slope),
                  profit = first_profit;
    double units = 0, low = 0, high = most;
    bool is_high_tried = false;

    for (int tries = 0; first_profit > 0 && low < most && tries < TRADE_TRIES; tries++) {
        units = slope > 0 ? units + profit / slope : high;
        if (units >= high && !is_high_tried)
            units = high;
        else if (units >= high || units <= low)
            units = (low + high) / 2;
        profit = reward - cost_after(self, units, fading, &slope);
        if (fabs(profit) <= PROFIT_LEFT * first_profit)
            return units;
        *(profit > 0 ? &low : &high) = units;
        is_high_tried |= profit < 0;
    }
    return low;
}

double prices_trade(price_list *self, double reward, double fading, double most)
{
    double units = units_that_pay(self, reward, fading, most);

    for (int i = 0; i < self->changed_count; i++, self->work++) {
        int limit = self->changed[i];

        self->pressures[limit] += self->stiffnesses[limit] * units * self->changes[limit];
        self->changes[limit] = 0;
        self->is_changed[limit] = false;
    }
    self->changed_count = 0;
    return units;
}
