/* Test data whose reduction is exact in any order and for any number of ranks, so that results
 * can be compared bit for bit. It shares no arithmetic with a library. Pure functions. */
#ifndef PLAIT_CLI_HARNESS_PATTERN_H
#define PLAIT_CLI_HARNESS_PATTERN_H

#include <plait/plait.h>

enum {
    ALL_RANKS = -1,
};

/* Names the contents of one block. */
typedef struct pattern {
    plait_dtype dtype;
    plait_op op;
    int ranks;
    int rank;      /* whose input; ALL_RANKS for the reduction of everybody's */
    uint64_t salt; /* tells blocks and rounds apart */
} pattern;

void pattern_fill(const pattern *self, size_t count, void *block);
/* Makes every element differ from the pattern. */
void pattern_poison(const pattern *self, size_t count, void *block);
size_t pattern_count_wrong(const pattern *self, size_t count, const void *block);

#endif
