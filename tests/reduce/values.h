/* Elements for tests, as bits. A narrow type takes the low ones. */
#ifndef PLAIT_TESTS_REDUCE_VALUES_H
#define PLAIT_TESTS_REDUCE_VALUES_H

#include "reduce/reduce.h"
#include "support/seed.h"

enum {
    AWKWARD_COUNT = 23
};

/* The bits that mark out a floating-point format. */
typedef struct float_format {
    uint64_t sign, infinity, nan, one, least_normal;
} float_format;

static inline float_format float_format_of(plait_dtype dtype)
{
    int fraction_bits = dtype == PLAIT_FLOAT16    ? 10
                        : dtype == PLAIT_BFLOAT16 ? 7
                        : dtype == PLAIT_FLOAT32  ? 23
                                                  : 52;
    int bits = dtype == PLAIT_FLOAT64 ? 64 : dtype == PLAIT_FLOAT32 ? 32 : 16;
    uint64_t sign = UINT64_C(1) << (bits - 1);
    uint64_t unit = UINT64_C(1) << fraction_bits;

    return (float_format){sign, sign - unit, sign - unit / 2, sign / 2 - unit, unit};
}

/* The values at which arithmetic tends to go wrong. */
static inline uint64_t value_awkward(plait_dtype dtype, size_t index)
{
    if (dtype_is_integer(dtype)) {
        uint64_t top = (UINT64_C(1) << 8 * dtype_size(dtype) % 64) / 2;
        uint64_t middle = top ? top : UINT64_C(1) << 63;
        const uint64_t near[] = {0, middle, middle / 2, 256, UINT64_C(1) << 32};

        return near[index / 5] + index % 5 - 2;
    }

    float_format f = float_format_of(dtype);
    const uint64_t magnitudes[(AWKWARD_COUNT + 1) / 2] = {
        0,         1,     f.least_normal - 1, f.least_normal, f.one - f.least_normal, f.one,
        f.one + 1, f.nan, f.infinity - 1,     f.infinity,     f.infinity + 1,         f.sign - 1,
    };
    return magnitudes[index / 2] | (index % 2 ? f.sign : 0);
}

/* Mostly numbers of like size, whose sum depends on the order; some awkward; some any bits. */
static inline uint64_t value_random(plait_dtype dtype, uint64_t *seed)
{
    uint64_t kind = seed_below(seed, 16);
    uint64_t bits = seed_next(seed);

    if (kind == 0)
        return value_awkward(dtype, bits % AWKWARD_COUNT);
    if (dtype_is_integer(dtype))
        return kind < 4 ? 0 : bits;
    if (kind == 1)
        return bits;

    float_format f = float_format_of(dtype);
    return (f.one - 2 * f.least_normal + (bits & (4 * f.least_normal - 1))) | (bits & f.sign);
}

#endif
