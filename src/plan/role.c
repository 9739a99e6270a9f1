#include "plan/role.h"

typedef enum extent {
    EVERY_BLOCK,
    EVERY_BLOCK_AT_ROOT,
    OWN_BLOCK,
} extent;

static const struct {
    bool one_block;
    extent input, output;
} layouts[COLLECTIVE_COUNT] = {
    [COLLECTIVE_ALLREDUCE] = {true, EVERY_BLOCK, EVERY_BLOCK},
    [COLLECTIVE_REDUCE] = {true, EVERY_BLOCK, EVERY_BLOCK_AT_ROOT},
    [COLLECTIVE_BROADCAST] = {true, EVERY_BLOCK_AT_ROOT, EVERY_BLOCK},
    [COLLECTIVE_BARRIER] = {true, EVERY_BLOCK, EVERY_BLOCK},
    [COLLECTIVE_ALLGATHER] = {false, OWN_BLOCK, EVERY_BLOCK},
    [COLLECTIVE_REDUCE_SCATTER] = {false, EVERY_BLOCK, OWN_BLOCK},
    [COLLECTIVE_GATHER] = {false, OWN_BLOCK, EVERY_BLOCK_AT_ROOT},
    [COLLECTIVE_SCATTER] = {false, EVERY_BLOCK_AT_ROOT, OWN_BLOCK},
    [COLLECTIVE_ALLTOALL] = {false, EVERY_BLOCK, EVERY_BLOCK},
};

uint32_t role_slot_count(const role *self)
{
    return layouts[self->kind].one_block ? 1 : (uint32_t)self->size;
}

/* In all-to-all, a block's slot is the peer at its other end. */
static uint32_t slot_of(const role *self, store where, uint32_t block)
{
    if (self->kind != COLLECTIVE_ALLTOALL)
        return block;
    return where == STORE_INPUT ? block % self->size : block / self->size;
}

uint32_t role_block_at(const role *self, store where, uint32_t slot)
{
    if (self->kind != COLLECTIVE_ALLTOALL)
        return slot;
    return where == STORE_INPUT ? block_between(self->rank, (int)slot, self->size)
                                : block_between((int)slot, self->rank, self->size);
}

bool role_has(const role *self, store where, uint32_t block)
{
    uint32_t slot = slot_of(self, where, block);
    extent held = where == STORE_INPUT ? layouts[self->kind].input : layouts[self->kind].output;

    if (slot >= role_slot_count(self) || role_block_at(self, where, slot) != block)
        return false;
    if (held == OWN_BLOCK)
        return slot == (uint32_t)self->rank;
    return held == EVERY_BLOCK || self->rank == self->root;
}

uint32_t role_cell(const role *self, store where, uint32_t block)
{
    uint32_t slots = role_slot_count(self);

    if (where >= STORE_TEMPORARY)
        return 2 * slots + (where - STORE_TEMPORARY);
    return (where == STORE_OUTPUT && !self->in_place ? slots : 0) + slot_of(self, where, block);
}
