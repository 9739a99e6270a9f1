#include "group/tuning.h"

#include "base/limits.h"

#define CALL_SCRATCH_BYTES (16 * MIB)
/* Two large collectives can overlap, with small ones beside them. */
#define ALL_SCRATCH_BYTES (2 * CALL_SCRATCH_BYTES + 4 * MIB)

/* Measured with all-reduce of 1 MiB on AMD EPYCs. */
tuning tuning_default(void)
{
    return (tuning){
        /* Two ranks take 52 us, and 63 us with half this. More would not fit most rings; with rings
         * to suit, 256 KiB gains a tenth here, but doubles the time of a broadcast of 128 KiB. */
        .within_host = {64 * KIB, 4, 0},
        /* Only here does a deeper window gain, as it saves switches between ranks. 8 ranks take
         * 860 us; 920 us with half the window, and 1,100 us with chunks twice as long instead. */
        .crowded_host = {64 * KIB, 8, 0},
        /* On loopback, half this costs 10% in system calls, and twice this gains nothing. Many
         * ranks need shorter chunks to keep links busy: nine in the lab reach 97% and not 93%. */
        .across_hosts = {512 * KIB, 4, MIB},
        .scratch_bytes = CALL_SCRATCH_BYTES,
    };
}

engine_limits tuning_limits(int job_size, int64_t peer_timeout_ns)
{
    /* Every peer could fill its allowance at once, so a large job gives each less. */
    size_t allowance_bytes = MIN(MAX(16 * MIB / (size_t)job_size, 16 * KIB), 512 * KIB);

    return (engine_limits){allowance_bytes, ALL_SCRATCH_BYTES, peer_timeout_ns, REORDER_BYTES_MAX};
}
