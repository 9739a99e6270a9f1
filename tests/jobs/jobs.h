/* What the tests of whole jobs share. They use plait through its public header alone.
 *
 * run_job is for the test's main thread. All the rest is for any thread of a rank, and fails the
 * rank where something is wrong. */
#ifndef PLAIT_TESTS_JOBS_H
#define PLAIT_TESTS_JOBS_H

#include <stdatomic.h>
#include <stdlib.h>

#include <plait/plait.h>

#include "base/units.h"
#include "support/check.h"
#include "support/ranks.h"

/* Counts of int32 elements. A call of the first size may end before its peers have made theirs; one
 * of the second needs credit, and takes several rounds. */
#define FEW ((size_t)100)
#define MANY ((size_t)300007)

#define OVER(transports, test)                                                                     \
    {                                                                                              \
        .name = #test " (" transports ")", .test_func = (test),                                    \
        .initial_state = "PLAIT_TRANSPORTS=" transports                                            \
    }
#define OVER_BOTH(test) OVER("shm", test), OVER("tcp", test)

/* Runs the ranks over the transports in the state, if any, and asserts that they end as planned. */
void run_job(void **state, ranks_plan plan, rank_body body, const void *argument);

/* Defines a test whose every rank joins, runs the block that follows, and finalizes. */
#define JOB_TEST(name, ranks)                                                                      \
    static void name##_rank(plait_comm *world, int rank);                                          \
    TEST(name)                                                                                     \
    {                                                                                              \
        run_job(state, (ranks_plan){.count = (ranks)}, join_and_run, &(member){name##_rank});      \
    }                                                                                              \
    static void name##_rank(plait_comm *world, __attribute__((unused)) int rank)

typedef struct member {
    void (*run)(plait_comm *world, int rank);
} member;

int join_and_run(int rank, void *role);
plait_comm *join(void);
/* Returns what a rank's body returns for success. */
int leave(plait_comm *world);

#define must(call) rank_check((call) == PLAIT_OK, "%s: %s", #call, plait_last_error())

/* The error must hold each of the texts that follow the status. */
#define must_fail(call, status, ...)                                                               \
    check_failure(__FILE__, __LINE__, call, status, (const char *const[]){__VA_ARGS__, NULL})
void check_failure(const char *file, int line, plait_status got, plait_status wanted,
                   const char *const *parts);

/* "rank 2 (HOST)" for a rank on this host. The text lives until the end of the enclosing block. */
#define named(rank) name_in(rank, (char[128]){0}, 128)
const char *name_in(int rank, char *buffer, size_t size);

/* Waits until another thread or rank has brought the counter to the goal, without using plait. */
void await_count(const atomic_int *counter, int goal);

/* Zeroed, and never NULL. */
void *allocate(size_t count, size_t element_bytes);

/* What a rank contributes at an index, and the sum of that over a group. */
static inline int32_t number(int rank, size_t index)
{
    return (int32_t)(index % 10007) * (rank + 1) + rank;
}

static inline int32_t sum_of_numbers(int size, size_t index)
{
    return (int32_t)(index % 10007) * (size * (size + 1) / 2) + size * (size - 1) / 2;
}

/* The caller frees them. */
int32_t *numbers(int rank, size_t count);
/* These compare with what belongs at the indices from first on. */
void check_numbers(const int32_t *got, int rank, size_t first, size_t count);
void check_sums(const int32_t *got, int size, size_t first, size_t count);

/* All-reduces this rank's numbers, and checks the sums if that succeeds. */
plait_status try_allreduce(plait_comm *comm, size_t count);
/* Has every pair of ranks exchange data, and checks it. */
void exchange_with_all(plait_comm *comm, size_t count);

#endif
