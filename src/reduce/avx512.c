/* The vector kernels for AVX-512 (F, BW and DQ). */
#include "reduce/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define VECTOR_BYTES 64
#define KERNEL_TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#include "reduce/vector_kernels.h"

VECTOR_INLINE f32_lanes halves_to_float32(halves float16)
{
    return _mm512_cvtph_ps((__m256i)float16);
}

VECTOR_INLINE halves halves_from_float32(f32_lanes float32)
{
    return (halves)_mm512_cvtps_ph(float32, _MM_FROUND_TO_NEAREST_INT);
}

VECTOR_INLINE u32_lanes halves_to_uint32(halves uint16)
{
    return (u32_lanes)_mm512_cvtepu16_epi32((__m256i)uint16);
}

VECTOR_INLINE halves halves_from_uint32(u32_lanes uint32)
{
    return (halves)_mm512_cvtepi32_epi16((__m512i)uint32);
}

const kernel_set avx512_kernels = {"avx512", VECTOR_BYTES, KERNEL_TABLE};

#endif
