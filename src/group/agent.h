/* How a layer above the groups takes over some of their all-reduces. The pool's client is one.
 *
 * The request of such a call still runs an operation on its group, with the call's signature and no
 * elements. So it keeps its number, and a mismatch or an absent rank shows as for any other call.
 * Whoever makes the context owns its agent, which runs on the thread that may call the engine. */
#ifndef PLAIT_GROUP_AGENT_H
#define PLAIT_GROUP_AGENT_H

#include "group/request.h"

struct agent {
    /* The job's first group has been opened. */
    void (*begin)(agent *self, group *job);
    /* Sets the request's mandate if it takes the call, as all ranks then do. It starts nothing
     * until the engine next works, and ends the call with request_conclude. */
    plait_status (*take)(agent *self, struct request *asked, const call *given, fault *why);
    /* The request's operation has ended. It does not call the engine. */
    void (*review)(struct mandate *taken);
    /* The call is over, or could not be started. If it was not concluded, the group has failed, or
     * it had yet to start. It does not call the engine. */
    void (*release)(struct mandate *taken);
    /* For a group that has a retinue, as group_end and group_close. */
    void (*end)(struct retinue *kept, const fault *why);
    void (*close)(struct retinue *kept);
};

#endif
