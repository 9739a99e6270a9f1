/* What the pool's parties tell each other, and its form on a cord. Pure functions.
 *
 * A team is a group of a job, with a worker on each of its hosts. The controller gives it a lease:
 * some strands, each a tree of aggregators that sums a share of every call. A booking is what one
 * aggregator holds for one strand: slots, each with a lane for every child and one for the sum.
 *
 * A reader returns NULL, or what is wrong with the letter, having checked all limits given here. */
#ifndef PLAIT_POOL_LETTERS_H
#define PLAIT_POOL_LETTERS_H

#include "fabric/fabric.h"
#include "pool/cord.h"
#include "pool/keys.h"

enum {
    /* Two workers each send their buffer once, with an aggregator or without. */
    WORKERS_TO_GAIN = 3,
    WORKERS_MAX = 4096,
    STRANDS_MAX = 8,
    FAN_IN_MAX = 256,
    SLOTS_MAX = 256,
    CHUNK_BYTES_MIN = 512,
    CHUNK_BYTES_STEP = 64, /* a chunk's size is a multiple of it */
    ASK_ADDRESSES_MAX = 32,
    REASON_MAX = 240, /* with the final zero */
};

typedef enum subject {
    SUBJECT_ASK,      /* worker to controller, first and whenever any of it changes */
    SUBJECT_OFFER,    /* controller to worker; it replaces any lease that the worker has */
    SUBJECT_RECALL,   /* a notice of a lease, which the worker gives up between two calls */
    SUBJECT_REFUSAL,  /* a notice to a worker or an aggregator, who is to hang up; its id is 0 */
    SUBJECT_ENROL,    /* aggregator to controller, first */
    SUBJECT_ENROLLED, /* controller to aggregator; a notice with its name in the fabric */
    SUBJECT_BOOK,     /* controller to aggregator */
    SUBJECT_HOLDING,  /* answers that, and follows an enrolment for each booking; with no keys */
    SUBJECT_CANCEL,   /* controller to aggregator; a notice of a booking */
    SUBJECT_ENDED,    /* aggregator to controller; a notice of a booking that is gone, or refused */
    SUBJECT_USE,      /* aggregator to controller, each second for each booking that has summed */
    SUBJECT_INQUIRY,  /* a notice that asks for the status, in the form that its id gives */
} subject;

typedef struct ask {
    uint64_t team;
    uint32_t worker, worker_count; /* 2 to WORKERS_MAX */
    bool is_busy;                  /* the team has made calls of late */
    uint64_t lease;                /* that this worker holds, or 0 */
    uint32_t unreached;            /* a booking of its last lease that did not serve it, or 0 */
    uint32_t address_count;
    char addresses[ASK_ADDRESSES_MAX][FABRIC_ADDRESS_MAX]; /* of its host */
} ask;

/* Where a worker, or a leaf of a stack, sends its chunks. */
typedef struct berth {
    char address[FABRIC_ADDRESS_MAX]; /* a literal with a port */
    uint32_t booking;                 /* never 0 */
    uint32_t lane;
} berth;

typedef struct strand_terms {
    berth place; /* all else is the same for all workers */
    uint32_t slots, chunk_bytes;
    uint64_t rate_bps; /* at which it takes each worker's data; not 0 */
} strand_terms;

typedef struct offer {
    uint64_t lease; /* drawn at random, and never 0 */
    salt seasoning;
    /* The rate of an all-reduce on host trees, in bits of one worker's buffer: beside the strands
     * at their rates, and without them. */
    uint64_t beside_bps, alone_bps;
    uint64_t hold_ns; /* the longest time from sending a chunk to having its sum */
    bool is_stacked;  /* some strand has more than one aggregator */
    uint32_t strand_count;
    strand_terms strands[STRANDS_MAX];
} offer;

typedef struct enrolment {
    char name[FABRIC_NAME_MAX];       /* in the fabric; or empty, if the address is to tell */
    char address[FABRIC_ADDRESS_MAX]; /* on which it listens */
    uint64_t memory_bytes;
    uint64_t intake_bps;
    uint32_t bookings_max, lanes_max; /* lanes: of all bookings, with those to parents */
    uint32_t holding_count;           /* of the letters that follow */
} enrolment;

typedef struct booking_terms {
    uint32_t booking; /* never 0 */
    uint64_t lease, team;
    char tenant[FABRIC_NAME_MAX];
    uint32_t fan_in; /* 1 to FAN_IN_MAX */
    uint32_t slots, chunk_bytes;
    berth parent; /* its booking is 0 for a root */
    salt seasoning;
    secret key, parent_key; /* under the masks of the two bookings */
} booking_terms;

static inline size_t booking_bytes(uint32_t fan_in, uint32_t slots, uint32_t chunk_bytes)
{
    return ((size_t)fan_in + 1) * slots * chunk_bytes;
}

typedef struct notice {
    uint64_t id;
    uint64_t figure; /* in a use, and in an end: the bytes of sums since the booking began */
    char reason[REASON_MAX];
} notice;

typedef enum status_form {
    STATUS_AS_TEXT,
    STATUS_AS_JSON,
} status_form;

void ask_post(cord *by, const ask *letter);
void offer_post(cord *by, const offer *letter);
void enrolment_post(cord *by, const enrolment *letter);
void booking_post(cord *by, subject about, const booking_terms *letter);
/* The reason is cut to fit, and may be NULL. */
void notice_post(cord *by, subject about, uint64_t id, uint64_t figure, const char *reason);

const char *ask_read(const void *letter, size_t bytes, ask *out);
const char *offer_read(const void *letter, size_t bytes, offer *out);
const char *enrolment_read(const void *letter, size_t bytes, enrolment *out);
const char *booking_read(const void *letter, size_t bytes, booking_terms *out);
const char *notice_read(const void *letter, size_t bytes, notice *out);

#endif
