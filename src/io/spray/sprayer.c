/* The sprayer's life and its rounds, and the flows that it watches. */
#include <stdlib.h>

#include "io/clock.h"
#include "io/join/sockets.h"
#include "io/spray/state.h"

/* Between measurings, while paths are fed and while they are only watched. Each active peer adds
 * several times what its system calls take. */
static const int64_t fed_period_ns = 250 * MICROSECOND_NS, watched_period_ns = 4 * MILLISECOND_NS;
static const int64_t peer_period_ns = 10 * MICROSECOND_NS;

/* ---- Rounds ---- */

void sprayer_flush(sprayer *self, int rank)
{
    sheaf *peer = self->by_rank[rank];

    if (!peer)
        return;
    if (list_is_empty(&peer->link))
        list_append(&self->active, &peer->link);
    sheaf_feed(self, peer);
    self->feeds |= peer->is_fed;
}

static bool is_at_rest(const sheaf *self)
{
    list_each (along, &self->flows, flow, link) {
        list_each (each, &along->strands, strand, link) {
            if (each->closing_ns || (strand_is_open(each) && strand_queued_bytes(each)))
                return false;
        }
    }
    return !self->is_waiting;
}

static int64_t next_round_ns(const sprayer *self)
{
    int64_t period_ns = MAX(self->feeds ? fed_period_ns : watched_period_ns, self->peers_ns);

    return list_is_empty(&self->active) ? FOREVER_NS : self->measured_ns + period_ns;
}

int64_t sprayer_advance(sprayer *self, int64_t now_ns)
{
    if (now_ns < next_round_ns(self))
        return next_round_ns(self);
    sprayer_measure(self, now_ns);
    sprayer_tend(self, now_ns);
    self->is_waiting = self->feeds = false;
    self->peers_ns = 0;
    list_each (peer, &self->active, sheaf, link) {
        sheaf_feed(self, peer);
        self->feeds |= peer->is_fed;
        self->peers_ns += peer_period_ns;
        if (is_at_rest(peer))
            list_remove(&peer->link);
    }
    return next_round_ns(self);
}

bool sprayer_is_waiting(const sprayer *self)
{
    return self->is_waiting;
}

bool sprayer_is_untidy(sprayer *self)
{
    bool was = self->is_untidy;

    self->is_untidy = false;
    return was;
}

/* ---- Flows ---- */

/* A plan for a fabric fills some links on purpose, and a flow that waits for a peer's full link is
 * backed up too. Trials there cost the lab's irregular fabrics up to 18%. But where all of a
 * network's NICs are alike, plans fill them all, and flows that collide get half. */
static double suspect_rate_bps(const fabric *graph, const fabric_nic *own)
{
    const double alike = 1.25, suspect_share = 0.6;
    const fabric_network *shared = &graph->networks[own->network];
    double own_bps = graph->links[own->link].rate_bps;

    for (int i = 0; i < shared->nic_count; i++) {
        double other_bps = graph->links[graph->nics[shared->nics[i]].link].rate_bps;

        if (other_bps > alike * own_bps || own_bps > alike * other_bps)
            return 0;
    }
    return suspect_share * own_bps;
}

/* A cable has one route whatever the port, and a relay's second hop is not this rank's to choose.
 */
static void place_flow(sprayer *self, flow *added, const path *own)
{
    const fabric *graph =
        connector_has_ways(self->with.dialer, own->rank) ? job_fabric(self->with.members) : NULL;
    way route = graph ? bundles_way(self->with.bundled, own->rank, own->number) : (way){0};

    added->nic = self->nics;
    added->is_direct = !graph || route.hop_count == 1;
    added->can_spray = added->is_direct && self->with.paths > 1;
    if (route.hop_count) {
        const fabric_nic *from = &graph->nics[route.hops->from];

        added->nic += nic_place(graph, route.hops->from);
        added->can_spray &= graph->networks[from->network].switch_count > 0;
        added->nic->suspect_bps = suspect_rate_bps(graph, from);
    }
}

static sheaf *sheaf_of(sprayer *self, int rank)
{
    sheaf *peer = self->by_rank[rank];

    if (!peer && (peer = self->by_rank[rank] = calloc(1, sizeof *peer))) {
        peer->rank = rank;
        list_init(&peer->link);
        list_init(&peer->flows);
    }
    return peer;
}

void sprayer_add(sprayer *self, path *added)
{
    strand *own = calloc(1, sizeof *own);
    flow *along = calloc(1, sizeof *along);
    sheaf *peer = own && along && strand_start(own, added) ? sheaf_of(self, added->rank) : NULL;

    if (!peer) {
        free(along);
        free(own);
        return;
    }
    own->within = along;
    own->number = added->number;
    along->within = peer;
    list_init(&along->strands);
    list_append(&along->strands, &own->link);
    list_append(&peer->flows, &along->link);
    place_flow(self, along, added);
    added->is_fed = peer->is_fed;
}

/* What broke a way's own path may have silenced its extra ones. */
static void flow_free(sprayer *self, flow *gone, bool closes)
{
    strand *own = flow_own(gone);

    list_each (each, &gone->strands, strand, link) {
        if (each == own)
            continue;
        if (closes && each->over && !each->over->closed)
            sprayer_close(self, each->over);
        strand_free(self, each);
    }
    list_remove(&gone->link);
    free(own);
    free(gone);
}

void sprayer_let_go(sprayer *self, const path *gone)
{
    for (int i = 0; i < self->guest_count; i++) {
        if (self->guests[i] == gone)
            self->guests[i] = self->guests[--self->guest_count];
    }
    if (!self->by_rank[gone->rank])
        return;
    list_each (along, &self->by_rank[gone->rank]->flows, flow, link) {
        if (flow_own(along)->over == gone) {
            flow_free(self, along, true);
            continue;
        }
        list_each (each, &along->strands, strand, link) {
            if (each->over == gone)
                strand_free(self, each);
        }
    }
}

/* ---- Life ---- */

plait_status sprayer_create(const sprayer_setup *setup, sprayer **out, fault *why)
{
    int size = job_size(setup->members);
    size_t room = (size_t)2 * EXTRAS_MAX;
    sprayer *self =
        calloc(1, sizeof *self + (size_t)job_capacity(setup->members) * sizeof(sheaf *));
    fault ignored;

    if (!self)
        return fault_no_memory(why);
    self->with = *setup;
    list_init(&self->active);
    if (descriptors_reserve_more(size, (size_t)size, &room, &ignored) == PLAIT_OK)
        self->extras_max = (int)room / 2;
    *out = self;
    return PLAIT_OK;
}

void sprayer_free(sprayer *self)
{
    for (int rank = 0; self && rank < job_size(self->with.members); rank++) {
        if (!self->by_rank[rank])
            continue;
        list_each (each, &self->by_rank[rank]->flows, flow, link)
            flow_free(self, each, false);
        free(self->by_rank[rank]);
    }
    free(self);
}
