/* The generator of irregular fabrics.
 *
 * Each host draws how many NICs it wants. Cables and switches then bring the hosts in, a few at a
 * time, each hung on a host that is in already; the NICs that are left over close loops.
 *
 * People cite these fabrics by their seeds, so nothing here may change what a seed gives. No
 * expression draws twice, since compilers differ in the order of evaluation. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"
#include "fabric/generator.h"

enum {
    NICS_MAX = 4,
    SWITCH_HOSTS_MAX = 8,
    MIXED_HOSTS_LEAST = 5, /* from here on there are cables, switches and different rates */
    DRAWN_HOSTS_MOST = 12,
};

/* 2.3 on average. */
static const int nics_wanted[] = {1, 1, 2, 2, 2, 2, 3, 3, 3, 4};

/* A cable or a switch. */
typedef struct bundle {
    bool switched;
    int hosts[SWITCH_HOSTS_MAX], count;
} bundle;

typedef struct ports {
    int wanted, used;
} ports;

typedef struct draft {
    uint64_t seed, draws;
    int host_count, bundle_count, open_count;
    ports *hosts;
    int *order; /* in which hosts come in */
    int *open;  /* those that are in, and want more NICs */
    bundle *bundles;
} draft;

static int draw(draft *self, int limit)
{
    return (int)(hash_add(self->seed, self->draws++) % (uint64_t)limit);
}

static int take_open(draft *self)
{
    int at = draw(self, self->open_count), host = self->open[at];

    self->open[at] = self->open[--self->open_count];
    return host;
}

static void plug(draft *self, bundle *into, int host)
{
    into->hosts[into->count++] = host;
    if (++self->hosts[host].used < self->hosts[host].wanted)
        self->open[self->open_count++] = host;
}

static bundle *start_bundle(draft *self, bool switched)
{
    self->bundles[self->bundle_count].switched = switched;
    return &self->bundles[self->bundle_count++];
}

/* The first bundle is a switch that leaves a host out, and the second a cable. */
static void connect_hosts(draft *self)
{
    for (int in = 1; in < self->host_count;) {
        int left = self->host_count - in - (in == 1 && self->host_count >= MIXED_HOSTS_LEAST);
        bool switched = in == 1 || (self->bundle_count > 1 && draw(self, 5) < 2);
        int added = switched ? 2 + draw(self, 4) : 1;
        bundle *next = start_bundle(self, switched && left > 1);

        /* Failing all else, the latest host gets a second NIC. */
        plug(self, next, self->open_count ? take_open(self) : self->order[in - 1]);
        for (int i = 0; i < MIN(added, left); i++)
            plug(self, next, self->order[in++]);
    }
}

static bool has_room_for(const bundle *self, int host)
{
    for (int i = 0; i < self->count; i++)
        if (self->hosts[i] == host)
            return false;
    return self->switched && self->count < SWITCH_HOSTS_MAX;
}

static void close_loops(draft *self)
{
    while (self->open_count) {
        int hosts[SWITCH_HOSTS_MAX] = {take_open(self)}, count = 1;
        bundle *old = &self->bundles[draw(self, self->bundle_count)];
        int wanted = draw(self, 4) ? 2 : 3 + draw(self, 3);

        if (has_room_for(old, hosts[0]) && (!self->open_count || draw(self, 2))) {
            plug(self, old, hosts[0]);
        } else if (self->open_count) {
            while (count < wanted && self->open_count)
                hosts[count++] = take_open(self);

            bundle *next = start_bundle(self, count > 2);
            for (int i = 0; i < count; i++)
                plug(self, next, hosts[i]);
        }
    }
}

/* The second link never has the first one's rate, unless the list offers no other. */
static void link_at_random(draft *self, sketch *out, const recipe *given, link_end a, link_end b)
{
    int at = draw(self, given->rate_count);

    for (int tries = 1; out->graph->link_count == 1 && tries < given->rate_count &&
                        given->rates_bps[at] == out->graph->links[0].rate_bps;
         tries++)
        at = (at + 1) % given->rate_count;
    sketch_link(out, a, b, given->rates_bps[at]);
}

/* NICs are handed out from the last, as the count of those in use falls again. */
static link_end take_nic(draft *self, const sketch *out, int host)
{
    return nic_end(out->graph->hosts[host].first_nic + --self->hosts[host].used);
}

/* One switch in four, of those with four hosts or more, becomes two with a link between them. */
static void wire_bundle(draft *self, sketch *out, const recipe *given, const bundle *it)
{
    if (!it->switched) {
        link_at_random(self, out, given, take_nic(self, out, it->hosts[0]),
                       take_nic(self, out, it->hosts[1]));
        return;
    }

    int cut = it->count >= 4 && !draw(self, 4) ? 2 + draw(self, it->count - 3) : it->count;
    int hub = sketch_switch(out, "sw%d", out->graph->switch_count);
    for (int i = 0; i < it->count; i++) {
        if (i == cut) {
            hub = sketch_switch(out, "sw%d", hub + 1);
            link_at_random(self, out, given, hub_end(hub - 1), hub_end(hub));
        }
        link_at_random(self, out, given, take_nic(self, out, it->hosts[i]), hub_end(hub));
    }
}

static void draw_fabric(draft *self, sketch *out, const recipe *given)
{
    for (int host = 0; host < self->host_count; host++) {
        int other = draw(self, host + 1);

        self->order[host] = self->order[other];
        self->order[other] = host;
        self->hosts[host].wanted = nics_wanted[draw(self, COUNT_OF(nics_wanted))];
    }
    connect_hosts(self);
    close_loops(self);
    for (int host = 0; host < self->host_count; host++)
        sketch_hosts(out, 1, self->hosts[host].used);
    for (int i = self->bundle_count - 1; !out->status && i >= 0; i--)
        wire_bundle(self, out, given, &self->bundles[i]);
}

void generate_random(sketch *out, const recipe *given)
{
    draft self = {.seed = hash_add(0, (uint64_t)given->sizes[0])};
    int drawn = MIXED_HOSTS_LEAST + draw(&self, DRAWN_HOSTS_MOST - MIXED_HOSTS_LEAST + 1);

    self.host_count = given->size_count > 1 ? given->sizes[1] : drawn;
    if (self.host_count < 2 || self.host_count > FABRIC_HOSTS_MAX) {
        sketch_refuse(out, "HOSTS must be from 2 to %d", FABRIC_HOSTS_MAX);
        return;
    }

    size_t count = (size_t)self.host_count;
    ports *hosts = self.hosts = calloc(count, sizeof *hosts);
    int *order = self.order = calloc(count, sizeof *order);
    int *open = self.open = calloc(count, sizeof *open);
    bundle *bundles = self.bundles = calloc(count * NICS_MAX / 2, sizeof *bundles);
    if (hosts && order && open && bundles)
        draw_fabric(&self, out, given);
    else
        out->status = fault_no_memory(out->why);
    free(bundles);
    free(open);
    free(order);
    free(hosts);
}
