/* The engine, as the protocols above it see it: notes between ranks, deferred work, and the fates
 * of peers. The engine's one-thread rule holds here too. What it calls here may call it in turn. */
#ifndef PLAIT_ENGINE_NOTES_H
#define PLAIT_ENGINE_NOTES_H

#include "engine/engine.h"

/* ---- Notes ---- */

typedef enum topic {
    TOPIC_HEALTH,
    TOPIC_AGREEMENT,
    TOPIC_WILDFIRE,
    TOPIC_LATENESS,
    TOPIC_CLOCKS,
    TOPIC_COUNT,
} topic;

typedef struct listener {
    void *context;
    /* Returns NULL, or what is wrong with the note; then its sender is dropped. */
    const char *(*hear)(void *context, int rank, const void *note, size_t bytes);
    /* There is a path to the rank for the first time. It may be NULL. */
    void (*meet)(void *context, int rank);
} listener;

/* Notes on a topic that nobody listens to are dropped. */
void engine_listen(engine *self, topic about, listener added);

/* A note has at most FRAME_NOTE_MAX bytes, and goes before all data. It arrives once, unless one of
 * the two ranks loses the other. Notes may overtake each other. */
void engine_tell(engine *self, int rank, topic about, const void *note, size_t bytes);
/* To all ranks that this one has met, but for one, or with -1, none. */
void engine_tell_all(engine *self, int except, topic about, const void *note, size_t bytes);

/* ---- Work ---- */

/* Its link starts empty. Removing that calls it off. */
typedef struct chore {
    list link;
    void (*run)(struct chore *self);
} chore;

/* Has engine_work run it once, however often it is asked for until then. This alone may be called
 * from a task's ending. */
void engine_defer(engine *self, chore *wanted);

/* Looks every few milliseconds, and with no time passed whenever a peer has gone. A look may remove
 * its own link, and no other. */
typedef struct lookout {
    list link;
    void (*look)(struct lookout *self, int64_t elapsed_ns);
} lookout;

void engine_post_lookout(engine *self, lookout *added);

/* The driver's time at the latest tick. */
int64_t engine_now_ns(const engine *self);

/* Defers its chore when the driver's time has come that far. Both links start empty, and removing
 * them calls it off. */
typedef struct alarm_clock {
    list link;
    int64_t at_ns;
    chore ring;
} alarm_clock;

void engine_set_alarm(engine *self, alarm_clock *wanted, int64_t at_ns);

/* ---- Peers ---- */

int engine_rank(const engine *self);
int64_t engine_peer_timeout_ns(const engine *self);
const char *engine_host_name(const engine *self, int rank);
/* Arguments for the format "rank %d (%s)". */
#define WHO(core, rank) (rank), engine_host_name(core, rank)
fate engine_fate(const engine *self, int rank);
/* Whether it is gone, and has not said goodbye. */
bool engine_has_failed(const engine *self, int rank);
/* Of a rank that is not present. */
const fault *engine_cause(engine *self, int rank);

/* For a lookout, at each look: the rank is pinged, and lost if it stays silent. */
void engine_await(engine *self, int rank);
/* Another rank has found it silent for the whole limit, so a short silence is enough to lose it. */
void engine_doubt(engine *self, int rank);
bool engine_doubts(const engine *self, int rank);

/* Another rank has seen it exit. It changes only the fate that it has once it is gone. */
void engine_note_exit(engine *self, int rank);
/* Gives the rank up for good. If it is out of the job, it is told so whenever it calls. */
void engine_exclude(engine *self, int rank, bool is_out_of_job);

#endif
