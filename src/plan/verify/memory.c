#include "plan/verify/memory.h"

#include <stdlib.h>

#include "plan/keys.h"
#include "plan/span.h"

size_t memory_cut(const memory *self, uint32_t place)
{
    return keys_below(self->cuts, self->cut_count, place);
}

atom *memory_atom(const memory *self, int rank, store where, uint32_t block, size_t index)
{
    role who = claim_role(self->said, rank);
    size_t cell = self->first_cell[rank] + role_cell(&who, where, block);

    return &self->atoms[self->cell_origin[cell] + index];
}

static bool find_cuts(memory *self, const graph *steps)
{
    size_t count = 0;

    self->cuts = calloc(2 * steps->node_count + 2, sizeof *self->cuts);
    if (!self->cuts)
        return false;
    self->cuts[count++] = 0;
    self->cuts[count++] = SPAN_END;
    for (size_t i = 0; i < steps->node_count; i++) {
        const step *one = steps->nodes[i].does;

        /* A send has the span of its receive. */
        if (one->type != STEP_SEND) {
            self->cuts[count++] = one->part.begin;
            self->cuts[count++] = one->part.end;
        }
    }
    self->cut_count = keys_sort(self->cuts, count);
    return true;
}

/* The cells of the input and the output, which come before the temporaries. */
static uint32_t block_cell_count(const claim *said)
{
    role anyone = claim_role(said, 0);

    return role_cell(&anyone, STORE_TEMPORARY, 0);
}

/* Returns the number of atoms. */
static size_t place_cells(const memory *self)
{
    uint32_t blocks = block_cell_count(self->said);
    size_t cell = 0;
    size_t atoms = 0;

    for (int rank = 0; rank < self->said->size; rank++) {
        const schedule *plan = self->said->schedules[rank];

        self->first_cell[rank] = cell;
        for (size_t i = 0; i < (size_t)blocks + plan->temporary_count; i++) {
            span held = i < blocks ? SPAN_WHOLE : plan->temporaries[i - blocks];
            size_t begin = memory_cut(self, held.begin);

            self->cell_origin[cell++] = atoms - begin;
            atoms += memory_cut(self, held.end) - begin;
        }
    }
    return atoms;
}

bool memory_open(memory *self, const graph *steps)
{
    const claim *said = steps->said;
    size_t cells = 0;

    for (int rank = 0; rank < said->size; rank++)
        cells += (size_t)block_cell_count(said) + said->schedules[rank]->temporary_count;
    *self = (memory){.said = said,
                     .first_cell = calloc((size_t)said->size + 1, sizeof(size_t)),
                     .cell_origin = calloc(cells + 1, sizeof(size_t))};
    if (!self->first_cell || !self->cell_origin || !find_cuts(self, steps))
        return false;
    self->atoms = calloc(place_cells(self) + 1, sizeof(atom));
    return self->atoms != NULL;
}

void memory_close(memory *self)
{
    free(self->atoms);
    free(self->cuts);
    free(self->cell_origin);
    free(self->first_cell);
}
