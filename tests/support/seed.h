/* Repeatable random numbers for tests. */
#ifndef PLAIT_TESTS_SEED_H
#define PLAIT_TESTS_SEED_H

#include "base/hash.h"

static inline uint64_t seed_next(uint64_t *seed)
{
    return hash_add(0, (*seed)++ * UINT64_C(0x2545f4914f6cdd1d));
}

static inline uint64_t seed_below(uint64_t *seed, uint64_t limit)
{
    return seed_next(seed) % limit;
}

#endif
