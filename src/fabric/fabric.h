/* A fabric: hosts with NICs, switches, and the links between them. Pure functions.
 *
 * It is built once, and after fabric_finish only read, so any thread may use it. Things are named
 * by their places in its arrays. Switches forward, and hosts do not. */
#ifndef PLAIT_FABRIC_FABRIC_H
#define PLAIT_FABRIC_FABRIC_H

#include <stdbool.h>

#include "base/fault.h"

enum {
    FABRIC_NAME_MAX = 65, /* with the final zero, as the next two */
    FABRIC_NIC_NAME_MAX = 16,
    FABRIC_ADDRESS_MAX = 56, /* an IPv6 address in brackets, and a port */
    FABRIC_HOSTS_MAX = 32768,
    FABRIC_HOST_NICS_MAX = 32,
    FABRIC_SWITCHES_MAX = 65536,
    FABRIC_LINKS_MAX = 1 << 19,
    FABRIC_NONE = -1,
};

/* Of a link whose latency is not given. */
#define FABRIC_LATENCY_NS 5000

typedef struct fabric_host {
    char name[FABRIC_NAME_MAX];
    int first_nic, nic_count;
} fabric_host;

typedef struct fabric_nic {
    char name[FABRIC_NIC_NAME_MAX];
    char address[FABRIC_ADDRESS_MAX]; /* as inet_ntop writes it; empty if none was given */
    int host;
    int link;    /* or FABRIC_NONE, if nothing is plugged in */
    int network; /* likewise */
} fabric_nic;

typedef struct fabric_switch {
    char name[FABRIC_NAME_MAX];
    int network; /* FABRIC_NONE if no NIC reaches it */
} fabric_switch;

/* One of the two is FABRIC_NONE. */
typedef struct link_end {
    int nic, hub; /* a hub is a switch */
} link_end;

/* Full duplex. Its two directions are arcs: arc 2 * link + i leaves ends[i]. */
typedef struct fabric_link {
    link_end ends[2];
    double rate_bps;
    int64_t latency_ns;
} fabric_link;

/* NICs that reach each other without a host between them: a cable, or switches that are linked. */
typedef struct fabric_network {
    const int *nics; /* rising */
    int nic_count;
    int switch_count; /* 0 for a cable */
} fabric_network;

typedef struct fabric_aggregator {
    char name[FABRIC_NAME_MAX];
    char address[FABRIC_ADDRESS_MAX];
    int host, hub; /* where it is; one of the two is FABRIC_NONE */
} fabric_aggregator;

typedef struct fabric {
    fabric_host *hosts;
    fabric_nic *nics;
    fabric_switch *switches;
    fabric_link *links;
    fabric_aggregator *aggregators;
    fabric_network *networks; /* by their first NICs; fabric_finish works them out */
    int host_count, nic_count, switch_count, link_count, aggregator_count, network_count;

    struct fabric_index *index; /* for fabric.c alone */
} fabric;

/* ---- Building ----
 *
 * Each addition goes to the end of its array. They refuse a bad or repeated name or address, a NIC
 * with two links, a link from a host or switch to itself, a bad rate, and more than the limits. */

plait_status fabric_create(fabric **out, fault *why);
void fabric_free(fabric *self);

plait_status fabric_add_host(fabric *self, const char *name, fault *why);
/* To the latest host. The address may be empty. */
plait_status fabric_add_nic(fabric *self, const char *name, const char *address, fault *why);
plait_status fabric_add_switch(fabric *self, const char *name, fault *why);
plait_status fabric_add_link(fabric *self, fabric_link added, fault *why);
plait_status fabric_add_aggregator(fabric *self, fabric_aggregator added, fault *why);

/* Refuses a fabric with no host, or in which some hosts cannot reach the others even through
 * hosts, and names them. */
plait_status fabric_finish(fabric *self, fault *why);

/* A finished copy without the links, hosts and switches whose flags are set. Any of the three
 * arrays may be NULL. What is left keeps its order, so numbers close up. NICs stay with their
 * hosts, unplugged if their links go. */
plait_status fabric_without(const fabric *self, const bool *links, const bool *hosts,
                            const bool *switches, fabric **out, fault *why);

/* ---- Finding; FABRIC_NONE if there is none ---- */

int fabric_find_host(const fabric *self, const char *name);
int fabric_find_switch(const fabric *self, const char *name);
/* The NIC with this address, in any of its spellings. */
int fabric_find_address(const fabric *self, const char *address);

/* A host that an aggregator sits at trains nothing. */
bool fabric_host_trains(const fabric *self, int host);

/* A link as people name it: by a NIC, "h0/eth1", or by both ends, "leaf0-spine1", "h0/eth0-tor" or
 * "h0-h1". The error says what does not exist, or that several links fit. */
plait_status fabric_parse_link(const fabric *self, const char *text, int *link, fault *why);

/* ---- Describing. A text lives until the end of the enclosing block. ---- */

/* "h0/eth0" or "tor". */
const char *link_end_text_in(const fabric *self, link_end end, char *buffer, size_t size);
#define link_end_text(self, end) link_end_text_in(self, end, (char[96]){0}, 96)

/* Covers the graph, rates and latencies, and not names or addresses. */
uint64_t fabric_digest(const fabric *self);

/* On its host's own list, from 0. */
static inline int nic_place(const fabric *self, int nic)
{
    return nic - self->hosts[self->nics[nic].host].first_nic;
}

static inline link_end nic_end(int nic)
{
    return (link_end){.nic = nic, .hub = FABRIC_NONE};
}

static inline link_end hub_end(int hub)
{
    return (link_end){.nic = FABRIC_NONE, .hub = hub};
}

/* Where an arc leaves, and where it arrives. */
static inline link_end arc_tail(const fabric *self, int arc)
{
    return self->links[arc / 2].ends[arc % 2];
}

static inline link_end arc_head(const fabric *self, int arc)
{
    return arc_tail(self, arc ^ 1);
}

static inline double arc_rate_bps(const fabric *self, int arc)
{
    return self->links[arc / 2].rate_bps;
}

/* The arc on which a NIC that is plugged in sends. It receives on that arc ^ 1. */
static inline int nic_arc(const fabric *self, int nic)
{
    int link = self->nics[nic].link;

    return 2 * link + (self->links[link].ends[1].nic == nic);
}

#endif
