/* A type with no gaps may still list its bytes out of order, as a transposing one does. Only the
 * way in which it was made can tell. Whatever is not understood counts as not solid. */
#include "shape.h"

#include <stdlib.h>

#include "local.h"

/* The arguments of a type's constructor. */
typedef struct recipe {
    int combiner;
    MPI_Count int_count, address_count, large_count, type_count;
    /* Ints, then addresses, then large counts: the same list for either form of a constructor. */
    MPI_Count *numbers;
    MPI_Datatype *types;
} recipe;

/* So many elements of one type in a row. */
typedef struct piece {
    MPI_Count length, place;
} piece;

static bool recipe_measure(MPI_Datatype type, recipe *out)
{
    *out = (recipe){0};
#if MPI_VERSION >= 4
    return PMPI_Type_get_envelope_c(type, &out->int_count, &out->address_count, &out->large_count,
                                    &out->type_count, &out->combiner) == MPI_SUCCESS;
#else
    int ints = 0, addresses = 0, types = 0;
    int code = PMPI_Type_get_envelope(type, &ints, &addresses, &types, &out->combiner);

    out->int_count = ints;
    out->address_count = addresses;
    out->type_count = types;
    return code == MPI_SUCCESS;
#endif
}

static bool is_predefined(const recipe *self)
{
    return !self->type_count && self->combiner != MPI_COMBINER_STRUCT;
}

static bool recipe_read(MPI_Datatype type, recipe *self)
{
    size_t number_count = (size_t)(self->int_count + self->address_count + self->large_count);
    int *ints = calloc((size_t)self->int_count + 1, sizeof *ints);
    MPI_Aint *addresses = calloc((size_t)self->address_count + 1, sizeof *addresses);
    int code = MPI_ERR_NO_MEM;

    self->numbers = calloc(number_count + 1, sizeof *self->numbers);
    self->types = calloc((size_t)self->type_count + 1, sizeof(MPI_Datatype));
    if (ints && addresses && self->numbers && self->types)
#if MPI_VERSION >= 4
        code = PMPI_Type_get_contents_c(
            type, self->int_count, self->address_count, self->large_count, self->type_count, ints,
            addresses, self->numbers + self->int_count + self->address_count, self->types);
#else
        code = PMPI_Type_get_contents(type, (int)self->int_count, (int)self->address_count,
                                      (int)self->type_count, ints, addresses, self->types);
#endif
    for (MPI_Count i = 0; code == MPI_SUCCESS && i < self->int_count + self->address_count; i++)
        self->numbers[i] = i < self->int_count ? ints[i] : addresses[i - self->int_count];
    free(addresses);
    free(ints);
    if (code != MPI_SUCCESS)
        self->type_count = 0;
    return code == MPI_SUCCESS;
}

static void recipe_free(recipe *self)
{
    for (MPI_Count i = 0; i < self->type_count; i++) {
        recipe inner;

        if (recipe_measure(self->types[i], &inner) && !is_predefined(&inner))
            PMPI_Type_free(&self->types[i]);
    }
    free(self->types);
    free(self->numbers);
}

static bool recipe_piece(const recipe *self, MPI_Count index, MPI_Count extent, piece *out)
{
    const MPI_Count count = self->numbers[0], *rest = self->numbers + 1;

    switch (self->combiner) {
    case MPI_COMBINER_VECTOR:
        *out = (piece){rest[0], index * rest[1] * extent};
        return true;
    case MPI_COMBINER_HVECTOR:
        *out = (piece){rest[0], index * rest[1]};
        return true;
    case MPI_COMBINER_INDEXED:
        *out = (piece){rest[index], rest[count + index] * extent};
        return true;
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT:
        *out = (piece){rest[index], rest[count + index]};
        return true;
    case MPI_COMBINER_INDEXED_BLOCK:
        *out = (piece){rest[0], rest[1 + index] * extent};
        return true;
    case MPI_COMBINER_HINDEXED_BLOCK:
        *out = (piece){rest[0], rest[1 + index]};
        return true;
    default:
        return false;
    }
}

static shape measure(MPI_Datatype type, recipe *made);

static shape measure_inner(MPI_Datatype type)
{
    recipe made;

    return recipe_measure(type, &made) ? measure(type, &made) : (shape){.size = 1};
}

/* Of a type that has as many bytes as it spans. */
static bool is_in_order(const recipe *made, MPI_Count start)
{
    shape inner = measure_inner(made->types[0]);
    MPI_Count count = made->numbers[0];

    switch (made->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return inner.solid;
    case MPI_COMBINER_CONTIGUOUS:
        return shape_is_contiguous(&inner, count);
    case MPI_COMBINER_SUBARRAY:
        return inner.solid && inner.extent == inner.size;
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        count = count < 2 ? count : 2; /* all strides are alike */
        break;
    default:
        break;
    }
    for (MPI_Count i = 0; i < count; i++) {
        piece next;

        if (i && i < made->type_count)
            inner = measure_inner(made->types[i]);
        if (!recipe_piece(made, i, inner.extent, &next))
            return false;
        if (next.length && inner.size &&
            (!shape_is_contiguous(&inner, next.length) || next.place + inner.start != start))
            return false;
        start += next.length * inner.size;
    }
    return count > 0;
}

static shape measure(MPI_Datatype type, recipe *made)
{
    shape self = {0};
    MPI_Count lower_bound = 0, span = 0;

    PMPI_Type_size_x(type, &self.size);
    PMPI_Type_get_extent_x(type, &lower_bound, &self.extent);
    PMPI_Type_get_true_extent_x(type, &self.start, &span);
    self.solid = self.size == span;
    if (self.solid && self.size && !is_predefined(made)) {
        self.solid = recipe_read(type, made) && is_in_order(made, self.start);
        recipe_free(made);
    }
    return self;
}

bool shape_read(MPI_Datatype type, shape *out)
{
    recipe made;

    if (!type || type == MPI_DATATYPE_NULL || !recipe_measure(type, &made) ||
        (!is_predefined(&made) && !local_accepts_type(type)))
        return false;
    *out = measure(type, &made);
    return true;
}
