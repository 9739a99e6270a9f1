/* What does not fit an int becomes a count of -1. So MPI refuses it, if it matters on this rank. */
#include "narrow.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "find.h"

typedef enum question {
    IS_INTER,
    RANK,
    SIZE,
    REMOTE_SIZE,
    QUESTION_COUNT,
} question;

static int ask(word comm, question about)
{
    static const char *const names[] = {"MPI_Comm_test_inter", "MPI_Comm_rank", "MPI_Comm_size",
                                        "MPI_Comm_remote_size"};
    static void *_Atomic functions[QUESTION_COUNT];
    int answer = 0;

    if (!functions[about])
        functions[about] = find_function(names[about], NULL, NULL);
    ((int (*)(word, int *))functions[about])(comm, &answer);
    return answer;
}

/* Returns the length of the call's arrays, which is 0 if this rank does not read them. */
static int count_entries(const char *roles, const word *arguments)
{
    const char *root_role = strchr(roles, 'r');
    int root = root_role ? (int)arguments[root_role - roles] : 0;
    word comm = arguments[strlen(roles)];

    if (!strpbrk(roles, "cl"))
        return 0;
    if (!ask(comm, IS_INTER))
        return !root_role || root == ask(comm, RANK) ? ask(comm, SIZE) : 0;
    /* MPI_PROC_NULL, which comes with no arrays, is -1 or -2. MPI_ROOT is -3 or -4. */
    return !root_role || root < -2 ? ask(comm, strchr(roles, 'l') ? SIZE : REMOTE_SIZE) : 0;
}

/* MPI_IN_PLACE is 1 in Open MPI and -1 in MPICH, and neither is any buffer's address. */
static bool is_in_place(word buffer)
{
    return buffer == 1 || buffer == UINTPTR_MAX;
}

static bool fits(int64_t number)
{
    return number >= INT_MIN && number <= INT_MAX;
}

static void narrow_array(word array, int length, int *out, int *counts)
{
    const int64_t *wide = (const int64_t *)array; /* NOLINT(performance-no-int-to-ptr) */

    for (int i = 0; i < length; i++) {
        out[i] = (int)wide[i];
        if (!fits(wide[i]))
            counts[i] = -1;
    }
}

int narrow_call(void *int_form, const char *roles, word arguments[NARROW_ARGUMENTS_MAX])
{
    int length = count_entries(roles, arguments);
    int *room = length ? calloc((size_t)length * strlen(roles), sizeof *room) : NULL;
    word *it = arguments;

    for (int i = 0; roles[i]; i++) {
        if (roles[i] == 'n' && !fits((int64_t)it[i]))
            it[i] = UINTPTR_MAX;
        if (!strchr("csld", roles[i]))
            continue;

        bool is_read = room && it[i] && !(roles[i] == 's' && is_in_place(it[0])) &&
                       !(roles[i] == 'd' && !it[i - 1]);
        int *out = is_read ? room + (size_t)length * (size_t)i : NULL;
        if (is_read)
            narrow_array(it[i], length, out, roles[i] == 'd' ? out - length : out);
        it[i] = (word)out;
    }

    /* A function that takes fewer arguments does not see the rest. */
    int code = ((int (*)(word, word, word, word, word, word, word, word, word))int_form)(
        it[0], it[1], it[2], it[3], it[4], it[5], it[6], it[7], it[8]);
    free(room); /* NOLINT(clang-analyzer-unix.Malloc): it supposes that calloc returns 1 */
    return code;
}
