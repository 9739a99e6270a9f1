/* What stands behind the public handles: one session for each plait_init.
 *
 * The progress lock guards all of it. A request holds its group, and a group its session, so they
 * may be ended and freed in any order. */
#ifndef PLAIT_API_SESSION_H
#define PLAIT_API_SESSION_H

#include "group/request.h"
#include "io/progress.h"
#include "record/recorder.h"

typedef struct session {
    settings options;
    logger log;
    job *members;
    network *net;
    progress *driver;
    switchboard *board; /* NULL without a pool, as is its client */
    struct pool_client *pooling;
    recorder *recording; /* NULL unless statistics or a trace are asked for */
    context shared;
    int *hosts, *sites; /* the context's, with room for all ranks that may join */
    bool *crowded;
    list comms;
    int job_count;      /* of the job's groups that have not been finalized */
    uint64_t newest_id; /* of those */
    bool leaving, joined_late;
    int (*wait_hook)(void *argument);
    void *wait_hook_argument;
    int64_t wait_hook_period_ns; /* FOREVER_NS if there is none */
    unsigned forks;              /* of the process that started it */
} session;

struct plait_comm {
    group inner;
    session *owner;
    list link;
    bool finalizing, leaves; /* leaves: the job, by being finalized */
    bool is_shrinking, was_aborted_here;
    uint64_t fire_count; /* of the Wildfires made from it */
    chore on_agreement;
    int holders;        /* the program until it finalizes, and each request */
    int callback_count; /* that are still to return */
    circle recorded;
};

struct plait_request {
    struct request inner;
    plait_comm *comm;
    plait_callback callback;
    void *argument;
    errand calling;
    record recorded;
};

/* The text of plait_last_error. */
extern _Thread_local fault last_error;

#define refuse(...) fault_set(&last_error, PLAIT_ERROR_ARGUMENT, __VA_ARGS__)

/* ---- session.c ---- */
plait_status session_start(const plait_config *config, session **out, fault *why);
/* With the lock held. The group that plait_init returns. */
plait_status session_open_group(session *self, group *out, fault *why);
/* With the lock held, when the job has grown. */
void session_note_ranks(session *self);
/* With the lock held, when all groups have ended. Says goodbye, closes every connection, and
 * relays for as long as others need that, but only briefly if the job has failed. */
plait_status session_leave(session *self, int64_t timeout_ns, bool failed, fault *why);
/* Without the lock, after session_leave. */
void session_free(session *self);

/* How many calls of fork lie between this process and the one that first started a session. */
extern unsigned fork_count;

/* In a child of fork the lock may be taken, and the connections are still the parent's. */
static inline bool session_is_inherited(const session *self)
{
    return self->forks != fork_count;
}

#define refuse_child(name) refuse("%s: a child of fork must not use its parent's groups", name)

/* With the lock held. Once this rank has left the job, it opens no group. */
static inline plait_status session_check_present(const session *self, fault *why)
{
    return self->leaving ? fault_set(why, PLAIT_ERROR_ABORTED, "this rank has left the job")
                         : PLAIT_OK;
}

plait_status timeout_from_ms(int64_t timeout_ms, int64_t *timeout_ns, fault *why);

/* ---- pooling.c ---- */
/* Before any group is opened. It waits for nothing but the resolver. */
plait_status session_join_pool(session *self, fault *why);

/* ---- statistics.c ---- */
/* With the lock held: adds all of this rank's figures. */
void session_list_figures(const session *self, figure_list *out);

/* ---- comm.c ---- */
static inline void comm_lock(const plait_comm *self)
{
    progress_lock(self->owner->driver);
}

static inline void comm_unlock(const plait_comm *self)
{
    progress_unlock(self->owner->driver);
}

/* With the lock held. It takes the zeroed memory, or NULL, in which a group has been opened with
 * that status. */
plait_status comm_adopt(session *owner, plait_comm *made, origin how, plait_status status,
                        plait_comm **out);

/* With the lock held: group_abort, for what this rank has done. */
void comm_fail(plait_comm *self, const char *deed, bool is_hasty);

/* progress_until, with the program's wait hook. The caller holds the group. */
bool comm_await(plait_comm *self, condition done, const void *argument, int64_t wait_ns);

/* Gives up one hold and the lock. It may free the group and the session. */
void comm_release_and_unlock(plait_comm *self);

/* ---- requests.c ---- */
/* Exactly one of the two descriptions is given. Without a request, it blocks. */
plait_status comm_call(plait_comm *self, const call *given, const post *letter,
                       plait_request **out);

#endif
