/* All ranks' memory, in symbols. The ends of all spans cut a block into atoms, which a step touches
 * wholly or not at all. Every block is cut alike, since two blocks may be the same memory. */
#ifndef PLAIT_PLAN_VERIFY_MEMORY_H
#define PLAIT_PLAN_VERIFY_MEMORY_H

#include "plan/verify/proof.h"
#include "plan/verify/terms.h"

typedef struct reader reader;
struct reader {
    node *by;
    reader *previous;
};

typedef struct atom {
    const term *holds; /* NULL until it is written */
    node *writer;
    reader *readers; /* since it was written */
} atom;

typedef struct memory {
    const claim *said;
    uint64_t *cuts; /* atom i of a block lies between cuts i and i + 1 */
    size_t cut_count;
    atom *atoms;
    size_t *first_cell;  /* by rank */
    size_t *cell_origin; /* where in `atoms` a cell's atom 0 would be, modulo SIZE_MAX + 1 */
} memory;

/* False if memory runs out. Call memory_close either way. */
bool memory_open(memory *self, const graph *steps);
void memory_close(memory *self);

/* The index of the atom that begins at this end of a span. */
size_t memory_cut(const memory *self, uint32_t place);
atom *memory_atom(const memory *self, int rank, store where, uint32_t block, size_t index);

#endif
