/* Routes for a peer that no planned way reaches, and the ranks that relay on them. */
#include <limits.h>

#include "engine/notes.h"
#include "io/bundle/state.h"

/* What a detour goes around. Each takes in those after it. */
typedef enum caution {
    AVOID_SUSPECTS,
    AVOID_WHAT_IS_DOWN,
    AVOID_LOST_RELAYS,
    CAUTION_COUNT,
} caution;

/* A rank that has said goodbye may still relay, and one that has not answered may only be late. */
static int reluctance(const bundles *self, int rank)
{
    const engine *core = self->with.core;
    bool has_gone =
        engine_fate(core, rank) != FATE_PRESENT || job_is_gone(self->with.members, rank);

    if (self->relays[rank].is_gone)
        return INT_MAX;
    if (self->relays[rank].is_given_up)
        return INT_MAX - 1;
    return 2 * self->relays[rank].mute_count + has_gone * 3;
}

int bundles_choose_relay(const bundles *self, int site)
{
    int best = -1;

    for (int rank = 0; rank < job_size(self->with.members); rank++) {
        if (job_site(self->with.members, rank) != site)
            continue;
        if (best < 0 || reluctance(self, rank) < reluctance(self, best))
            best = rank;
        if (!reluctance(self, best))
            break;
    }
    return best;
}

bool site_has_relay(const bundles *self, int site)
{
    return !self->relays[bundles_choose_relay(self, site)].is_gone;
}

bool site_is_given_up(const bundles *self, int site)
{
    return self->has_given_up_any && self->relays[bundles_choose_relay(self, site)].is_given_up;
}

/* A rank that has said goodbye is turned away by peers that are well, and that may still relay. */
bool bundles_note_fates(bundles *self)
{
    const engine *core = self->with.core;
    bool any = false;

    for (int rank = 0; self->has_forgotten && rank < job_size(self->with.members); rank++) {
        fate known = engine_fate(core, rank);
        bool is_given_up = known == FATE_UNREACHED || engine_has_evicted(core, rank) ||
                           (known != FATE_PRESENT && known != FATE_EXITED && !self->is_leaving);

        any |= is_given_up && !self->relays[rank].is_given_up;
        self->relays[rank].is_given_up |= is_given_up;
    }
    self->has_forgotten = false;
    self->has_given_up_any |= any;
    return any;
}

bool bundles_have_given_up(bundles *self, int rank)
{
    bundles_note_fates(self);
    return self->relays[rank].is_given_up || job_is_gone(self->with.members, rank);
}

/* Unless the place is known, a circuit that has fallen silent may have done so at any relay. */
static void avoid_suspects(bundles *self, const line *troubled)
{
    for (int i = 0; i < troubled->hop_count; i++) {
        hop taken = troubled->hops[i];
        bool is_last = i + 1 == troubled->hop_count;

        if (troubled->blamed_hop == i && !troubled->blames_relay)
            self->avoided_nics[taken.from] = self->avoided_nics[taken.to] = true;
        else if (!is_last && (troubled->blamed_hop == i || troubled->blamed_hop == ANY_HOP))
            self->avoided_hosts[self->graph->nics[taken.to].host] = true;
    }
}

static void avoid_lost_relays(bundles *self, bool also_given_up)
{
    const job *members = self->with.members;

    for (int host = 0; host < self->graph->host_count; host++)
        self->avoided_hosts[host] = true;
    for (int rank = 0; rank < job_size(members); rank++)
        if (!self->relays[rank].is_gone && !(also_given_up && self->relays[rank].is_given_up) &&
            job_site(members, rank) != FABRIC_NONE)
            self->avoided_hosts[job_site(members, rank)] = false;
}

/* Where a link is known to be down, the rest of a route is not to blame. */
static void set_obstacles(bundles *self, const bundle *it, caution level)
{
    const fabric *graph = self->graph;
    bool heeds_health = level <= AVOID_WHAT_IS_DOWN;

    avoid_lost_relays(self, heeds_health);
    for (int host = 0; heeds_health && host < graph->host_count; host++)
        self->avoided_hosts[host] |= !health_host_is_up(self->with.wellbeing, host);
    for (int nic = 0; nic < graph->nic_count; nic++)
        self->avoided_nics[nic] = heeds_health && graph->nics[nic].link != FABRIC_NONE &&
                                  nic_is_down(graph, self->with.wellbeing, nic);
    for (uint32_t left = it->troubled & ~it->blocked; left && level == AVOID_SUSPECTS;)
        avoid_suspects(self, &it->lines[pop(&left)]);
}

/* Between neighbours, a connection that is bound to no NIC helps where packets come in on other
 * NICs than they should. */
static bool dial_loose(bundles *owner, bundle *self)
{
    uint32_t loose = self->lines[0].hop_count == 1 ? bit(CONNECTION_LOOSE) & ~self->hopeless : 0;

    self->troubled |= loose;
    bundle_dial(owner, self, loose);
    return loose;
}

bool bundle_rescue(bundles *owner, bundle *self)
{
    obstacles avoided = {owner->avoided_hosts, owner->avoided_nics};
    int site = job_site(owner->with.members, self->rank);
    bool has_hope = false;

    for (caution level = AVOID_SUSPECTS; level < CAUTION_COUNT; level++) {
        way route;

        set_obstacles(owner, self, level);
        if (!routes_detour(owner->map, own_site(owner), site, &avoided, &route))
            continue;

        int number = bundle_find_line(owner, self, route);

        if (number < 0 || self->hopeless & bit(number))
            continue;
        has_hope = true;
        if (line_is_blocked(owner, &self->lines[number])) {
            self->blocked |= bit(number);
            self->troubled |= bit(number);
        }
        bundle_dial(owner, self, bit(number));
        if (self->dialing & ~self->troubled)
            return true;
    }
    return dial_loose(owner, self) || has_hope;
}
