/* Runs spanning trees over hosts as steps of ranks. All ranks take the trees in the same order.
 *
 * One rank of each host stands for it in a tree, and hands the data round at home or collects it.
 * Which one follows from the root, so that a host's ranks share that work. */
#ifndef PLAIT_PLAN_BRANCH_H
#define PLAIT_PLAN_BRANCH_H

#include "plan/algorithms/blocks.h"
#include "plan/terrain.h"

/* What this rank's host has of one tree. */
typedef struct branch {
    bond parent; /* its host is FABRIC_NONE at the root */
    bond *children;
    int child_count;
} branch;

/* Gives it room for any number of children, which the caller frees; or fails the builder. */
bool branch_open(builder *out, const placement *where, branch *made);

/* Sums the span towards the root, a rank; or passes it on from there. */
void branch_reduce(builder *out, const placement *where, const branch *own, int root, span part);
void branch_spread(builder *out, const placement *where, const branch *own, int root, span part);

#endif
