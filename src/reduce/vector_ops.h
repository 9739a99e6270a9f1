/* Arithmetic on one vector, written once for every instruction set with the vector extensions of
 * gcc and clang. Pure functions.
 *
 * The file that includes this first defines VECTOR_BYTES and KERNEL_TARGET, and later defines the
 * four conversions that are declared here. */
#ifndef PLAIT_REDUCE_VECTOR_OPS_H
#define PLAIT_REDUCE_VECTOR_OPS_H

#include <math.h>
#include <string.h>

#include "reduce/kernels.h"

#define VECTOR_INLINE KERNEL_TARGET SPECIALIZED

typedef int8_t i8_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t u8_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t i16_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t u16_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t i32_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t u32_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t i64_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t u64_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef float f32_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef double f64_lanes __attribute__((vector_size(VECTOR_BYTES)));

/* Bits, which a cast reads as lanes of any type. */
typedef u32_lanes vector;
/* As many 16-bit elements as a vector has float32 lanes. */
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));

VECTOR_INLINE f32_lanes halves_to_float32(halves float16);
VECTOR_INLINE halves halves_from_float32(f32_lanes float32);
VECTOR_INLINE u32_lanes halves_to_uint32(halves uint16);
VECTOR_INLINE halves halves_from_uint32(u32_lanes uint32); /* each lane is below 65536 */

#define LANEWISE_CASE(dtype, lanes, expression)                                                    \
    case dtype: {                                                                                  \
        lanes x = (lanes)a;                                                                        \
        lanes y = (lanes)b;                                                                        \
        return (vector)(expression);                                                               \
    }

/* Defines name(dtype, a, b) by an expression of x and y, which are a and b as lanes of dtype. */
#define DEFINE_LANEWISE(name, expression)                                                          \
    VECTOR_INLINE vector name(plait_dtype dtype, vector a, vector b)                               \
    {                                                                                              \
        switch (dtype_is_half(dtype) ? PLAIT_FLOAT32 : dtype) {                                    \
            LANEWISE_CASE(PLAIT_INT8, i8_lanes, expression)                                        \
            LANEWISE_CASE(PLAIT_UINT8, u8_lanes, expression)                                       \
            LANEWISE_CASE(PLAIT_INT16, i16_lanes, expression)                                      \
            LANEWISE_CASE(PLAIT_UINT16, u16_lanes, expression)                                     \
            LANEWISE_CASE(PLAIT_INT32, i32_lanes, expression)                                      \
            LANEWISE_CASE(PLAIT_UINT32, u32_lanes, expression)                                     \
            LANEWISE_CASE(PLAIT_INT64, i64_lanes, expression)                                      \
            LANEWISE_CASE(PLAIT_UINT64, u64_lanes, expression)                                     \
            LANEWISE_CASE(PLAIT_FLOAT32, f32_lanes, expression)                                    \
            LANEWISE_CASE(PLAIT_FLOAT64, f64_lanes, expression)                                    \
        default:                                                                                   \
            __builtin_unreachable();                                                               \
        }                                                                                          \
    }

DEFINE_LANEWISE(vector_add, (x + y))
DEFINE_LANEWISE(vector_subtract, (x - y))
DEFINE_LANEWISE(vector_multiply, (x * y))
/* A comparison gives a mask: all ones in the lanes where it holds, and zeros elsewhere. */
DEFINE_LANEWISE(vector_less, (x < y))
DEFINE_LANEWISE(vector_unequal, (x != y))

VECTOR_INLINE vector vector_select(vector mask, vector where_set, vector elsewhere)
{
    return (where_set & mask) | (elsewhere & ~mask);
}

/* The value in every lane of a floating-point type. Subtracting +0 changes no value, even -0. */
VECTOR_INLINE vector vector_of_real(plait_dtype dtype, double value)
{
    return dtype == PLAIT_FLOAT64 ? (vector)(value - (f64_lanes){0})
                                  : (vector)((float)value - (f32_lanes){0});
}

VECTOR_INLINE vector vector_min(plait_dtype dtype, vector a, vector b)
{
    if (dtype_is_integer(dtype))
        return vector_select(vector_less(dtype, a, b), a, b);
    /* Where neither is less this ors the bits, which keeps a NaN and prefers -0 to +0. */
    return (a & ~vector_less(dtype, b, a)) | (b & ~vector_less(dtype, a, b));
}

VECTOR_INLINE vector vector_max(plait_dtype dtype, vector a, vector b)
{
    if (dtype_is_integer(dtype))
        return vector_select(vector_less(dtype, a, b), b, a);

    vector sign = vector_of_real(dtype, -0.0);
    return vector_min(dtype, a ^ sign, b ^ sign) ^ sign;
}

/* The logical operations work on masks, from vector_load to vector_store. */
VECTOR_INLINE vector vector_combine(plait_dtype dtype, plait_op op, vector a, vector b)
{
    switch (op) {
    case PLAIT_PROD:
        return vector_multiply(dtype, a, b);
    case PLAIT_MIN:
        return vector_min(dtype, a, b);
    case PLAIT_MAX:
        return vector_max(dtype, a, b);
    case PLAIT_LAND:
    case PLAIT_BAND:
        return a & b;
    case PLAIT_LOR:
    case PLAIT_BOR:
        return a | b;
    case PLAIT_LXOR:
    case PLAIT_BXOR:
        return a ^ b;
    default:
        return vector_add(dtype, a, b);
    }
}

/* For floating-point types. The reciprocal of a power of two is exact, so multiplying by it gives
 * the quotient's bits, and sooner. */
VECTOR_INLINE vector vector_divide(plait_dtype dtype, vector sum, uint32_t divisor)
{
    if ((divisor & (divisor - 1)) == 0)
        return vector_multiply(dtype, sum, vector_of_real(dtype, 1.0 / divisor));
    return dtype == PLAIT_FLOAT64 ? (vector)((f64_lanes)sum / (double)divisor)
                                  : (vector)((f32_lanes)sum / (float)divisor);
}

VECTOR_INLINE vector vector_load(plait_dtype dtype, plait_op op, const uint8_t *from)
{
    halves narrow;
    vector value;

    if (dtype_is_half(dtype)) {
        memcpy(&narrow, from, sizeof narrow);
        return dtype == PLAIT_FLOAT16 ? (vector)halves_to_float32(narrow)
                                      : halves_to_uint32(narrow) << 16;
    }
    memcpy(&value, from, sizeof value);
    return op_is_logical(op) ? vector_unequal(dtype, value, (vector){0}) : value;
}

VECTOR_INLINE halves vector_narrow(plait_dtype dtype, vector value)
{
    if (dtype == PLAIT_FLOAT16)
        return halves_from_float32((f32_lanes)value);
    return halves_from_uint32((value + 0x7fff + (value >> 16 & 1)) >> 16);
}

VECTOR_INLINE void vector_store(plait_dtype dtype, plait_op op, vector value, uint8_t *to)
{
    if (op_is_logical(op))
        value = vector_subtract(dtype, (vector){0}, value);
    /* CPUs differ in which NaN their arithmetic gives. */
    if (!dtype_is_integer(dtype))
        value =
            vector_select(vector_unequal(dtype, value, value), vector_of_real(dtype, NAN), value);

    if (dtype_is_half(dtype)) {
        halves narrow = vector_narrow(dtype, value);

        memcpy(to, &narrow, sizeof narrow);
    } else {
        memcpy(to, &value, sizeof value);
    }
}

#endif
