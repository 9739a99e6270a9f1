/* Lists whose links lie inside their members. */
#include "base/list.h"
#include "support/check.h"

typedef struct digit {
    int value;
    list link;
} digit;

static int number_in(list *head)
{
    int number = 0;

    list_each (it, head, digit, link)
        number = 10 * number + it->value;
    return number;
}

TEST(members_keep_the_order_in_which_they_are_placed)
{
    digit digits[] = {{.value = 1}, {.value = 2}, {.value = 3}};
    list head;

    list_init(&head);
    assert_null(list_first(&head, digit, link));
    list_append(&head, &digits[2].link);
    list_prepend(&head, &digits[0].link);
    list_append(&digits[2].link, &digits[1].link);
    assert_int_equal(number_in(&head), 123);
    for (int i = 0; i < 3; i++)
        assert_ptr_equal(list_pop(&head, digit, link), &digits[i]);
    assert_true(list_is_empty(&head));
    assert_null(list_pop(&head, digit, link));
}

TEST(a_member_may_leave_during_a_walk_and_leave_twice)
{
    digit digits[5];
    list head;

    list_init(&head);
    for (int i = 0; i < 5; i++) {
        digits[i].value = i + 1;
        list_append(&head, &digits[i].link);
    }
    list_each (it, &head, digit, link)
        if (it->value % 2)
            list_remove(&it->link);
    list_remove(&digits[0].link);
    assert_int_equal(number_in(&head), 24);
    assert_ptr_equal(OWNER_OF(head.next, digit, link), &digits[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_keep_the_order_in_which_they_are_placed),
        cmocka_unit_test(a_member_may_leave_during_a_walk_and_leave_twice),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
