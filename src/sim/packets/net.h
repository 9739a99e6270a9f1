/* The simulated network, as a workload sees it: messages between ranks. For one thread.
 *
 * A fault is kept, and stops the run at the next step. So the other calls return no status. */
#ifndef PLAIT_SIM_PACKETS_NET_H
#define PLAIT_SIM_PACKETS_NET_H

#include "base/hash.h"
#include "engine/frame.h"
#include "sim/packets/packets.h"

enum {
    /* RoCE's largest payload. */
    PAYLOAD_BYTES = 4096,
    /* Ethernet with its preamble and gap 38, IPv4 20, UDP 8, RoCE's header 12 and its CRC 4. */
    OVERHEAD_BYTES = 82,
    /* For a workload to pass as a way: the sender's place in its host decides. */
    WAY_OF_RANK = -1,
};

/* About 11 days. A double still holds every nanosecond of it. */
#define NET_TIME_MAX_NS 1e15

typedef struct net net;

typedef struct message {
    int from, to, way;
    priority level;
    size_t bytes; /* more than 0 */
    void *tag;    /* this and the frame are the workload's own */
    frame head;
} message;

typedef struct listener {
    void (*arrived)(void *context, const message *whole); /* it may send; NULL for nobody */
    void *context;
} listener;

/* The job must outlive it. */
plait_status net_create(const rehearsal *job, const packet_rules *rules, net **out, fault *why);
void net_free(net *self);

void net_listen(net *self, listener told);
/* Throughput is taken up to this time, and not up to the last arrival. */
void net_measure_until(net *self, int64_t until_ns);
/* Refuses a workload of so many bytes, if they are more than the rules allow. */
plait_status net_admit(const net *self, double bytes, fault *why);

/* A NIC divides its grants among the bulk flows that are connected when one first sends, or among
 * as many as it has been told to expect. */
void net_connect(net *self, const message *like);
void net_expect(net *self, int flows_per_nic);
void net_send(net *self, const message *sent);

/* Zeros, which last as long as the net. NULL after a fault. */
void *net_allocate(net *self, size_t bytes);
void net_at(net *self, int64_t at_ns, void (*happen)(void *subject), void *subject);
int64_t net_now_ns(const net *self);

/* Lets the next thing happen. False if nothing more will, or after a fault. */
bool net_step(net *self);
/* Runs to the end. It is a fault if a message is then still on its way. */
plait_status net_finish(net *self, fault *why);
void net_report(net *self, packet_report *out);

/* Seeded numbers. A workload has dice of its own, so that every policy meets the same traffic. */
typedef struct dice {
    uint64_t seed, throws;
} dice;

static inline uint64_t dice_below(dice *self, uint64_t limit)
{
    return hash_add(self->seed, self->throws++) % limit;
}

/* From 0 up to 1. */
static inline double dice_share(dice *self)
{
    return (double)dice_below(self, UINT64_C(1) << 53) * 0x1p-53;
}

#endif
