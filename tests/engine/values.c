#include "engine/values.h"

#include <string.h>

#include "base/hash.h"
#include "reduce/reduce.h"

/* Holds any element of any type, and their sum. Floats are kept to small whole numbers. */
typedef __int128 number;

static number narrow(const values *self, number value)
{
    int unused_bits = 64 - 8 * (int)dtype_size(self->dtype);
    uint64_t top = (uint64_t)value << unused_bits;

    if (!dtype_is_integer(self->dtype))
        return value;
    return self->dtype % 2 ? (number)(top >> unused_bits) : (number)((int64_t)top >> unused_bits);
}

static number value_at(const values *self, int rank, size_t index)
{
    uint64_t common = hash_add(self->seed * 977, index), own = hash_add(common, (uint64_t)rank);

    if (self->op >= PLAIT_LAND && self->op <= PLAIT_LXOR && (own >> 8) % (uint64_t)self->size == 0)
        return 0;
    if (dtype_is_integer(self->dtype))
        return narrow(self, self->op == PLAIT_PROD ? own | 1 : own);
    if (self->op == PLAIT_PROD)
        return (number)(own % 2 ? 1 : -1) *
               (common % (uint64_t)self->size == (uint64_t)rank ? 3 : 1);
    if (self->op == PLAIT_AVG) /* the offsets cancel, so the mean is whole */
        return (number)(common % 5) + (2 * rank - (self->size - 1));
    return (number)(own % 15) - 7;
}

static number combine(const values *self, number a, number b)
{
    switch (self->op) {
    case PLAIT_PROD:
        return dtype_is_integer(self->dtype) ? (number)((uint64_t)a * (uint64_t)b) : a * b;
    case PLAIT_MIN:
        return a < b ? a : b;
    case PLAIT_MAX:
        return a > b ? a : b;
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

static void store_number(const values *self, number value, char *to)
{
    uint64_t bits = (uint64_t)value;

    if (self->dtype == PLAIT_FLOAT64) {
        memcpy(&bits, &(double){(double)(int64_t)bits}, sizeof(double));
    } else if (!dtype_is_integer(self->dtype)) {
        uint32_t single = 0;

        memcpy(&single, &(float){(float)(int64_t)bits}, sizeof single);
        bits = self->dtype == PLAIT_BFLOAT16 ? single >> 16 : single;
        if (self->dtype == PLAIT_FLOAT16 && single)
            bits = (single >> 16 & 0x8000) | (((single & 0x7fffffff) >> 13) - ((127 - 15) << 10));
    }
    memcpy(to, &bits, dtype_size(self->dtype));
}

void values_write(const values *self, int rank, size_t count, char *to)
{
    for (size_t i = 0; i < count; i++)
        store_number(self, value_at(self, rank, i), to + i * dtype_size(self->dtype));
}

void values_reduce(const values *self, size_t count, char *to)
{
    bool logical = self->op >= PLAIT_LAND && self->op <= PLAIT_LXOR;

    for (size_t i = 0; i < count; i++) {
        number result = logical ? value_at(self, 0, i) != 0 : value_at(self, 0, i);

        for (int rank = 1; rank < self->size; rank++)
            result = combine(self, result, value_at(self, rank, i));
        store_number(self, self->op == PLAIT_AVG ? result / self->size : result,
                     to + i * dtype_size(self->dtype));
    }
}
