/* Times each call, adds it to the totals of its kind and size, and writes it to the trace. */
#include <stdio.h>

#include "io/clock.h"
#include "record/state.h"

/* A call is written when it ends. One that takes this long is also noted before that. */
static const int64_t stuck_ns = SECOND_NS;

const char *call_kind_name(int kind)
{
    return kind == CALL_SEND ? "send" : kind == CALL_RECV ? "recv" : collective_name(kind);
}

void call_total_add(call_total *self, const call_total *more)
{
    if (more->calls && (!self->calls || more->shortest_ns < self->shortest_ns))
        self->shortest_ns = more->shortest_ns;
    self->longest_ns = MAX(self->longest_ns, more->longest_ns);
    self->calls += more->calls;
    self->failures += more->failures;
    self->bytes += more->bytes;
    self->time_ns += more->time_ns;
    self->planned_ns += more->planned_ns;
}

/* Of the larger of this rank's two buffers; in an uneven all-to-all, of what it sends. */
static uint64_t count_elements(const call *given, const group *on)
{
    bool has_one_block = given->kind == COLLECTIVE_ALLREDUCE || given->kind == COLLECTIVE_REDUCE ||
                         given->kind == COLLECTIVE_BROADCAST ||
                         (collective_has_root(given->kind) && given->root != on->rank);
    const size_t *counts = given->send.counts ? given->send.counts : given->recv.counts;
    uint64_t sum = 0;

    if (has_one_block || !counts)
        return given->count * (uint64_t)(has_one_block ? 1 : on->size);
    for (int rank = 0; rank < on->size; rank++)
        sum += counts[rank];
    return sum;
}

static int size_class_of(uint64_t bytes)
{
    return bytes <= 1 ? (int)bytes : MIN(65 - __builtin_clzll(bytes - 1), SIZE_CLASSES - 1);
}

/* ---- The trace ---- */

static int take_lane(recorder *self)
{
    int word = 0;

    while (word < LANES / 64 && self->busy_lanes[word] == UINT64_MAX)
        word++;
    if (word == LANES / 64)
        return LANES;

    int lane = 64 * word + __builtin_ctzll(~self->busy_lanes[word]);

    self->busy_lanes[word] |= UINT64_C(1) << lane % 64;
    return lane;
}

static void give_lane(recorder *self, int lane)
{
    char name[32];

    if (lane < LANES)
        self->busy_lanes[lane / 64] &= ~(UINT64_C(1) << lane % 64);
    for (; self->named_lane_count <= lane; self->named_lane_count++) {
        snprintf(name, sizeof name, "calls %d", self->named_lane_count + 1);
        trace_name_track(self->file, TRACK_FIRST_LANE + self->named_lane_count,
                         self->named_lane_count ? name : "calls");
    }
}

static void identify(trace *file, const struct request *of)
{
    trace_add_id(file, "group", of->owner->id);
    if (!of->base.is_message)
        trace_add_number(file, "sequence", of->collective.signature.sequence);
    else
        trace_add_number(file, "peer",
                         of->letter.rank < 0 ? -1 : of->owner->members[of->letter.rank]);
}

static void write_call(recorder *owner, const record *self, int64_t time_ns, int64_t planned_ns)
{
    const struct request *of = self->of;
    trace *file = owner->file;

    give_lane(owner, self->lane);
    if (!trace_begin(file, (event){"call", call_kind_name(self->kind), PHASE_SLICE,
                                   TRACK_FIRST_LANE + self->lane, self->began_ns, time_ns,
                                   .is_vital = of->cause}))
        return;
    identify(file, of);
    trace_add_number(file, "bytes", (int64_t)self->bytes);
    if (!of->base.is_message) {
        trace_add_text(file, "algorithm",
                       self->is_pooled ? "pool"
                                       : algorithm_name(of->collective.signature.algorithm));
        trace_add_thousandths(file, "planned_us", planned_ns);
    }
    if (of->cause)
        trace_add_text(file, "error", of->cause->text);
    trace_end(file);
}

/* The records are in the order of their starts. A receive may well wait for long. */
void calls_note_stuck(recorder *self, int64_t now_ns)
{
    list_each (each, &self->records, record, link) {
        if (now_ns - each->began_ns < stuck_ns)
            return;
        if (each->is_stuck)
            continue;
        each->is_stuck = true;
        trace_begin(self->file, instant_event("wait", "stuck", now_ns));
        trace_add_text(self->file, "call", call_kind_name(each->kind));
        identify(self->file, each->of);
        trace_end(self->file);
    }
}

/* ---- Records ---- */

void record_begin(recorder *owner, record *self, struct request *of, const call *given, circle *in,
                  int64_t began_ns)
{
    *self = (record){.of = of, .began_ns = began_ns, .lane = owner->file ? take_lane(owner) : 0};
    list_append(&owner->records, &self->link);
    if (!given) {
        self->kind = of->letter.sending ? CALL_SEND : CALL_RECV;
        self->bytes = of->letter.count * dtype_size(of->letter.dtype);
        return;
    }
    self->kind = (int)given->kind;
    self->bytes = count_elements(given, of->owner) * dtype_size(given->dtype);
    /* The request's own collective is then only the opening. */
    self->is_pooled = given->kind == COLLECTIVE_ALLREDUCE && given->count && !of->longest;
    owner->last_call_ns = began_ns;
    owner->first_call_ns = MIN(owner->first_call_ns, began_ns);
    stay_begin(owner->late, &self->waiting, in, &of->collective, began_ns);
}

void record_end(recorder *owner, record *self)
{
    const struct request *of = self->of;
    int64_t now_ns = clock_now_ns(), time_ns = now_ns - self->began_ns;
    int64_t planned_ns = of->base.is_message || self->is_pooled ? 0 : of->planned_ns;

    list_remove(&self->link);
    if (!of->base.is_message)
        stay_end(owner->late, &self->waiting, now_ns);
    else if (!of->cause && !of->letter.sending)
        self->bytes = of->letter.count * dtype_size(of->letter.dtype);
    call_total_add(&owner->totals[self->kind][size_class_of(self->bytes)],
                   of->cause
                       ? &(call_total){.failures = 1}
                       : &(call_total){1, 0, self->bytes, (uint64_t)time_ns, (uint64_t)planned_ns,
                                       (uint64_t)time_ns, (uint64_t)time_ns});
    if (owner->file)
        write_call(owner, self, time_ns, planned_ns);
}

void recorder_note_wait(recorder *self, bool begins)
{
    lateness_note_wait(self->late, begins, clock_now_ns());
}
