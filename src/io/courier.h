/* Copies into memory that another core reads next, in whichever of two ways is faster now.
 *
 * Between cores that share a cache, ordinary stores are best. Between chiplets or sockets each must
 * first take its line back from the reader: on an AMD EPYC (Zen 3) a MiB then takes 260 us, and 60
 * us past the cache. Threads and virtual CPUs move, so it keeps trying both. One thread at a time.
 */
#ifndef PLAIT_IO_COURIER_H
#define PLAIT_IO_COURIER_H

#include <stdbool.h>

#include "io/copy.h"

/* It starts as all zeros. */
typedef struct courier {
    int copies_to_trial;
    int dissent; /* trials in a row that spoke for the other way */
    bool is_far;
} courier;

enum {
    COURIER_LEAST_BYTES = 16 * 1024,
    /* Half a copy the slow way costs under 2% at this distance. */
    COURIER_COPIES_A_TRIAL = 128,
    COURIER_DISSENT_MAX = 3,
};

/* Both halves have the same source. A reader gains from the cache too, hence the margin of 7 to 4.
 */
static inline void courier_try_both(courier *self, char *to, const char *from, size_t bytes)
{
#if defined(__x86_64__)
    size_t half = bytes / 2;
    uint64_t began = __builtin_ia32_rdtsc();

    memcpy(to, from, half);
    _mm_mfence();

    uint64_t between = __builtin_ia32_rdtsc();
    copy_past_cache(to + half, from + half, bytes - half);
    _mm_mfence();

    bool seems_far = 4 * (between - began) > 7 * (__builtin_ia32_rdtsc() - between);
    self->dissent = seems_far == self->is_far ? 0 : self->dissent + 1;
    if (self->dissent == COURIER_DISSENT_MAX) {
        self->is_far = seems_far;
        self->dissent = 0;
    }
#else
    memcpy(to, from, bytes);
#endif
    self->copies_to_trial = self->dissent ? 2 : COURIER_COPIES_A_TRIAL;
}

static inline void courier_copy(courier *self, char *to, const char *from, size_t bytes)
{
    if (bytes >= COURIER_LEAST_BYTES && --self->copies_to_trial < 0)
        courier_try_both(self, to, from, bytes);
    else if (bytes >= COURIER_LEAST_BYTES && self->is_far)
        copy_past_cache(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
