/* The controller's records, and what follows from one alone.
 *
 * The controller owns the sites, the accounts and the callers. An account owns its teams and its
 * leases, and a lease its bookings. A worker is part of its caller. */
#ifndef PLAIT_POOL_CONTROLLER_RECORDS_H
#define PLAIT_POOL_CONTROLLER_RECORDS_H

#include "pool/controller.h"

enum {
    SHUNS_MAX = 2 * STRANDS_MAX, /* a team can give up two whole leases' roots */
};

typedef struct account account;
typedef struct caller caller;
typedef struct lease lease;
typedef struct site site;
typedef struct team team;

/* What bookings take of a stock. */
typedef struct load {
    size_t bytes, bookings, lanes;
} load;

/* One of the fabric's aggregators. */
struct site {
    caller *keeper; /* the cord that has enrolled, or NULL */
    uint32_t holdings_due;
    uint32_t enrolment_count;
    char address[FABRIC_ADDRESS_MAX];
    stock has; /* zeros while it has no keeper */
    list bookings;
    load booked, promised; /* the latter is what will be booked when all moves are over */
    uint64_t summed_bytes;
};

/* A tenant's record. One more stands for the operator: it has the cords of aggregators, and the
 * leases of tenants that are no longer known. */
struct account {
    const tenant *terms;
    uint32_t fingerprint;
    list teams, leases;
    int team_count, bid_count;
    int cord_count, cords_reserved, inquiry_count;
    size_t booked_bytes, promised_bytes;
    bool has_news;       /* for the allocator */
    int64_t news_ns;     /* when that has stopped trickling in */
    int64_t rested_ns;   /* when its news may next cause an allocation */
    int64_t unsure_ns;   /* until then it may hold memory that is not on the books */
    int64_t answered_ns; /* when it may next have a status */
    int64_t logged_ns;   /* when it may next cause a line in the log */
    uint64_t unlogged_count;
    uint64_t summed_bytes, offer_count, recall_count, break_count, refusal_count;
};

typedef enum caller_state {
    CALLER_NEW,     /* it has yet to say what it wants */
    CALLER_WAITING, /* for a place that another cord holds, or for its turn to have a status */
    CALLER_SERVED,
    CALLER_REFUSED, /* it has been told why, and is not listened to */
} caller_state;

typedef struct worker {
    team *among;
    list link;
    uint64_t team_id, lease; /* as it last said */
    uint32_t index, count;
    int host;
    bool is_busy;
    uint32_t unreached;
    uint64_t offered;  /* its last lease, whose end it is told with its team */
    uint64_t recalled; /* the last other lease that it came with */
} worker;

typedef struct inquiry {
    status_form form;
    char *text;
    size_t size, room, sent;
    parcel out;
    bool is_out, is_over;
} inquiry;

struct caller {
    cord line;
    controller *home;
    account *owner;
    cord_purpose purpose;
    caller_state state;
    list link; /* in the controller's lobby, while it has a deadline */
    int64_t deadline_ns;
    int64_t heard_ns; /* when its next letter is allowed */
    union {
        worker job;
        inquiry status;
        struct {
            site *place;
            enrolment terms;
        } aggregator;
    };
};

typedef struct shun {
    int aggregator;
    uint32_t enrolment_count; /* one that has enrolled again gets a new chance */
    int strike_count;
    bool is_on;
    int64_t until_ns;
} shun;

/* Where a booking was, for a worker that names it after its end. */
typedef struct landmark {
    uint32_t booking;
    int aggregator;
} landmark;

struct team {
    account *owner;
    list link, queue_link; /* in its account, and in the order of coming */
    uint64_t id;
    list workers; /* by index */
    uint32_t worker_count, present_count, busy_count;
    uint8_t seats[WORKERS_MAX / 8]; /* a bit for each worker that is present */

    bool is_bidding, has_portion;
    portion due;
    lease *held; /* never a cancelled one */
    landmark *landmarks;
    int landmark_count;
    uint64_t summed_bytes;

