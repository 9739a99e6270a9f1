#include "member/lateness.h"

#include <stdlib.h>

#include "base/wire.h"

/* A sleeping thread is woken to the millisecond, so less than these cannot be told. */
static const int64_t first_nudge_ns = 2 * MILLISECOND_NS, least_blame_ns = MILLISECOND_NS;
/* Totals flood the job, so the pauses between them grow with its size. */
static const int64_t telling_pause_a_rank_ns = 200 * MICROSECOND_NS;
static const int64_t retelling_ns = SECOND_NS, retelling_a_rank_ns = 10 * MILLISECOND_NS;

enum {
    /* Each pause between nudges is this part of the wait so far. A rank that was stopped reads them
     * all at once, and so learns the wait to within as much. */
    NUDGE_PARTS = 8,
    NUDGED_MAX = 16, /* at once; the late one is left when the others have been heard */
    NEWS_PARTS = 16, /* a total that has grown by this part is told at once */
    NUDGE_BYTES = 33,
    TOTAL_BYTES = 20,
    TOTALS_A_NOTE = 128,
};

typedef enum note_type {
    NOTE_NUDGE,
    NOTE_TOTALS,
} note_type;

/* A time in which this rank has kept others waiting. */
typedef struct spell {
    int64_t floor_ns; /* when the one before it ended */
    int64_t from_ns, until_ns;
} spell;

struct lateness {
    lateness_setup with;
    int rank;
    list circles;

    int waiting_count; /* of threads */
    int64_t waited_ns, waiting_since_ns;

    spell blamed; /* the latest */
    late_total *totals;
    bool *is_untold;
    int untold_count;
    int known_size;
    int64_t telling_ns; /* when totals may next be passed on */
    uint64_t own_told_ns;
    int64_t own_retelling_ns;
};

/* ---- Totals ---- */

static void mark_untold(lateness *self, int rank)
{
    self->untold_count += !self->is_untold[rank];
    self->is_untold[rank] = true;
    self->known_size = MAX(self->known_size, rank + 1);
}

static void tell_totals(lateness *self)
{
    uint8_t bytes[1 + TOTALS_A_NOTE * TOTAL_BYTES];

    for (int rank = 0; self->untold_count;) {
        writer to = {.bytes = bytes, .capacity = sizeof bytes};

        write_u8(&to, NOTE_TOTALS);
        for (; self->untold_count && to.size < sizeof bytes; rank++) {
            if (!self->is_untold[rank])
                continue;
            self->is_untold[rank] = false;
            self->untold_count--;
            write_u32(&to, (uint32_t)rank);
            write_u64(&to, self->totals[rank].calls);
            write_u64(&to, self->totals[rank].ns);
        }
        engine_tell_all(self->with.core, self->rank, TOPIC_LATENESS, bytes, to.size);
    }
}

/* Returns when it next wants to. */
static int64_t pass_on(lateness *self, int64_t now_ns)
{
    uint64_t own_ns = self->totals[self->rank].ns, growth_ns = own_ns - self->own_told_ns;

    if (growth_ns && (growth_ns >= own_ns / NEWS_PARTS || now_ns >= self->own_retelling_ns)) {
        mark_untold(self, self->rank);
        self->own_told_ns = own_ns;
        self->own_retelling_ns = now_ns + retelling_ns + self->known_size * retelling_a_rank_ns;
    }
    if (self->untold_count && now_ns >= self->telling_ns) {
        tell_totals(self);
        self->telling_ns = now_ns + self->known_size * telling_pause_a_rank_ns;
    }
    return self->untold_count            ? self->telling_ns
           : own_ns != self->own_told_ns ? self->own_retelling_ns
                                         : FOREVER_NS;
}

void lateness_tell_all(lateness *self)
{
    self->telling_ns = self->own_retelling_ns = 0;
    pass_on(self, self->with.now_ns(self->with.context));
}

static const char *hear_totals(lateness *self, reader *from)
{
    while (from->left) {
        uint32_t rank = read_u32(from);
        uint64_t calls = read_u64(from), ns = read_u64(from);

        if (from->failed || rank >= (uint32_t)self->with.capacity || ns > FOREVER_NS)
            return "a total of lateness that makes no sense";
        if ((int)rank != self->rank && ns > self->totals[rank].ns) {
            self->totals[rank] = (late_total){calls, ns};
            mark_untold(self, (int)rank);
        }
    }
    return NULL;
}

