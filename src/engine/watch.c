/* Sees to it that no call waits for ever, and that the error names the ranks at fault. */
#include "engine/state.h"

#define WATCH_PERIOD_NS (20 * MILLISECOND_NS)
/* A longer gap between two looks is time in which this process did not run, as when a whole job is
 * suspended. That is not held against its peers. */
#define GAP_MAX_NS (5 * WATCH_PERIOD_NS)
/* After this a call sends its signature to those that it waits for, and starts to ping them. */
#define PROBE_AFTER_NS (500 * MILLISECOND_NS)
/* What a rank that cannot tell who is late allows a neighbour that can, to send word. */
#define EXTENSION_NS SECOND_NS

enum {
    NAMED_MAX = 8
};

/* ---- Who is at fault ---- */

typedef struct names {
    int ranks[NAMED_MAX];
    int count;
    bool more;
} names;

typedef struct suspects {
    const task *late;
    int named; /* already, or -1 */
    names absent, silent, others;
} suspects;

static void names_add(names *self, int rank)
{
    for (int i = 0; i < self->count; i++) {
        if (self->ranks[i] == rank)
            return;
    }
    if (self->count < NAMED_MAX)
        self->ranks[self->count++] = rank;
    else
        self->more = true;
}

static void names_append(const names *self, const engine *owner, const char *before,
                         const char *after, fault *why)
{
    for (int i = 0; i < self->count; i++)
        fault_append(why, "%s rank %d (%s)", i ? "," : before, WHO(owner, self->ranks[i]));
    if (self->count)
        fault_append(why, "%s%s", self->more ? " and others" : "", after);
}

/* Beyond the roll call, a rank counts as absent if it has not answered the probe. */
static void add_suspect(void *context, int rank, channel *via)
{
    suspects *found = context;
    const operation *call = found->late->is_message ? NULL : (const operation *)found->late;
    attendance known = call ? roll_attendance(call, rank) : ATTENDANCE_UNKNOWN;

    if (rank == found->named)
        return;
    if (known == ATTENDANCE_SILENT)
        names_add(&found->silent, rank);
    else if (known == ATTENDANCE_ABSENT ||
             (known == ATTENDANCE_UNKNOWN && call && via && !via->heard && !call->serves))
        names_add(&found->absent, rank);
    else if (via || !call)
        names_add(&found->others, rank);
}

/* ---- Peers that are gone ---- */

typedef struct head_count {
    const engine *owner;
    const peer *gone, *dead;
    bool any_present;
} head_count;

static void count_head(void *context, int rank, channel *via)
{
    head_count *heads = context;
    const peer *with = heads->owner->peers[rank];

    (void)via;
    if (!with || with->fate == FATE_PRESENT)
        heads->any_present = true;
    else if (with->has_left)
        heads->gone = with;
    else
        heads->dead = with;
}

/* A receive from any rank can do without those that left in good order, while one is there. */
static const peer *missing_peer(engine *self, task *waiting)
{
    head_count heads = {.owner = self};
    bool from_any = waiting->is_message && ((message *)waiting)->rank == PLAIT_ANY_RANK;

    if (waiting->is_message || operation_lacks_peer((operation *)waiting))
        task_each_awaited(waiting, count_head, &heads);
    return heads.dead ? heads.dead : from_any && heads.any_present ? NULL : heads.gone;
}

static void fail_for_lack(engine *self, task *waiting, const peer *missing)
{
    suspects found = {.late = waiting, .named = missing->rank};
    fault why;

    task_introduce(waiting, missing->cause.status, &why);
    fault_append(&why, "%s", missing->cause.text);
    if (!waiting->is_message)
        roll_each((operation *)waiting, add_suspect, &found);
    names_append(&found.silent, self, "; no answer comes from", " either", &why);
    names_append(&found.absent, self, "; and", ", which is running, did not make this call", &why);
    if (missing->has_left)
        scope_desert(waiting->home, &why);
    else
        scope_fail(waiting->home, &why);
}

void watch_gone_peers(engine *self)
{
    list_each (waiting, &self->watched, task, watched) {
        const peer *missing = missing_peer(self, waiting);

        if (missing) {
            fail_for_lack(self, waiting, missing);
            self->recheck = true; /* the list has changed, so start again */
            return;
        }
    }
}

/* ---- Calls that take long ---- */

typedef struct probing {
    engine *owner;
    bool is_ominous;
} probing;

static void probe(void *context, int rank, channel *via)
{
    probing *self = context;

    engine_await(self->owner, rank);
    if (via) {
        channel_ask(via);
        self->is_ominous |= silence_is_ominous(self->owner, via->to);
    }
}

/* Returns whether the task has failed. */
static bool time_out(engine *self, task *late)
{
    suspects found = {.late = late, .named = -1};
    fault why;

    task_each_awaited(late, add_suspect, &found);
    if (!late->is_message)
        roll_each((operation *)late, add_suspect, &found);

    bool knows = found.absent.count || found.silent.count;
    if (!knows && !late->is_message && !late->extended) {
        late->extended = true;
        late->started_ns += MIN(EXTENSION_NS, late->timeout_ns);
        return false;
    }
    task_introduce(late, PLAIT_ERROR_TIMEOUT, &why);
    fault_append(&why, "rank %d (%s) timed out after %s", WHO(self, self->rank),
                 duration_text(late->timeout_ns));
    names_append(&found.absent, self, " waiting for", ", which did not make this call", &why);
    names_append(&found.silent, self, found.absent.count ? ", and for" : " waiting for",
                 ", which does not answer, so it is stopped or cut off", &why);
    if (!knows)
        names_append(&found.others, self, " waiting for", "", &why);
    fault_append(&why, "; PLAIT_TIMEOUT is the limit, unless the program has set a timeout itself");
    scope_fail(late->home, &why);
    return true;
}

static void watch_tasks(engine *self, int64_t now_ns)
{
    list_each (waiting, &self->watched, task, watched) {
        /* Stamped here, so that a quick call needs no clock. */
        if (waiting->started_ns < 0)
            waiting->started_ns = now_ns;

        int64_t age_ns = now_ns - waiting->started_ns, limit_ns = waiting->timeout_ns;
        probing peers = {self, age_ns >= limit_ns - MIN(ROLL_NS, limit_ns / 4 * 3)};

        if (waiting->extended || age_ns >= MIN(PROBE_AFTER_NS, limit_ns / 2))
            task_each_awaited(waiting, probe, &peers);
        if ((peers.is_ominous || waiting->extended) && !waiting->is_message)
            roll_call((operation *)waiting, now_ns);
        if (age_ns >= limit_ns && time_out(self, waiting))
            return;
    }
}

int64_t engine_tick(engine *self, int64_t now_ns)
{
    int64_t alarm_ns = alarms_ring(self, now_ns);

    if (list_is_empty(&self->watched) && list_is_empty(&self->lookouts) && !self->doubted_count)
        return alarm_ns;
    if (now_ns - self->watched_ns >= WATCH_PERIOD_NS) {
        int64_t before_ns = self->watched_ns;
        int64_t elapsed_ns = MIN(now_ns - before_ns, GAP_MAX_NS);

        self->watched_ns = now_ns;
        watch_tasks(self, now_ns);
        lookouts_look(self, elapsed_ns);
        silence_watch(self, before_ns, elapsed_ns);
    }
    return MIN(self->watched_ns + WATCH_PERIOD_NS, alarm_ns);
}
