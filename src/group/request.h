/* A call in flight on a group. The caller owns the struct, and keeps it until the call is done.
 * Whoever may call the engine may call these. */
#ifndef PLAIT_GROUP_REQUEST_H
#define PLAIT_GROUP_REQUEST_H

#include "group/call.h"
#include "group/group.h"

struct request {
    union {
        task base;
        operation collective;
        message letter;
    };
    group *owner;
    /* If not NULL, it is called when the call ends. It must not call the engine. */
    void (*ended)(struct request *self);

    /* An elastic collective is done some time after it has its result. */
    bool has_result, done;
    plait_status status;
    const fault *cause; /* of its failure; it lasts as long as the group */

    demand need;
    plan_key key;
    size_t longest;
    uint32_t counts_digest;
    bool is_own;
    struct mandate *mandate; /* NULL unless the agent has the call */
    plan *using;
    int64_t planned_ns; /* if the context predicts; 0 if that is not known */
    size_t *room;
    size_t room_bytes;
    move after;
};

/* A message's arguments. The rank and the tag of a receive may be PLAIT_ANY_*. */
typedef struct post {
    bool sending;
    const void *buffer;
    size_t count;
    plait_dtype dtype;
    int rank, tag;
    plait_envelope *envelope;
} post;

/* If these fail, nothing has been started. If not, the request may be done already. For
 * hasty, see the operation. */
plait_status request_collective(group *owner, const call *given, bool hasty, struct request *out,
                                fault *why);
plait_status request_message(group *owner, const post *given, struct request *out, fault *why);

/* Of a request that is done. */
static inline plait_status request_status(const struct request *self, fault *why)
{
    if (self->status != PLAIT_OK)
        *why = *self->cause;
    return self->status;
}

/* ---- For the parts of a group ---- */

/* A collective of plait's own, with even blocks, ready to be posted to another of the group's
 * scopes. It is planned on the whole fabric. */
plait_status request_own(group *owner, const scope *home, const call *given, struct request *out,
                         fault *why);
/* Of a collective that has not started. */
plait_status request_plan_again(struct request *self, fault *why);
/* The work of a call is over. Both fail it unless the cause is NULL, and neither calls the engine.
 * The first leaves an elastic call to its ledger. */
void request_conclude(struct request *self, const fault *cause);
void request_finish(struct request *self, const fault *cause);

#endif
