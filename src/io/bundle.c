#include "io/bundle.h"

#include <stdlib.h>

#include "io/join/sockets.h"

#define DETOUR (UINT32_C(1) << CONNECTION_DETOUR)

/* How well a cause explains the loss of a peer. */
typedef enum weight {
    WEIGHT_NONE,
    WEIGHT_WAY,
    WEIGHT_RELAY,
    WEIGHT_PEER,
} weight;

/* The sets have a bit for each path's number. */
typedef struct bundle {
    int rank;
    uint32_t ways; /* that the fabric has */
    uint32_t open, dialing, late;
    uint32_t doubtful; /* broken or late, so other paths take their chunks for now */
    uint32_t redialed, down;
    bool relayed;
    bool ended; /* the peer has hung up, said no, or been forgotten: nothing more is dialed */
    bool was_cut;
    bool port_gone; /* a way that was open finds the port closed */
    weight weight;
    bool *avoided; /* by host; NULL until a detour is near */
    path *paths[CONNECTIONS_MAX];
    fault cause, last_break;
} bundle;

struct bundles {
    const job *members;
    engine *core;
    connector *dialer;
    logger log;
    routes *map;
    bool leaving;
    bundle *by_rank[];
};

static uint32_t bit(int number)
{
    return UINT32_C(1) << number;
}

/* Takes the lowest number out of a set that is not empty. */
static int pop(uint32_t *set)
{
    int number = __builtin_ctz(*set);

    *set &= *set - 1;
    return number;
}

static int site_of(const bundles *self, int rank)
{
    return job_site(self->members, rank);
}

static int own_site(const bundles *self)
{
    return site_of(self, job_rank(self->members));
}

static way way_to(const bundles *self, int rank, int number)
{
    return routes_way(self->map, own_site(self), site_of(self, rank), number);
}

/* NULL without memory. */
static bundle *bundle_of(bundles *self, int rank)
{
    bundle *it = self->by_rank[rank];

    if (!it && (it = self->by_rank[rank] = calloc(1, sizeof *it))) {
        it->rank = rank;
        it->ways = bit(routes_count(self->map, own_site(self), site_of(self, rank))) - 1;
        it->relayed = way_to(self, rank, 0).hop_count > 1;
    }
    return it;
}

static void lose(bundles *self, int rank, const fault *why)
{
    log_write(&self->log, self->leaving ? LOG_DEBUG : LOG_INFO, "%s", why->text);
    engine_lose_peer(self->core, rank, FATE_EXITED, why);
}

static void starve(bundles *self, int rank)
{
    int own = job_rank(self->members);
    fault why;

    fault_write(&why, PLAIT_ERROR_MEMORY, "rank %d (%s) is out of memory", own,
                job_host_name(self->members, own));
    lose(self, rank, &why);
}

/* ---- Opening ---- */

static void dial(bundles *self, bundle *it, int number, way route)
{
    it->dialing |= bit(number);
    if (!connector_dial_way(self->dialer, it->rank, number, route))
        starve(self, it->rank);
}

static void dial_ways(bundles *self, bundle *it, uint32_t wanted)
{
    for (wanted &= it->ways & ~(it->open | it->dialing | it->down); wanted && !it->ended;) {
        int number = pop(&wanted);

        dial(self, it, number, way_to(self, it->rank, number));
    }
}

static bool has_avoided(const bundles *self, bundle *it)
{
    if (!it->avoided)
        it->avoided = calloc((size_t)job_fabric(self->members)->host_count, sizeof *it->avoided);
    return it->avoided;
}

/* Between neighbours it differs from a way only in not being bound, which helps where packets come
 * in on other NICs than they should. */
static void dial_detour(bundles *self, bundle *it)
{
    way route;

    if (!it->ended && !((it->dialing | it->down) & DETOUR) && has_avoided(self, it) &&
        routes_detour(self->map, own_site(self), site_of(self, it->rank), it->avoided, &route))
        dial(self, it, CONNECTION_DETOUR, route);
}

/* The ways whose chunks may take any path. */
static uint32_t stray_ways(const bundles *self, const bundle *it)
{
    return self->leaving || it->ended ? ALL_WAYS : ~it->ways | it->doubtful | it->down;
}

