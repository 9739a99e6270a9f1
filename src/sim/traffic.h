/* Frames crossing a fabric's links in virtual time, as TCP would carry them. For one thread.
 *
 * A stream is one direction of a connection, and has a leg for each hop of its way. A NIC serves
 * its legs in turn, a piece at a time. Further on, each link is a queue. A leg has only so
 * much under way, so one that meets a full link leaves its NIC to the others. Nothing is lost. */
#ifndef PLAIT_SIM_TRAFFIC_H
#define PLAIT_SIM_TRAFFIC_H

#include "engine/frame.h"
#include "fabric/routes.h"

typedef struct traffic traffic;

typedef struct traffic_rules {
    const fabric *graph;
    routes *ways;
    const int *sites; /* by rank */
    int size;
    double sent_bytes; /* about how many will be, in all */
    int peers_per_rank;
    /* What an idle link of that rate passes at once, if a token bucket limits it; or NULL. */
    double (*burst_bytes)(double rate_bps);

    /* A frame has come whole. It may send. */
    void (*deliver)(void *context, int from, int to, const frame *head);
    void *context;
} traffic_rules;

plait_status traffic_create(const traffic_rules *rules, traffic **out, fault *why);
void traffic_free(traffic *self);

void traffic_send(traffic *self, int from, int to, int way_index, const frame *head);

/* Lets the next thing happen. False if nothing more will, or if memory has run out. */
bool traffic_step(traffic *self);
bool traffic_is_starved(const traffic *self);
int64_t traffic_now_ns(const traffic *self);

/* What has crossed an arc so far, with the headers of frames and packets. */
double traffic_arc_bytes(const traffic *self, int arc);

#endif
