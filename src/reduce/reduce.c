/* Chooses the kernel for a reduction, and runs it in the default floating-point mode. */
#include "reduce/reduce.h"

#include <stdatomic.h>

#include "base/float_mode.h"
#include "reduce/kernels.h"

#if defined(__x86_64__)

#include <cpuid.h>

/* clang 14's __builtin_cpu_supports does not know this feature. */
static bool cpu_has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;

    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

size_t kernel_sets_list(const kernel_set *sets[KERNEL_SETS_MAX])
{
    size_t count = 0;

    __builtin_cpu_init();
    sets[count++] = &scalar_kernels;
    if (__builtin_cpu_supports("avx2") && cpu_has_f16c())
        sets[count++] = &avx2_kernels;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        sets[count++] = &avx512_kernels;
    return count;
}

#elif defined(__aarch64__)

size_t kernel_sets_list(const kernel_set *sets[KERNEL_SETS_MAX])
{
    sets[0] = &scalar_kernels;
    sets[1] = &neon_kernels; /* part of every arm64 CPU that runs Linux */
    return 2;
}

#endif

__attribute__((cold, noinline)) static const kernel_set *kernel_set_choose(void)
{
    const kernel_set *sets[KERNEL_SETS_MAX];

    return sets[kernel_sets_list(sets) - 1];
}

static const kernel_set *kernel_set_best(void)
{
    /* Relaxed is enough: the sets are constant, and threads that race choose the same one. */
    static const kernel_set *_Atomic best;
    const kernel_set *set = atomic_load_explicit(&best, memory_order_relaxed);

    if (!set) {
        set = kernel_set_choose();
        atomic_store_explicit(&best, set, memory_order_relaxed);
    }
    return set;
}

void kernel_set_run(const kernel_set *set, const reduction *job)
{
    bool fills_vector = job->count * dtype_lane_size(job->dtype) >= set->vector_bytes;
    plait_op op = job->op == PLAIT_AVG && job->divisor == 1 ? PLAIT_SUM : job->op;
    kernel run = (fills_vector ? set : &scalar_kernels)->kernels[job->dtype][op];
    uint64_t mode = float_mode_enter();

    run(job);
    float_mode_leave(mode);
}

void reduce_run(const reduction *job)
{
    kernel_set_run(kernel_set_best(), job);
}

const char *reduce_kernel_name(void)
{
    return kernel_set_best()->name;
}
