/* float16 and bfloat16, to and from float32, one value at a time. Narrowing rounds to nearest-even
 * and gives one NaN for all. Pure functions, which expect the default floating-point mode. */
#ifndef PLAIT_REDUCE_HALF_H
#define PLAIT_REDUCE_HALF_H

#include <math.h>

#include "base/bytes.h"

enum {
    FLOAT16_INFINITY = 0x7c00,
    FLOAT16_NAN = 0x7e00,
    BFLOAT16_NAN = 0x7fc0,
    /* How a float16's exponent and fraction differ from a float32's. */
    FLOAT16_REBIAS = (127 - 15) << 23,
    FLOAT16_DROPPED_BITS = 13,
};

static inline float float_from_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Drops the low bits, rounding to nearest-even. A carry runs on into the exponent, as it should. */
static inline uint32_t bits_round_off(uint32_t bits, int dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static inline float float16_widen(uint16_t half)
{
    uint32_t bits = half & 0x7fffU;
    float magnitude;

    if (bits >= FLOAT16_INFINITY)
        magnitude = bits == FLOAT16_INFINITY ? INFINITY : NAN;
    else if (bits >= 0x400)
        magnitude = float_from_bits((bits << FLOAT16_DROPPED_BITS) + FLOAT16_REBIAS);
    else
        magnitude = (float)bits * 0x1p-24F;
    return copysignf(magnitude, float_from_bits((uint32_t)half << 16));
}

static inline uint16_t float16_narrow(float value)
{
    uint32_t sign = load_u32(&value) >> 16 & 0x8000;
    float magnitude = fabsf(value);

    if (isnan(value))
        return FLOAT16_NAN;
    if (magnitude >= 0x1p16F)
        return sign | FLOAT16_INFINITY;
    if (magnitude >= 0x1p-14F)
        return sign | bits_round_off(load_u32(&magnitude) - FLOAT16_REBIAS, FLOAT16_DROPPED_BITS);

    /* Floats just above 0.5 lie 2^-24 apart, as float16's denormals do, so the addition rounds. */
    magnitude += 0.5F;
    return sign | (load_u32(&magnitude) & 0x7ff);
}

static inline float bfloat16_widen(uint16_t half)
{
    return float_from_bits((uint32_t)half << 16);
}

static inline uint16_t bfloat16_narrow(float value)
{
    return isnan(value) ? BFLOAT16_NAN : bits_round_off(load_u32(&value), 16);
}

#endif
