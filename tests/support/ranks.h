/* Runs a function as several forked ranks, and collects how they ended.
 *
 * A rank starts with no PLAIT_* variable but PLAIT_LOG, and with RANK, WORLD_SIZE, MASTER_ADDR and
 * a free MASTER_PORT as a launcher sets them. It may change them before it joins. It ends through
 * exit(), so the sanitizers' findings fail it. cmocka's assertions do not work in a rank: use
 * rank_check. Call ranks_run while the test has no other thread. */
#ifndef PLAIT_TESTS_RANKS_H
#define PLAIT_TESTS_RANKS_H

#include <stdbool.h>
#include <string.h>

#include "support/hosts.h"

/* Returns 0 for success. */
typedef int (*rank_body)(int rank, void *argument);

/* All but count may be left out. */
typedef struct ranks_plan {
    int count;
    /* NAME=value for every rank, ending with NULL: see ENVIRONMENT. It overrides the above. */
    const char *const *environment;
    /* The ranks are spread over these in equal blocks, and MASTER_ADDR is 198.18.0.1. Without
     * hosts it is 127.0.0.1. */
    const hosts *hosts;
    const int *host_of; /* each rank's host, in place of the blocks */
    const int *signals; /* for each rank, the signal that must end it, or 0 */
    int deadline_s;     /* 60 if left out */
} ranks_plan;

#define ENVIRONMENT(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether every rank ended as planned. At the first that does not, or at the deadline, it prints
 * why and kills the rest. A rank that must end by SIGKILL and has stopped itself with SIGSTOP is
 * killed once all others have ended. */
bool ranks_run(const ranks_plan *plan, rank_body body, void *argument);

/* Zeroed memory that the test and the ranks which it later forks all share. */
void *ranks_share(size_t bytes);
void ranks_unshare(void *memory, size_t bytes);

/* In a rank: waits until count ranks have called it as often as this one, without using plait.
 * Every call in one run passes the same count. */
void rank_barrier(int count);

/* In a rank: sets a variable. */
void rank_setenv(const char *name, const char *format, ...) PRINTF_LIKE(2);

_Noreturn void rank_fail_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);

/* In a rank, on any thread: prints the place and the message, and fails the rank. */
#define rank_check(condition, ...)                                                                 \
    ((condition) ? (void)0 : rank_fail_at(__FILE__, __LINE__, __VA_ARGS__))

#define rank_check_contains(text, part)                                                            \
    rank_check(strstr(text, part), "\"%s\" is not in \"%s\"", part, text)

#endif
