/* Memory for the strands that are granted. Each has what its rate needs, and a share of what is
 * left over, since real slots are held for longer whenever a queue builds up or a process waits. */
#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "pool/allocate/division.h"

/* More slots than for the longer of these stalls would only lie idle. The first is a few of a busy
 * scheduler's time slices. */
#define STALL_NS (20 * MILLISECOND_NS)
#define STALL_HOLDS 8
/* So that a window of exactly some chunks is not rounded down to one fewer. */
#define HAIR_BYTES 1e-6
/* So that a strand still fills the smallest chunk once an auction's errors are trimmed off it. */
#define LEAST_MARGIN_BYTES 1.0
/* Remainders go in turns, to teams that have lost more than 1/16 of their rate, then 1/32, and so
 * on. Below the last a larger chunk would hardly be used. */
enum {
    LOSS_FIRST = 16,
    LOSS_LAST = 1024,
};

static double bytes_in(double rate_bps, int64_t time_ns)
{
    return rate_bps / 8 * (double)time_ns / SECOND_NS;
}

double slots_need_bytes(const division *self, int index)
{
    return bytes_in(self->rates.streams[index].rate, self->drafts[index].hold_ns);
}

double slots_least_bps(const division *self, int index)
{
    return (CHUNK_BYTES_MIN + LEAST_MARGIN_BYTES) / bytes_in(1, self->drafts[index].hold_ns);
}

/* The usual chunk, if whole ones fill two slots and the need. Otherwise a smaller one, which keeps
 * the hold time: it waits behind the chunks of host trees. There are no slots if none fits. */
static grant cut_window(grant draft, double window_bytes, double need_bytes)
{
    double bytes = MIN(window_bytes + HAIR_BYTES, (double)SLOTS_MAX * draft.chunk_bytes);

    draft.slots = (uint32_t)(bytes / draft.chunk_bytes);
    if (draft.slots == SLOTS_MAX ||
        (draft.slots >= 2 && (double)draft.slots * draft.chunk_bytes >= need_bytes))
        return draft;
    draft.slots = MIN(MAX(draft.slots + 1, 2), (uint32_t)(bytes / CHUNK_BYTES_MIN));
    if (draft.slots)
        draft.chunk_bytes = (uint32_t)(bytes / draft.slots) / CHUNK_BYTES_STEP * CHUNK_BYTES_STEP;
    return draft;
}

static double held_bps(const grant *cut, double rate_bps)
{
    return MIN(rate_bps, (double)cut->slots * cut->chunk_bytes / bytes_in(1, cut->hold_ns));
}

double slots_sure_bps(const division *self, int index)
{
    double need = slots_need_bytes(self, index);
    grant cut = cut_window(self->drafts[index], need, need);

    return held_bps(&cut, self->rates.streams[index].rate);
}

/* A stream whose rate is the window of a strand, in bytes. Its limits are the aggregators' memory,
 * then the quotas, then one for each strand. */
static bool add_window(const division *self, market *windows, int who, int index)
{
    const allocation_input *given = self->given;
    const grant *draft = &self->drafts[index];
    int owner = given->bids[who].tenant, quotas = given->graph->aggregator_count;
    double need = slots_need_bytes(self, index);
    double most = MAX(bytes_in(self->rates.streams[index].rate, STALL_NS), STALL_HOLDS * need);

    most = ceil(most / draft->chunk_bytes);
    most = MIN(MAX(most, 2), SLOTS_MAX) * draft->chunk_bytes;
    for (int i = 0; need > 0 && i < draft->knot_count; i++) {
        int at = draft->knots[i].aggregator;
        double lanes = draft->knots[i].fan_in + 1, memory = (double)given->stocks[at].memory_bytes;

        market_charge(windows, at, lanes / memory);
        market_charge(windows, quotas + owner, lanes / (double)given->tenants[owner].quota_bytes);
        if (given->rule == SHARING_STATIC)
            most = MIN(most, memory / self->claims[at] / lanes);
    }
    market_charge(windows, quotas + given->tenant_count + index, 1 / most);
    if (!market_add(windows))
        return false;
    windows->streams[index].rate = need;
    return true;
}

