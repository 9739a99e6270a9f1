/* Building at the limits: large groups, bad arguments, and no memory. */
#include "base/limits.h"
#include "plan/builder.h"
#include "plan/fixture.h"

/* The linker sends this program's allocations here. The one that counts down to 0 fails. */
static int allocations_left = -1;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes these names
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *old, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return allocations_left-- == 0 ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return allocations_left-- == 0 ? NULL : __real_realloc(old, size);
}
// NOLINTEND(bugprone-reserved-identifier)

static plait_status plan_and_verify(group_plan *plans, fault *why)
{
    static const int hosts[12] = {0, 0, 1, 1, 1};
    plan_key key = {.kind = COLLECTIVE_ALLREDUCE, .method = ALGORITHM_RING};
    placement *where = NULL;
    plait_status status = placement_create(hosts, COUNT_OF(hosts), false, &where, why);

    group_plan_start(plans, key.kind, COUNT_OF(hosts), 0, 0);
    for (int rank = 0; rank < plans->said.size && status == PLAIT_OK; rank++)
        status = plan_build(where, rank, key, &plans->schedules[rank], why);
    placement_free(where);
    return status == PLAIT_OK ? verify_claim(&plans->said, why) : status;
}

TEST(any_allocation_may_fail)
{
    int failing = 0;

    for (bool failed = true; failed; failing++) {
        group_plan plans;
        fault why;

        allocations_left = failing;

        plait_status status = plan_and_verify(&plans, &why);

        failed = allocations_left < 0;
        allocations_left = -1;
        group_plan_free(&plans);
        assert_int_equal(status, failed ? PLAIT_ERROR_MEMORY : PLAIT_OK);
    }
    assert_true(failing > 100);
}

static void check_large(algorithm method, int size, uint32_t step_count, uint32_t peer_count)
{
    placement *where = place(SPREAD_FOURS, size, false);
    schedule *plan = NULL;
    size_t waits = 0;
    fault why;

    assert_ok(
        plan_build(where, size / 3, (plan_key){COLLECTIVE_ALLREDUCE, method, 0, true}, &plan, &why),
        why);
    assert_int_equal(plan->step_count, step_count);
    assert_int_equal(plan->inflow_count, peer_count);
    for (uint32_t i = 0; i < plan->step_count; i++)
        waits += plan->steps[i].wait_count;
    assert_true(waits < 2 * (size_t)step_count);
    schedule_free(plan);
    placement_free(where);
}

TEST(one_part_of_a_large_group)
{
    check_large(ALGORITHM_RING, 4096, 5 * 4095, 1);
    check_large(ALGORITHM_DIRECT, 4096, 4 * 4095 + 1, 4095);
    check_large(ALGORITHM_HIERARCHY, 4096, 5 * 1023 + 4 * 3 + 1, 4);
    check_large(ALGORITHM_HALVING, 4096, 5 * 12, 12);
    check_large(ALGORITHM_RING, RANKS_MAX, 5 * (RANKS_MAX - 1), 1);
}

TEST(a_ring_enters_each_host_once)
{
    enum {
        SIZE = 12
    };
    placement *where = place(SPREAD_INTERLEAVED, SIZE, false);
    group_plan plans;
    int crossings = 0;

    assert_int_equal(placement_host_count(where), 3);
    group_plan_start(&plans, COLLECTIVE_ALLREDUCE, SIZE, 0, 0);
    group_plan_build(&plans, where, ALGORITHM_RING);
    for (int rank = 0; rank < SIZE; rank++)
        crossings += plans.schedules[rank]->inflows[0].peer % 3 != rank % 3;
    assert_int_equal(crossings, 3);
    group_plan_free(&plans);
    placement_free(where);
}

TEST(too_many_messages_for_their_ordinals)
{
    builder draft = builder_start((role){.kind = COLLECTIVE_BARRIER, .size = 2});
    schedule *plan = NULL;
    fault why;

    for (int i = 0; i < UINT16_MAX + 2; i++)
        build_signal(&draft, 1);
    assert_int_equal(builder_finish(&draft, (footprint){.pieces = 1}, &plan, &why),
                     PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, "more than 65536 messages");
}

TEST(bad_arguments)
{
    placement *where = place(SPREAD_ONE_HOST, 4, false);
    schedule *plan = NULL;
    fault why;

    assert_int_equal(
        plan_build(where, 0, (plan_key){COLLECTIVE_GATHER, ALGORITHM_RING, 0, false}, &plan, &why),
        PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, "the ring algorithm has no plan for gather");
    assert_int_equal(
        plan_build(where, 0, (plan_key){COLLECTIVE_REDUCE, ALGORITHM_RING, 4, false}, &plan, &why),
        PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, "ranks 0 to 3");
    assert_null(plan);
    assert_int_equal(placement_create(NULL, RANKS_MAX + 1, false, &where, &why),
                     PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, "1 to 32768 ranks");
    placement_free(where);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(one_part_of_a_large_group),
        cmocka_unit_test(a_ring_enters_each_host_once),
        cmocka_unit_test(too_many_messages_for_their_ordinals),
        cmocka_unit_test(bad_arguments),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
