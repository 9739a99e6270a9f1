/* The vector kernels for AVX2 with F16C. */
#include "reduce/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define VECTOR_BYTES 32
#define KERNEL_TARGET __attribute__((target("avx2,f16c")))
#include "reduce/vector_kernels.h"

VECTOR_INLINE f32_lanes halves_to_float32(halves float16)
{
    return _mm256_cvtph_ps((__m128i)float16);
}

VECTOR_INLINE halves halves_from_float32(f32_lanes float32)
{
    return (halves)_mm256_cvtps_ph(float32, _MM_FROUND_TO_NEAREST_INT);
}

VECTOR_INLINE u32_lanes halves_to_uint32(halves uint16)
{
    return (u32_lanes)_mm256_cvtepu16_epi32((__m128i)uint16);
}

VECTOR_INLINE halves halves_from_uint32(u32_lanes uint32)
{
    return (halves)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)uint32),
                                    _mm256_extracti128_si256((__m256i)uint32, 1));
}

const kernel_set avx2_kernels = {"avx2", VECTOR_BYTES, KERNEL_TABLE};

#endif
