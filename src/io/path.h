/* A path: one connection to a peer, which moves the engine's frames. Each transport is a kind of
 * path. They belong to the network, and follow its one-thread rule. A TCP path may instead belong
 * to a switchboard, and move the frames of a cord. */
#ifndef PLAIT_IO_PATH_H
#define PLAIT_IO_PATH_H

#include "engine/engine.h"
#include "fabric/routes.h"
#include "io/job.h"
#include "io/lender.h"
#include "io/links/pulse.h"

typedef struct path path;

/* Those that return a bool say whether anything moved. */
typedef struct path_kind {
    /* Takes frames from the engine and sends them, as far as it can without blocking. */
    void (*flush)(path *self);
    /* The descriptor has these epoll events. */
    bool (*serve)(path *self, uint32_t events);
    void (*free)(path *self);

    /* For paths whose traffic does not show on the descriptor; otherwise NULL. */
    bool (*poll)(path *self);
    /* Has the peer make the descriptor readable for its next move. False if it has moved. */
    bool (*doze)(path *self);
    void (*rouse)(path *self);

    /* Has the engine drop a frame that has come in part. NULL if the path is a peer's only one. */
    void (*abandon)(path *self);
} path_kind;

/* Places in the stream of bytes that a TCP path sends. */
typedef struct outflow {
    uint64_t given, written;
    uint64_t latency_end; /* of the latest latency data */
    uint64_t owed_end;    /* of the latest frame that is not a receipt */
    uint64_t receipted;   /* the peer has read so far */
    uint64_t bulk_bytes;  /* how many were bulk data */
    uint64_t bulk_limit;  /* bulk data is written no further, unless something else is behind it */
} outflow;

/* What a TCP path has read. */
typedef struct intake {
    uint64_t bytes;
    uint64_t receipted; /* how many of them need no further receipt */
    /* From SIGNAL_SILENCE, a bit each: paths by number, and NICs by their place in this host. */
    uint32_t silent_paths, suspect_nics;
    bool has_more; /* the latest read got all that it asked for */
} intake;

/* Types of frame that TCP paths make and consume themselves. The engine never sees them. */
typedef enum signal_type {
    SIGNAL_RECEIPT = 128, /* count bytes of this connection have been read */
    SIGNAL_SILENCE, /* the sender hears nothing on the paths in digest, through the NICs in round */
    SIGNAL_FILLER,  /* only loads the link */
    SIGNAL_END,
} signal_type;

#define FILLER_BYTES (64 * KIB)

struct path {
    const path_kind *kind;
    engine *core;
    void *owner;   /* for a freight that is not the engine's */
    lender *pages; /* or NULL, and all that is written is copied */
    int rank;
    int number;    /* among the paths to that rank */
    uint32_t ways; /* whose chunks it carries */
    int fd, epoll_fd;
    bool is_fed;     /* it takes no frames itself: see tcp_give */
    bool is_filling; /* see tcp_fill */
    outflow out;
    intake in;
    hop ends; /* the NICs of its first hop; FABRIC_NONE if they are not known */
    bool is_relayed, is_loopback;
    pulse beat;

    /* Set when it is done with. Any call of the engine may do that, by forgetting the peer. */
    bool closed;
    /* Set by the path when it cannot go on. The network then tells the engine. */
    bool broken;
    int error;        /* an errno, or 0 if the peer hung up */
    bool has_hung_up; /* shared memory that is kept until a dial has told the peer's fate */
    list link;
};

static inline void path_break(path *self, int error)
{
    self->broken = true;
    self->error = error;
}

static inline bool path_is_open(const path *self)
{
    return !self->closed && !self->broken;
}

/* Whether the frame holds a program's data, and not a note or the text of a failure. */
static inline bool carries_data(const frame *head)
{
    return head->length &&
           (head->type == FRAME_DATA || head->type == FRAME_OFFER || head->type == FRAME_PIECE);
}

/* Where TCP paths read frames that do not land in place. All may share one. */
#define STAGING_BYTES (FRAME_EAGER_MAX + 4 * KIB)

/* Both take over the descriptor in common when they succeed. */
plait_status tcp_open(const path *common, char *staging, path **out, fault *why);
/* The end that dialed makes the memory, sized for so many peers on its host. All may share one
 * spare descriptor: see segment.h. */
plait_status shm_open_path(const path *common, bool dialed, int host_peers, int *spare_fd,
                           path **out, fault *why);
/* Of the memory of such a path. */
size_t shm_largest_bytes(void);

/* Where a TCP path takes its frames from, and brings others to. Each function does what the
 * engine's of that name does. */
typedef struct freight {
    parcel *(*take)(path *self);
    void (*sent)(path *self, parcel *done);
    void (*deliver)(path *self, const frame *head, const void *payload);
    void (*arrive)(path *self, arrival *coming);
    void (*landed)(path *self, arrival *come);
    size_t batch_bytes; /* a batch of several frames takes no more once it is this long */
    /* After a payload this long the next header is read alone, so that its payload lands in place.
     */
    size_t long_bytes;
} freight;

/* As tcp_open, for frames that are not the engine's. Such a path has no signals, and is never
 * abandoned. */
plait_status tcp_open_for(const freight *load, const path *common, char *staging, path **out,
                          fault *why);

/* Hands a path that is fed a frame which was taken for it. It is written at the next flush. */
void tcp_give(path *base, parcel *taken);
bool tcp_has_room(const path *base);
/* Sends a signal behind what the path has been given. False if it has no room for that now. */
bool tcp_signal(path *base, frame head);
/* While this is on, the path sends filler whenever it has room and nothing else. */
void tcp_fill(path *base, bool is_on);

/* The engine's shortcut, on a path of shared memory. The peek does not wait, but says whether
 * waiting could help. */
bool shm_put(path *base, const frame *head, const void *payload);
const void *shm_peek(path *base, frame *head, bool *is_empty);
void shm_pass(path *base);

#endif
