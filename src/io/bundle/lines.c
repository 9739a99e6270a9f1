/* Which line carries the chunks of which way. A chunk's way is one of the fabric as it is now, so
 * its route may be any line's, or need a detour's number. */
#include <stdlib.h>

#include "io/bundle/state.h"

/* No chunk has this way. A path that serves only it still takes frames without data. */
#define NO_WAY (UINT32_C(1) << 31)

static bool set_route(const bundles *owner, bundle *self, int number, way route)
{
    size_t bytes = (size_t)route.hop_count * sizeof(hop);
    line *it = &self->lines[number];

    if (!(it->hops = malloc(bytes)))
        return false;
    memcpy(it->hops, route.hops, bytes);
    it->hop_count = route.hop_count;
    it->route_mark = connector_mark_route(owner->with.dialer, self->rank, route);
    return true;
}

bool bundle_lay(bundles *owner, bundle *self)
{
    if (!connector_has_ways(owner->with.dialer, self->rank))
        return true;

    int from = own_site(owner), to = job_site(owner->with.members, self->rank);

    self->way_count = routes_count(owner->map, from, to);
    for (int i = 0; i < self->way_count; i++)
        if (!set_route(owner, self, i, routes_way(owner->map, from, to, i)))
            return false;
    return true;
}

void bundle_clear_line(bundle *self, int number)
{
    uint32_t others = ~bit(number);

    free(self->lines[number].hops);
    self->lines[number] = (line){0};
    self->resting &= others;
    self->planned &= others;
    self->doubtful &= others;
    self->troubled &= others;
    self->blocked &= others;
    self->hopeless &= others;
    self->walled &= others;
    self->proven &= others;
    self->warned &= others;
    self->untold &= others;
    self->missed &= others;
}

static uint32_t detours_of(bool is_higher)
{
    return (bit(DETOUR_NUMBERS) - 1) << (CONNECTION_FIRST_DETOUR + is_higher * DETOUR_NUMBERS);
}

uint32_t bundle_own_detours(const bundles *owner, const bundle *self)
{
    return detours_of(job_rank(owner->with.members) > self->rank) | bit(CONNECTION_LOOSE);
}

/* Of a route that the peer has dialed, only the mark is known until this rank wants it too. */
static bool has_route(const bundles *owner, bundle *self, int number, way route)
{
    const line *it = &self->lines[number];

    if (!it->hops && number >= CONNECTION_FIRST_DETOUR && self->open & bit(number) &&
        it->route_mark == connector_mark_route(owner->with.dialer, self->rank, route))
        return set_route(owner, self, number, route);
    return it->hops && it->hop_count == route.hop_count &&
           memcmp(it->hops, route.hops, (size_t)route.hop_count * sizeof(hop)) == 0;
}

/* If both ends have dialed one route, both choose the lower number. */
static int find_route(const bundles *owner, bundle *self, way route)
{
    const uint32_t choices[] = {bit(self->way_count) - 1, self->open,
                                bundle_own_detours(owner, self)};

    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        for (uint32_t left = choices[i]; left;) {
            int number = pop(&left);

            if (has_route(owner, self, number, route))
                return number;
        }
    }
    return -1;
}

/* A line that has failed is kept for as long as can be, since it says what to go around. */
int bundle_find_line(bundles *owner, bundle *self, way route)
{
    uint32_t unused = bundle_own_detours(owner, self) &
                      ~(self->open | self->dialing | self->planned | bit(CONNECTION_LOOSE));
    int found = find_route(owner, self, route);

    if (found >= 0 || !unused)
        return found;
    for (found = pop(&unused); unused;) {
        int other = pop(&unused);

        found = self->lines[other].changed_ns < self->lines[found].changed_ns ? other : found;
    }
    bundle_clear_line(self, found);
    return set_route(owner, self, found, route) ? found : -1;
}

static bool hop_is_blocked(const bundles *owner, hop taken)
{
    return nic_is_down(owner->graph, owner->with.wellbeing, taken.from) ||
           nic_is_down(owner->graph, owner->with.wellbeing, taken.to);
}

bool line_is_blocked(const bundles *owner, const line *self)
{
    for (int i = 0; i < self->hop_count; i++) {
        int host = owner->graph->nics[self->hops[i].from].host;

        if (hop_is_blocked(owner, self->hops[i]) || (i && site_is_given_up(owner, host)))
            return true;
    }
    return !self->hops && self->over && hop_is_blocked(owner, self->over->ends);
}

static void assign(bundle *self, int number, int way_number)
{
    if (number < 0)
        return;
    self->lines[number].serves |= bit(way_number);
    self->planned |= bit(number);
}

/* Returns whether the remnant has both hosts. */
static bool plan_on_remnant(bundles *owner, bundle *self)
{
    const remnant *left = owner->left;
    int from = left->hosts[own_site(owner)];
    int to = left->hosts[job_site(owner->with.members, self->rank)];

    if (from == FABRIC_NONE || to == FABRIC_NONE)
        return false;
    for (int i = 0; i < routes_count(left->ways, from, to); i++) {
        way route = routes_way(left->ways, from, to, i);

        for (int j = 0; j < route.hop_count; j++)
            owner->scratch[j] =
                (hop){left->whole_nics[route.hops[j].from], left->whole_nics[route.hops[j].to]};
        route.hops = owner->scratch;
        assign(self, bundle_find_line(owner, self, route), i);
    }
    return true;
}

void bundle_plan(bundles *owner, bundle *self)
{
    self->planned = self->blocked = 0;
    for (int number = 0; number < CONNECTIONS_MAX; number++)
        self->lines[number].serves = 0;
    if (!self->way_count || !owner->left || !plan_on_remnant(owner, self))
        for (int i = 0; i < MAX(self->way_count, 1); i++)
            assign(self, i, i);
    for (int number = 0; self->way_count && number < CONNECTIONS_MAX; number++)
        self->blocked |= line_is_blocked(owner, &self->lines[number]) ? bit(number) : 0;
    self->troubled |= self->blocked & self->planned & ~self->open;
}

/* A path that is not planned carries data only for want of any that is. */
void bundle_share_ways(const bundles *owner, bundle *self)
{
    uint32_t dependable = self->planned & ~(self->doubtful | self->troubled), stray = ALL_WAYS;
    uint32_t carriers = self->open & self->planned ? self->planned : self->open;

    while (dependable && !owner->is_leaving && !bundle_has_ended(self))
        stray &= ~self->lines[pop(&dependable)].serves;
    for (uint32_t left = self->open; left;) {
        int number = pop(&left);
        line *it = &self->lines[number];

        it->over->ways = carriers & bit(number) ? it->serves | stray : NO_WAY;
    }
}
