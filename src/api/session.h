/* What stands behind the public handles: one session for each plait_init.
 *
 * The progress lock guards all of it. A request holds its group, and a group its session, so they
 * may be ended and freed in any order. */
#ifndef PLAIT_API_SESSION_H
#define PLAIT_API_SESSION_H

#include "group/request.h"
#include "io/progress.h"

typedef struct session {
    settings options;
    logger log;
    job *members;
    network *net;
    progress *driver;
    context shared;
    list comms;
    bool leaving;
} session;

struct plait_comm {
    group inner;
    session *owner;
    list link;
    bool is_job;
    int holders;        /* the program until it finalizes, and each request */
    int callback_count; /* that are still to return */
};

struct plait_request {
    struct request inner;
    plait_comm *comm;
    plait_callback callback;
    void *argument;
    errand calling;
};

/* The text of plait_last_error. */
extern _Thread_local fault last_error;

#define refuse(...) fault_set(&last_error, PLAIT_ERROR_ARGUMENT, __VA_ARGS__)

/* ---- session.c ---- */
plait_status session_start(const plait_config *config, session **out, fault *why);
/* With the lock held, when all groups have ended. Says goodbye, closes every connection, and
 * relays for as long as others need that, but only briefly if the job has failed. */
plait_status session_leave(session *self, int64_t timeout_ns, bool failed, fault *why);
/* Without the lock, after session_leave. */
void session_free(session *self);

plait_status timeout_from_ms(int64_t timeout_ms, int64_t *timeout_ns, fault *why);

/* ---- comm.c ---- */
static inline void comm_lock(const plait_comm *self)
{
    progress_lock(self->owner->driver);
}

static inline void comm_unlock(const plait_comm *self)
{
    progress_unlock(self->owner->driver);
}

/* Gives up one hold and the lock. It may free the group and the session. */
void comm_release_and_unlock(plait_comm *self);

/* ---- requests.c ---- */
/* Exactly one of the two descriptions is given. Without a request, it blocks. */
plait_status comm_call(plait_comm *self, const call *given, const post *letter,
                       plait_request **out);

#endif
