/* What a job's fabric asks of one rank. A pure function; the caller owns the struct. */
#ifndef PLAIT_IO_RELAY_ROLE_H
#define PLAIT_IO_RELAY_ROLE_H

#include "fabric/routes.h"
#include "io/job.h"

typedef struct role {
    size_t paths_max; /* that it may ever have at once */
    bool fabric_needs_relays;
    bool relays;      /* its host joins networks */
    bool keeps_vigil; /* and it is the first choice there, in a fabric that needs relays */

    /* The relay that keeps vigil for it, or -1, and the hops that lead there. On its own host, they
     * are from FABRIC_NONE. */
    int above;
    hop hops[WAYS_MAX];
    int hop_count;
} role;

plait_status role_find(const job *members, role *out, fault *why);

#endif