/* ---- Being waited for ---- */

/* One spell may keep several groups waiting, and counts once. A later nudge may show that the
 * latest spell began sooner. */
static void take_blame(lateness *self, const circle *in, const approach *ours, int64_t late_ns)
{
    spell *latest = &self->blamed;
    bool is_new = ours->at_ns > latest->until_ns;
    spell taken = is_new ? (spell){latest->until_ns, ours->at_ns, ours->at_ns} : *latest;
    int64_t from_ns = MAX(ours->at_ns - late_ns, taken.floor_ns), more_ns = taken.from_ns - from_ns;

    if (ours->at_ns < latest->until_ns || more_ns < least_blame_ns)
        return;
    *latest = (spell){taken.floor_ns, from_ns, taken.until_ns};
    self->totals[self->rank].calls += is_new;
    self->totals[self->rank].ns += (uint64_t)more_ns;
    self->with.blame(self->with.context, in->id, ours->sequence, from_ns, more_ns);
}

static void judge(lateness *self, const circle *in, const approach *theirs)
{
    const approach *ours = &in->made[theirs->sequence % CIRCLE_CALLS];
    int64_t late_ns = ours->at_ns - theirs->at_ns;
    int64_t usual_ns = ours->muster == theirs->muster ? MAX(theirs->own_ns, 0) : 0;

    if (ours->sequence == theirs->sequence)
        take_blame(self, in, ours,
                   ours->own_ns < 0 ? late_ns : MIN(late_ns, ours->own_ns - usual_ns));
}

static void take_claim(circle *self, const approach *theirs)
{
    const approach *held = &self->claim;

    if (!self->is_claimed || is_before(theirs->sequence, held->sequence) ||
        (theirs->sequence == held->sequence && theirs->at_ns < held->at_ns))
        self->claim = *theirs;
    self->is_claimed = true;
}

/* The nudge has taken some time to come, so the other rank has waited at least that long. */
static const char *hear_nudge(lateness *self, reader *from, int64_t now_ns)
{
    uint64_t id = read_u64(from);
    approach theirs = {.sequence = read_u32(from)};

    theirs.muster = read_u32(from);
    theirs.own_ns = (int64_t)read_u64(from);

    uint64_t waited_ns = read_u64(from);

    if (from->failed || from->left || waited_ns > FOREVER_NS || theirs.own_ns > FOREVER_NS)
        return "a nudge that makes no sense";
    theirs.at_ns = now_ns - (int64_t)waited_ns;
    list_each (each, &self->circles, circle, link) {
        if (each->id == id && is_before(theirs.sequence, scope_sequence(each->home)))
            judge(self, each, &theirs);
        else if (each->id == id)
            take_claim(each, &theirs);
    }
    return NULL;
}

static const char *hear(void *context, int rank, const void *note, size_t bytes)
{
    lateness *self = context;
    reader from = {.at = note, .left = bytes};
    int64_t now_ns = self->with.now_ns(self->with.context);
    uint8_t type = read_u8(&from);
    const char *flaw = type == NOTE_TOTALS  ? hear_totals(self, &from)
                       : type == NOTE_NUDGE ? hear_nudge(self, &from, now_ns)
                                            : "a note of lateness that makes no sense";

    (void)rank;
    pass_on(self, now_ns);
    return flaw;
}

/* ---- Calls ---- */

/* A clock that stands still while a thread waits in plait. */
static int64_t own_time_ns(const lateness *self, int64_t now_ns)
{
    return (self->waiting_count ? self->waiting_since_ns : now_ns) - self->waited_ns;
}

void lateness_note_wait(lateness *self, bool begins, int64_t now_ns)
{
    if (begins && !self->waiting_count++)
        self->waiting_since_ns = now_ns;
    else if (!begins && !--self->waiting_count)
        self->waited_ns += now_ns - self->waiting_since_ns;
}

void circle_open(lateness *owner, circle *self, const scope *home, uint64_t id)
{
    int64_t now_ns = owner->with.now_ns(owner->with.context);

    *self = (circle){.home = home, .id = id, .mustered_own_ns = own_time_ns(owner, now_ns)};
    list_init(&self->stays);
    list_append(&owner->circles, &self->link);
}

