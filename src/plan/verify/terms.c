#include "plan/verify/terms.h"

#include <stdlib.h>

#include "plan/verify/proof.h"

bool terms_open(term_pool *self, const claim *said, size_t terms, size_t operands)
{
    *self = (term_pool){
        .said = said,
        .terms = calloc(terms + 1, sizeof(term)),
        .operands = calloc(operands + 1, sizeof(term *)),
        /* An audit pushes an operand at most twice before it meets a share again, and stops. */
        .stack = calloc(2 * (operands + 1), sizeof(term *)),
        .last_audit = calloc(said->size, sizeof(size_t)),
    };
    return self->terms && self->operands && self->stack && self->last_audit;
}

void terms_close(term_pool *self)
{
    free(self->last_audit);
    free(self->stack);
    free(self->operands);
    free(self->terms);
}

const term *terms_share(term_pool *self, int rank, uint32_t block)
{
    term *made = &self->terms[self->term_count++];

    *made = (term){.block = block, .rank = rank};
    return made;
}

term *terms_reduce(term_pool *self, const step *reduce)
{
    term *made = &self->terms[self->term_count++];

    *made = (term){.block = reduce->part.block,
                   .final = reduce->final,
                   .operand_count = reduce->source_count,
                   .operands = &self->operands[self->operand_count]};
    self->operand_count += reduce->source_count;
    return made;
}

static plait_status audit_shares(term_pool *self, const term *result, fault *why)
{
    size_t audit = ++self->audit_count;
    size_t depth = 0;

    self->stack[depth++] = result;
    while (depth) {
        const term *one = self->stack[--depth];

        if (one->final && one != result)
            return refute(why, "is reduced again after a final reduce");
        for (uint32_t k = 0; k < one->operand_count; k++)
            self->stack[depth++] = one->operands[k];
        if (one->operand_count)
            continue;
        if (self->last_audit[one->rank] == audit)
            return refute(why, "holds the share of rank %d twice", one->rank);
        self->last_audit[one->rank] = audit;
    }
    for (int rank = 0; rank < self->said->size; rank++)
        if (self->last_audit[rank] != audit)
            return refute(why, "lacks the share of rank %d", rank);
    return PLAIT_OK;
}

static bool is_in_rank_order(const term *result)
{
    for (uint32_t k = 0; k < result->operand_count; k++)
        if (result->operands[k]->operand_count || result->operands[k]->rank != (int)k)
            return false;
    return true;
}

plait_status terms_audit(term_pool *self, const term *result, fault *why)
{
    /* Where nothing is reduced, one rank's input has a block, so its share is the only term. */
    if (!collective_reduces(self->said->kind))
        return PLAIT_OK;
    if (audit_shares(self, result, why) != PLAIT_OK)
        return why->status;
    if (!result->final)
        return refute(why, "does not come from a final reduce");
    if (self->said->ordered && !is_in_rank_order(result))
        return refute(why, "is not reduced in one step, in the order of ranks");
    return PLAIT_OK;
}

bool terms_agree(term_pool *self, const term *a, const term *b)
{
    size_t depth = 0;

    self->stack[depth++] = a;
    self->stack[depth++] = b;
    while (depth) {
        b = self->stack[--depth];
        a = self->stack[--depth];
        if (a == b)
            continue;
        /* Each share is one term, so two different ones differ. */
        if (a->operand_count != b->operand_count || a->operand_count == 0)
            return false;
        for (uint32_t k = 0; k < a->operand_count; k++) {
            self->stack[depth++] = a->operands[k];
            self->stack[depth++] = b->operands[k];
        }
    }
    return true;
}