static void share_ways(const bundles *self, bundle *it)
{
    for (uint32_t left = it->open; left;) {
        int number = pop(&left);

        it->paths[number]->ways = bit(number) | stray_ways(self, it);
    }
}

plait_status bundles_add(bundles *self, path *added, fault *why)
{
    bundle *it = bundle_of(self, added->rank);
    uint32_t others = ~bit(added->number);

    if (!it) {
        added->closed = true;
        return fault_no_memory(why);
    }
    it->paths[added->number] = added;
    it->open |= ~others;
    it->dialing &= others;
    it->late &= others;
    it->doubtful &= others;
    it->down &= others;
    it->port_gone = false;
    it->weight = it->ended ? it->weight : WEIGHT_NONE;
    share_ways(self, it);
    return PLAIT_OK;
}

/* Paths with chunks to send go first, so that credit can ride on those. */
bool bundles_flush(bundles *self, int rank)
{
    bundle *it = bundle_of(self, rank);
    uint32_t queued = engine_queued_ways(self->core, rank);
    bool closed = false;

    if (!it) {
        starve(self, rank);
        return false;
    }
    dial_ways(self, it, it->open ? queued & ~stray_ways(self, it) : queued);
    if (!(it->open | it->dialing))
        dial_ways(self, it, bit(0));
    for (uint32_t left = it->open; left; left &= it->open) {
        uint32_t first = left & queued ? left & queued : left;
        path *next = it->paths[pop(&first)];

        left &= ~bit(next->number);
        next->kind->flush(next);
        if (next->broken && !next->closed) {
            bundles_take_break(self, next);
            closed = true;
        }
    }
    return closed;
}

bool bundles_widen(bundles *self, int rank)
{
    bundle *it = self->by_rank[rank];

    if (it)
        dial_ways(self, it, ALL_WAYS);
    return it && it->ways > 1;
}

way bundles_way(const bundles *self, int rank, int number)
{
    const bundle *it = self->by_rank[rank];

    return it && it->ways & bit(number) ? way_to(self, rank, number) : (way){0};
}

/* ---- Failing ---- */

static void warn(bundles *self, const bundle *it, int number, const char *trouble)
{
    const fabric *graph = job_fabric(self->members);
    way route = bundles_way(self, it->rank, number);
    fault line;

    fault_write(&line, PLAIT_OK, "the %s to rank %d (%s)", route.hop_count ? "way" : "detour",
                it->rank, job_host_name(self->members, it->rank));
    for (int i = 0; i < route.hop_count; i++)
        fault_append(&line, "%s %s - %s", i ? "," : " over",
                     link_end_text(graph, ((link_end){route.hops[i].from, FABRIC_NONE})),
                     link_end_text(graph, ((link_end){route.hops[i].to, FABRIC_NONE})));
    log_write(&self->log, self->leaving ? LOG_DEBUG : LOG_WARN, "%s %s", line.text, trouble);
}

static void blame(bundle *it, weight given, const fault *why)
{
    if (given >= it->weight) {
        it->weight = given;
        it->cause = *why;
    }
}

/* After any trouble: the open paths take over, or others are tried, or the peer is lost. An open
 * path is never cut short, since it may still hold the peer's last frames. */
static void mend(bundles *self, bundle *it)
{
    if (it->open) {
        share_ways(self, it);
        engine_meet(self->core, it->rank);
        return;
    }
    if (!(it->dialing & ~it->late))
        dial_ways(self, it, ALL_WAYS);
    /* Which relay to go around is known only from a dial that has failed. */
    if (!(it->dialing & ~(it->relayed ? 0 : it->late)) && it->weight < WEIGHT_PEER)
        dial_detour(self, it);
    /* A firewall may have closed one way, so the others get their turn, but no silent one hides a
     * death for long. */
    it->ended |= it->port_gone && !(it->dialing & ~it->late);
    if (it->dialing && !it->ended)
        return;
    if (it->weight == WEIGHT_RELAY)
        fault_append(&it->cause, "; no other way leads there");
    lose(self, it->rank, &it->cause);
}

