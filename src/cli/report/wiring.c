#include "cli/report/wiring.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

static void absorb(plug *end, const nic_use *used)
{
    end->is_traced = true;
    end->mtu = MAX(end->mtu, used->mtu);
    end->sent_bytes += used->sent_bytes;
    end->received_bytes += used->received_bytes;
    /* A host's ranks are taken to have sent side by side, which errs towards a higher rate. */
    end->paced_bytes += used->paced_bytes;
    end->busy_us = MAX(end->busy_us, used->busy_us);
    if (!end->chief || used->paced_bytes > end->chief->paced_bytes)
        end->chief = used;
}

/* ---- From a fabric ---- */

static plug plug_of(const fabric *graph, link_end end)
{
    if (end.nic == FABRIC_NONE)
        return (plug){.place = graph->host_count + end.hub};
    return (plug){.place = graph->nics[end.nic].host, .nic = graph->nics[end.nic].name};
}

static void copy_fabric(wiring *self, const fabric *graph)
{
    self->host_count = graph->host_count;
    for (int i = 0; i < graph->host_count; i++)
        self->places[self->place_count++].name = graph->hosts[i].name;
    for (int i = 0; i < graph->switch_count; i++)
        self->places[self->place_count++].name = graph->switches[i].name;
    for (int i = 0; i < graph->link_count; i++) {
        const link_end *ends = graph->links[i].ends;
        int first = ends[0].nic == FABRIC_NONE && ends[1].nic != FABRIC_NONE;

        self->wires[self->wire_count++] = (wire){
            .ends = {plug_of(graph, ends[first]), plug_of(graph, ends[!first])},
            .network = ends[first].nic == FABRIC_NONE ? graph->switches[ends[first].hub].network
                                                      : graph->nics[ends[first].nic].network,
            .rate_bps = graph->links[i].rate_bps};
    }
}

static void follow_fabric(wiring *self, const story *told)
{
    copy_fabric(self, told->graph);
    for (int i = 0; i < told->witness_count; i++) {
        const witness *one = &told->witnesses[i];
        int host = self->hosts_of[i] = fabric_find_host(told->graph, one->site);

        for (int k = 0; k < one->nic_count; k++) {
            int link = one->nics[k].link;

            for (int side = 0; side < 2 && link >= 0 && link < self->wire_count; side++)
                if (self->wires[link].ends[side].place == host)
                    absorb(&self->wires[link].ends[side], &one->nics[k]);
        }
    }
}

/* ---- From the NICs alone. False when memory has run out. ---- */

/* Containers may share a name, and one machine may have several hosts. */
static bool find_hosts(wiring *self, const story *told, table *known)
{
    for (int i = 0; i < told->witness_count; i++) {
        const witness *one = &told->witnesses[i], *other = NULL;
        uint32_t hash = (uint32_t)hash_add(hash_add(table_hash(one->host), table_hash(one->space)),
                                           table_hash(one->machine));
        size_t cursor = 0;
        int at = 0;

        while ((at = table_next(known, hash, &cursor)) >= 0) {
            other = &told->witnesses[at];
            if (!strcmp(other->host, one->host) && !strcmp(other->machine, one->machine) &&
                !strcmp(other->space, one->space))
                break;
        }
        self->hosts_of[i] = at >= 0 ? self->hosts_of[at] : self->place_count;
        if (at >= 0)
            continue;
        self->places[self->place_count++].name = witness_host(one);
        if (!table_add(known, hash, i))
            return false;
    }
    self->host_count = self->place_count;
    return true;
}

static int find_subnet(wiring *self, const char *subnet, table *known)
{
    size_t cursor = 0;

    for (int at; (at = table_next(known, table_hash(subnet), &cursor)) >= 0;)
        if (self->places[at].name && strcmp(self->places[at].name, subnet) == 0)
            return at;
    self->places[self->place_count].name = subnet;
    return table_add(known, table_hash(subnet), self->place_count) ? self->place_count++ : -1;
}

static uint32_t wire_hash(int host, int hub)
{
    return (uint32_t)hash_add((uint64_t)host << 32, (uint64_t)hub);
}

/* Any of that host's NICs on that switch, if `nic` is NULL. */
static int find_wire(const wiring *self, int host, int hub, const char *nic)
{
    uint32_t hash = wire_hash(host, hub);
    size_t cursor = 0;

    for (int at; (at = table_next(&self->wires_by_nic, hash, &cursor)) >= 0;) {
        const plug *ends = self->wires[at].ends;

        if (ends[0].place == host && ends[1].place == hub && (!nic || !strcmp(ends[0].nic, nic)))
            return at;
    }
    return FABRIC_NONE;
}

