/* What the engine's own files share. */
#ifndef PLAIT_ENGINE_STATE_H
#define PLAIT_ENGINE_STATE_H

#include "engine/notes.h"
#include "engine/spray.h"
#include "engine/task.h"
#include "fabric/routes.h"

enum {
    /* Frames that may be unacknowledged at once, and so the reach of the receiver's memory of
     * which it has seen. */
    SERIAL_WINDOW = 4096,
    SCOPE_BUCKETS = 256,
    /* Finished collectives whose signatures a late frame is still checked against. */
    HISTORY_LENGTH = 32,
    /* Closed scopes whose late frames are still recognised. */
    GRAVE_COUNT = 1024,
    /* What an eager frame takes from the allowance beyond its payload: room to hold its header. */
    EAGER_OVERHEAD_BYTES = 128,
};

_Static_assert(WAY_ANY == WAYS_MAX, "it is none of the fabric's ways");

typedef struct peer {
    int rank;
    fate fate;
    bool has_left; /* it is gone, but said goodbye or may have */
    bool lossless, met;
    list known, addressed; /* in the engine's lists */

    list urgent;             /* shipments that are yet to be taken, as are the queued ones */
    uint32_t queued_ways[2]; /* by is_latency, as are the queues */
    size_t overtaken_bytes;  /* of latency traffic, since bulk traffic began to wait */
    list credits_due;        /* channels */
    list flight;             /* shipments that were taken, by serial */
    uint32_t lost_count;     /* of those, the ones to be taken again */
    int heir;                /* the path that takes them, or -1 */
    bool ack_due, ping_due;
    bool has_asked; /* its latest numbered frame wants an acknowledgement */
    uint32_t next_serial, acked;
    size_t retained_bytes;

    stream bulk;
    bool is_held_back; /* by the window */
    uint32_t bulk_arrived, overtaking_bytes, stretch_count;
    list overtakers;

    uint32_t spent, refunded; /* of our allowance with the peer */
    uint32_t charged, held;   /* of its allowance with us: ever, and still */
    uint32_t freed_told;

    list arrivals;
    uint32_t arrived; /* all serials below it have */
    bool leaving;
    uint32_t goodbye_serial;

    bool heard, awaited;
    int64_t unheard_ns, silent_ns; /* while awaited; the second only since it was met */
    int64_t unpinged_ns;
    int64_t doubt_ns;  /* how long it still has to answer; 0 unless it is doubted */
    int64_t heard_ns;  /* it was last heard then, or later */
    uint64_t accusers; /* whose doubts this rank has passed on, as bits by rank */

    list queued[2][WAY_ANY + 1];
    uint64_t seen[SERIAL_WINDOW / 64];
    fault cause; /* of its being gone */
} peer;

/* What one operation has to do with one peer. */
typedef struct channel {
    operation *owner;
    peer *to;
    list due;               /* in the peer's credits_due */
    list waiting;           /* shipments that lack credit */
    uint32_t granted;       /* rounds that the peer has opened */
    bool heard;             /* so the peer has made the call */
    bool asking, has_asked; /* we, for credit */
    bool was_asked;
} channel;

/* A parcel, with what the engine needs to follow it up. */
typedef struct shipment {
    parcel outside;
    list link;
    task *owner;  /* waits for it; NULL once the payload is a copy, or if there is none */
    channel *via; /* for a chunk, while it has an owner */
    uint32_t step;
    void *copy;
    int way, path;
    uint64_t bulk_end; /* in the peer's stream, or 0 */
    bool is_latency, with_driver, lost;
} shipment;

/* A frame that came before its call. */
typedef struct held {
    list link;
    peer *from;
    frame head;
    char payload[];
} held;

typedef struct mail_count {
    uint32_t sent, admitted;
} mail_count;

struct scope {
    engine *owner;
    uint64_t id;
    list in_bucket;
    const int *members; /* NULL while only other ranks have opened it */
    int size, rank;

    list operations;            /* by sequence; the active ones come first */
    operation *first_inactive;  /* or NULL */
    uint32_t posted, activated; /* the next sequence number of each */
    uint32_t made;              /* as posted, which a failure takes back */
    list early;                 /* held frames of operations that are not active, by sequence */
    frame history[HISTORY_LENGTH];

    list messages;
    list offers, offers_out_of_turn; /* held frames */
    mail_count *mail;                /* for each member; NULL until the first message */

    int outside_count; /* of calls */
    bool is_held;
    bool lacks_member;
    int gone_count;    /* the engine's, when that was worked out */
    struct roll *roll; /* NULL until a call is about to fail */
    scope *twin;       /* the next in a ring of those that fail together */

    bool ended, spread; /* spread: the other ranks are to know of the failure */
    bool is_deserted;
    fault failure;
};

typedef struct grave {
    uint64_t id;
    uint32_t sequence; /* of the first collective that did not finish there */
} grave;

