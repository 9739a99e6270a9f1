/* DFS on TCP: more connections to a peer where they help, a choice among them for each chunk, and
 * short queues for bulk traffic while latency traffic is about.
 *
 * Most of the time it only watches, and paths take their own frames. While a peer needs it, it
 * feeds all paths to that peer. The network owns the paths, and frees those that are marked closed
 * here. It follows the network's one-thread rule. */
#ifndef PLAIT_IO_SPRAY_SPRAYER_H
#define PLAIT_IO_SPRAY_SPRAYER_H

#include "io/bundle.h"

typedef struct sprayer sprayer;

/* These must outlive it. */
typedef struct sprayer_setup {
    const job *members;
    engine *core;
    connector *dialer;
    bundles *bundled;
    int paths; /* the most that share one NIC's traffic */
    logger log;
} sprayer_setup;

plait_status sprayer_create(const sprayer_setup *setup, sprayer **out, fault *why);
void sprayer_free(sprayer *self);

/* The engine has something for the rank. */
void sprayer_flush(sprayer *self, int rank);
/* Measures, decides, and sends what had to wait. Returns when it next wants to, or FOREVER_NS. */
int64_t sprayer_advance(sprayer *self, int64_t now_ns);
/* Whether data waits for a queue to drain, which no descriptor would tell. */
bool sprayer_is_waiting(const sprayer *self);
/* Whether it has closed a path, or seen one break, since it was last asked. */
bool sprayer_is_untidy(sprayer *self);

/* A TCP path that is not an extra one. Without memory, it is just not watched. */
void sprayer_add(sprayer *self, path *added);
/* It may close the path at once. */
void sprayer_add_extra(sprayer *self, path *added, bool dialed);
void sprayer_take_miss(sprayer *self, int rank, int number);
bool sprayer_has_room(const sprayer *self);

/* Links have failed or returned. */
void sprayer_take_news(sprayer *self);

/* Closes an extra path. What it had not delivered goes on the others. */
void sprayer_close(sprayer *self, path *extra);
/* Closes all extra paths to and from the rank. It does not call the engine. */
void sprayer_forget(sprayer *self, int rank);
/* Before any path is freed. */
void sprayer_let_go(sprayer *self, const path *gone);

/* Of the extra paths that this rank has dialed. */
typedef struct spray_counts {
    uint64_t open, opened, replaced;
} spray_counts;

spray_counts sprayer_count(const sprayer *self);

#endif
