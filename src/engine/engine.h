/* The engine, as its driver sees it. It runs every schedule and message of one process.
 *
 * It makes no system call, reads no clock and touches no payload. The driver hands it frames and
 * the time, takes frames from it, and copies and reduces when asked. One thread at a time may call
 * it. Ranks here are those of the whole job. For starting calls, see task.h. */
#ifndef PLAIT_ENGINE_ENGINE_H
#define PLAIT_ENGINE_ENGINE_H

#include "base/list.h"
#include "engine/frame.h"
#include "reduce/reduce.h"

typedef struct engine engine;
typedef struct task task;

/* Frames to and from a rank whose way loses nothing, past the engine's queues. */
typedef struct shortcut {
    /* Writes the whole frame now, or does nothing. */
    bool (*put)(void *context, int rank, const frame *head, const void *payload);
    /* The payload of the next frame, if that lies whole in memory; or NULL. It may wait a moment.
     */
    const void *(*peek)(void *context, int rank, frame *head);
    /* That frame has been used. */
    void (*pass)(void *context, int rank);
} shortcut;

/* None of these may call the engine. */
typedef struct engine_driver {
    void *context;
    /* It is cold if the target will have left the cache before anybody reads it. */
    void (*copy)(void *context, void *to, const void *from, size_t bytes, bool cold);
    void (*reduce)(void *context, const reduction *job);
    const char *(*host_name)(void *context, int rank);
    /* Whether the way to a rank keeps order and loses nothing for as long as the rank lives. */
    bool (*is_lossless)(void *context, int rank);
    /* The rank is gone. From now on, touch no parcel for it and no arrival from it. */
    void (*forget)(void *context, int rank);
    /* For a driver that moves no payload: addresses that stand for all scratch and all copies. */
    void *phantom;
    const shortcut *shortcut; /* or NULL */
    bool sprays;              /* it serves WAY_ANY */
} engine_driver;

/* All ranks must have the same allowance. */
typedef struct engine_limits {
    size_t allowance_bytes; /* of frames that one peer may send ahead of their calls */
    size_t scratch_bytes;   /* for all collectives; past it, each group runs one round at a time */
    int64_t peer_timeout_ns;
    size_t reorder_bytes; /* of bulk data that may come out of order from one peer; under 4 GiB */
} engine_limits;

/* The size is the most ranks that the job may ever have. */
plait_status engine_create(int rank, int size, engine_driver driver, engine_limits limits,
                           engine **out, fault *why);
/* All scopes must have been closed. */
void engine_free(engine *self);

/* Takes one local step, such as a reduce, and returns whether there was one. Send between steps. */
bool engine_work(engine *self);

/* Whether some rank is to be named by engine_next_addressee. */
bool engine_has_addressee(const engine *self);

/* Whether no call is in flight, and no work is left that calls have caused. */
bool engine_is_idle(const engine *self);

/* Watches over calls that take long. Returns when it next wants the time, or FOREVER_NS; starting
 * a call may bring that forward. */
int64_t engine_tick(engine *self, int64_t now_ns);

/* ---- Sending ---- */

/* A frame on its way out. The payload may move, so read the pointer anew for each write. */
typedef struct parcel {
    frame head;
    const void *payload;
} parcel;

/* A rank for which something new can be taken, or -1. Each is named once: a driver that cannot send
 * yet takes the frames when it can. */
int engine_next_addressee(engine *self);

/* A schedule gives each chunk one of the fabric's ways. Data that goes straight from its source to
 * its target has WAY_ANY, or way 0 if the driver does not spray. Bit i of a set of ways stands for
 * way i. The driver says which ways each of its paths serves. */
#define ALL_WAYS UINT32_MAX
#define WAY_ANY 16

/* The ways for which data is waiting. */
uint32_t engine_queued_ways(const engine *self, int rank);

/* The first frame of a class that waits for a way, or NULL. */
const frame *engine_peek(const engine *self, int rank, bool is_latency, int way_number);
/* The bulk bytes that a rank has been sent, for spray.h. Something must be waiting for it. */
const struct stream *engine_stream(const engine *self, int rank);

/* What a path takes. */
typedef struct appetite {
    uint32_t ways[2];   /* of bulk traffic, and of latency traffic */
    size_t piece_bytes; /* a longer piece of a message is cut */
} appetite;

/* The next frame for the rank, to be sent on the driver's path of that number; or NULL. Whatever
 * the appetite, it may be one without data, or one that another path has lost. Latency traffic goes
 * first, but not for ever. Bulk traffic waits while the receiver's window forbids this path. */
parcel *engine_take_some(engine *self, int rank, int path, const appetite *wanted);

static inline parcel *engine_take(engine *self, int rank, int path, uint32_t ways)
{
    return engine_take_some(self, rank, path, &(appetite){{ways, ways}, SIZE_MAX});
}

/* All of the frame has been written. */
void engine_sent(engine *self, int rank, parcel *sent);

/* ---- Receiving ---- */

/* For a frame that lies whole in the driver's memory. */
void engine_deliver(engine *self, int rank, const frame *head, const void *payload);

/* A frame whose payload is still to come. The driver owns the struct, and fills in the head. */
typedef struct arrival {
    frame head;
    /* Where the payload goes, or NULL to discard it. It may turn NULL between reads. */
    void *target;

    list link;
    task *owner;
    void *bounce;
} arrival;

/* Chooses the target. Unless that makes the engine forget the rank, one of the next two follows. */
void engine_arrive(engine *self, int rank, arrival *coming);
void engine_landed(engine *self, int rank, arrival *come);
void engine_abandon(engine *self, arrival *broken);

/* The most bulk bytes that any one peer has had out of order here. */
size_t engine_reorder_high_water(const engine *self);

/* ---- Peers ---- */

/* There is a path to the rank. */
void engine_meet(engine *self, int rank);
/* The path has failed, and the driver has let go of its parcels. They can be taken again. */
void engine_lose_path(engine *self, int rank, int path);

/* What has become of a peer, as far as this rank knows. */
typedef enum fate {
    FATE_PRESENT,
    FATE_EXITED,    /* it has said goodbye, or its host refuses its port: it runs no more */
    FATE_UNREACHED, /* it may be stopped or cut off. The engine asks all others to check on it */
    FATE_ESTRANGED, /* it runs, but one of the two has given the other up */
    FATE_EVICTING,  /* it says that the job's survivors have agreed to go on without this rank */
} fate;

/* No path is left, and all that arrived has been delivered. It is for good. */
void engine_lose_peer(engine *self, int rank, fate how, const fault *why);
/* Whether the job's survivors have agreed to go on without the rank. */
bool engine_has_evicted(const engine *self, int rank);

/* Says goodbye. It has left when all that it sent has arrived. */
void engine_leave(engine *self);
/* A rank that has not yet got everything, or -1. */
int engine_unsettled_rank(const engine *self);

#endif
