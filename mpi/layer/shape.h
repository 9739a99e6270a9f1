/* How a datatype lies in memory, as far as is needed to tell whether it must be packed. Any thread
 * that may call MPI may call it. */
#ifndef PLAIT_MPI_SHAPE_H
#define PLAIT_MPI_SHAPE_H

#include "layer.h"

/* Of one element, in bytes. */
typedef struct shape {
    MPI_Count size, extent;
    MPI_Count start; /* of its lowest byte */
    bool solid; /* its bytes follow each other in memory, in the order in which they are sent */
} shape;

/* Returns false for a type that MPI would refuse. */
bool shape_read(MPI_Datatype type, shape *out);

static inline bool shape_is_contiguous(const shape *self, MPI_Count count)
{
    return self->solid && (count == 1 || self->extent == self->size);
}

#endif
