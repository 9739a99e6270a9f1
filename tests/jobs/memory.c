/* Very large buffers: right results, and little memory beside them.
 *
 *     test_jobs_memory [MIB]     the size of the all-reduce whose memory is measured; 100 if none
 */
#include <stdio.h>

#include "jobs/jobs.h"
#include "jobs/usage.h"

enum {
    RANKS = 8,
    DEADLINE_S = 240,
};

#define OVERHEAD_MAX (64 * MIB)

static size_t buffer_bytes = 100 * MIB;

static void skip_unless_room(size_t bytes)
{
    if (SANITIZED) {
        print_message("a sanitizer's own memory would be counted, and be too much\n");
        skip();
    }
    if (usage_available_bytes() < bytes + 512 * MIB) {
        print_message("this needs %zu MiB of free memory\n", bytes / MIB + 512);
        skip();
    }
}

/* The peak is of the whole process, with its code, stacks and shared memory. */
static int measure_allreduce(int rank, void *overheads)
{
    size_t count = buffer_bytes / sizeof(int32_t), half = count / 2;
    int32_t *data = numbers(rank, count);
    plait_comm *world = join();

    must(plait_allreduce(world, data, data, count, PLAIT_INT32, PLAIT_SUM, NULL));
    check_sums(data, RANKS, 0, count);
    must(plait_allreduce(world, data, data + half, half, PLAIT_INT32, PLAIT_MAX, NULL));
    check_sums(data + half, RANKS, 0, half);
    ((size_t *)overheads)[rank] = usage_peak_bytes() - buffer_bytes;
    free(data);
    return leave(world);
}

static void check_overhead(void **state, const char *mode)
{
    size_t most = 0;

    skip_unless_room(RANKS * (buffer_bytes + OVERHEAD_MAX));

    size_t *overheads = ranks_share(RANKS * sizeof *overheads);
    run_job(state, (ranks_plan){RANKS, .environment = ENVIRONMENT(mode), .deadline_s = DEADLINE_S},
            measure_allreduce, overheads);
    for (int rank = 0; rank < RANKS; rank++)
        most = MAX(most, overheads[rank]);
    ranks_unshare(overheads, RANKS * sizeof *overheads);
    print_message("%d ranks, %zu MiB: at most %.1f MiB beyond the buffer\n", RANKS,
                  buffer_bytes / MIB, (double)most / MIB);
    assert_true(most < OVERHEAD_MAX);
}

TEST(a_rank_needs_under_64_mib_beyond_its_buffer)
{
    check_overhead(state, "PLAIT_REPRODUCIBLE=0");
}

TEST(so_does_a_reproducible_one)
{
    check_overhead(state, "PLAIT_REPRODUCIBLE=1");
}

/* ---- More elements than an int holds ---- */

/* A prime, so that an index that has wrapped finds another value. */
#define PERIOD ((size_t)65521)
#define HUGE_COUNT (((size_t)1 << 31) + 3 * PERIOD + 5)

static int sum_a_huge_buffer(int rank, void *unused)
{
    static uint8_t own[PERIOD], sums[PERIOD];
    uint8_t *data = allocate(HUGE_COUNT, 1);
    plait_comm *world = join();

    (void)unused;
    for (size_t i = 0; i < PERIOD; i++) {
        own[i] = (uint8_t)number(rank, i);
        sums[i] = (uint8_t)sum_of_numbers(2, i);
    }
    for (size_t at = 0; at < HUGE_COUNT; at += PERIOD)
        memcpy(data + at, own, MIN(PERIOD, HUGE_COUNT - at));
    must(plait_allreduce(world, data, data, HUGE_COUNT, PLAIT_UINT8, PLAIT_SUM, NULL));
    for (size_t at = 0; at < HUGE_COUNT; at += PERIOD)
        rank_check(memcmp(data + at, sums, MIN(PERIOD, HUGE_COUNT - at)) == 0,
                   "a sum after element %zu is wrong", at);
    free(data);
    return leave(world);
}

TEST(more_than_two_to_the_31_elements)
{
    skip_unless_room(2 * HUGE_COUNT);
    run_job(state, (ranks_plan){2, .deadline_s = DEADLINE_S}, sum_a_huge_buffer, NULL);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(a_rank_needs_under_64_mib_beyond_its_buffer),
        OVER_BOTH(so_does_a_reproducible_one),
        OVER_BOTH(more_than_two_to_the_31_elements),
    };
    char *end = "";

    if (argc > 1)
        buffer_bytes = strtoul(argv[1], &end, 10) * MIB;
    if (argc > 2 || *end || !buffer_bytes) {
        fprintf(stderr, "usage: %s [MIB]\n", argv[0]);
        return 2;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