static bool plug_in(wiring *self, int host, const nic_use *used, table *subnets)
{
    int hub = find_subnet(self, *used->subnet ? used->subnet : used->nic, subnets);
    int link = hub < 0 ? FABRIC_NONE : find_wire(self, host, hub, used->nic);

    if (hub < 0)
        return false;
    if (link == FABRIC_NONE) {
        link = self->wire_count++;
        self->wires[link] =
            (wire){.ends = {{.place = host, .nic = used->nic}, {.place = hub}}, .network = hub};
        if (!table_add(&self->wires_by_nic, wire_hash(host, hub), link))
            return false;
    }
    absorb(&self->wires[link].ends[0], used);
    return true;
}

static bool follow_subnets(wiring *self, const story *told)
{
    table hosts = {0}, subnets = {0};
    bool has_memory = find_hosts(self, told, &hosts);

    for (int i = 0; i < told->witness_count; i++)
        for (int k = 0; has_memory && k < told->witnesses[i].nic_count; k++)
            has_memory = plug_in(self, self->hosts_of[i], &told->witnesses[i].nics[k], &subnets);
    table_clear(&hosts);
    table_clear(&subnets);
    return has_memory;
}

plait_status wiring_derive(const story *told, wiring *out, fault *why)
{
    const fabric *graph = told->graph;
    size_t wires = graph ? (size_t)graph->link_count : 0;

    for (int i = 0; !graph && i < told->witness_count; i++)
        wires += (size_t)told->witnesses[i].nic_count;

    size_t places = graph ? (size_t)graph->host_count + (size_t)graph->switch_count
                          : (size_t)told->witness_count + wires;
    wiring made = {.places = calloc(places + 1, sizeof *made.places),
                   .wires = calloc(wires + 1, sizeof *made.wires),
                   .hosts_of = calloc((size_t)told->witness_count + 1, sizeof *made.hosts_of)};

    if (!made.places || !made.wires || !made.hosts_of || (!graph && !follow_subnets(&made, told))) {
        wiring_clear(&made);
        return fault_no_memory(why);
    }
    if (graph)
        follow_fabric(&made, told);
    for (int i = 0; i < told->witness_count; i++)
        if (made.hosts_of[i] != FABRIC_NONE)
            made.places[made.hosts_of[i]].rank_count++;
    *out = made;
    return PLAIT_OK;
}

void wiring_clear(wiring *self)
{
    free(self->places);
    free(self->wires);
    free(self->hosts_of);
    table_clear(&self->wires_by_nic);
    *self = (wiring){0};
}

int wiring_host_of(const wiring *self, const story *told, int rank)
{
    const witness *one = story_witness(told, rank);

    return one ? self->hosts_of[one - told->witnesses] : FABRIC_NONE;
}

int wiring_far_wire(const wiring *self, const story *told, int near, const partner *far)
{
    const witness *peer = story_witness(told, far->rank);

    if (told->graph)
        return far->link < self->wire_count ? far->link : FABRIC_NONE;
    if (!peer)
        return FABRIC_NONE;

    int host = self->hosts_of[peer - told->witnesses];
    int link = find_wire(self, host, self->wires[near].ends[1].place, NULL);
    /* A peer beyond a gateway is reached at its only NIC. */
    for (int i = 0; link == FABRIC_NONE && peer->nic_count == 1 && i < self->wire_count; i++)
        if (self->wires[i].ends[0].place == host)
            link = i;
    return link;
}

const char *plug_text_in(const wiring *self, const plug *end, char *buffer)
{
    snprintf(buffer, WIRE_TEXT_BYTES, "%s%s%s", self->places[end->place].name, end->nic ? "/" : "",
             end->nic ? end->nic : "");
    return buffer;
}

const char *wire_text_in(const wiring *self, int link, char *buffer)
{
    const plug *ends = self->wires[link].ends;
    size_t used = strlen(plug_text_in(self, &ends[0], buffer));

    snprintf(buffer + used, WIRE_TEXT_BYTES - used, " - %.*s", WIRE_TEXT_BYTES / 2 - 4,
             plug_text(self, &ends[1]));
    return buffer;
}
