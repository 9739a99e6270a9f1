/* From any number of streams at any rates to few strands that are worth their connections, and
 * that their aggregators can book. */
#include <stdlib.h>

#include "base/units.h"
#include "pool/allocate/division.h"

/* A strand goes if the team's other streams can take over all of it but this much of the team's
 * rate. The auction's own errors are smaller. Where crumbs count, so does a loss that small. */
#define TAKEOVER_LOSS 1e-3
#define FINE_TAKEOVER_LOSS 1e-6
/* So does one with less than this of what all the team's strands carry. */
#define CRUMB_SHARE 0.015
/* And all go if they make the team faster by less than this, which no job could measure. Other
 * teams may gain more by them, so with crumbs half of it is enough. */
#define GAIN_MIN 0.005

typedef struct ranked {
    double rate;
    int index;
} ranked;

typedef struct sieve {
    division *whole;
    stream *streams;
    ranked *ranks;              /* by stream: each team's strands, the fastest first */
    double *before;             /* by stream */
    uint32_t *bookings, *lanes; /* by aggregator */
    bool has_lost;
} sieve;

static int fastest_first(const void *left, const void *right)
{
    const ranked *a = left, *b = right;

    return a->rate != b->rate ? (a->rate > b->rate ? -1 : 1) : a->index - b->index;
}

/* Returns how many strands are in use. */
static int rank_strands(sieve *self, const bidder *its)
{
    int count = 0;

    for (int i = its->first_stream + 1; i < its->end_stream; i++)
        if (self->streams[i].rate > 0)
            self->ranks[its->first_stream + count++] = (ranked){self->streams[i].rate, i};
    qsort(self->ranks + its->first_stream, (size_t)count, sizeof(ranked), fastest_first);
    self->ranks[its->first_stream + count] = (ranked){0};
    return count;
}

static double pour(sieve *self, int index, double rate)
{
    double room = market_room(&self->whole->rates, &self->streams[index]);

    market_move(&self->whole->rates, &self->streams[index], MIN(room, rate));
    return rate - MIN(room, rate);
}

/* Moves a strand's rate to the team's other streams in use, or else all of it to a strand whose
 * slots are held for less time, or else changes nothing. */
static void hand_over(sieve *self, const bidder *its, int index)
{
    market *on = &self->whole->rates;
    const grant *drafts = self->whole->drafts;
    double rate = self->streams[index].rate, left = rate;
    double loss = bidder_rate_bps(its, on) *
                  (self->whole->crumbs == CRUMBS_DROPPED ? TAKEOVER_LOSS : FINE_TAKEOVER_LOSS);
    int heir = index;

    market_move(on, &self->streams[index], -rate);
    for (int i = its->first_stream; i < its->end_stream; i++)
        self->before[i] = self->streams[i].rate;
    for (const ranked *other = &self->ranks[its->first_stream]; other->rate > 0; other++)
        if (self->streams[other->index].rate > 0)
            left = pour(self, other->index, left);
    if (left <= loss || pour(self, its->first_stream, left) <= loss)
        return;
    for (int i = its->first_stream; i < its->end_stream; i++) {
        market_move(on, &self->streams[i], self->before[i] - self->streams[i].rate);
        self->streams[i].rate = self->before[i];
    }
    for (int i = its->first_stream + 1; i < its->end_stream; i++) {
        const stream *other = &self->streams[i];

        if (!other->is_closed && drafts[i].hold_ns < drafts[heir].hold_ns &&
            market_room(on, other) >= rate - loss)
            heir = i;
    }
    if (heir == index)
        market_move(on, &self->streams[index], rate);
    else
        pour(self, heir, rate);
}

static void shut(sieve *self, int index)
{
    stream *it = &self->streams[index];

    self->has_lost |= it->rate > 0;
    market_move(&self->whole->rates, it, -it->rate);
    it->least = 0;
    it->is_closed = true;
}

/* Whether it needs less than the smallest chunk, and the next auction is to give it that much. */
static bool is_to_be_enlarged(const sieve *self, int index)
{
    return self->whole->crumbs == CRUMBS_ENLARGED && self->streams[index].least == 0 &&
           slots_sure_bps(self->whole, index) == 0;
}

static double sure_bps(const sieve *self, int index)
{
    double sure = slots_sure_bps(self->whole, index);
    bool is_whole = sure > 0 ? self->whole->is_hopeful : is_to_be_enlarged(self, index);

    return is_whole ? self->streams[index].rate : sure;
}

