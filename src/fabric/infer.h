/* A fabric from what hosts have found out: their NICs, which of these answer each other, and how
 * fast they are. Pure functions. The caller owns the struct, and ends it with findings_clear. */
#ifndef PLAIT_FABRIC_INFER_H
#define PLAIT_FABRIC_INFER_H

#include "fabric/fabric.h"

/* A link that is so many times slower than need be adds little, and delays small messages. */
#define INFER_SLOW_FACTOR 8

typedef struct found_nic {
    char name[FABRIC_NIC_NAME_MAX];
    char address[FABRIC_ADDRESS_MAX];
    int host;
    int network;     /* named by one of its NICs; or FABRIC_NONE */
    double rate_bps; /* 0 while it is unknown */
} found_nic;

typedef struct findings {
    const char **host_names; /* lent; any text, and not always unique */
    found_nic *nics;         /* in the order of their hosts */
    int host_count, nic_count;
    int *scratch;
    struct ranked_nic *ranking;
} findings;

/* Two NICs, or two hosts, and whether each has answered the other. */
typedef struct pairing {
    int a, b;
    bool answered;
} pairing;

/* The caller fills in the names and the NICs. */
plait_status findings_start(int host_count, int nic_count, findings *out, fault *why);
void findings_clear(findings *self);

/* NICs that answer each other, also by way of third ones, are a network. Where two of a network do
 * not, the one that is silent more often is left out of it. */
void infer_networks(findings *self, const pairing *nics, int count);

/* Gives the number of islands that the networks and some further pairs of hosts leave. Writes for
 * each host the first of its island. */
int infer_islands(findings *self, const pairing *hosts, int count, int *islands);

/* The slowest link of a widest spanning tree; 0 if the NICs of known rate connect not all hosts. */
double infer_enough_bps(findings *self);

/* Guesses the unknown rates, makes those that nearly agree equal, and rounds to three digits. */
void infer_rates(findings *self);

/* Takes the slow NICs out of their networks; they keep their rates. */
void infer_leave_out_slow(findings *self);

/* Hosts and NICs keep their numbers, and get names that a file may hold. A network of two NICs is
 * a cable, and a larger one a switch. */
plait_status infer_fabric(findings *self, fabric **out, fault *why);

#endif
