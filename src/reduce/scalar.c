/* The scalar kernels: the reference for the others, and what runs on less than a vector. */
#include "reduce/half.h"
#include "reduce/kernels.h"

/* Extends the element to 64 bits, by its sign if it has one. */
SPECIALIZED uint64_t integer_load(plait_dtype dtype, const uint8_t *source, size_t index)
{
    size_t size = dtype_size(dtype);
    const uint8_t *from = source + index * size;
    uint64_t sign = dtype_is_signed_integer(dtype) ? UINT64_C(1) << (8 * size - 1) : 0;
    uint64_t bits = size == 1   ? *from
                    : size == 2 ? load_u16(from)
                    : size == 4 ? load_u32(from)
                                : load_u64(from);

    return (bits ^ sign) - sign;
}

SPECIALIZED void integer_store(plait_dtype dtype, uint64_t value, uint8_t *target, size_t index)
{
    memcpy(target + index * dtype_size(dtype), &value, dtype_size(dtype));
}

SPECIALIZED bool integer_is_less(plait_dtype dtype, uint64_t a, uint64_t b)
{
    return dtype_is_signed_integer(dtype) ? (int64_t)a < (int64_t)b : a < b;
}

SPECIALIZED uint64_t integer_combine(plait_dtype dtype, plait_op op, uint64_t a, uint64_t b)
{
    switch (op) {
    case PLAIT_PROD:
        return a * b;
    case PLAIT_MIN:
        return integer_is_less(dtype, a, b) ? a : b;
    case PLAIT_MAX:
        return integer_is_less(dtype, a, b) ? b : a;
    case PLAIT_LAND:
        return a && b;
    case PLAIT_LOR:
        return a || b;
    case PLAIT_LXOR:
        return !a != !b;
    case PLAIT_BAND:
        return a & b;
    case PLAIT_BOR:
        return a | b;
    case PLAIT_BXOR:
        return a ^ b;
    default:
        return a + b;
    }
}

SPECIALIZED void integer_reduce(const reduction *job, plait_dtype dtype, plait_op op, size_t index)
{
    uint64_t result = integer_load(dtype, job->sources[0], index);

    for (size_t s = 1; s < job->source_count; s++)
        result = integer_combine(dtype, op, result, integer_load(dtype, job->sources[s], index));
    integer_store(dtype, op_is_logical(op) ? result != 0 : result, job->target, index);
}

void scalar_integer_average(const reduction *job)
{
    plait_dtype dtype = job->dtype;

    for (size_t index = 0; index < job->count; index++) {
        __int128 sum = 0;

        for (size_t s = 0; s < job->source_count; s++) {
            uint64_t value = integer_load(dtype, job->sources[s], index);

            sum += dtype_is_signed_integer(dtype) ? (__int128)(int64_t)value : (__int128)value;
        }
        integer_store(dtype, (uint64_t)(sum / job->divisor), job->target, index);
    }
}

SPECIALIZED float float_load(plait_dtype dtype, const uint8_t *source, size_t index)
{
    const uint8_t *from = source + index * dtype_size(dtype);

    if (dtype == PLAIT_FLOAT16)
        return float16_widen(load_u16(from));
    if (dtype == PLAIT_BFLOAT16)
        return bfloat16_widen(load_u16(from));
    return float_from_bits(load_u32(from));
}

SPECIALIZED void float_store(plait_dtype dtype, float value, uint8_t *target, size_t index)
{
    uint8_t *to = target + index * dtype_size(dtype);

    if (dtype == PLAIT_FLOAT16)
        store_u16(to, float16_narrow(value));
    else if (dtype == PLAIT_BFLOAT16)
        store_u16(to, bfloat16_narrow(value));
    else
        memcpy(to, &value, sizeof value);
}

SPECIALIZED double double_load(plait_dtype dtype, const uint8_t *source, size_t index)
{
    double value;

    memcpy(&value, source + index * dtype_size(dtype), sizeof value);
    return value;
}

SPECIALIZED void double_store(plait_dtype dtype, double value, uint8_t *target, size_t index)
{
    memcpy(target + index * dtype_size(dtype), &value, sizeof value);
}

#define DEFINE_REAL_REDUCE(real)                                                                   \
    SPECIALIZED real real##_combine(plait_op op, real a, real b)                                   \
    {                                                                                              \
        if (op == PLAIT_SUM || op == PLAIT_AVG)                                                    \
            return a + b;                                                                          \
        if (op == PLAIT_PROD)                                                                      \
            return a * b;                                                                          \
        if (isunordered(a, b))                                                                     \
            return NAN;                                                                            \
                                                                                                   \
        bool a_is_less = a < b || (a == b && signbit(a));                                          \
        return a_is_less == (op == PLAIT_MIN) ? a : b;                                             \
    }                                                                                              \
                                                                                                   \
    SPECIALIZED void real##_reduce(const reduction *job, plait_dtype dtype, plait_op op,           \
                                   size_t index)                                                   \
    {                                                                                              \
        real result = real##_load(dtype, job->sources[0], index);                                  \
                                                                                                   \
        for (size_t s = 1; s < job->source_count; s++)                                             \
            result = real##_combine(op, result, real##_load(dtype, job->sources[s], index));       \
        if (op == PLAIT_AVG)                                                                       \
            result /= (real)job->divisor;                                                          \
        real##_store(dtype, isnan(result) ? NAN : result, job->target, index);                     \
    }

DEFINE_REAL_REDUCE(float)
DEFINE_REAL_REDUCE(double)

SPECIALIZED void reduce_as(const reduction *job, plait_dtype dtype, plait_op op)
{
    for (size_t index = 0; index < job->count; index++) {
        if (dtype_is_integer(dtype))
            integer_reduce(job, dtype, op, index);
        else if (dtype == PLAIT_FLOAT64)
            double_reduce(job, dtype, op, index);
        else
            float_reduce(job, dtype, op, index);
    }
}

#define KERNEL_TARGET
#include "reduce/kernel_table.h"

const kernel_set scalar_kernels = {"scalar", 0, KERNEL_TABLE};
