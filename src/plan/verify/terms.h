/* The symbols that the verifier computes with. A term is a rank's share of a block, or a reduce of
 * other terms. An element never moves within its block, so a term need not say where it is. */
#ifndef PLAIT_PLAN_VERIFY_TERMS_H
#define PLAIT_PLAN_VERIFY_TERMS_H

#include "plan/verify.h"

typedef struct term term;
struct term {
    uint32_t block;
    int rank; /* of a share */
    bool final;
    uint32_t operand_count; /* 0 for a share */
    const term **operands;
};

/* Owns the terms, which are never more than it was opened for. */
typedef struct term_pool {
    const claim *said;
    term *terms;
    const term **operands;
    size_t term_count, operand_count;

    const term **stack;
    size_t *last_audit; /* in which each rank's share was seen */
    size_t audit_count;
} term_pool;

/* False if memory runs out. Call terms_close either way. */
bool terms_open(term_pool *self, const claim *said, size_t terms, size_t operands);
void terms_close(term_pool *self);

const term *terms_share(term_pool *self, int rank, uint32_t block);
/* The caller fills in the operands. */
term *terms_reduce(term_pool *self, const step *reduce);

/* Checks that a term is a finished result. The fault's text goes on from "the output". */
plait_status terms_audit(term_pool *self, const term *result, fault *why);
/* Whether two terms that passed the audit reduce the same shares in the same way. */
bool terms_agree(term_pool *self, const term *a, const term *b);

#endif
