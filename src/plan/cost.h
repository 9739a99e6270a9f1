/* The cost model. An algorithm describes itself as phases, and this prices them, in seconds.
 *
 * Ranks must reach the same choice, so costs use only + - * / and comparisons. */
#ifndef PLAIT_PLAN_COST_H
#define PLAIT_PLAN_COST_H

#include "plan/placement.h"

/* Near is within a host, and far is between hosts. Messages are counted in the busier direction. */
typedef struct phase {
    double message_bytes;
    double near_hops, far_hops;         /* messages in a row, each waiting for the last */
    double near_messages, far_messages; /* of the busiest rank */
    double nic_messages;                /* through the busiest host's NIC */
    double operands;                    /* that its reduces read and write, each a message long */
    double idle;                        /* 1 - the mean rank's work / the busiest's */
    bool relayed;                       /* each hop waits for a chunk to cross the one before */
    bool one_way;                       /* the busiest rank only sends, or only receives */
    bool incast;                        /* several hosts send to one at once */
} phase;

enum {
    PAIR_OPERANDS = 3
}; /* a reduce of two sources */

double cost_of(const census *group, phase work);

/* ---- On a known fabric, where only the links and each message's overhead count ---- */

double cost_near_hop_s(void);
/* What keeps a sender from its next message. */
double cost_far_message_s(void);
/* Of a hop whose links have this latency, and of a whole way. */
double cost_far_hop_s(double links_s);
double cost_way_s(way taken);

void cost_set_pace(const census *group, collective kind, profile *plan);
double cost_on_fabric(const profile *plan, double block_bytes);

/* ---- Phases ---- */

/* The phases that several algorithms have. `sums` says that what arrives is reduced. */

/* One rank sends a message to each of the others, or has one from each. */
phase phase_star(const census *group, double message_bytes, bool sums);
/* Every rank sends a message to every other. */
phase phase_exchange(const census *group, double message_bytes, bool sums);
/* Every rank has one partner, at this distance in the order of hosts. */
phase phase_pairs(const census *group, int distance, double message_bytes, bool sums);

#endif
