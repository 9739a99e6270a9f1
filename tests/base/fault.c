/* Faults: wrapping, cutting, and text from other processes. */
#include <errno.h>

#include "base/fault.h"
#include "support/check.h"

TEST(a_fault_can_wrap_its_own_text)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_SYSTEM, "%s", errno_text(ENOENT));
    fault_write(&why, PLAIT_ERROR_PEER, "rank %d: %s", 2, why.text);
    fault_append(&why, "; try %s", "again");
    assert_int_equal(why.status, PLAIT_ERROR_PEER);
    assert_string_equal(why.text, "rank 2: No such file or directory; try again");
}

TEST(long_text_is_cut)
{
    char endless[2 * FAULT_TEXT_MAX];
    fault why;

    fault_write(&why, PLAIT_ERROR_PEER, "%*s", 2 * FAULT_TEXT_MAX, "");
    fault_append(&why, "more");
    assert_int_equal(strspn(why.text, " "), FAULT_TEXT_MAX - 1);
    memset(endless, 'a', sizeof endless);
    fault_import(&why, PLAIT_ERROR_PEER, endless, sizeof endless);
    assert_int_equal(strlen(why.text), FAULT_TEXT_MAX - 1);
}

TEST(imported_text_has_no_control_characters)
{
    fault why;

    fault_import(&why, PLAIT_ERROR_TIMEOUT, "a\033[1m\n\177b\0c", 10);
    assert_int_equal(why.status, PLAIT_ERROR_TIMEOUT);
    assert_string_equal(why.text, "a?[1m??b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_can_wrap_its_own_text),
        cmocka_unit_test(long_text_is_cut),
        cmocka_unit_test(imported_text_has_no_control_characters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
