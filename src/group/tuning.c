#include "group/tuning.h"

#include <stdlib.h>
static size_t T(const char *n, size_t d)
{
    return getenv(n) ? (size_t)atol(getenv(n)) : d;
}

tuning tuning_default(void)
{
    return (tuning){
        .within_host = {T("T_SC", 32) * KIB, T("T_SW", 4)},
        .crowded_host = {T("T_CC", 64) * KIB, T("T_CW", 4)},
        .across_hosts = {T("T_TC", 512) * KIB, T("T_TW", 4)},
        .scratch_bytes = 16 * MIB,
    };
}

engine_limits tuning_limits(int job_size, int64_t peer_timeout_ns)
{
    /* Every peer could fill its allowance at once, so a large job gives each less. */
    size_t allowance_bytes = MIN(MAX(16 * MIB / (size_t)job_size, 16 * KIB), 512 * KIB);

    return (engine_limits){allowance_bytes, 36 * MIB, peer_timeout_ns};
}
