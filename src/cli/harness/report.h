/* Prints results to stdout as they come, as nccl-tests' table or as JSON. On ranks other than 0 it
 * prints nothing. The caller owns the struct. */
#ifndef PLAIT_CLI_HARNESS_REPORT_H
#define PLAIT_CLI_HARNESS_REPORT_H

#include "cli/harness/options.h"

typedef struct result {
    timing timing;
    int64_t wrong; /* elements, over all ranks */
} result;

typedef struct row {
    size_t count;
    plait_dtype dtype;
    plait_op op;
    int root;
    result results[PLACEMENT_COUNT]; /* those that the options ask for */
} row;

typedef struct report {
    const bench_options *options;
    const bench_member *member;
    size_t rows, figures;
    double busbw_total;
} report;

void report_begin(const report *self);
void report_row(report *self, const row *entry);
void report_end(const report *self, int64_t wrong);

#endif