struct engine {
    int rank, size;
    int known_size; /* ranks from here on may have joined, but are in none of this rank's groups */
    engine_driver driver;
    engine_limits limits;
    size_t eager_max;
    bins memory;

    peer **peers; /* NULL until first needed */
    list known_peers, addressed_peers;
    uint8_t *exclusions; /* by rank */
    int gone_count, doubted_count;
    bool recheck;      /* some task may need a peer that is gone */
    bool has_lost_any; /* since the lookouts last looked */
    bool leaving, is_accused;

    listener listeners[TOPIC_COUNT];
    list notes; /* held frames */
    list chores, lookouts, alarms;

    list watched; /* messages, and active operations */
    list busy;    /* runs with local work */
    size_t scratch_bytes;
    int active_count;
    size_t most_overtaking_bytes;
    int64_t now_ns;
    int64_t watched_ns; /* when the tasks were last looked over */

    list buckets[SCOPE_BUCKETS];
    grave graves[2][GRAVE_COUNT]; /* by is_fleeting */
    size_t burial_counts[2];
};

static inline void engine_copy(engine *self, void *to, const void *from, size_t bytes)
{
    if (bytes)
        self->driver.copy(self->driver.context, to, from, bytes, false);
}

/* Memory that only the driver reads and writes. */
static inline void *payload_take(engine *self, size_t bytes)
{
    return self->driver.phantom ? self->driver.phantom : bins_take(&self->memory, bytes);
}

static inline void payload_give(engine *self, void *block, size_t bytes)
{
    if (block != self->driver.phantom)
        bins_give(&self->memory, block, bytes);
}

static inline const operation *operation_subject(const operation *self)
{
    return self->serves ? self->serves : self;
}

/* ---- task.c ---- */
void task_enter(scope *home, task *self, list *queue);
void task_watch(task *self);
void task_end(task *self, plait_status status);
/* Starts a fault's text: "allreduce #12: ". */
void task_introduce(const task *self, plait_status status, fault *out);
/* Visits the ranks from which it now needs something, perhaps more than once each. */
typedef void (*rank_visitor)(void *context, int rank, channel *via);
void task_each_awaited(task *self, rank_visitor visit, void *context);

/* ---- peer.c ---- */
peer *peer_create(engine *self, int rank);
void peer_free(engine *self, peer *gone);
void peer_lose(engine *self, peer *gone, fate how, const fault *why);
void peer_reject(engine *self, peer *from, const char *flaw);
void peer_starve(engine *self, peer *with);

/* NULL when memory has run out. */
static inline peer *peer_get(engine *self, int rank)
{
    return self->peers[rank] ? self->peers[rank] : peer_create(self, rank);
}

/* The peer has something to take. */
static inline void peer_address(engine *self, peer *to)
{
    if (list_is_empty(&to->addressed) && to->fate == FATE_PRESENT)
        list_append(&self->addressed_peers, &to->addressed);
}

/* ---- queues.c ---- */
void shipment_queue(engine *self, peer *to, shipment *ready);
/* What the path should take next, or NULL. */
shipment *queues_choose(peer *to, int path, const appetite *wanted);
/* Takes that out, or its front. NULL without memory. */
shipment *queues_take(engine *self, peer *to, shipment *chosen, const appetite *wanted);
/* Frees what waits for one task, or with NULL, all. */
void queues_drop(engine *self, peer *to, const task *owner);

/* The way of data for which any would do. */
static inline int free_way(const engine *self, const peer *to)
{
    return self->driver.sprays && !to->lossless ? WAY_ANY : 0;
}

/* ---- order.c ---- */
void order_number(peer *to, shipment *next, int path);
void order_acknowledge(engine *self, peer *to, const shipment *done);
void order_hear_grant(engine *self, peer *from, const frame *head);
/* A bulk frame has come for the first time. It may make the peer gone. */
void order_count(engine *self, peer *from, const frame *head);
void order_clear(engine *self, peer *from);

/* ---- outbound.c ---- */
/* NULL if the peer is gone, as it then is when memory has run out. */
shipment *shipment_create(engine *self, peer *to, const frame *head);
void shipment_free(engine *self, shipment *done);
/* Queues a frame ahead of all data, with a copy of the payload. */
void outbound_tell(engine *self, peer *to, const frame *head, const void *payload);
/* Marks the frame eager, if it is small and the allowance has room. */
bool outbound_spend(engine *self, peer *to, frame *head);
void outbound_acknowledge(engine *self, peer *to, uint32_t ack);
/* For a peer that leaves, having finished its calls: what they took has arrived, though a gap
 * before it may have kept the acknowledgement from saying so. */
void outbound_trust(peer *to);
/* Lets go of the buffers of a task that has failed. */
void outbound_withdraw(engine *self, peer *to, const task *failed);
void outbound_clear(engine *self, peer *to);

/* What a frame takes from the allowance. */
static inline uint32_t eager_cost(const frame *head)
{
    return head->flags & FRAME_EAGER ? head->length + EAGER_OVERHEAD_BYTES : 0;
}

