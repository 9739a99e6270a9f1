/* One call on this rank: where its buffers lie, what goes in, and what must come out. It borrows
 * the memory that it is given, and communicates nothing. */
#ifndef PLAIT_CLI_HARNESS_TRIAL_H
#define PLAIT_CLI_HARNESS_TRIAL_H

#include "cli/harness/collective.h"

typedef struct trial {
    const collective *collective;
    const bench_member *member;
    bench_call call;
    unsigned char *input, *output;      /* the call's buffers */
    size_t input_blocks, output_blocks; /* 0 where this rank has none */
} trial;

/* Completes a trial whose call lacks only its buffers. Each area holds the larger buffer. */
void trial_place(trial *self, const bench_backend *backend, unsigned char *const areas[2]);

/* Fills the input with data of that round, and poisons the output. */
void trial_load(const trial *self, uint64_t round);

/* Loads data on which the call can be repeated for ever at the same cost. */
void trial_load_for_timing(const trial *self);

/* After one call: the elements of the output that are wrong, and of a separate input that have
 * changed. */
size_t trial_count_wrong(const trial *self, uint64_t round);

#endif
