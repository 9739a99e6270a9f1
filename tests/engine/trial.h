/* Random calls, and a plain reference for what they must leave in memory.
 *
 * A trial follows from its seed alone, so every rank works out the same one. Its numbers are chosen
 * so that the result is exact in any order of summation. */
#ifndef PLAIT_TESTS_TRIAL_H
#define PLAIT_TESTS_TRIAL_H

#include "group/request.h"

enum {
    TRIAL_RANKS_MAX = 20
};

typedef struct trial {
    uint64_t seed;
    int size;
    bool is_message; /* from the root to the receiver */
    int receiver, tag;
    call shared;                                     /* all but the buffers */
    size_t counts[TRIAL_RANKS_MAX][TRIAL_RANKS_MAX]; /* of blocks; row 0 unless it is all-to-all */
} trial;

/* The index makes a tag that no other trial of the group has. */
void trial_draw(uint64_t seed, int size, int index, size_t most_bytes, trial *out);

/* A buffer with guard bytes around and between its blocks, and what it must hold afterwards. */
typedef struct region {
    char *bytes, *expected;
    size_t size;
    size_t counts[TRIAL_RANKS_MAX], offsets[TRIAL_RANKS_MAX];
} region;

/* One rank's part in a trial. */
typedef struct share {
    call given; /* unless it is a message */
    post letters[2];
    int letter_count;
    plait_envelope envelope, expected_envelope;
    region regions[2];
} share;

void share_prepare(const trial *whole, int rank, share *out);
/* NULL, or what is wrong. */
const char *share_flaw(const share *self);
/* Whether a collective's input is still as it was prepared. */
bool share_has_input(const trial *whole, int rank, const share *self);
void share_free(share *self);

#endif