    shun shuns[SHUNS_MAX];
    int shun_count, break_count, stall_count;
    int64_t rested_ns;  /* after leases that broke: it gets no new one before */
    int64_t benched_ns; /* it does not bid before */
    int64_t barren_ns;  /* for how long it has been busy with a lease, and summed nothing */
    int64_t swept_ns;
    bool should_sum; /* since then */
};

typedef enum booking_state {
    BOOKING_PLANNED, /* a leaf that waits for its root */
    BOOKING_ASKED,
    BOOKING_HELD,
    BOOKING_CANCELLED,
    BOOKING_STRANDED, /* its aggregator is lost, but may still hold it */
} booking_state;

typedef struct seat {
    const struct booking *at;
    uint32_t lane;
} seat;

typedef struct booking {
    lease *of;
    site *at;
    list lease_link, site_link;
    booking_state state;
    int64_t deadline_ns; /* of a cancelled or stranded one */
    uint32_t id, fan_in, slots, chunk_bytes;
    bool is_leaf;
    seat above; /* of a leaf, until it is asked for */
    uint64_t summed_bytes;
    bool is_matched; /* scratch, for comparing with a portion */
} booking;

typedef enum lease_state {
    LEASE_FOUND, /* an aggregator has told of it, and its team has yet to vouch for it */
    LEASE_BOOKING,
    LEASE_OFFERED,
    LEASE_RECALLED,
    LEASE_CANCELLED, /* it lasts until its bookings have ended */
} lease_state;

/* How a lease compares with its team's portion. */
typedef enum likeness {
    LIKENESS_UNKNOWN,
    LIKENESS_WITHIN,
    LIKENESS_JUST_OVER, /* it may stay unless another team needs the difference */
    LIKENESS_NONE,
} likeness;

struct lease {
    account *owner;
    team *holder; /* or NULL */
    uint64_t team_id;
    list link, bookings;
    lease_state state;
    likeness fit;
    bool is_doomed; /* scratch: it is to be recalled when it is old enough */
    int64_t born_ns, deadline_ns;
    offer terms; /* with no berths; a found lease has no strands until it is seen to fit */
    seat *seats; /* by strand and worker, until it is offered */
};

static inline bool site_is_ready(const site *self)
{
    return self->keeper && !self->holdings_due;
}

static inline caller *worker_caller(const worker *self)
{
    return OWNER_OF(self, caller, job);
}

static inline load load_of(uint32_t fan_in, uint32_t slots, uint32_t chunk_bytes, bool is_leaf)
{
    return (load){booking_bytes(fan_in, slots, chunk_bytes), 1, (size_t)fan_in + is_leaf};
}

static inline load booking_load(const booking *self)
{
    return load_of(self->fan_in, self->slots, self->chunk_bytes, self->is_leaf);
}

static inline load knot_load(const grant *strand, int knot_index)
{
    return load_of((uint32_t)strand->knots[knot_index].fan_in, strand->slots, strand->chunk_bytes,
                   knot_index > 0);
}

static inline load load_plus(load a, load b)
{
    return (load){a.bytes + b.bytes, a.bookings + b.bookings, a.lanes + b.lanes};
}

static inline load load_minus(load a, load b)
{
    return (load){a.bytes - b.bytes, a.bookings - b.bookings, a.lanes - b.lanes};
}

static inline berth seat_berth(seat place)
{
    berth out = {.booking = place.at->id, .lane = place.lane};

    memcpy(out.address, place.at->at->address, sizeof out.address);
    return out;
}

static inline size_t lease_bytes(const lease *self)
{
    size_t bytes = 0;

    list_each (each, &self->bookings, booking, lease_link)
        bytes += booking_load(each).bytes;
    return bytes;
}

static inline double lease_rate_bps(const lease *self)
{
    double rate_bps = 0;

    for (uint32_t i = 0; i < self->terms.strand_count; i++)
        rate_bps += (double)self->terms.strands[i].rate_bps;
    return rate_bps;
}

#endif
