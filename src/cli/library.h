/* What the benchmarks that run over plait's public API share. For any thread. */
#ifndef PLAIT_CLI_LIBRARY_H
#define PLAIT_CLI_LIBRARY_H

#include "base/fault.h"

/* The statistics that tell what the pool has done for a job, for an array of names. */
#define POOL_STATISTICS "pool_calls", "pool_bytes", "pool_mends", "pool_leases"

/* Passes on the status of this thread's last call, and makes a fault of its error. */
static inline plait_status library_check(plait_status status, fault *why)
{
    return status ? fault_set(why, status, "%s", plait_last_error()) : PLAIT_OK;
}

#endif