/* ---- inbound.c ---- */
/* Takes in the counters of a sound eager chunk that was used where it lay. */
void inbound_count(engine *self, peer *from, const frame *head);
/* With room for the payload. NULL if the peer is gone, for lack of memory. */
held *held_create(engine *self, peer *from, const frame *head);
/* Keeps the frame in the list, before the given link. */
void held_keep(engine *self, peer *from, const frame *head, const void *payload, list *before);
void held_free(engine *self, held *done);
void held_clear(engine *self, list *frames);
/* Has the rest of what is landing in a failed task's buffers discarded. */
void inbound_withdraw(peer *from, const task *failed);

/* ---- scope.c ---- */
/* The scope that a frame is for; NULL if the frame is to be dropped. */
scope *scope_admit(engine *self, peer *from, const frame *head);
bool scope_lacks_member(scope *self);
/* NULL unless this or another rank has opened it. */
scope *scope_find(engine *self, uint64_t id);
void scope_drop_held(scope *self);
void scope_free(scope *self);

/* ---- failure.c ---- */
void failure_tell(engine *self, peer *to, uint64_t id, const fault *why, bool is_deserted);
void failure_spread(scope *self, const fault *why);
/* For a frame of a scope that has ended here before the collective of that number. */
void failure_answer_late(engine *self, peer *from, const frame *head, uint32_t sequence);
void scope_hear_failure(scope *self, const frame *head, const void *payload);
/* Fails it for want of a rank that has left in good order. */
void scope_desert(scope *self, const fault *why);

/* ---- operation.c ---- */
/* Takes a step of the first busy run. */
void operation_work(engine *self);
void operation_release(operation *self);
/* Whether any rank with which it has to do is gone. */
bool operation_lacks_peer(operation *self);

/* ---- admission.c ---- */
/* The active operation that takes the frame now. If there is none, the frame is to be held before
 * *hold_before, or dropped if that is NULL. */
operation *operation_admit(scope *home, peer *from, const frame *head, list **hold_before);

/* ---- step.c ---- */
/* Where an admitted chunk belongs. */
void *operation_target(operation *self, const peer *from, const frame *head);
/* An admitted chunk has come: in the payload, or with NULL, at its target. */
void operation_receive(operation *self, const peer *from, const frame *head, const void *payload);
void operation_sent(operation *self, const shipment *done);
void operation_each_awaited(operation *self, rank_visitor visit, void *context);

/* ---- credit.c ---- */
/* Asks the peer for credit, once. That also shows it the call's signature. */
void channel_ask(channel *self);
/* Writes the credit into a frame that is about to leave. */
void channel_stamp(channel *self, frame *head);

/* ---- message.c ---- */
void message_hear_offer(scope *home, peer *from, const frame *head, const void *payload);
void message_admit_offers(scope *home);
void message_hear_accept(scope *home, peer *from, const frame *head);
/* The receive that a piece belongs to; NULL if the piece is to be dropped. */
message *message_admit_piece(scope *home, peer *from, const frame *head);
/* So many more bytes have been sent or received. */
void message_advance(message *self, size_t bytes);

/* ---- notes.c ---- */
void note_keep(engine *self, peer *from, const frame *head, const void *payload);
/* Hands over a note or runs a chore, and returns whether there was one. */
bool notes_work(engine *self);
void notes_clear(engine *self);
/* Returns when the next is due, or FOREVER_NS. */
int64_t alarms_ring(engine *self, int64_t now_ns);
void lookouts_look(engine *self, int64_t elapsed_ns);

/* ---- silence.c ---- */
/* Pings the peers that are awaited or doubted, and loses those that have been silent too long. */
void silence_watch(engine *self, int64_t before_ns, int64_t elapsed_ns);
void silence_accuse(engine *self, peer *silent, int accuser);
void silence_hear_doubt(engine *self, peer *from, const frame *head);
/* Whether the peer will soon be lost, unless it speaks. */
bool silence_is_ominous(const engine *self, const peer *with);

/* ---- roll.c ---- */
typedef enum attendance {
    ATTENDANCE_UNKNOWN,
    ATTENDANCE_CALLED,
    ATTENDANCE_ABSENT, /* it answers, but has not made the call */
    ATTENDANCE_SILENT,
} attendance;

/* Before a call fails, this long goes into finding out who is at fault. */
#define ROLL_NS (2 * SECOND_NS)

/* At each look, for a collective that is about to fail. */
void roll_call(const operation *late, int64_t now_ns);
void roll_hear(engine *self, peer *from, const frame *head);
attendance roll_attendance(const operation *late, int rank);
/* Visits the ranks that were asked. */
void roll_each(const operation *late, rank_visitor visit, void *context);

/* ---- watch.c ---- */
/* Fails the scopes whose tasks need a peer that is gone. */
void watch_gone_peers(engine *self);

#endif