void circle_close(circle *self)
{
    list_remove(&self->link);
}

static void restart_waiting(circle *self, int64_t now_ns)
{
    self->waiting_ns = now_ns;
    self->nudge_ns = now_ns + first_nudge_ns;
}

/* If another thread is waiting, the clock has stood still for that one and not for this. */
void stay_begin(lateness *owner, stay *self, circle *in, operation *call, int64_t at_ns)
{
    uint32_t sequence = call->signature.sequence;
    int64_t own_ns = owner->waiting_count ? -1 : own_time_ns(owner, at_ns) - in->mustered_own_ns;

    *self = (stay){.in = in, .call = call, .way = {sequence, in->muster, own_ns, at_ns}};
    if (list_is_empty(&in->stays))
        restart_waiting(in, at_ns);
    list_append(&in->stays, &self->link);
    in->made[sequence % CIRCLE_CALLS] = self->way;
    if (!in->is_claimed || is_before(sequence, in->claim.sequence))
        return;
    in->is_claimed = false;
    judge(owner, in, &in->claim);
    pass_on(owner, at_ns);
}

void stay_end(lateness *owner, stay *self, int64_t now_ns)
{
    circle *in = self->in;
    const frame *call = &self->call->signature;

    if (in->stays.next == &self->link)
        restart_waiting(in, now_ns);
    list_remove(&self->link);
    if (!collective_has_root(call->kind) && call->shape != SHAPE_PAIRWISE) {
        in->muster = call->sequence;
        in->mustered_own_ns = own_time_ns(owner, now_ns);
    }
}

/* ---- Waiting ---- */

/* Only for a group's oldest call, so that calls which overlap count one wait once. */
static void nudge(lateness *self, circle *in, const stay *oldest, int64_t now_ns)
{
    int64_t waited_ns = now_ns - in->waiting_ns;
    int ranks[NUDGED_MAX], count = operation_list_unheard(oldest->call, ranks, NUDGED_MAX);
    uint8_t bytes[NUDGE_BYTES];
    writer to = {.bytes = bytes, .capacity = sizeof bytes};

    in->nudge_ns = now_ns + MAX(first_nudge_ns, waited_ns / NUDGE_PARTS);
    write_u8(&to, NOTE_NUDGE);
    write_u64(&to, in->id);
    write_u32(&to, oldest->way.sequence);
    write_u32(&to, oldest->way.muster);
    write_u64(&to, (uint64_t)oldest->way.own_ns);
    write_u64(&to, (uint64_t)waited_ns);
    for (int i = 0; i < count; i++)
        engine_tell(self->with.core, ranks[i], TOPIC_LATENESS, bytes, to.size);
}

int64_t lateness_advance(lateness *self, int64_t now_ns)
{
    int64_t next_ns = pass_on(self, now_ns);

    list_each (each, &self->circles, circle, link) {
        const stay *oldest = list_first(&each->stays, stay, link);

        if (oldest && now_ns >= each->nudge_ns)
            nudge(self, each, oldest, now_ns);
        if (oldest)
            next_ns = MIN(next_ns, each->nudge_ns);
    }
    return next_ns;
}

/* ---- Life ---- */

plait_status lateness_create(const lateness_setup *setup, lateness **out, fault *why)
{
    lateness *self = calloc(1, sizeof *self);

    if (self) {
        self->totals = calloc((size_t)setup->capacity, sizeof *self->totals);
        self->is_untold = calloc((size_t)setup->capacity, sizeof *self->is_untold);
    }
    if (!self || !self->totals || !self->is_untold) {
        lateness_free(self);
        return fault_no_memory(why);
    }
    self->with = *setup;
    self->rank = engine_rank(setup->core);
    list_init(&self->circles);
    engine_listen(setup->core, TOPIC_LATENESS, (listener){self, hear, NULL});
    *out = self;
    return PLAIT_OK;
}

void lateness_free(lateness *self)
{
    if (!self)
        return;
    free(self->is_untold);
    free(self->totals);
    free(self);
}

const late_total *lateness_totals(const lateness *self)
{
    return self->totals;
}
