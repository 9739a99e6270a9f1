/* The sets of kernels behind reduce.h, one for each instruction set. They are constant, and any
 * thread may use them. */
#ifndef PLAIT_REDUCE_KERNELS_H
#define PLAIT_REDUCE_KERNELS_H

#include "reduce/reduce.h"

/* For functions that take a type and an operation as constants, whose branches then fold away. */
#define SPECIALIZED static inline __attribute__((always_inline))

enum {
    KERNEL_SETS_MAX = 3
};

/* Expects the default floating-point mode, and enough elements to fill one vector. */
typedef void (*kernel)(const reduction *job);

typedef struct kernel_set {
    const char *name;
    size_t vector_bytes; /* 0 for the scalar set */
    kernel kernels[DTYPE_COUNT][OP_COUNT];
} kernel_set;

extern const kernel_set scalar_kernels;
#if defined(__x86_64__)
extern const kernel_set avx2_kernels;
extern const kernel_set avx512_kernels;
#elif defined(__aarch64__)
extern const kernel_set neon_kernels;
#endif

/* Lists the sets that this CPU can run, from the scalar one to the best, and returns how many. */
size_t kernel_sets_list(const kernel_set *sets[KERNEL_SETS_MAX]);
/* As reduce_run, on one of those sets. */
void kernel_set_run(const kernel_set *set, const reduction *job);

/* Every set shares this kernel, since none of the instruction sets divides vectors of integers. */
void scalar_integer_average(const reduction *job);

static inline bool dtype_is_signed_integer(plait_dtype dtype)
{
    return dtype == PLAIT_INT8 || dtype == PLAIT_INT16 || dtype == PLAIT_INT32 ||
           dtype == PLAIT_INT64;
}

static inline bool dtype_is_half(plait_dtype dtype)
{
    return dtype == PLAIT_FLOAT16 || dtype == PLAIT_BFLOAT16;
}

/* The bytes that an element takes in a vector, where half types are float32. */
static inline size_t dtype_lane_size(plait_dtype dtype)
{
    return dtype_is_half(dtype) ? sizeof(float) : dtype_size(dtype);
}

static inline bool op_is_logical(plait_op op)
{
    return op == PLAIT_LAND || op == PLAIT_LOR || op == PLAIT_LXOR;
}

#endif
