/* An aggregator's slot memory, as `plait aggregator` and `plait lab` take it. A pure function. */
#ifndef PLAIT_CLI_POOL_MEMORY_H
#define PLAIT_CLI_POOL_MEMORY_H

#include "base/units.h"
#include "pool/letters.h"

#define SLOT_MEMORY_BYTES_MAX (MIB * MIB)

static inline plait_status parse_slot_memory(const char *text, size_t *bytes, fault *why)
{
    size_t least = booking_bytes(1, 1, CHUNK_BYTES_MIN);

    if (parse_size(text, bytes, why))
        return why->status;
    if (*bytes < least || *bytes > SLOT_MEMORY_BYTES_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" is not from %zu bytes to 1T; write a size such as 4M", text,
                         least);
    return PLAIT_OK;
}

#endif
