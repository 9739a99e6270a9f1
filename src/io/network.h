/* Drives an engine with real sockets and shared memory. It never blocks, and one thread at a time
 * may call it or its engine. */
#ifndef PLAIT_IO_NETWORK_H
#define PLAIT_IO_NETWORK_H

#include "engine/engine.h"
#include "io/job.h"
#include "io/switchboard.h"
#include "member/health.h"

typedef struct network network;
struct pool_client;

/* The job and the options must outlive it. */
plait_status network_create(job *members, const settings *options, engine_limits limits,
                            network **out, fault *why);
/* From now on it drives the pool's client too. Both must last until network_close. */
plait_status network_attach_pool(network *self, switchboard *board, struct pool_client *client,
                                 fault *why);

/* Something that watches a network. It must last until network_close. */
typedef struct onlooker {
    void *context;
    /* At each look. It may call the engine. Returns when it wants the next. */
    int64_t (*look)(void *context, int64_t now_ns);
    path_viewer see_stream;
    /* A TCP path has failed, and others are to take over. */
    void (*see_failover)(void *context, const struct path *failed, const char *trouble);
} onlooker;

/* It may have one, from before its first step. */
void network_admit(network *self, onlooker added);
/* What the relay has passed on through a NIC of this host. False if there is no relay. */
bool network_count_relayed(const network *self, int nic, uint64_t *sent, uint64_t *received);

/* The job has gained ranks. */
void network_note_growth(network *self);
/* Says goodbye: see engine_leave. */
void network_leave(network *self);
/* Closes this rank's own connections. After it, only the engine's scopes may still be closed. */
void network_close(network *self);
/* Then, if this rank relays: blocks until no other needs it, for at most that long. It does not
 * touch the engine. */
void network_linger(network *self, int64_t wait_ns);
void network_free(network *self);

typedef struct network_figures {
    uint64_t reorder_high_water_bytes;
    uint64_t extra_paths_open, extra_paths_opened, extra_paths_replaced;
    uint64_t links_down, links_slow; /* in the whole fabric, as far as this rank knows */
    uint64_t path_failovers;
} network_figures;

network_figures network_count(const network *self);

engine *network_engine(const network *self);
/* NULL without a fabric. */
health *network_health(const network *self);
/* Whether all its paths are shared memory. */
bool network_is_local(const network *self);

/* Takes a step of local work, or else takes frames in; sends what comes of it. Returns whether
 * anything moved. Within a host it makes no system call. */
bool network_step(network *self);

/* What a step leaves out: new connections, deaths on this host, and time. Returns whether anything
 * moved, and sets when it next wants to look. */
bool network_look(network *self, int64_t now_ns, int64_t *deadline_ns);

/* To sleep: after a step and a look that moved nothing, doze; if that is true, wait for the
 * descriptor to be readable; rouse. */
bool network_doze(network *self);
int network_fd(const network *self);
void network_rouse(network *self);

#endif
