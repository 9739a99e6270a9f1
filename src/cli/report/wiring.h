/* A job's hosts, switches and links, with what its ranks have seen of each. Pure functions.
 *
 * It follows the job's fabric, and has its numbers. Where there is none, each subnet stands for a
 * switch. The caller owns the struct, whose texts are the story's. */
#ifndef PLAIT_CLI_REPORT_WIRING_H
#define PLAIT_CLI_REPORT_WIRING_H

#include "cli/report/story.h"

/* A host or a switch. */
typedef struct junction {
    const char *name;
    int rank_count; /* that have left traces */
} junction;

/* One end of a link. At a switch, it has only its place. */
typedef struct plug {
    int place;
    const char *nic; /* NULL at a switch */
    int mtu;         /* 0 if unknown */
    bool is_traced;
    double sent_bytes, received_bytes, paced_bytes, busy_us;
    const nic_use *chief; /* of the rank that has sent the most there */
} plug;

typedef struct wire {
    plug ends[2];    /* a NIC comes first */
    int network;     /* FABRIC_NONE if no NIC reaches it */
    double rate_bps; /* that plans assume; 0 if unknown */
} wire;

typedef struct wiring {
    junction *places; /* the hosts, and then the switches */
    wire *wires;
    int host_count, place_count, wire_count;
    int *hosts_of; /* by witness; FABRIC_NONE if the fabric does not know its host */
    table wires_by_nic;
} wiring;

plait_status wiring_derive(const story *told, wiring *out, fault *why);
void wiring_clear(wiring *self);

/* FABRIC_NONE if the rank has left no trace, or the fabric does not know its host. */
int wiring_host_of(const wiring *self, const story *told, int rank);
/* The link at which a partner received what went through this one, or FABRIC_NONE. */
int wiring_far_wire(const wiring *self, const story *told, int near, const partner *far);

/* "h0/eth1" or "tor"; and for a link "h0/eth1 - tor". They live until the end of the block. */
enum {
    WIRE_TEXT_BYTES = 2 * (NAME_BYTES + WORD_BYTES) + 4
};
const char *plug_text_in(const wiring *self, const plug *end, char *buffer);
#define plug_text(self, end) plug_text_in(self, end, (char[WIRE_TEXT_BYTES]){0})
const char *wire_text_in(const wiring *self, int link, char *buffer);
#define wire_text(self, link) wire_text_in(self, link, (char[WIRE_TEXT_BYTES]){0})

static inline bool wire_is_cable(const wire *self)
{
    return self->ends[1].nic;
}

#endif
