/* Runs all steps on symbols, in one order that the graph allows. Each touch of an atom must have a
 * path from the touches that it conflicts with. Then every other order gives the same outputs. */
#include <stdlib.h>

#include "plan/verify/memory.h"

typedef struct trace {
    graph *steps;
    memory stores;
    term_pool terms;
    reader *readers;
    size_t reader_count;
    fault *why;
} trace;

#define reject(self, at, ...) refute_step((self)->why, (at)->rank, (at)->index, __VA_ARGS__)

static atom *atom_of(const trace *self, const node *by, store where, size_t index)
{
    return memory_atom(&self->stores, by->rank, where, by->does->part.block, index);
}

static plait_status check_after(const trace *self, node *earlier, const node *later)
{
    if (!earlier || graph_leads(self->steps, earlier, later))
        return PLAIT_OK;
    if (later->does->type == STEP_RECEIVE)
        return reject(self, later, "its data can arrive while step %u still uses the target",
                      earlier->index);
    return reject(self, later, "it races with step %u, which touches the same memory",
                  earlier->index);
}

static plait_status read_atom(trace *self, node *by, atom *source)
{
    if (!source->holds)
        return reject(self, by, "it can read memory that nothing has written");
    if (check_after(self, source->writer, by) != PLAIT_OK)
        return self->why->status;
    if (source->holds->block != by->does->part.block)
        return reject(self, by, "it reads memory that holds block %u", source->holds->block);

    reader *added = &self->readers[self->reader_count++];

    *added = (reader){by, source->readers};
    source->readers = added;
    return PLAIT_OK;
}

static plait_status write_atom(const trace *self, node *by, const term *value, atom *target)
{
    if (check_after(self, target->writer, by) != PLAIT_OK)
        return self->why->status;
    for (const reader *one = target->readers; one; one = one->previous)
        if (check_after(self, one->by, by) != PLAIT_OK)
            return self->why->status;
    *target = (atom){.holds = value, .writer = by};
    return PLAIT_OK;
}

static const term *result_of(trace *self, const node *one, size_t index)
{
    /* A receive runs right after its send, so the send's source is as it was. */
    if (one->does->type == STEP_RECEIVE)
        one = one->partner;
    if (one->does->type != STEP_REDUCE)
        return atom_of(self, one, one->does->sources[0], index)->holds;

    term *sum = terms_reduce(&self->terms, one->does);

    for (uint32_t k = 0; k < sum->operand_count; k++)
        sum->operands[k] = atom_of(self, one, one->does->sources[k], index)->holds;
    return sum;
}

static plait_status run_step(trace *self, node *one)
{
    const step *does = one->does;
    size_t end = memory_cut(&self->stores, does->part.end);

    for (size_t i = memory_cut(&self->stores, does->part.begin); i < end; i++) {
        for (uint32_t k = 0; k < does->source_count; k++)
            if (read_atom(self, one, atom_of(self, one, does->sources[k], i)) != PLAIT_OK)
                return self->why->status;
        if (does->type != STEP_SEND && write_atom(self, one, result_of(self, one, i),
                                                  atom_of(self, one, does->target, i)) != PLAIT_OK)
            return self->why->status;
    }
    return PLAIT_OK;
}

static void fill_input(trace *self, int rank)
{
    role who = claim_role(self->steps->said, rank);

    for (uint32_t slot = 0; slot < role_slot_count(&who); slot++) {
        uint32_t block = role_block_at(&who, STORE_INPUT, slot);

        if (!role_has(&who, STORE_INPUT, block))
            continue;

        const term *share = terms_share(&self->terms, rank, block);

        for (size_t i = 0; i + 1 < self->stores.cut_count; i++)
            memory_atom(&self->stores, rank, STORE_INPUT, block, i)->holds = share;
    }
}

/* `agreed` is what lower ranks have in the same place, if any has it. */
static plait_status check_result(trace *self, const term *result, uint32_t block,
                                 const term *agreed)
{
    if (!result || result->block != block)
        return refute(self->why, "is never written");
    if (result == agreed)
        return PLAIT_OK;
    if (terms_audit(&self->terms, result, self->why) != PLAIT_OK)
        return self->why->status;
    if (agreed && !terms_agree(&self->terms, result, agreed))
        return refute(self->why, "is not reduced as on lower ranks, so its bits may differ");
    return PLAIT_OK;
}

static plait_status blame_output(const trace *self, int rank, uint32_t block, size_t index)
{
    const node *writer = memory_atom(&self->stores, rank, STORE_OUTPUT, block, index)->writer;
    fault *why = self->why;

    fault_write(why, why->status, "the output, at %g of block %u, %s",
                (double)self->stores.cuts[index] / SPAN_END, block, why->text);
    return writer ? reject(self, writer, "%s", why->text)
                  : refute(why, "rank %d: %s", rank, why->text);
}

/* One atom of one slot of the output, on all ranks. */
static plait_status check_outputs_at(trace *self, uint32_t slot, size_t index)
{
    const term *agreed = NULL;

    for (int rank = 0; rank < self->steps->said->size; rank++) {
        role who = claim_role(self->steps->said, rank);
        uint32_t block = role_block_at(&who, STORE_OUTPUT, slot);

        if (!role_has(&who, STORE_OUTPUT, block))
            continue;

        const term *result = memory_atom(&self->stores, rank, STORE_OUTPUT, block, index)->holds;

        if (check_result(self, result, block, agreed) != PLAIT_OK)
            return blame_output(self, rank, block, index);
        if (collective_reduces(who.kind))
            agreed = result;
    }
    return PLAIT_OK;
}

static plait_status trace_run(trace *self, uint32_t slots)
{
    for (int rank = 0; rank < self->steps->said->size; rank++)
        fill_input(self, rank);
    for (size_t turn = 0; turn < self->steps->node_count; turn++)
        if (run_step(self, self->steps->order[turn]) != PLAIT_OK)
            return self->why->status;
    for (uint32_t slot = 0; slot < slots; slot++)
        for (size_t i = 0; i + 1 < self->stores.cut_count; i++)
            if (check_outputs_at(self, slot, i) != PLAIT_OK)
                return self->why->status;
    return PLAIT_OK;
}

static bool trace_open(trace *self, uint32_t slots)
{
    size_t terms = (size_t)slots * self->steps->said->size;
    size_t reads = 0;

    if (!memory_open(&self->stores, self->steps))
        return false;
    for (size_t i = 0; i < self->steps->node_count; i++) {
        const step *one = self->steps->nodes[i].does;
        size_t atoms =
            memory_cut(&self->stores, one->part.end) - memory_cut(&self->stores, one->part.begin);

        reads += atoms * one->source_count;
        terms += one->type == STEP_REDUCE ? atoms : 0;
    }
    self->readers = calloc(reads + 1, sizeof *self->readers);
    return self->readers && terms_open(&self->terms, self->steps->said, terms, reads);
}

plait_status trace_check(graph *steps, fault *why)
{
    role anyone = claim_role(steps->said, 0);
    uint32_t slots = role_slot_count(&anyone);
    trace self = {.steps = steps, .why = why};
    plait_status status = trace_open(&self, slots) ? trace_run(&self, slots) : fault_no_memory(why);

    terms_close(&self.terms);
    free(self.readers);
    memory_close(&self.stores);
    return status;
}
