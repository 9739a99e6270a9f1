#include "reduce/drift.h"

#include "reduce/half.h"

static inline double load_element(const void *base, size_t index, plait_dtype dtype)
{
    const char *bytes = base;
    double wide = 0;

    if (dtype == PLAIT_FLOAT32)
        return float_from_bits(load_u32(bytes + 4 * index));
    if (dtype != PLAIT_FLOAT64)
        return (dtype == PLAIT_FLOAT16 ? float16_widen
                                       : bfloat16_widen)(load_u16(bytes + 2 * index));
    memcpy(&wide, bytes + 8 * index, sizeof wide);
    return wide;
}

static inline void store_element(void *base, size_t index, plait_dtype dtype, double value)
{
    char *bytes = base;
    float narrow = (float)value;

    if (dtype == PLAIT_FLOAT32)
        memcpy(bytes + 4 * index, &narrow, sizeof narrow);
    else if (dtype == PLAIT_FLOAT64)
        memcpy(bytes + 8 * index, &value, sizeof value);
    else
        store_u16(bytes + 2 * index,
                  dtype == PLAIT_FLOAT16 ? float16_narrow(narrow) : bfloat16_narrow(narrow));
}

static inline void add_all(void *target, const void *from, const void *to, size_t count,
                           plait_dtype dtype)
{
    for (size_t i = 0; i < count; i++)
        store_element(target, i, dtype,
                      load_element(to, i, dtype) +
                          (load_element(target, i, dtype) - load_element(from, i, dtype)));
}

/* The usual type gets a loop of its own, which the compiler can vectorise. */
void drift_add(void *target, const void *from, const void *to, size_t count, plait_dtype dtype)
{
    if (dtype == PLAIT_FLOAT32)
        add_all(target, from, to, count, PLAIT_FLOAT32);
    else
        add_all(target, from, to, count, dtype);
}

double drift_squared(const void *from, const void *to, size_t count, plait_dtype dtype)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++) {
        double step = load_element(to, i, dtype) - load_element(from, i, dtype);

        sum += step * step;
    }
    return sum;
}
