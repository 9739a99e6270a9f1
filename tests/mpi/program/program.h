/* An ordinary MPI program. Each rank writes down what its calls gave it, so that two runs can be
 * compared. */
#ifndef TESTS_MPI_PROGRAM_H
#define TESTS_MPI_PROGRAM_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define UNUSED __attribute__((unused))
#define WORLD MPI_COMM_WORLD
#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)

enum {
    RANKS_MAX = 4 /* beyond which products overflow a byte */
};

extern int world_rank, world_size;
extern char **command_line;
extern void *const in_place;

void require(bool holds, const char *text, const char *file, int line);
/* Every blocking collective's result goes through this. */
int counted(int code);

/* Writes a line with a digest of the bytes. */
__attribute__((format(printf, 3, 4))) void note(const void *bytes, size_t size, const char *format,
                                                ...);

void run_moves(void);
void run_oddities(void);
void run_aliases(void);
void run_reductions(void);
void run_wide_reductions(void);
void run_communicators(void);
void run_disorder(void);
void run_threads(void);
void run_pending(void);
void run_busy(void);
void run_foreign(void);
void run_invalid(void);
void run_spawn(void);
void run_session(void);
void run_mismatch(void);
void run_caught_mismatch(void);
void run_late(void);

#endif
