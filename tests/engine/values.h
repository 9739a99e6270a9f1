/* The elements of a trial's block on each rank, and their reduction, worked out one by one and
 * without the library's kernels. */
#ifndef PLAIT_TESTS_VALUES_H
#define PLAIT_TESTS_VALUES_H

#include <plait/plait.h>

typedef struct values {
    uint64_t seed;
    plait_dtype dtype;
    plait_op op;
    int size;
} values;

void values_write(const values *self, int rank, size_t count, char *to);
void values_reduce(const values *self, size_t count, char *to);

#endif
