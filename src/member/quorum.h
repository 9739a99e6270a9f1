/* The rule by which at most one side of a partition goes on. Pure functions. */
#ifndef PLAIT_MEMBER_QUORUM_H
#define PLAIT_MEMBER_QUORUM_H

#include <stdbool.h>

/* It starts as all zeros. */
typedef struct quorum {
    int count, lead;
    bool has_lowest;
} quorum;

/* For each member that may still be running, from the lowest up: whether it is on this side. */
void quorum_count(quorum *self, bool is_in);
/* The larger side has it, and of two equal ones, that of the lowest member. */
bool quorum_is_met(const quorum *self);

#endif
