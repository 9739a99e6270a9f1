/* A copy whose target is not read soon. */
#ifndef PLAIT_IO_COPY_H
#define PLAIT_IO_COPY_H

#include <string.h>

#include "base/bins.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

/* An ordinary store first reads its line from memory, and then pushes out data that is still
 * needed. */
static inline void copy_past_cache(char *to, const char *from, size_t bytes)
{
    size_t done = 0;

#if defined(__x86_64__)
    done = MIN(-(uintptr_t)to % CACHE_LINE, bytes);
    memcpy(to, from, done);
    for (; bytes - done >= CACHE_LINE; done += CACHE_LINE) {
        for (int i = 0; i < 4; i++)
            _mm_stream_si128((__m128i *)(to + done) + i,
                             _mm_loadu_si128((const __m128i *)(from + done) + i));
    }
    _mm_sfence(); /* those stores are not ordered before the one that says that the call is done */
#endif
    memcpy(to + done, from + done, bytes - done);
}

#endif
