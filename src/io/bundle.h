/* A bundle: the paths to a rank on another host of the fabric, one for each way that is in use.
 *
 * It opens them on demand, finds others when they fail, and tells the engine when none is left.
 * The network owns the paths, and frees those that are marked closed here. It follows the network's
 * one-thread rule. */
#ifndef PLAIT_IO_BUNDLE_H
#define PLAIT_IO_BUNDLE_H

#include "base/log.h"
#include "io/connector.h"
#include "io/path.h"

typedef struct bundles bundles;

/* For a job that has a fabric. The first three must outlive it. */
plait_status bundles_create(const job *members, engine *core, connector *dialer, logger log,
                            bundles **out, fault *why);
void bundles_free(bundles *self);

/* Sends what the engine has for the rank, and asks for the paths that this lacks. Returns whether
 * it has closed any. */
bool bundles_flush(bundles *self, int rank);

/* Asks for the paths of all ways. Returns whether there are several. */
bool bundles_widen(bundles *self, int rank);
/* The way that a path of this number takes. It has no hops if that is not one of the fabric's. */
way bundles_way(const bundles *self, int rank, int number);

/* On failure it closes the path. */
plait_status bundles_add(bundles *self, path *added, fault *why);
/* Closes the path. */
void bundles_take_break(bundles *self, path *broken);
void bundles_take_miss(bundles *self, int rank, int number, const miss *how);
void bundles_take_delay(bundles *self, int rank, int number);

/* Closes all paths to the rank, if it has any. It does not call the engine. */
void bundles_forget(bundles *self, int rank);
/* From now on any path will do for anything, and peers are expected to hang up. */
void bundles_leave(bundles *self);

#endif
