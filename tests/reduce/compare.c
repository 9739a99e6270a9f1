#include "compare.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/float_mode.h"
#include "support/seed.h"
#include "values.h"

enum {
    SOURCES_MAX = 9,
    LANES_MAX = 64,
    BUFFER_BYTES = 192 << 10, /* a multiple of every page size */
    FENCE_BYTES = 64 << 10,
    GUARD_BYTES = 64,
    GUARD = 0xa5,
    APART = -1,
};

typedef struct trial {
    plait_dtype dtype;
    plait_op op;
    size_t count;
    size_t source_count;
    uint32_t divisor;
    int in_place; /* the source that is the target, or APART */
    uint64_t mode;
    uint8_t *sources[SOURCES_MAX];
    uint8_t *target; /* between guards */
} trial;

/* Returns the end of a buffer, after which any access faults. */
static uint8_t *buffer_end(size_t index)
{
    static uint8_t *ends[SOURCES_MAX + 1];

    if (!ends[index]) {
        uint8_t *start = mmap(NULL, BUFFER_BYTES + FENCE_BYTES, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (start == MAP_FAILED || mprotect(start + BUFFER_BYTES, FENCE_BYTES, PROT_NONE) != 0) {
            perror("cannot map a buffer");
            exit(2);
        }
        ends[index] = start + BUFFER_BYTES;
    }
    return ends[index];
}

/* Places the buffers, half of the sources hard against their fence and the rest at any byte. */
static trial trial_make(plait_dtype dtype, plait_op op, size_t count, size_t source_count,
                        uint64_t *seed)
{
    static const uint32_t divisors[] = {1, 2, 3, 7, 8, 1000, 32768};
    size_t bytes = count * dtype_size(dtype);
    trial made = {
        .dtype = dtype,
        .op = op,
        .count = count,
        .source_count = source_count,
        .divisor = divisors[seed_below(seed, sizeof divisors / sizeof *divisors)],
        .in_place = APART,
        .mode = FLOAT_MODE_DEFAULT,
    };

    made.target = buffer_end(SOURCES_MAX) - GUARD_BYTES - bytes - seed_below(seed, 64);
    for (size_t s = 0; s < source_count; s++)
        made.sources[s] = buffer_end(s) - bytes - (seed_below(seed, 2) ? seed_below(seed, 64) : 0);
    return made;
}

static void trial_put(const trial *test, size_t source, size_t index, uint64_t bits)
{
    size_t size = dtype_size(test->dtype);

    memcpy(test->sources[source] + index * size, &bits, size);
}

static void trial_fill(const trial *test, uint64_t *seed)
{
    for (size_t s = 0; s < test->source_count; s++)
        for (size_t i = 0; i < test->count; i++)
            trial_put(test, s, i, value_random(test->dtype, seed));
}

static bool trial_fail(const kernel_set *set, const trial *test, const char *what, long byte)
{
    fprintf(stderr,
            "%s %s %s, %zu elements, %zu sources, divisor %u, in place %d, mode %#llx: %s %ld\n",
            set->name, dtype_name(test->dtype), op_name(test->op), test->count, test->source_count,
            test->divisor, test->in_place, (unsigned long long)test->mode, what, byte);
    return false;
}

/* Returns the mode's bits that the call changed. */
static uint64_t run_in_mode(const kernel_set *set, const reduction *job, uint64_t mode)
{
    float_mode_set(mode);
    uint64_t before = float_mode_get();
    kernel_set_run(set, job);
    uint64_t after = float_mode_get();
    float_mode_set(FLOAT_MODE_DEFAULT);
    return (before ^ after) & ~(uint64_t)FLOAT_MODE_FLAGS;
}

static bool trial_run(const kernel_set *set, const trial *test, uint64_t *digest)
{
    static uint8_t expected[BUFFER_BYTES];
    size_t bytes = test->count * dtype_size(test->dtype);
    size_t guarded_bytes = GUARD_BYTES + bytes + GUARD_BYTES;
    uint8_t *guarded = test->target - GUARD_BYTES;
    const void *sources[SOURCES_MAX];
    reduction job = {
        expected + GUARD_BYTES, sources, test->source_count, test->count, test->dtype, test->op,
        test->divisor};

    memcpy(sources, test->sources, sizeof sources);
    memset(expected, GUARD, guarded_bytes);
    kernel_set_run(&scalar_kernels, &job);

    memset(guarded, GUARD, guarded_bytes);
    if (test->in_place != APART)
        sources[test->in_place] = memcpy(test->target, sources[test->in_place], bytes);
    job.target = test->target;
    uint64_t changed = run_in_mode(set, &job, test->mode);
    if (changed)
        return trial_fail(set, test, "changed the mode at bit", __builtin_ctzll(changed));

    for (size_t i = 0; i < guarded_bytes; i++) {
        bool is_guard = i < GUARD_BYTES || i >= GUARD_BYTES + bytes;

        if (guarded[i] != (is_guard ? GUARD : expected[i]))
            return trial_fail(set, test, "wrong at byte", (long)i - GUARD_BYTES);
        *digest = *digest * 1000003 + guarded[i];
    }
    return true;
}

static bool shapes_of_length(const kernel_set *set, plait_dtype dtype, plait_op op, size_t count,
                             uint64_t *seed, uint64_t *digest)
{
    static const size_t source_counts[] = {1, 2, 3, SOURCES_MAX};

    for (size_t n = 0; n < sizeof source_counts / sizeof *source_counts; n++) {
        trial test = trial_make(dtype, op, count, source_counts[n], seed);

        trial_fill(&test, seed);
        if (!trial_run(set, &test, digest))
            return false;
        test.in_place = (int)seed_below(seed, test.source_count);
        if (!trial_run(set, &test, digest))
            return false;
    }
    return true;
}

bool compare_shapes(const kernel_set *set, uint64_t *digest)
{
    /* Around one vector of each width, and then through the ends of the loop's blocks. */
    static const size_t lane_bytes[] = {0, 16, 32, 64, 96, 128, 256, 320, 384, 712};
    uint64_t seed = 1;

    for (plait_dtype dtype = 0; (int)dtype < DTYPE_COUNT; dtype++) {
        for (plait_op op = 0; op_is_defined(op, dtype); op++) {
            for (size_t n = 0; n < sizeof lane_bytes / sizeof *lane_bytes; n++) {
                size_t middle = lane_bytes[n] / dtype_lane_size(dtype);

                for (size_t count = middle ? middle - 1 : 0; count <= middle + 1; count++)
                    if (!shapes_of_length(set, dtype, op, count, &seed, digest))
                        return false;
            }
        }
    }
    return true;
}

/* The run of pairs has an odd length, so repeating it takes each pair through every lane. */
static bool awkward_pairs_of(const kernel_set *set, plait_dtype dtype, plait_op op, uint64_t mode,
                             size_t repeats, uint64_t *digest)
{
    _Static_assert(AWKWARD_COUNT % 2 == 1, "pairs must drift across the lanes");
    uint64_t seed = 2;
    trial test = trial_make(dtype, op, repeats * AWKWARD_COUNT * AWKWARD_COUNT, 2, &seed);

    test.mode = mode;
    test.divisor = 3;
    for (size_t i = 0; i < test.count; i++) {
        trial_put(&test, 0, i, value_awkward(dtype, i % AWKWARD_COUNT));
        trial_put(&test, 1, i, value_awkward(dtype, i / AWKWARD_COUNT % AWKWARD_COUNT));
    }
    return trial_run(set, &test, digest);
}

bool compare_awkward_pairs(const kernel_set *set, uint64_t *digest)
{
    for (plait_dtype dtype = 0; (int)dtype < DTYPE_COUNT; dtype++)
        for (plait_op op = 0; op_is_defined(op, dtype); op++)
            if (!awkward_pairs_of(set, dtype, op, FLOAT_MODE_DEFAULT,
                                  LANES_MAX / dtype_lane_size(dtype), digest))
                return false;
    return true;
}

bool compare_all_halves(const kernel_set *set, uint64_t *digest)
{
    uint64_t seed = 3;

    for (plait_dtype dtype = PLAIT_FLOAT16; dtype <= PLAIT_BFLOAT16; dtype++) {
        for (plait_op op = 0; op_is_defined(op, dtype); op++) {
            for (size_t source_count = 1; source_count <= 2; source_count++) {
                trial test = trial_make(dtype, op, 65536, source_count, &seed);

                trial_fill(&test, &seed);
                for (size_t i = 0; i < test.count; i++)
                    trial_put(&test, 0, i, i);
                if (!trial_run(set, &test, digest))
                    return false;
            }
        }
    }
    return true;
}

#if defined(__x86_64__)
static const uint64_t odd_modes[] = {
    FLOAT_MODE_DEFAULT | _MM_FLUSH_ZERO_ON,
    FLOAT_MODE_DEFAULT | 1 << 6, /* denormals are zero */
    FLOAT_MODE_DEFAULT | _MM_ROUND_UP,
    FLOAT_MODE_DEFAULT | _MM_ROUND_DOWN,
    FLOAT_MODE_DEFAULT | _MM_ROUND_TOWARD_ZERO,
    0, /* every exception traps */
};
#else
static const uint64_t odd_modes[] = {
    1 << 24 | 1 << 19, /* flush to zero, in float16 too */
    1 << 26 | 1 << 25, /* the other float16 format, and default NaNs */
    1 << 22,           /* round up */
    2 << 22,           /* round down */
    3 << 22,           /* round towards zero */
    0x9f00,            /* every exception traps, on the few CPUs that can */
};
#endif

bool compare_float_modes(const kernel_set *set, uint64_t *digest)
{
    for (size_t m = 0; m < sizeof odd_modes / sizeof *odd_modes; m++)
        for (plait_dtype dtype = PLAIT_FLOAT16; dtype <= PLAIT_FLOAT64; dtype++)
            for (plait_op op = 0; op_is_defined(op, dtype); op++)
                if (!awkward_pairs_of(set, dtype, op, odd_modes[m], 1, digest))
                    return false;
    return true;
}
