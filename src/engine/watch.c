/* Sees to it that no call waits for ever, and that the error names the ranks at fault. */
#include "engine/state.h"

#define WATCH_PERIOD_NS (20 * MILLISECOND_NS)
/* After this a call sends its signature to those that it waits for, and starts to ping them. */
#define PROBE_AFTER_NS (500 * MILLISECOND_NS)
#define PING_PERIOD_NS SECOND_NS
/* What a rank that cannot tell who is late allows a neighbour that can, to send word. */
#define EXTENSION_NS SECOND_NS

enum {
    NAMED_MAX = 8
};

/* ---- Peers that are gone ---- */

typedef struct roll_call {
    const engine *owner;
    const peer *gone, *dead;
    bool any_present;
} roll_call;

static void call_roll(void *context, int rank, channel *via)
{
    roll_call *roll = context;
    const peer *with = roll->owner->peers[rank];

    (void)via;
    if (!with || with->state == PEER_PRESENT)
        roll->any_present = true;
    else if (with->state == PEER_DEAD)
        roll->dead = with;
    else
        roll->gone = with;
}

/* A receive from any rank can do without those that left in good order, while one is there. */
static const peer *missing_peer(engine *self, task *waiting)
{
    roll_call roll = {.owner = self};
    bool from_any = waiting->is_message && ((message *)waiting)->rank == PLAIT_ANY_RANK;

    task_each_awaited(waiting, call_roll, &roll);
    return roll.dead ? roll.dead : from_any && roll.any_present ? NULL : roll.gone;
}

void watch_gone_peers(engine *self)
{
    list_each (waiting, &self->watched, task, watched) {
        const peer *missing = missing_peer(self, waiting);
        fault why;

        if (missing) {
            task_introduce(waiting, missing->cause.status, &why);
            fault_append(&why, "%s", missing->cause.text);
            scope_fail(waiting->home, &why);
            self->recheck = true; /* the list has changed, so start again */
            return;
        }
    }
}

/* ---- Calls that take long ---- */

static void probe(void *context, int rank, channel *via)
{
    engine *self = context;
    peer *with = rank == self->rank ? NULL : peer_get(self, rank);

    if (with)
        with->awaited = true;
    if (via)
        operation_ask(via);
}

typedef struct suspects {
    bool absent_only; /* those that have not answered the probe */
    int ranks[NAMED_MAX];
    int count;
    bool more;
} suspects;

static void add_suspect(void *context, int rank, channel *via)
{
    suspects *found = context;

    if (found->absent_only && via && via->heard)
        return;
    for (int i = 0; i < found->count; i++) {
        if (found->ranks[i] == rank)
            return;
    }
    if (found->count < NAMED_MAX)
        found->ranks[found->count++] = rank;
    else
        found->more = true;
}

/* Returns whether the task has failed. */
static bool time_out(engine *self, task *late)
{
    suspects found = {.absent_only = true};
    fault why;

    task_each_awaited(late, add_suspect, &found);
    if (!found.count && !late->is_message) {
        if (!late->extended) {
            late->extended = true;
            late->started_ns += MIN(EXTENSION_NS, late->timeout_ns);
            return false;
        }
        found.absent_only = false;
        task_each_awaited(late, add_suspect, &found);
    }
    task_introduce(late, PLAIT_ERROR_TIMEOUT, &why);
    fault_append(&why, "rank %d (%s) timed out after %s", WHO(self, self->rank),
                 duration_text(late->timeout_ns));
    for (int i = 0; i < found.count; i++)
        fault_append(&why, "%s rank %d (%s)", i ? "," : " waiting for", WHO(self, found.ranks[i]));
    if (found.more)
        fault_append(&why, " and others");
    if (found.absent_only && !late->is_message)
        fault_append(&why, ", which did not make this call");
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

        int64_t age_ns = now_ns - waiting->started_ns;
        if (waiting->extended || age_ns >= MIN(PROBE_AFTER_NS, waiting->timeout_ns / 2))
            task_each_awaited(waiting, probe, self);
        if (age_ns >= waiting->timeout_ns && time_out(self, waiting))
            return;
    }
}

/* ---- Peers that are silent ---- */

static void watch_peer(engine *self, peer *with, int64_t elapsed_ns)
{
    int64_t limit_ns = self->limits.peer_timeout_ns;

    /* Until there is a path, the driver has its own time limit, and more to say about the cause. */
    with->silent_ns = with->awaited && with->met && !with->heard ? with->silent_ns + elapsed_ns : 0;
    with->unpinged_ns -= elapsed_ns;
    if (with->awaited && with->unpinged_ns <= 0) {
        with->unpinged_ns = MIN(PING_PERIOD_NS, limit_ns / 4);
        with->ping_due = true;
        peer_address(self, with);
    }
    with->awaited = with->heard = false;
    if (with->silent_ns >= limit_ns) {
        fault why;

        fault_write(&why, PLAIT_ERROR_PEER,
                    "rank %d (%s) has not answered rank %d (%s) for %s, so it is stopped or cut "
                    "off; PLAIT_PEER_TIMEOUT sets the limit",
                    WHO(self, with->rank), WHO(self, self->rank), duration_text(limit_ns));
        peer_lose(self, with, PEER_DEAD, &why);
    }
}

int64_t engine_tick(engine *self, int64_t now_ns)
{
    if (list_is_empty(&self->watched))
        return FOREVER_NS;
    if (now_ns - self->watched_ns >= WATCH_PERIOD_NS) {
        /* Time in which this process did not run, as when a whole job is suspended, is not held
         * against its peers. */
        int64_t elapsed_ns = MIN(now_ns - self->watched_ns, 5 * WATCH_PERIOD_NS);

        self->watched_ns = now_ns;
        watch_tasks(self, now_ns);
        list_each (with, &self->known_peers, peer, known)
            watch_peer(self, with, elapsed_ns);
    }
    return self->watched_ns + WATCH_PERIOD_NS;
}
