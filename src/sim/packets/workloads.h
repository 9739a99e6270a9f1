/* The workloads. Each runs the net until its traffic has arrived. */
#ifndef PLAIT_SIM_PACKETS_WORKLOADS_H
#define PLAIT_SIM_PACKETS_WORKLOADS_H

#include "sim/packets/net.h"

typedef struct venue {
    net *over;
    const rehearsal *job; /* its hosts have equally many ranks, which are numbered in a row */
    const workload *load;
    int ranks_per_host;
    dice luck;
} venue;

plait_status collective_play(venue *at, fault *why);
plait_status moe_play(venue *at, fault *why);
plait_status permutation_play(venue *at, fault *why);
plait_status incast_play(venue *at, fault *why);

/* All ranks, with the hosts in an order drawn by lot. It lasts as the net does; or is NULL. */
int *venue_shuffle(venue *at);
/* Fills the items with the numbers below the count, in an order drawn by lot. */
void dice_shuffle(dice *luck, int *items, int count);

#endif
