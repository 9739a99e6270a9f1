/* The packet simulator: RDMA NICs and switches with queues, in virtual time. No I/O and no global
 * state. The same request and seed give the same answer. docs/packets.md states the model. */
#ifndef PLAIT_SIM_PACKETS_PACKETS_H
#define PLAIT_SIM_PACKETS_PACKETS_H

#include "base/units.h"
#include "sim/rehearsal.h"

#define REORDER_UNLIMITED (SIZE_MAX / 2)

enum {
    TOP_K_MAX = 16,
    SWITCH_BYTES_MIN = 16 * 1024, /* PFC resumes some packets below the limit */
};

/* The classes of traffic. Every port serves the first before the second. */
typedef enum priority {
    PRIORITY_LATENCY,
    PRIORITY_BULK,
    PRIORITY_COUNT,
} priority;

typedef enum policy {
    POLICY_HASH,
    POLICY_FLOWLET,
    POLICY_SPRAY,
    POLICY_DFS,
    POLICY_COUNT,
} policy;

typedef struct packet_rules {
    policy policies[PRIORITY_COUNT];
    int seed;
    size_t reorder_bytes; /* of a NIC, for all its flows */
    size_t reserve_bytes; /* of that, which DFS leaves to the latency class; bulk is granted the
                             rest */
    size_t switch_bytes;  /* for each input and class, besides PFC's headroom */
    bool pfc, dcqcn;
    int64_t flowlet_gap_ns;
    double inner_rate_bps; /* at which a rank sends to the others of its host */
    int64_t packets_max;   /* a run that would send more fails */
} packet_rules;

typedef enum pattern {
    PATTERN_COLLECTIVE,
    PATTERN_MOE,
    PATTERN_PERMUTATION,
    PATTERN_INCAST,
    PATTERN_COUNT,
} pattern;

typedef struct workload {
    pattern kind;
    size_t bytes;   /* that a rank sends; in moe, in one dispatch. A collective has its own */
    priority level; /* of all messages, except in moe */
    int senders;    /* of an incast; 0 for all ranks on other hosts */

    int experts, top_k, layers;
    int skew;                         /* the most popular expert's weight over the least's */
    int expert_percent, bulk_percent; /* of a host's rate, that each class offers */
} workload;

/* What one class has done between hosts. Packets are counted at each hop of a relayed way. */
typedef struct tally {
    int64_t messages, bytes;     /* that have arrived whole and in order */
    int64_t percentiles_ns[101]; /* of their times from being posted; the last is the longest */
    double throughput_bps;       /* of payload, of all flows together */
    int64_t packets, retransmissions;
    int64_t reordered;       /* packets that came before their turn */
    int64_t depth_bytes;     /* the most that one NIC has held of those */
    int64_t overflows;       /* packets for which it had no room */
    int64_t drops, timeouts; /* by switches; by senders */
    int64_t marks;
    int64_t pauses, switch_pauses; /* all; those that stopped a switch and not a NIC */
    int64_t paused_ns;             /* the sum over all ports */
} tally;

typedef struct packet_report {
    int64_t end_ns; /* when the last message arrived */
    tally classes[PRIORITY_COUNT];
} packet_report;

packet_rules packet_rules_default(void);
workload workload_default(void);

/* The rehearsal gives the fabric and the ranks, and for a collective the call. */
plait_status packets_simulate(const rehearsal *job, const workload *load, const packet_rules *rules,
                              packet_report *out, fault *why);

#endif
