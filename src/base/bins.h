/* Recycles memory by size, so that a steady stream of calls allocates nothing. Blocks are aligned
 * to cache lines. One thread at a time may use a set of bins; all zeros is an empty one. */
#ifndef PLAIT_BASE_BINS_H
#define PLAIT_BASE_BINS_H

#include <stddef.h>

/* Without the sanitizer, the header's two macros do nothing. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

#include "base/units.h"

#define CACHE_LINE ((size_t)64)
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))

/* Enough for the scratch of two large collectives. Beyond it, blocks go back to the system. */
#define BINS_KEPT_MAX (20 * MIB)

typedef struct bins {
    void *first[64]; /* bin k holds blocks of 2^k bytes, each of which points to the next */
    size_t kept_bytes;
} bins;

void *bins_allocate(int bin);
void bins_release(void *block);
void bins_clear(bins *self);

static inline int bins_index(size_t bytes)
{
    return 64 - __builtin_clzll(MAX(bytes, CACHE_LINE) - 1);
}

/* NULL when memory has run out. */
static inline void *bins_take(bins *self, size_t bytes)
{
    int bin = bins_index(bytes);
    void **block = self->first[bin];

    if (!block)
        return bins_allocate(bin);
    ASAN_UNPOISON_MEMORY_REGION(block, MAX(bytes, sizeof *block));
    self->first[bin] = *block;
    self->kept_bytes -= (size_t)1 << bin;
    return block;
}

/* Takes back a block, or NULL, with the size that was asked for. */
static inline void bins_give(bins *self, void *block, size_t bytes)
{
    int bin = bins_index(bytes);
    size_t size = (size_t)1 << bin;

    if (!block)
        return;
    if (self->kept_bytes + size > BINS_KEPT_MAX) {
        bins_release(block);
        return;
    }
    *(void **)block = self->first[bin];
    self->first[bin] = block;
    self->kept_bytes += size;
    ASAN_POISON_MEMORY_REGION(block, size);
}

#endif
