/* The benchmark's command line. The caller owns the struct. For the main thread. */
#ifndef PLAIT_CLI_HARNESS_OPTIONS_H
#define PLAIT_CLI_HARNESS_OPTIONS_H

#include "cli/harness/collective.h"
#include "cli/harness/timing.h"

enum {
    SIZES_MAX = 4096,
    EVERY_ROOT = -1,
};

typedef enum placement {
    OUT_OF_PLACE,
    IN_PLACE,
    PLACEMENT_COUNT,
} placement;

typedef struct bench_options {
    const collective *collective;
    size_t sizes[SIZES_MAX]; /* in bytes */
    size_t size_count;
    unsigned dtypes, ops, placements; /* bit sets, by plait_dtype, plait_op and placement */
    int64_t root;
    int64_t checks;
    timing_plan timing;
    bool json;
} bench_options;

/* Returns CLI_PROCEED, or the exit status once it has printed the help or a refusal. */
int options_read(const bench_backend *backend, int argc, char **argv, bench_options *out);

/* Whether this type and operation were asked for and go together. */
bool options_include(const bench_options *self, plait_dtype dtype, plait_op op);

#endif
