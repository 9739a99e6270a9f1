/* Every set of kernels that this CPU has, against the scalar one. */
#include "support/check.h"

#include <pthread.h>

#include "compare.h"

static void assert_sets_agree(bool (*compare)(const kernel_set *set, uint64_t *digest))
{
    const kernel_set *sets[KERNEL_SETS_MAX];
    size_t count = kernel_sets_list(sets);
    uint64_t digest = 0;

    for (size_t i = 0; i < count; i++)
        assert_true(compare(sets[i], &digest));
}

static void *double_in_place(void *value)
{
    reduce_run(
        &(reduction){value, (const void *[]){value, value}, 2, 1, PLAIT_INT32, PLAIT_SUM, 1});
    return NULL;
}

/* Runs first, so that the threads race to choose the set. */
TEST(first_calls_may_come_from_several_threads)
{
    pthread_t threads[4];
    int32_t values[4] = {1, 2, 3, 4};

    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, double_in_place, &values[i]), 0);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_int_equal(values[i], 2 * (i + 1));
    }
}

TEST(the_widest_set_is_chosen)
{
    const kernel_set *sets[KERNEL_SETS_MAX];
    size_t count = kernel_sets_list(sets);

    assert_string_equal(sets[0]->name, "scalar");
    for (size_t i = 1; i < count; i++)
        assert_true(sets[i]->vector_bytes > sets[i - 1]->vector_bytes);
    assert_string_equal(reduce_kernel_name(), sets[count - 1]->name);
    print_message("this CPU runs %zu sets, up to %s\n", count, reduce_kernel_name());
}

TEST(sets_agree_on_every_shape)
{
    assert_sets_agree(compare_shapes);
}

TEST(sets_agree_on_awkward_values)
{
    assert_sets_agree(compare_awkward_pairs);
}

TEST(sets_agree_on_every_half_value)
{
    assert_sets_agree(compare_all_halves);
}

TEST(the_callers_float_mode_neither_matters_nor_changes)
{
    assert_sets_agree(compare_float_modes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_calls_may_come_from_several_threads),
        cmocka_unit_test(the_widest_set_is_chosen),
        cmocka_unit_test(sets_agree_on_every_shape),
        cmocka_unit_test(sets_agree_on_awkward_values),
        cmocka_unit_test(sets_agree_on_every_half_value),
        cmocka_unit_test(the_callers_float_mode_neither_matters_nor_changes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
