/* The calling thread's floating-point mode. Sums and plans need IEEE 754's default: round to
 * nearest-even, keep denormals, and trap on nothing. A caller may have set another, as PyTorch does
 * with set_flush_denormal. Reading the mode is cheap and writing it is not. */
#ifndef PLAIT_BASE_FLOAT_MODE_H
#define PLAIT_BASE_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)

#include <xmmintrin.h>

enum {
    FLOAT_MODE_DEFAULT = _MM_MASK_MASK,
    FLOAT_MODE_FLAGS = _MM_EXCEPT_MASK, /* record what has happened, and change no result */
};

static inline uint64_t float_mode_get(void)
{
    return _mm_getcsr();
}

static inline void float_mode_set(uint64_t mode)
{
    _mm_setcsr((unsigned)mode);
}

#elif defined(__aarch64__)

enum {
    FLOAT_MODE_DEFAULT = 0,
    FLOAT_MODE_FLAGS = 0, /* they have a register of their own */
};

static inline uint64_t float_mode_get(void)
{
    uint64_t mode;

    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void float_mode_set(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else
#error "plait runs on x86-64 and arm64; a port starts with this CPU's floating-point mode"
#endif

static inline bool float_mode_is_default(uint64_t mode)
{
    return (mode & ~(uint64_t)FLOAT_MODE_FLAGS) == FLOAT_MODE_DEFAULT;
}

/* Sets the default mode, and returns what float_mode_leave needs. The arithmetic between the two
 * must be in another file, or behind a pointer, or the compiler may move it. */
static inline uint64_t float_mode_enter(void)
{
    uint64_t mode = float_mode_get();

    if (!float_mode_is_default(mode))
        float_mode_set(FLOAT_MODE_DEFAULT);
    return mode;
}

static inline void float_mode_leave(uint64_t mode)
{
    if (!float_mode_is_default(mode))
        float_mode_set(mode);
}

#endif