static void thin_out(sieve *self, const bidder *its)
{
    const ranked *ranks = &self->ranks[its->first_stream];
    bool keeps_crumbs = self->whole->crumbs != CRUMBS_DROPPED;
    double least_gain = keeps_crumbs ? GAIN_MIN / 2 : GAIN_MIN;
    double carried = 0, sure = self->streams[its->first_stream].rate;

    for (int rank = rank_strands(self, its) - 1; rank >= 0; rank--)
        hand_over(self, its, ranks[rank].index);

    int count = rank_strands(self, its);
    int most = self->whole->is_gradual ? strands_to_keep(count) : STRANDS_MAX;
    for (int rank = 0; rank < count; rank++) {
        carried += ranks[rank].rate;
        sure += sure_bps(self, ranks[rank].index);
    }
    /* What a team loses by its smaller strands, its largest may win at the next auction. */
    for (int rank = count - 1; rank >= 0; rank--) {
        int index = ranks[rank].index;
        bool is_void = sure_bps(self, index) == 0;
        bool is_futile = sure < (1 + least_gain) * its->alone_bps;
        bool is_crumb = ranks[rank].rate < CRUMB_SHARE * carried && !keeps_crumbs;

        if (rank >= most || is_crumb || ((is_void || is_futile) && (rank > 0 || count == 1))) {
            shut(self, index);
        } else if (is_to_be_enlarged(self, index)) {
            self->streams[index].least = slots_least_bps(self->whole, index);
            self->has_lost = true;
        }
    }
}

static bool has_place(const sieve *self, const grant *draft)
{
    for (int i = 0; i < draft->knot_count; i++) {
        int index = draft->knots[i].aggregator;
        const stock *has = &self->whole->given->stocks[index];

        if (self->bookings[index] >= has->bookings_max ||
            (uint32_t)draft->knots[i].fan_in + (i > 0) > has->lanes_max - self->lanes[index])
            return false;
    }
    return true;
}

static void take_place(sieve *self, const grant *draft)
{
    for (int i = 0; i < draft->knot_count; i++) {
        self->bookings[draft->knots[i].aggregator]++;
        self->lanes[draft->knots[i].aggregator] += (uint32_t)draft->knots[i].fan_in + (i > 0);
    }
}

/* Every team's first strand comes before anybody's second, but for first come, first served. */
static void book_all(sieve *self, bool *is_refused)
{
    const division *whole = self->whole;
    int at_once = whole->given->rule == SHARING_FIRST_COME ? STRANDS_MAX : 1;

    for (int turn = 0; turn < STRANDS_MAX; turn += at_once) {
        for (int who = 0; who < whole->given->bid_count; who++) {
            const bidder *its = &whole->bidders[who];
            const ranked *ranks = &self->ranks[its->first_stream];

            for (int rank = 0; rank < turn + at_once && ranks[rank].rate > 0; rank++) {
                int index = ranks[rank].index;

                if (rank < turn || self->streams[index].is_closed)
                    continue;
                if (has_place(self, &whole->drafts[index])) {
                    take_place(self, &whole->drafts[index]);
                } else {
                    shut(self, index);
                    is_refused[who] = true;
                }
            }
        }
    }
}

static void sift_all(sieve *self, bool is_open_ended, bool *is_refused)
{
    const division *whole = self->whole;

    for (int who = 0; who < whole->given->bid_count; who++)
        thin_out(self, &whole->bidders[who]);
    book_all(self, is_refused);
    for (int who = 0; who < whole->given->bid_count; who++) {
        const bidder *its = &whole->bidders[who];

        for (int i = its->first_stream + 1; i < its->end_stream; i++)
            if (self->streams[i].rate == 0 &&
                !(is_open_ended && is_refused[who] && has_place(self, &whole->drafts[i])))
                shut(self, i);
    }
}

bool sift_streams(division *self, bool is_open_ended, bool *has_lost)
{
    size_t streams = (size_t)self->draft_count + 1;
    size_t aggregators = (size_t)self->given->graph->aggregator_count + 1;
    sieve mesh = {.whole = self,
                  .streams = self->rates.streams,
                  .ranks = calloc(streams, sizeof(ranked)),
                  .before = calloc(streams, sizeof(double)),
                  .bookings = calloc(aggregators, sizeof(uint32_t)),
                  .lanes = calloc(aggregators, sizeof(uint32_t))};
    bool *is_refused = calloc(streams, sizeof *is_refused);
    bool has_memory = mesh.ranks && mesh.before && mesh.bookings && mesh.lanes && is_refused;

    if (has_memory)
        sift_all(&mesh, is_open_ended, is_refused);
    *has_lost = mesh.has_lost;
    free(mesh.ranks);
    free(mesh.before);
    free(mesh.bookings);
    free(mesh.lanes);
    free(is_refused);
    return has_memory;
}
