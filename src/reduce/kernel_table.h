/* Makes a kernel for each type and operation, and KERNEL_TABLE to list them in a kernel_set.
 *
 * The file that includes this first defines reduce_as(job, dtype, op), which each kernel calls with
 * constants, and KERNEL_TARGET, the attribute for its instruction set. A signed type shares the
 * kernels of its unsigned twin wherever the bits come out alike. */
#ifndef PLAIT_REDUCE_KERNEL_TABLE_H
#define PLAIT_REDUCE_KERNEL_TABLE_H

#include "reduce/kernels.h"

#define DEFINE_KERNEL(dtype, op)                                                                   \
    KERNEL_TARGET static void reduce_##dtype##_##op(const reduction *job)                          \
    {                                                                                              \
        reduce_as(job, PLAIT_##dtype, PLAIT_##op);                                                 \
    }

#define DEFINE_INTEGER_KERNELS(bits)                                                               \
    DEFINE_KERNEL(INT##bits, MIN)                                                                  \
    DEFINE_KERNEL(INT##bits, MAX)                                                                  \
    DEFINE_KERNEL(UINT##bits, MIN)                                                                 \
    DEFINE_KERNEL(UINT##bits, MAX)                                                                 \
    DEFINE_KERNEL(UINT##bits, SUM)                                                                 \
    DEFINE_KERNEL(UINT##bits, PROD)                                                                \
    DEFINE_KERNEL(UINT##bits, LAND)                                                                \
    DEFINE_KERNEL(UINT##bits, LOR)                                                                 \
    DEFINE_KERNEL(UINT##bits, LXOR)                                                                \
    DEFINE_KERNEL(UINT##bits, BAND)                                                                \
    DEFINE_KERNEL(UINT##bits, BOR)                                                                 \
    DEFINE_KERNEL(UINT##bits, BXOR)

#define DEFINE_FLOAT_KERNELS(dtype)                                                                \
    DEFINE_KERNEL(dtype, SUM)                                                                      \
    DEFINE_KERNEL(dtype, PROD)                                                                     \
    DEFINE_KERNEL(dtype, MIN)                                                                      \
    DEFINE_KERNEL(dtype, MAX)                                                                      \
    DEFINE_KERNEL(dtype, AVG)

DEFINE_INTEGER_KERNELS(8)
DEFINE_INTEGER_KERNELS(16)
DEFINE_INTEGER_KERNELS(32)
DEFINE_INTEGER_KERNELS(64)
DEFINE_FLOAT_KERNELS(FLOAT16)
DEFINE_FLOAT_KERNELS(BFLOAT16)
DEFINE_FLOAT_KERNELS(FLOAT32)
DEFINE_FLOAT_KERNELS(FLOAT64)

#define INTEGER_ROW(dtype, twin)                                                                   \
    [PLAIT_##dtype] = {                                                                            \
        [PLAIT_SUM] = reduce_##twin##_SUM,    [PLAIT_PROD] = reduce_##twin##_PROD,                 \
        [PLAIT_MIN] = reduce_##dtype##_MIN,   [PLAIT_MAX] = reduce_##dtype##_MAX,                  \
        [PLAIT_AVG] = scalar_integer_average, [PLAIT_LAND] = reduce_##twin##_LAND,                 \
        [PLAIT_LOR] = reduce_##twin##_LOR,    [PLAIT_LXOR] = reduce_##twin##_LXOR,                 \
        [PLAIT_BAND] = reduce_##twin##_BAND,  [PLAIT_BOR] = reduce_##twin##_BOR,                   \
        [PLAIT_BXOR] = reduce_##twin##_BXOR,                                                       \
    }

#define FLOAT_ROW(dtype)                                                                           \
    [PLAIT_##dtype] = {                                                                            \
        [PLAIT_SUM] = reduce_##dtype##_SUM, [PLAIT_PROD] = reduce_##dtype##_PROD,                  \
        [PLAIT_MIN] = reduce_##dtype##_MIN, [PLAIT_MAX] = reduce_##dtype##_MAX,                    \
        [PLAIT_AVG] = reduce_##dtype##_AVG,                                                        \
    }

#define KERNEL_TABLE                                                                               \
    {                                                                                              \
        INTEGER_ROW(INT8, UINT8), INTEGER_ROW(UINT8, UINT8), INTEGER_ROW(INT16, UINT16),           \
            INTEGER_ROW(UINT16, UINT16), INTEGER_ROW(INT32, UINT32), INTEGER_ROW(UINT32, UINT32),  \
            INTEGER_ROW(INT64, UINT64), INTEGER_ROW(UINT64, UINT64), FLOAT_ROW(FLOAT16),           \
            FLOAT_ROW(BFLOAT16), FLOAT_ROW(FLOAT32), FLOAT_ROW(FLOAT64),                           \
    }

#endif
