/* The steady state allocates nothing. The linker sends the library's allocations through here. */
#include "jobs/jobs.h"

enum {
    RANKS = 3,
    STEPS = 20,
    /* How much is in flight at once depends on timing, so any one stretch may set a new record. */
    STRETCHES_MAX = 50,
};

static atomic_int allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define COUNTED(name, parameters, arguments)                                                       \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        atomic_fetch_add(&allocations, 1);                                                         \
        return __real_##name arguments;                                                            \
    }

COUNTED(malloc, (size_t bytes), (bytes))
COUNTED(calloc, (size_t count, size_t bytes), (count, bytes))
COUNTED(realloc, (void *old, size_t bytes), (old, bytes))
COUNTED(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

static void take_step(plait_comm *world, int rank)
{
    static int32_t large[MANY / 4], small[FEW], all[RANKS * FEW];
    plait_request *sum = NULL, *send = NULL;

    must(plait_allreduce(world, large, large, COUNT_OF(large), PLAIT_INT32, PLAIT_MAX, &sum));
    must(plait_allreduce(world, small, small, FEW, PLAIT_INT32, PLAIT_MAX, NULL));
    must(plait_broadcast(world, small, small, FEW, PLAIT_INT32, 1, NULL));
    must(plait_allgatherv(world, small, all, (size_t[RANKS]){1, FEW, 7}, NULL, PLAIT_INT32, NULL));
    must(plait_send(world, small, FEW, PLAIT_INT32, (rank + 1) % RANKS, 0, &send));
    must(plait_recv(world, all, FEW, PLAIT_INT32, PLAIT_ANY_RANK, 0, NULL, NULL));
    must(plait_wait(&send));
    must(plait_wait(&sum));
}

JOB_TEST(repeated_calls_allocate_nothing, RANKS)
{
    int32_t most = atomic_load(&allocations);

    rank_check(most > 0, "the library's allocations are not counted");
    for (int stretch = 0; most > 0; stretch++) {
        rank_check(stretch < STRETCHES_MAX, "%d steps still allocate %d times", STEPS, most);
        atomic_store(&allocations, 0);
        for (int step = 0; step < STEPS; step++)
            take_step(world, rank);
        most = atomic_load(&allocations);
        must(plait_allreduce(world, &most, &most, 1, PLAIT_INT32, PLAIT_MAX, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {OVER_BOTH(repeated_calls_allocate_nothing)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
