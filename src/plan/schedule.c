#include "plan/schedule.h"

#include <stdlib.h>

const char *collective_name(collective kind)
{
    static const char *const names[COLLECTIVE_COUNT] = {
        [COLLECTIVE_ALLREDUCE] = "allreduce", [COLLECTIVE_REDUCE] = "reduce",
        [COLLECTIVE_BROADCAST] = "broadcast", [COLLECTIVE_BARRIER] = "barrier",
        [COLLECTIVE_ALLGATHER] = "allgather", [COLLECTIVE_REDUCE_SCATTER] = "reduce_scatter",
        [COLLECTIVE_GATHER] = "gather",       [COLLECTIVE_SCATTER] = "scatter",
        [COLLECTIVE_ALLTOALL] = "alltoall",
    };

    return (unsigned)kind < COLLECTIVE_COUNT ? names[kind] : "unknown";
}

/* A schedule's arrays lie behind it, in the same allocation. */
void schedule_free(schedule *self)
{
    free(self);
}
