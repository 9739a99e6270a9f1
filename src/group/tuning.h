/* How finely transfers are cut, and how much may be under way. All ranks must use the same. */
#ifndef PLAIT_GROUP_TUNING_H
#define PLAIT_GROUP_TUNING_H

#include "engine/engine.h"

typedef struct pace {
    size_t chunk_bytes;
    uint32_t window;    /* rounds that are open at once */
    size_t slice_bytes; /* unless 0: chunks shrink, down to a quarter, to keep a slice this short */
} pace;

typedef struct tuning {
    pace within_host, crowded_host, across_hosts;
    size_t scratch_bytes; /* of one collective */
} tuning;

tuning tuning_default(void);
engine_limits tuning_limits(int job_size, int64_t peer_timeout_ns);

#endif