/* A tenant's memory grows by its weight, and all its windows in proportion to their needs. */
static bool widen(const division *self, market *windows, double *tenant_bytes)
{
    const allocation_input *given = self->given;

    for (int who = 0; who < given->bid_count; who++) {
        for (int i = self->bidders[who].first_stream; i < self->bidders[who].end_stream; i++) {
            if (self->drafts[i].knot_count ? !add_window(self, windows, who, i)
                                           : !market_add(windows))
                return false;
            for (int at = 0; at < self->drafts[i].knot_count; at++)
                tenant_bytes[given->bids[who].tenant] +=
                    windows->streams[i].rate * (self->drafts[i].knots[at].fan_in + 1);
        }
    }
    for (int who = 0; who < given->bid_count; who++) {
        int owner = given->bids[who].tenant;

        for (int i = self->bidders[who].first_stream; i < self->bidders[who].end_stream; i++)
            if (windows->streams[i].rate > 0)
                windows->streams[i].speed =
                    given->tenants[owner].weight * windows->streams[i].rate / tenant_bytes[owner];
    }
    market_trim(windows);
    market_fill(windows);
    return true;
}

static double window_of(const grant *cut)
{
    return (double)cut->slots * cut->chunk_bytes;
}

static grant cut_of(const division *self, int index, double window_bytes)
{
    return cut_window(self->drafts[index], window_bytes, slots_need_bytes(self, index));
}

static double lack_bps(const division *self, const market *windows, int index)
{
    double lack_bytes = slots_need_bytes(self, index) - windows->streams[index].rate;

    return MAX(lack_bytes, 0) / bytes_in(1, self->drafts[index].hold_ns);
}

/* Returns the rate that the strand wins back. */
static double step_up(const division *self, market *windows, int index)
{
    stream *window = &windows->streams[index];
    double before_bps = lack_bps(self, windows, index);

    if (before_bps == 0)
        return 0;

    uint32_t slots = cut_of(self, index, window->rate).slots;
    grant wider =
        cut_of(self, index, MAX(window->rate + slots * CHUNK_BYTES_STEP, CHUNK_BYTES_MIN));
    double more = window_of(&wider) - window->rate;
    if (more > 0 && more <= market_room(windows, window))
        market_move(windows, window, more);
    return before_bps - lack_bps(self, windows, index);
}

/* What whole chunks leave over makes the chunks of some strands a step larger. */
static void deal_remainders(const division *self, market *windows)
{
    for (int i = 0; i < self->draft_count; i++) {
        if (windows->streams[i].rate > 0) {
            grant cut = cut_of(self, i, windows->streams[i].rate);

            windows->streams[i].rate = window_of(&cut);
        }
    }
    market_weigh(windows);
    for (int part = LOSS_FIRST; part <= LOSS_LAST; part *= 2) {
        for (const bidder *its = self->bidders; its < self->bidders + self->given->bid_count;
             its++) {
            double lost_bps = 0, rate_bps = bidder_rate_bps(its, &self->rates);

            for (int i = its->first_stream + 1; i < its->end_stream; i++)
                lost_bps += lack_bps(self, windows, i);
            for (int i = its->first_stream + 1; i < its->end_stream && lost_bps > rate_bps / part;
                 i++)
                lost_bps -= step_up(self, windows, i);
        }
    }
}

bool slots_deal(division *self)
{
    const allocation_input *given = self->given;
    double *tenant_bytes = calloc((size_t)given->tenant_count + 1, sizeof *tenant_bytes);
    market windows;
    bool has_memory = market_open(&windows, given->graph->aggregator_count + given->tenant_count +
                                                self->draft_count) &&
                      tenant_bytes && widen(self, &windows, tenant_bytes);

    if (has_memory)
        deal_remainders(self, &windows);
    for (int i = 0; has_memory && i < self->draft_count; i++) {
        stream *each = &self->rates.streams[i];

        if (self->drafts[i].knot_count && each->rate > 0) {
            self->drafts[i] = cut_of(self, i, windows.streams[i].rate);
            each->rate = held_bps(&self->drafts[i], each->rate);
        }
    }
    market_close(&windows);
    free(tenant_bytes);
    return has_memory;
}
