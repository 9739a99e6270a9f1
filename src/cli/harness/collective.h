/* The shape of each collective, from which the harness derives buffers, expected results and
 * bandwidth. Constant data and pure functions. */
#ifndef PLAIT_CLI_HARNESS_COLLECTIVE_H
#define PLAIT_CLI_HARNESS_COLLECTIVE_H

#include "cli/harness/harness.h"

typedef struct collective {
    const char *name;
    bench_kind kind;
    bool reduces;
    bool wide_send, wide_recv; /* that buffer holds a block for each rank */
    bool from_root, to_root;   /* only the root has input; only the root has output */
    bool never_in_place;
} collective;

/* Case, '_' and '-' do not matter, so "all_reduce" is "allreduce". */
plait_status collective_find(const char *name, const collective **out, fault *why);

/* nccl-tests' ratio of bus bandwidth to algorithm bandwidth. */
double collective_bus_factor(const collective *self, int ranks);

static inline bool collective_has_root(const collective *self)
{
    return self->from_root || self->to_root;
}

/* How many blocks the larger buffer holds. A size on the command line is that buffer's. */
static inline size_t collective_blocks(const collective *self, int ranks)
{
    return self->wide_send || self->wide_recv ? (size_t)ranks : 1;
}

#endif
