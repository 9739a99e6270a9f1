/* What this rank has moved through each of its host's NICs. It follows the network's one-thread
 * rule. */
#ifndef PLAIT_RECORD_PORTS_H
#define PLAIT_RECORD_PORTS_H

#include "io/join/card.h"
#include "io/network.h"
#include "io/path.h"
#include "record/flows.h"
#include "record/trace.h"

/* Of frames, without the headers of TCP. The last two are parts of what was sent. */
typedef struct port_bytes {
    uint64_t sent, received, relayed, pooled;
} port_bytes;

typedef struct port {
    const char *name;
    int nic, link; /* in the fabric, or FABRIC_NONE */
    port_bytes bytes, sampled;
    uint64_t relayed_in_bytes;
    uint64_t failover_count;
    flow_sample loaded; /* the sum of each interval's best */
    bool was_busy;      /* in the latest interval */
} port;

/* The caller owns it. The last port stands for all NICs that the rank has not published. */
typedef struct ports {
    const job *members;
    network *net;
    port all[CARD_ADDRESSES_MAX + 1];
    int count;
    list meters;
    flow_sample *flows; /* with room for all of those */
    size_t meter_count, flow_capacity;
    int64_t sampled_ns;
} ports;

void ports_open(ports *self, const job *members, network *net, int64_t now_ns);
void ports_close(ports *self);

/* The link of one of this rank's addresses, or FABRIC_NONE. */
int ports_find_link(const ports *self, const address *own);
/* The port of an open stream, or NULL. */
port *ports_find(ports *self, const path *stream);
/* A stream has opened, or is about to be closed. Without memory it goes uncounted. */
void ports_see(ports *self, const path *stream, bool is_open, bool is_pooled);

/* Brings the bytes up to date, with no system call. */
void ports_count(ports *self);
/* Ends an interval, and writes it to the trace unless that is NULL. */
void ports_sample(ports *self, trace *file, int first_track, int64_t now_ns);

/* Whether it is not of the fabric, and has moved nothing. */
bool port_is_unused(const port *self);
/* 0 if the port has had no load to tell by. */
uint64_t port_rate_bps(const port *self);
/* 0 without a fabric. */
uint64_t port_fabric_bps(const ports *owner, const port *self);

#endif
