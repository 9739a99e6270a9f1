/* The ranks of a cluster: their engines, their connections, and their faults. */
#include <stdio.h>
#include <stdlib.h>

#include "sim/state.h"

/* ---- What an engine asks of its driver ---- */

static void copy(void *context, void *to, const void *from, size_t bytes, bool cold)
{
    (void)cold, (void)context;
    memcpy(to, from, bytes);
}

static void reduce(void *context, const reduction *job)
{
    (void)context;
    reduce_run(job);
}

static const char *host_name(void *context, int rank)
{
    return ((node *)context)->home->nodes[rank].host_name;
}

static bool shares_host(void *context, int rank)
{
    const node *self = context;
    const int *hosts = self->home->shape.hosts;

    return hosts[rank] == hosts[self->rank];
}

static void notice_closed(void *subject)
{
    const tie *with = subject;
    fault why;

    if (with->from->frozen)
        return;
    fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) has hung up", with->to->rank,
                with->to->host_name);
    engine_lose_peer(with->from->core, with->to->rank,
                     with->to->dead ? FATE_EXITED : FATE_ESTRANGED, &why);
    cluster_wake(with->from->home, with->from->rank);
}

/* The other end finds out after all that is on its way has come. */
static void hang_up(tie *with)
{
    cluster *home = with->from->home;
    int64_t at_ns = home->now_ns;

    for (int i = 0; i < CLUSTER_PATHS_MAX && with->wires[i]; i++)
        at_ns = MAX(at_ns, with->wires[i]->last_arrival_ns);
    if (with->open && !with->forgotten)
        cluster_plan(home, at_ns + cluster_delay_ns(home), notice_closed, tie_back(with));
    with->forgotten = true;
}

static void forget(void *context, int rank)
{
    hang_up(&((node *)context)->ties[rank]);
}

/* ---- Running ---- */

static void open_end(tie *with)
{
    cluster *home = with->from->home;
    int count = shares_host(with->from, with->to->rank) ? 1 : home->shape.path_count;

    with->open = true;
    for (int i = 0; i < count; i++)
        with->wires[i] = wire_create(with, i);
}

static void connect_ends(void *subject)
{
    tie *ends[2] = {subject, tie_back(subject)};

    if (ends[0]->open || ends[0]->from->frozen)
        return;
    if (ends[0]->to->dead || ends[1]->forgotten) {
        notice_closed(ends[0]);
        return;
    }
    open_end(ends[0]);
    open_end(ends[1]);
    for (int i = 0; i < 2; i++) {
        if (!ends[i]->from->frozen)
            engine_meet(ends[i]->from->core, ends[i]->to->rank);
        cluster_wake(ends[i]->from->home, ends[i]->from->rank);
    }
}

static void address(node *self, tie *with)
{
    if (!with->open && !with->dialed)
        cluster_plan(self->home, self->home->now_ns + 10 * cluster_delay_ns(self->home),
                     connect_ends, with);
    with->dialed = true;
    for (int i = 0; i < CLUSTER_PATHS_MAX && with->wires[i]; i++)
        wire_wake(with->wires[i]);
}

static void tick(void *subject)
{
    node *self = subject;

    self->will_tick = false;
    cluster_wake(self->home, self->rank);
}

static void run(void *subject)
{
    node *self = subject;

    self->will_run = false;
    if (self->frozen)
        return;

    int64_t deadline_ns = engine_tick(self->core, self->home->now_ns);
    if (deadline_ns < FOREVER_NS && !self->will_tick) {
        self->will_tick = true;
        cluster_plan(self->home, deadline_ns, tick, self);
    }
    if (engine_work(self->core))
        cluster_wake(self->home, self->rank);
    for (int rank; (rank = engine_next_addressee(self->core)) >= 0;)
        address(self, &self->ties[rank]);
}

void cluster_wake(cluster *self, int rank)
{
    node *woken = &self->nodes[rank];

    if (!woken->will_run)
        cluster_plan(self, self->now_ns + cluster_delay_ns(self), run, woken);
    woken->will_run = true;
}

bool cluster_step(cluster *self)
{
    event next;

    if (self->starved || self->future.starved || !agenda_next(&self->future, &next))
        return false;
    self->now_ns = next.at_ns;
    next.happen(next.subject);
    return true;
}

/* ---- Faults ---- */

bool cluster_cut(cluster *self, int from, int to, int path)
{
    tie *with = &self->nodes[from].ties[to];

    if (!with->wires[path] || with->forgotten || with->from->frozen || shares_host(with->from, to))
        return false;
    wire_cut(with->wires[path]);
    with->wires[path] = wire_create(with, path);
    engine_lose_path(with->from->core, to, path);
    cluster_wake(self, from);
    return true;
}

void cluster_freeze(cluster *self, int rank)
{
    self->nodes[rank].frozen = true;
}

void cluster_kill(cluster *self, int rank)
{
    self->nodes[rank].frozen = self->nodes[rank].dead = true;
    for (int other = 0; other < self->shape.size; other++)
        hang_up(&self->nodes[rank].ties[other]);
}

/* ---- Life ---- */

static plait_status start_node(cluster *self, int rank, fault *why)
{
    node *added = &self->nodes[rank];
    engine_driver driver = {
        added,         copy, reduce, host_name, shares_host, forget, .shortcut = &wire_shortcut,
        .sprays = true};

    added->home = self;
    added->rank = rank;
    snprintf(added->host_name, sizeof added->host_name, "host%d", self->shape.hosts[rank]);
    if (!(added->ties = calloc((size_t)self->shape.size, sizeof *added->ties)))
        return fault_no_memory(why);
    for (int other = 0; other < self->shape.size; other++) {
        added->ties[other] = (tie){.from = added, .to = &self->nodes[other]};
        list_init(&added->ties[other].marks);
    }
    return engine_create(rank, self->shape.size, driver, self->shape.limits, &added->core, why);
}

plait_status cluster_create(const cluster_shape *wanted, cluster **out, fault *why)
{
    cluster *self = calloc(1, sizeof *self);

    if (!self)
        return fault_no_memory(why);
    self->shape = *wanted;
    list_init(&self->wires);
    self->nodes = calloc((size_t)wanted->size, sizeof *self->nodes);

    plait_status status = self->nodes ? PLAIT_OK : fault_no_memory(why);
    for (int rank = 0; status == PLAIT_OK && rank < wanted->size; rank++)
        status = start_node(self, rank, why);
    if (status == PLAIT_OK)
        *out = self;
    else
        cluster_free(self);
    return status;
}

void cluster_free(cluster *self)
{
    for (int rank = 0; self->nodes && rank < self->shape.size; rank++) {
        engine_free(self->nodes[rank].core);
        for (int other = 0; self->nodes[rank].ties && other < self->shape.size; other++)
            tally_clear(&self->nodes[rank].ties[other]);
        free(self->nodes[rank].ties);
    }
    list_each (each, &self->wires, wire, link)
        wire_free(each);
    agenda_clear(&self->future);
    free(self->nodes);
    free(self);
}

engine *cluster_engine(const cluster *self, int rank)
{
    return self->nodes[rank].core;
}

int64_t cluster_now_ns(const cluster *self)
{
    return self->now_ns;
}
