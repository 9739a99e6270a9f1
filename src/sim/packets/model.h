/* The parts of the simulated network, which the files of this folder share. */
#ifndef PLAIT_SIM_PACKETS_MODEL_H
#define PLAIT_SIM_PACKETS_MODEL_H

#include "base/list.h"
#include "engine/spray.h"
#include "sim/packets/net.h"
#include "sim/packets/wheel.h"

enum {
    WIRE_BYTES = PAYLOAD_BYTES + OVERHEAD_BYTES,
    PATHS_MAX = 64, /* all that a fat-tree of 1,024 hosts has */
    CHANNEL_BUCKETS = 1 << 16,
};

typedef struct port port;
typedef struct flow flow;

/* It returns to its sender as its own acknowledgement. */
typedef struct packet {
    struct packet *next;
    flow *of;
    port **at; /* in its path: the port that it waits at, or has last left by */
    uint64_t offset;
    uint64_t acked; /* on the way back: all below it have arrived */
    int64_t sent_ns;
    uint32_t attempt; /* how often its flow had gone back */
    uint16_t bytes;
    uint8_t path, level;
    bool marked, refused;
} packet;

/* One class's share of a port. */
typedef struct queue {
    port *of;
    packet *first, *last; /* at a switch */
    size_t queued_bytes;
    size_t stored_bytes; /* that have crossed the link, and wait in the switch at its far end */
    bool pause_asked, paused;
    int64_t paused_since_ns;
    list flows; /* at a NIC: those that may send */
} queue;

/* An arc, with what waits to cross it. */
struct port {
    net *home;
    double byte_ns, carry_ns; /* the carry is what whole nanoseconds have left over */
    int64_t latency_ns, free_ns;
    bool at_nic, will_serve;
    queue queues[PRIORITY_COUNT];
};

/* A NIC's buffer for what comes out of order. */
typedef struct inbox {
    size_t held_bytes[PRIORITY_COUNT];
    size_t granted_bytes;
    int bulk_flows; /* that have several paths */
} inbox;

/* DCQCN's state of a flow. */
typedef struct throttle {
    double line_bps, rate_bps, target_bps, alpha;
    int64_t cut_ns; /* of the latest cut */
    int64_t rises;  /* since then */
    bool ever_cut;
} throttle;

/* A message on its way. */
typedef struct letter {
    struct letter *next;
    net *home;
    uint64_t end; /* in its flow's bytes */
    int64_t posted_ns;
    message body;
} letter;

/* A path, and what DFS has heard of it. */
typedef struct lead {
    port **ports;      /* they end with NULL */
    int64_t return_ns; /* of an acknowledgement */
    int64_t trip_ns;   /* there and back, when it is idle */
    double wait_ns;    /* in queues, smoothed */
    int64_t heard_ns;
} lead;

/* A stream of bytes from one NIC to another. */
struct flow {
    net *home;
    priority level;
    int path_count;
    lead *paths;
    gauge *gauges;

    /* The sender. */
    list link;
    port *out;
    stream bytes;
    uint64_t posted, ever_sent;
    size_t flight_max_bytes; /* DFS's brake on a latency flow; 0 while it is off */
    uint32_t attempt;
    int64_t sent_ns, due_ns;
    int64_t timeout_ns, progress_ns;
    int backoffs;
    bool sleeps, timed;
    throttle pace;

    /* The receiver. */
    inbox *in;
    uint64_t expected;
    packet *held, *last_held; /* by offset */
    flow *onward;             /* from a relay */
    letter *letters, *last_letter;
};

/* The flows that carry one rank's messages to another, one for each hop. */
typedef struct channel {
    struct channel *next;
    uint64_t key;
    flow *first, *last;
} channel;

typedef struct ledger {
    tally counts;
    int64_t measured_bytes, last_ns;
    int64_t *times_ns;
    size_t time_capacity;
} ledger;

struct net {
    const rehearsal *job;
    packet_rules rules;
    listener told;
    wheel future;
    dice luck;
    fault trouble;

    port *ports;            /* by arc */
    inbox *inboxes;         /* by NIC */
    int64_t *inner_free_ns; /* by rank */
    channel **channels;
    int expected_flows;
    int64_t letter_count, packet_count;

    int64_t until_ns, end_ns;
    ledger ledgers[PRIORITY_COUNT];

    struct slab *slabs;
    size_t slab_bytes;
    packet *spare_packets;
    letter *spare_letters;
};

static inline tally *tally_of(net *self, priority level)
{
    return &self->ledgers[level].counts;
}

/* ---- memory.c ---- */
packet *packet_take(net *home); /* NULL after a fault */
void packet_give(net *home, packet *done);
void memory_clear(net *home);

/* ---- port.c ---- */
void port_open(port *self, net *home, int arc);
/* Something may be ready to leave by it. */
void port_wake(port *self);

/* ---- pfc.c ---- */
/* A packet has crossed the link into a switch. False if there is no room for it. */
bool pfc_store(queue *crossed, size_t bytes);
void pfc_release(queue *crossed, size_t bytes);

/* ---- throttle.c ---- */
throttle throttle_open(double line_bps);
double throttle_rate_bps(throttle *self, int64_t now_ns);
void throttle_mark(throttle *self, int64_t now_ns);

/* ---- flow.c ---- */
/* NULL after a fault. */
flow *flow_open(net *home, hop taken, priority level, uint64_t key);

/* ---- sender.c ---- */
void sender_post(flow *self, size_t bytes);
/* The next packet of a NIC's queue, or NULL. */
packet *sender_next(queue *from);
void sender_hear(void *acknowledgement);

/* ---- receiver.c ---- */
void receiver_take(packet *come);
/* Of the buffer: a bulk flow's own share, or all that the latency flows have between them. */
size_t receiver_grant(flow *self);

/* ---- policy.c ---- */
/* The path for the flow's next packet, or -1 to wait for an acknowledgement. */
int policy_choose(flow *self, size_t bytes);
void policy_learn(flow *self, const packet *acknowledged);

/* ---- channel.c ---- */
void letter_deliver(void *subject);

/* ---- ledger.c ---- */
void ledger_add_bytes(net *home, priority level, size_t bytes);
void ledger_add_message(net *home, const letter *whole);

#endif
