/* Which of plait's types and operations does the work of an MPI type and operation. The answer
 * depends on nothing else, so all ranks of a reduction get the same one. */
#ifndef PLAIT_MPI_ARITHMETIC_H
#define PLAIT_MPI_ARITHMETIC_H

#include "layer.h"

typedef struct arithmetic {
    plait_dtype dtype;
    plait_op op;
    size_t parts; /* plait's elements in one of MPI's: 2 in a complex number */
} arithmetic;

/* Returns false if plait lacks either, or if the standard does not define the pair. */
bool arithmetic_find(MPI_Datatype type, MPI_Op op, arithmetic *out);

#endif
