/* The benchmark's check must be able to fail: these backends break a collective on purpose. */
#include <stdlib.h>

#include "cli/harness/harness.h"
#include "cli/harness/pattern.h"
#include "reduce/reduce.h"
#include "support/check.h"

typedef enum flaw {
    FLAW_NONE,
    FLAW_LAST_BIT,
    FLAW_NO_WRITE,
    FLAW_SHIFTED,
    FLAW_CHANGES_INPUT,
    FLAW_IGNORES_PEER,
    FLAW_ERROR,
} flaw;

static flaw present_flaw;
static int calls_made;
static bool stopped_as_failed;

static plait_status start(bench_member *self, __attribute__((unused)) fault *why)
{
    *self = (bench_member){0, present_flaw == FLAW_IGNORES_PEER ? 2 : 1, "a copy"};
    return PLAIT_OK;
}

/* With one rank every collective is a copy. The flaws spare the harness's own int64 calls. */
static plait_status call(const bench_call *c, fault *why)
{
    size_t bytes = c->count * dtype_size(c->dtype);
    flaw acting = c->dtype == PLAIT_FLOAT32 ? present_flaw : FLAW_NONE;
    unsigned char *recv = c->recv;

    calls_made += c->dtype == PLAIT_FLOAT32;
    if (acting == FLAW_ERROR)
        return fault_set(why, PLAIT_ERROR_PEER, "rank 1 is gone");
    if (!bytes || acting == FLAW_NO_WRITE)
        return PLAIT_OK;
    memmove(recv, c->send, bytes);
    if (acting == FLAW_LAST_BIT)
        recv[bytes - sizeof(float)] ^= 1;
    if (acting == FLAW_SHIFTED)
        memcpy(recv + bytes / 2, recv, bytes / 2);
    if (acting == FLAW_CHANGES_INPUT)
        *(unsigned char *)c->send ^= 1;
    return PLAIT_OK;
}

static plait_status stop(bool failed, __attribute__((unused)) fault *why)
{
    stopped_as_failed = failed;
    return PLAIT_OK;
}

static int bench(flaw chosen, char *name, char *placement)
{
    static const bench_backend backend = {"flawed", .start = start, .call = call, .stop = stop};
    char sizes[] = "128K";
    char *argv[] = {"", name, "--sizes", sizes, "-n7", "-w2", "--placement", placement, NULL};

    present_flaw = chosen;
    calls_made = 0;
    return harness_main(&backend, COUNT_OF(argv) - 1, argv);
}

TEST(a_sound_backend_passes_with_the_calls_asked_for)
{
    assert_int_equal(bench(FLAW_NONE, "allreduce", "out"), EXIT_SUCCESS);
    assert_int_equal(calls_made, 2 + 7 + 1);
}

TEST(every_flaw_fails_every_collective)
{
    char *names[] = {"allreduce", "reduce",  "broadcast", "allgather", "reduce_scatter",
                     "gather",    "scatter", "alltoall",  "sendrecv"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(bench(FLAW_NONE, names[i], "both"), EXIT_SUCCESS);
        for (flaw each = FLAW_LAST_BIT; each <= FLAW_CHANGES_INPUT; each++)
            assert_int_equal(bench(each, names[i], "out"), EXIT_FAILURE);
    }
}

TEST(flaws_show_in_place_too)
{
    assert_int_equal(bench(FLAW_LAST_BIT, "allreduce", "in"), EXIT_FAILURE);
    assert_int_equal(bench(FLAW_IGNORES_PEER, "allreduce", "in"), EXIT_FAILURE);
    assert_false(stopped_as_failed);
}

TEST(an_error_ends_the_run)
{
    assert_int_equal(bench(FLAW_ERROR, "allreduce", "both"), EXIT_FAILURE);
    assert_int_equal(calls_made, 1);
    assert_true(stopped_as_failed);
}

enum {
    ELEMENTS = 64,
};

/* Reduces with the library's kernels, last rank first, and returns the count of wrong elements. */
static size_t reduce_inputs(pattern data, int ranks_taken)
{
    uint64_t(*inputs)[ELEMENTS] = calloc((size_t)ranks_taken, sizeof *inputs);
    const void **sources = calloc((size_t)ranks_taken, sizeof *sources);
    uint64_t result[ELEMENTS];

    for (data.rank = 0; data.rank < ranks_taken; data.rank++) {
        pattern_fill(&data, ELEMENTS, inputs[data.rank]);
        sources[ranks_taken - 1 - data.rank] = inputs[data.rank];
    }
    reduce_run(&(reduction){result, sources, (size_t)ranks_taken, ELEMENTS, data.dtype, data.op,
                            (uint32_t)data.ranks});
    free(sources);
    free(inputs);
    data.rank = ALL_RANKS;
    return pattern_count_wrong(&data, ELEMENTS, result);
}

TEST(patterns_are_exact_and_need_every_rank)
{
    static const int sizes[] = {1, 2, 3, 8, 33, 300};

    for (int i = 0; i < DTYPE_COUNT * OP_COUNT; i++) {
        pattern data = {.dtype = (plait_dtype)(i / OP_COUNT), .op = (plait_op)(i % OP_COUNT)};
        for (size_t s = 0; s < COUNT_OF(sizes) && op_is_defined(data.op, data.dtype); s++) {
            data.ranks = sizes[s];
            assert_int_equal(reduce_inputs(data, data.ranks), 0);
            if (data.ranks == 3)
                assert_int_not_equal(reduce_inputs(data, 2), 0);
        }
    }
}

TEST(poison_is_wrong_everywhere)
{
    static uint8_t block[20000];
    pattern data = {PLAIT_UINT8, PLAIT_BXOR, 4, ALL_RANKS, 1};

    pattern_poison(&data, sizeof block, block);
    assert_int_equal(pattern_count_wrong(&data, sizeof block, block), sizeof block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_backend_passes_with_the_calls_asked_for),
        cmocka_unit_test(every_flaw_fails_every_collective),
        cmocka_unit_test(flaws_show_in_place_too),
        cmocka_unit_test(an_error_ends_the_run),
        cmocka_unit_test(patterns_are_exact_and_need_every_rank),
        cmocka_unit_test(poison_is_wrong_everywhere),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
