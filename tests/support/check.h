/* cmocka, with the headers that it expects first, and assertions on statuses and messages. */
#ifndef PLAIT_TESTS_CHECK_H
#define PLAIT_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" is not in \"%s\"", part, text);                                       \
    } while (0)

/* For a call that fills in the fault named why. */
#define assert_ok(call, why)                                                                       \
    do {                                                                                           \
        if ((call) != PLAIT_OK)                                                                    \
            fail_msg("%s: %s", #call, (why).text);                                                 \
    } while (0)

#endif
