/* The ways from one host of a fabric to another.
 *
 * A sender chooses only NICs and relays; between two NICs the switches choose. All ranks find the
 * same ways, whatever they have asked before. Answers are worked out on demand and kept, so one
 * thread at a time may use a set of routes. The fabric must outlive it. */
#ifndef PLAIT_FABRIC_ROUTES_H
#define PLAIT_FABRIC_ROUTES_H

#include "fabric/fabric.h"

enum {
    WAYS_MAX = 16,
    RELAYED_WAYS_MAX = 4,
};

typedef struct routes routes;

/* From a NIC to another host's NIC on the same network. */
typedef struct hop {
    int from, to;
} hop;

typedef struct way {
    const hop *hops; /* valid until the next routes_way or routes_detour */
    int hop_count;   /* each host between two hops relays */
    double rate_bps; /* of one flow, on the worst path through switches, if nothing else is sent */
    int64_t latency_ns;
} way;

/* The others cannot fail: where they cannot keep an answer, they work it out again. */
plait_status routes_create(const fabric *graph, routes **out, fault *why);
void routes_free(routes *self);

/* Two hosts that share networks have a way for each pair of NICs there: on each network the i-th
 * fastest NIC of one goes with the i-th of the other, and the host with fewer starts over. Other
 * hosts have up to four ways through relays, each of the fewest hops, which share few links. Each
 * is there only because the ways together carry more with it.
 *
 * Way i from b to a is way i from a to b, backwards. Way 0 is a widest one. Among equals it varies
 * with the pair, so that the traffic of many pairs spreads over the links. */
int routes_count(routes *self, int from_host, int to_host);
way routes_way(routes *self, int from_host, int to_host, int index);

/* A flag for each host, and one for each NIC. */
typedef struct obstacles {
    const bool *hosts, *nics;
} obstacles;

/* A way of the fewest hops through none of the obstacles; false if there is none. */
bool routes_detour(routes *self, int from_host, int to_host, const obstacles *avoided, way *out);

/* Whether some two hosts share no network. */
bool routes_need_relays(routes *self);

/* Visits each arc that a hop loads, once, with its share of the hop's traffic. Switches divide it
 * evenly among their next links on shortest paths. A visitor must not use the routes. */
typedef void (*arc_visitor)(void *context, int arc, double share);
void routes_spread(routes *self, hop taken, arc_visitor visit, void *context);

/* Visits in order the arcs of the one such path onto which a flow hashes, each with share 1. */
void routes_trace(routes *self, hop taken, uint64_t flow, arc_visitor visit, void *context);

#endif
