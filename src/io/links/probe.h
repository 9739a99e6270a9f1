/* Whether a NIC of this host reaches any other on its network, by bare TCP connects to the job's
 * own ports. A refusal proves the link as well as a connection does, so no other process has to
 * run. It never blocks. The owner holds the struct, which starts as zeros; one thread at a time. */
#ifndef PLAIT_IO_LINKS_PROBE_H
#define PLAIT_IO_LINKS_PROBE_H

#include <poll.h>

#include "io/job.h"

enum {
    PROBE_VOLLEYS = 2,
    PROBE_VOLLEY_CONNECTS = 4,
};

typedef struct probe {
    struct pollfd connects[PROBE_VOLLEYS * PROBE_VOLLEY_CONNECTS];
    int count, volley_count;
    unsigned turn;
    int64_t volley_ns;
} probe;

typedef enum finding {
    FINDING_PENDING,
    FINDING_ANSWERED,
    FINDING_UNANSWERED,
    FINDING_NONE, /* it could not be tried */
} finding;

/* Starts it or goes on with it. It has stopped unless the finding is pending. */
finding probe_advance(probe *self, const job *members, int nic, int64_t now_ns);
void probe_stop(probe *self);

static inline bool probe_is_running(const probe *self)
{
    return self->volley_count;
}

#endif
