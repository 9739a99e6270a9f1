/* The arithmetic of reductions. Pure functions, which any thread may call.
 *
 * Every set of kernels gives the same bits for the same sources, whatever their alignment and the
 * thread's floating-point mode. That is what lets ranks on different CPUs agree:
 *  - Sources are combined from the left: ((s0 op s1) op s2) ...
 *  - float16 and bfloat16 are combined in float32, and rounded to nearest-even once at the end.
 *  - Every NaN result is the type's one positive quiet NaN. Min and max give NaN if any source is
 *    NaN, and order -0 below +0.
 *  - Integer sums and products wrap. The logical operations give 0 or 1, even of one source.
 *  - PLAIT_AVG sums and then divides by the divisor. For integers that sum does not wrap, and the
 *    quotient is truncated towards zero. */
#ifndef PLAIT_REDUCE_REDUCE_H
#define PLAIT_REDUCE_REDUCE_H

#include <stdbool.h>

#include <plait/plait.h>

enum {
    DTYPE_COUNT = PLAIT_FLOAT64 + 1,
    OP_COUNT = PLAIT_BXOR + 1,
};

typedef struct reduction {
    void *target;               /* may equal any source, but overlaps none in part */
    const void *const *sources; /* at any alignment, as is the target */
    size_t source_count;        /* 1 or more */
    size_t count;               /* of elements */
    plait_dtype dtype;
    plait_op op;
    uint32_t divisor; /* for PLAIT_AVG; 1 while the sum is partial */
} reduction;

/* Runs on the best kernels that this CPU has. The operation must be defined for the type. */
void reduce_run(const reduction *job);
/* The name of those kernels: "scalar", "avx2", "avx512" or "neon". */
const char *reduce_kernel_name(void);

/* 0 for a value that is no type. */
static inline size_t dtype_size(plait_dtype dtype)
{
    static const uint8_t sizes[DTYPE_COUNT] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};

    return (unsigned)dtype < DTYPE_COUNT ? sizes[dtype] : 0;
}

static inline bool dtype_is_integer(plait_dtype dtype)
{
    return (unsigned)dtype <= PLAIT_UINT64;
}

static inline bool op_is_defined(plait_op op, plait_dtype dtype)
{
    return (unsigned)op < OP_COUNT && (op <= PLAIT_AVG || dtype_is_integer(dtype));
}

/* "float32", "sum"; "unknown" for a value out of range. */
const char *dtype_name(plait_dtype dtype);
const char *op_name(plait_op op);

#endif
