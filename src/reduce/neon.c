/* The vector kernels for arm64's NEON. */
#include "reduce/kernels.h"

#if defined(__aarch64__)

#include <arm_neon.h>

#define VECTOR_BYTES 16
#define KERNEL_TARGET
#include "reduce/vector_kernels.h"

VECTOR_INLINE f32_lanes halves_to_float32(halves float16)
{
    return (f32_lanes)vcvt_f32_f16((float16x4_t)float16);
}

VECTOR_INLINE halves halves_from_float32(f32_lanes float32)
{
    return (halves)vcvt_f16_f32((float32x4_t)float32);
}

VECTOR_INLINE u32_lanes halves_to_uint32(halves uint16)
{
    return (u32_lanes)vmovl_u16((uint16x4_t)uint16);
}

VECTOR_INLINE halves halves_from_uint32(u32_lanes uint32)
{
    return (halves)vmovn_u32((uint32x4_t)uint32);
}

const kernel_set neon_kernels = {"neon", VECTOR_BYTES, KERNEL_TABLE};

#endif
