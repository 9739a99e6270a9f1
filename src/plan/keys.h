/* Sorted arrays of 64-bit keys, each made of two 32-bit halves. The caller owns the arrays. */
#ifndef PLAIT_PLAN_KEYS_H
#define PLAIT_PLAN_KEYS_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t key_of(uint32_t major, uint32_t minor)
{
    return (uint64_t)major << 32 | minor;
}

static inline uint32_t key_major(uint64_t key)
{
    return (uint32_t)(key >> 32);
}

static inline uint32_t key_minor(uint64_t key)
{
    return (uint32_t)key;
}

/* Sorts and drops repeats. Returns how many are left. */
size_t keys_sort(uint64_t *keys, size_t count);
/* How many of the sorted keys are less than this one: its index, if it is among them. */
size_t keys_below(const uint64_t *keys, size_t count, uint64_t key);

#endif
