/* Feeding a peer's paths: each frame goes to the one on which it should arrive first, and no more
 * is under way than keeps them busy. */
#include "engine/spray.h"
#include "io/clock.h"
#include "io/spray/state.h"

/* A flow may have under way what it delivers in a round trip and a time, and some bytes. The bytes
 * make flows with a common bottleneck share it evenly, since the slower gains more from them. */
typedef struct leash {
    int64_t queue_ns;
    size_t bytes;
} leash;

/* The long one stays well under the 50 ms at which the lab's queues drop. The short one must still
 * outlast a sleep of 1 ms, and its bytes are for all flows of a NIC together. */
static const leash long_leash = {8 * MILLISECOND_NS, 128 * KIB};
static const leash short_leash = {2 * MILLISECOND_NS, 32 * KIB};

enum {
    /* While latency traffic is under way, bulk has this much less. */
    LATENCY_BYTES_A_BULK_BYTE = 8,
    LEAST_SEGMENTS = 2,
};

/* A piece of a message takes about this long, so that the last one on a slow path delays little. */
static const double PIECE_NS = MILLISECOND_NS;
#define LEAST_PIECE_BYTES (32 * KIB)
/* For so long unused, a path is trusted to have become twice as fast, so that it is tried again. */
static const double FORGIVING_NS = 100 * MILLISECOND_NS;
/* In bytes a nanosecond: before anything is known, and of a path that has stalled. */
static const double FIRST_RATE = 1e-3, LEAST_RATE = 1e-5;

static size_t flow_limit(const flow *self, leash held, int sharers)
{
    double span_ns = (double)(2 * flow_own(self)->delay_ns + held.queue_ns);

    return (size_t)(pace_rate(self->speed) * span_ns) + held.bytes / (size_t)MAX(sharers, 1);
}

static size_t restrained_limit(const flow *self)
{
    const outlet *nic = self->nic;

    if (nic->latency_bytes)
        return nic->latency_bytes / LATENCY_BYTES_A_BULK_BYTE /
               (size_t)MAX(nic->bulk_flow_count, 1);
    return flow_limit(self, short_leash, nic->bulk_flow_count);
}

/* ---- Choosing ---- */

typedef struct choice {
    int count;
    gauge gauges[STRANDS_MAX];
    strand *strands[STRANDS_MAX];
    double rate; /* of their flows together, in bytes a nanosecond */
} choice;

static double best_flow_rate(const sheaf *self)
{
    double best = FIRST_RATE;

    list_each (each, &self->flows, flow, link)
        best = MAX(best, pace_rate(each->speed));
    return best;
}

/* A path that is unknown or long unused is hoped to be as good as the peer's best flow. */
static gauge gauge_of(const sprayer *owner, const strand *self, double hope)
{
    double rate = self->speed.busy_ns > 0 ? pace_rate(self->speed) : hope;
    double idle_ns = (double)(owner->measured_ns - self->used_ns);

    rate = MAX(rate, LEAST_RATE);
    if (rate < hope && !strand_queued_bytes(self))
        rate = MIN(rate * (1 + idle_ns / FORGIVING_NS), hope);
    return (gauge){self->number, strand_queued_bytes(self), rate * 8 * SECOND_NS, self->delay_ns};
}

static bool takes_data(const strand *self)
{
    return strand_is_open(self) && !self->closing_ns;
}

static bool has_extra(const flow *self)
{
    list_each (each, &self->strands, strand, link) {
        if (each != flow_own(self) && takes_data(each))
            return true;
    }
    return false;
}

/* Under restraint, bulk data leaves a way's own path to the frames that must not wait behind it. */
static void list_paths(const sprayer *owner, const sheaf *peer, uint32_t ways, bool is_bulk,
                       choice *out)
{
    double hope = best_flow_rate(peer);

    out->count = 0;
    out->rate = 0;
    list_each (along, &peer->flows, flow, link) {
        const strand *own = flow_own(along);
        bool spared = is_bulk && owner->is_restrained && has_extra(along);

        if (!(own->over->ways & ways))
            continue;
        out->rate += pace_rate(along->speed);
        list_each (each, &along->strands, strand, link) {
            if (takes_data(each) && !(spared && each == own)) {
                out->gauges[out->count] = gauge_of(owner, each, hope);
                out->strands[out->count++] = each;
            }
        }
    }
}

/* ---- Giving ---- */

static bool give(sprayer *owner, strand *to, const appetite *wanted)
{
    path *over = to->over;
    parcel *next = strand_is_open(to) && tcp_has_room(over)
                       ? engine_take_some(owner->with.core, over->rank, over->number, wanted)
                       : NULL;

    if (!next || over->closed)
        return false;
    to->within->queued_bytes += next->head.length;
    if (carries_data(&next->head) && !(next->head.flags & FRAME_BULK))
        to->within->nic->latency_bytes += next->head.length;
    tcp_give(over, next);
    owner->given_count++;
    return true;
}

/* Those go on the quickest path. But frames that were lost may be bound to another. */
static void give_frames_without_data(sprayer *owner, sheaf *peer)
{
    static const appetite none = {{0, 0}, SIZE_MAX};
    choice all;

    list_paths(owner, peer, ALL_WAYS, false, &all);

    int best = spray_choose(all.gauges, all.count, 0, NULL);
    for (int i = 0; i < all.count; i++) {
        while (give(owner, all.strands[(best + i) % all.count], &none))
            continue;
    }
}

