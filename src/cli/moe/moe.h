/* plait bench moe: the traffic of a mixture-of-experts layer, beside gradients and checkpoints.
 *
 * Each of the three has a group and a thread of its own. The caller owns the structs. */
#ifndef PLAIT_CLI_MOE_MOE_H
#define PLAIT_CLI_MOE_MOE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/units.h"
#include "cli/library.h"

#define MOE_PROGRAM "plait bench moe"

typedef struct moe_options {
    int64_t samples, warmup_samples, period_ns;
    int64_t tokens, top_k, experts; /* tokens and experts are those of one rank */
    size_t token_bytes;
    double skew;
    size_t even_bytes; /* if not 0, a sample is one all-to-all of so many bytes a peer */
    size_t gradient_bytes, checkpoint_bytes;
    plait_class expert_class;
    bool json;
} moe_options;

/* What one kind of traffic has done on this rank. */
typedef struct moe_tally {
    int64_t calls, sent_bytes, wrong;
} moe_tally;

/* Returns CLI_PROCEED, or the exit status once it has printed the help or a refusal. */
int moe_read_options(int argc, char **argv, moe_options *out);

/* Takes the samples, one each period, and writes this rank's time for each. */
plait_status moe_run_experts(plait_comm *group, const moe_options *options, int64_t *times_ns,
                             moe_tally *out, fault *why);

/* Bulk traffic, back to back, until some rank's flag is set. */
typedef struct moe_bulk {
    plait_comm *group;
    size_t bytes;
    const atomic_bool *stop;

    moe_tally done;
    fault why;
} moe_bulk;

/* Threads, which take a moe_bulk. */
void *moe_run_gradients(void *bulk);
void *moe_run_checkpoints(void *bulk);

int moe_main(int argc, char **argv);

#endif
