/* What the sprayer's own files share. */
#ifndef PLAIT_IO_SPRAY_STATE_H
#define PLAIT_IO_SPRAY_STATE_H

#include "io/spray/sprayer.h"
#include "io/spray/trial.h"

enum {
    /* The budget of descriptors: so many that a rank dials, and as many that it accepts. */
    EXTRAS_MAX = 128,
    STRANDS_MAX = CONNECTIONS_MAX + EXTRA_NUMBERS,
};

/* What was delivered while there was something to deliver; the past fades. */
typedef struct pace {
    double bytes, busy_ns;
} pace;

/* A path, as the sprayer knows it. */
typedef struct strand {
    list link;
    struct flow *within;
    path *over; /* NULL while it is being dialed */
    int number;

    uint64_t delivered; /* a place in its outflow, which TCP has acknowledged */
    uint64_t bulk_seen, latency_seen;
    size_t segment_bytes;
    int64_t delay_ns, used_ns;
    pace speed;
    int strikes;
    int64_t closing_ns; /* if not 0, it takes nothing new, and is closed then */
} strand;

/* The paths to a peer over one way. The first is the way's own, and the others are extra. */
typedef struct flow {
    list link;
    struct sheaf *within;
    struct outlet *nic;
    list strands;
    int extra_count; /* that are open or being dialed, and not closing */
    bool is_direct, can_spray;
    int64_t refused_ns;

    size_t queued_bytes;
    pace speed;
    bool is_backed_up;    /* at the last measuring */
    int64_t backed_up_ns; /* for how long in this spell of its NIC's */
} flow;

/* The flows to a peer. */
typedef struct sheaf {
    list link; /* among the active ones, while it has anything to measure or send */
    int rank;
    list flows;
    uint64_t numbers; /* of extra paths, a bit each */
    bool is_fed, is_waiting;
    int64_t wide_ns; /* when it last had much data for any way */
} sheaf;

/* One of this host's NICs. */
typedef struct outlet {
    trial verdict;
    double suspect_bps; /* planned traffic is given a trial only below this */
    pace spell;
    double extra_bytes;   /* that extra paths have delivered since the last spell */
    size_t latency_bytes; /* under way */
    int bulk_flow_count;  /* that have anything under way */
} outlet;

struct sprayer {
    sprayer_setup with;
    list active;
    int64_t measured_ns, peers_ns; /* when it last measured, and the least pause after that */
    bool feeds;                    /* some active peer */
    int64_t latency_ns, bulk_ns;   /* when each class was last seen */
    bool is_restrained;            /* both are about */
    bool is_waiting, is_untidy;
    uint64_t given_count; /* of frames */

    int extras_max, dialed_count, guest_count;
    path *guests[EXTRAS_MAX]; /* extra paths on which peers send */
    spray_counts counts;
    outlet nics[FABRIC_HOST_NICS_MAX];
    sheaf *by_rank[];
};

static inline strand *flow_own(const flow *self)
{
    return list_first(&self->strands, strand, link);
}

static inline bool strand_is_open(const strand *self)
{
    return self->over && path_is_open(self->over);
}

/* TCP may sit on the acknowledgement of a last segment for 40 ms, so that one does not count. */
static inline size_t strand_queued_bytes(const strand *self)
{
    size_t bytes = self->over->out.given - self->delivered;

    return bytes > self->segment_bytes ? bytes : 0;
}

/* In bytes a nanosecond; 0 if nothing is known. */
static inline double pace_rate(pace self)
{
    return self.busy_ns > 0 ? self.bytes / self.busy_ns : 0;
}

/* Whether it has had much data for any way within the last second. */
static inline bool sheaf_is_wide(const sprayer *owner, const sheaf *self)
{
    return self->wide_ns && owner->measured_ns - self->wide_ns < SECOND_NS;
}

/* ---- measure.c ---- */
/* False if the kernel tells too little, or the path is loopback, where there is nothing to gain. */
bool strand_start(strand *self, path *over);
void sprayer_measure(sprayer *self, int64_t now_ns);

/* ---- feed.c ---- */
/* Settles whether the peer's paths are fed, and if so gives them what they should take now. */
void sheaf_feed(sprayer *owner, sheaf *self);

/* ---- extras.c ---- */
/* Opens, closes and replaces extra paths, after a measuring. */
void sprayer_tend(sprayer *self, int64_t now_ns);
/* Of an extra path that is still being dialed, or has been closed. */
void strand_free(sprayer *owner, strand *gone);

#endif