/* An idle path always takes a chunk, or long chunks would never use more than one. */
static bool has_room(const strand *best, bool is_latency)
{
    const outflow *out = &best->over->out;
    const flow *along = best->within;

    if (!strand_queued_bytes(best))
        return true;
    if (out->given > out->written + (is_latency ? FRAME_EAGER_MAX : 0))
        return is_latency && out->latency_end <= out->written;
    return along->queued_bytes < flow_limit(along, long_leash, 1) ||
           (is_latency && !along->nic->latency_bytes);
}

/* The engine asks the peer for an acknowledgement when it finds that the window forbids a path. */
static strand *find_forbidden(const choice *among, const stream *bulk, size_t bytes)
{
    int i = 0;

    while (i + 1 < among->count && stream_admits(bulk, among->strands[i]->number, bytes))
        i++;
    return among->strands[i];
}

/* Returns whether any data is left waiting. */
static bool give_data(sprayer *owner, sheaf *peer, bool is_latency, int way_number)
{
    engine *core = owner->with.core;
    appetite wanted = {{0, 0}, 0};
    choice among;

    wanted.ways[is_latency] = UINT32_C(1) << way_number;
    for (const frame *next; (next = engine_peek(core, peer->rank, is_latency, way_number));) {
        bool is_bulk = !is_latency && next->length;

        list_paths(owner, peer, wanted.ways[is_latency], is_bulk, &among);
        if (!among.count)
            return false;
        wanted.piece_bytes = MAX((size_t)(among.rate * PIECE_NS), LEAST_PIECE_BYTES);

        size_t bytes =
            next->type == FRAME_PIECE ? MIN(next->length, wanted.piece_bytes) : next->length;
        const stream *bulk = is_bulk ? engine_stream(core, peer->rank) : NULL;
        int best = spray_choose(among.gauges, among.count, bytes, bulk);

        if (best < 0 && bulk)
            give(owner, find_forbidden(&among, bulk, bytes), &wanted);
        if (best < 0 || (bytes && !has_room(among.strands[best], is_latency)) ||
            !give(owner, among.strands[best], &wanted))
            return true;
    }
    return false;
}

/* ---- Writing ---- */

/* Returns whether any bytes are left unwritten. */
static bool write_flow(sprayer *owner, flow *self, bool restrained)
{
    size_t busy_count = 0;
    bool left = false;

    list_each (each, &self->strands, strand, link)
        busy_count += strand_is_open(each) && strand_queued_bytes(each);

    size_t share = restrained_limit(self) / MAX(busy_count, 1);
    list_each (each, &self->strands, strand, link) {
        path *over = each->over;

        if (!strand_is_open(each))
            continue;
        over->out.bulk_limit =
            restrained && !each->closing_ns
                ? each->delivered + MAX(share, LEAST_SEGMENTS * each->segment_bytes)
                : UINT64_MAX;
        if (over->out.given > over->out.written)
            over->kind->flush(over);
        owner->is_untidy |= over->broken;
        left |= over->out.given > over->out.written;
    }
    return left;
}

/* Left to itself, a path takes megabytes of a message at once, which a trial could not get back. */
static bool awaits_trial(const sheaf *self)
{
    list_each (each, &self->flows, flow, link) {
        if (each->can_spray && !trial_has_failed(&each->nic->verdict))
            return true;
    }
    return false;
}

static bool needs_feeding(sprayer *owner, sheaf *self)
{
    bool has_extras = self->numbers;

    for (int is_latency = 0; is_latency < 2; is_latency++) {
        const frame *next = engine_peek(owner->with.core, self->rank, is_latency, WAY_ANY);

        if (next && (next->length > FRAME_EAGER_MAX || next->round > 0) &&
            (bundles_widen(owner->with.bundled, self->rank) || awaits_trial(self)))
            self->wide_ns = clock_now_ns();
    }
    return has_extras || owner->is_restrained || sheaf_is_wide(owner, self);
}

/* A path that takes its own frames again may have some waiting. */
static void set_fed(sprayer *owner, sheaf *self, bool is_fed)
{
    self->is_fed = is_fed;
    list_each (each, &self->flows, flow, link) {
        path *own = flow_own(each)->over;

        own->is_fed = is_fed;
        own->out.bulk_limit = UINT64_MAX;
    }
    if (!is_fed)
        engine_meet(owner->with.core, self->rank);
}

/* Returns whether it gave any frame. */
static bool feed_once(sprayer *owner, sheaf *self)
{
    uint64_t given_before = owner->given_count;

    self->is_waiting = false;
    give_frames_without_data(owner, self);
    for (int is_latency = 1; is_latency >= 0; is_latency--) {
        for (uint32_t left = engine_queued_ways(owner->with.core, self->rank); left;
             left &= left - 1)
            self->is_waiting |= give_data(owner, self, is_latency, __builtin_ctz(left));
    }
    list_each (each, &self->flows, flow, link)
        self->is_waiting |= write_flow(owner, each, owner->is_restrained);
    return owner->given_count != given_before;
}

void sheaf_feed(sprayer *owner, sheaf *self)
{
    bool is_fed = needs_feeding(owner, self);

    if (is_fed != self->is_fed)
        set_fed(owner, self, is_fed);
    self->is_waiting = false;
    /* A path takes more once it has written what it has. */
    while (is_fed && feed_once(owner, self))
        continue;
    owner->is_waiting |= self->is_waiting;
}
