/* What the verifier's passes share. Each pass relies on those before it, in the order given here.
 *
 * The steps of all ranks are the nodes of one graph. An edge leads from a step to each follower,
 * and from a send to its receive. A path from a to b means that a is done with its memory before b
 * touches any: a send has either ended or arrived, and a receive's data has not yet been sent. */
#ifndef PLAIT_PLAN_VERIFY_PROOF_H
#define PLAIT_PLAN_VERIFY_PROOF_H

#include "plan/role.h"
#include "plan/verify.h"

typedef struct node node;
struct node {
    const step *does;
    int rank;
    uint32_t index; /* in its rank's schedule, whose nodes lie side by side */
    node *partner;  /* the other end of a message */
    uint32_t waits;
    size_t turn;   /* its place in the order */
    size_t search; /* the last that came by */
};

typedef struct graph {
    const claim *said;
    node *nodes;
    size_t node_count;
    node **first; /* of each rank */
    node **order; /* in which the steps can run, with each receive right after its send */
    node **queue;
    size_t search_count;
} graph;

static inline role claim_role(const claim *said, int rank)
{
    return (role){said->kind, rank, said->size, said->root, said->in_place[rank]};
}

#define refute(why, ...) fault_set(why, PLAIT_ERROR_ARGUMENT, __VA_ARGS__)
#define refute_step(why, rank, index, ...)                                                         \
    (fault_write(why, PLAIT_ERROR_ARGUMENT, __VA_ARGS__),                                          \
     refute(why, "rank %d, step %u: %s", rank, index, (why)->text))

/* One schedule on its own: every index, count and bound in it is right. */
plait_status form_check(const claim *said, int rank, fault *why);

/* Matches the messages and finds an order. Call graph_free whatever the result. */
plait_status graph_build(graph *self, const claim *said, fault *why);
void graph_free(graph *self);
bool graph_leads(graph *self, node *from, const node *to);
plait_status graph_check_barrier(graph *self, fault *why);

/* Runs the steps on symbols, looks for races, and checks what the outputs hold. */
plait_status trace_check(graph *steps, fault *why);

#endif
