/* One rank's role in a collective: which blocks its input and output hold, and which of them are
 * the same memory. A cell is one block in one store. Pure functions. */
#ifndef PLAIT_PLAN_ROLE_H
#define PLAIT_PLAN_ROLE_H

#include "plan/schedule.h"

typedef struct role {
    collective kind;
    int rank, size, root;
    bool in_place;
} role;

/* A rank's input and output each have this many slots for a block. Some may be unused. */
uint32_t role_slot_count(const role *self);
/* The block that belongs in a slot of the input or the output. */
uint32_t role_block_at(const role *self, store where, uint32_t slot);
/* Whether the input or the output holds the block. */
bool role_has(const role *self, store where, uint32_t block);
/* Numbers the memory of a cell that exists; cells that alias get one number. The input's and the
 * output's come first, and temporary k has 2 * role_slot_count() + k. */
uint32_t role_cell(const role *self, store where, uint32_t block);

/* In all-to-all. */
static inline uint32_t block_between(int from, int to, int size)
{
    return (uint32_t)from * (uint32_t)size + (uint32_t)to;
}

#endif
