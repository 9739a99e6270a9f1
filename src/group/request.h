/* A call in flight on a group. The caller owns the struct, and keeps it until the call is done. */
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

    plan *using;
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
    if (self->base.status != PLAIT_OK)
        *why = *scope_failure(self->owner->home);
    return self->base.status;
}

#endif