/* A rank closes its paths only all together, and a relay that goes away resets its circuits. But a
 * dialer may drop a connection that it has not used. Anything else takes a new dial to judge. */
void bundles_take_break(bundles *self, path *broken)
{
    bundle *it = self->by_rank[broken->rank];
    int number = broken->number;
    fault trouble;

    broken->closed = true;
    broken->kind->abandon(broken);
    if (broken->error)
        socket_reset(broken->fd);
    it->open &= ~bit(number);
    it->doubtful |= bit(number);
    it->was_cut = true;
    path_explain(broken, self->members, &it->last_break);
    connector_release(self->dialer, it->rank, number);
    engine_lose_path(self->core, it->rank, number);
    if (!broken->error && broken->heard) {
        blame(it, WEIGHT_PEER, &it->last_break);
        it->ended = true;
    } else if (broken->error && !it->ended) {
        fault_write(&trouble, PLAIT_OK, "has broken (%s)", errno_text(broken->error));
        warn(self, it, number, trouble.text);
    }
    fault_write(&trouble, PLAIT_ERROR_PEER, "the connections to rank %d (%s) keep breaking",
                it->rank, job_host_name(self->members, it->rank));
    blame(it, WEIGHT_WAY, &trouble);
    it->down |= it->redialed & bit(number);
    it->redialed |= bit(number) & ~DETOUR;
    dial_ways(self, it, bit(number));
    mend(self, it);
}

void bundles_take_miss(bundles *self, int rank, int number, const miss *how)
{
    bundle *it = self->by_rank[rank];
    bool news = how->relay >= 0 && has_avoided(self, it) && !it->avoided[site_of(self, how->relay)];
    fault trouble;

    if (news)
        it->avoided[site_of(self, how->relay)] = true;
    it->dialing &= ~bit(number);
    it->late &= ~bit(number);
    it->down |= news ? bit(number) & ~DETOUR : bit(number);
    fault_write(&trouble, PLAIT_OK, "cannot be opened: %s", how->why.text);
    warn(self, it, number, trouble.text);
    if (how->answer == ANSWER_NONE)
        blame(it, how->relay < 0 ? WEIGHT_WAY : WEIGHT_RELAY, &how->why);
    else
        blame(it, WEIGHT_PEER,
              how->answer == ANSWER_PORT_CLOSED && it->was_cut ? &it->last_break : &how->why);
    it->port_gone |= how->answer == ANSWER_PORT_CLOSED && !it->open && it->redialed & bit(number);
    it->ended |= how->answer == ANSWER_FINAL && !it->open;
    mend(self, it);
}

void bundles_take_delay(bundles *self, int rank, int number)
{
    bundle *it = self->by_rank[rank];

    it->late |= bit(number);
    it->doubtful |= bit(number);
    warn(self, it, number, "is slow to open");
    mend(self, it);
}

/* ---- Life ---- */

void bundles_forget(bundles *self, int rank)
{
    bundle *it = self->by_rank[rank];

    if (!it)
        return;
    while (it->open)
        it->paths[pop(&it->open)]->closed = true;
    it->ended = true;
}

void bundles_leave(bundles *self)
{
    self->leaving = true;
    for (int rank = 0; rank < job_size(self->members); rank++)
        if (self->by_rank[rank])
            share_ways(self, self->by_rank[rank]);
}

plait_status bundles_create(const job *members, engine *core, connector *dialer, logger log,
                            bundles **out, fault *why)
{
    bundles *self = calloc(1, sizeof *self + (size_t)job_capacity(members) * sizeof(bundle *));

    if (!self)
        return fault_no_memory(why);
    *self = (bundles){.members = members, .core = core, .dialer = dialer, .log = log};
    if (routes_create(job_fabric(members), &self->map, why)) {
        free(self);
        return why->status;
    }
    *out = self;
    return PLAIT_OK;
}

void bundles_free(bundles *self)
{
    if (!self)
        return;
    for (int rank = 0; rank < job_size(self->members); rank++) {
        if (self->by_rank[rank])
            free(self->by_rank[rank]->avoided);
        free(self->by_rank[rank]);
    }
    routes_free(self->map);
    free(self);
}
