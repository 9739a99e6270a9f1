/* Runs the reductions whose type and operation plait has. */
#ifndef PLAIT_MPI_REDUCE_H
#define PLAIT_MPI_REDUCE_H

#include "layer.h"

typedef struct reduction {
    enum {
        REDUCE,
        ALLREDUCE,
        REDUCE_SCATTER,
    } kind;
    const void *send;
    void *recv;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Count count;
    numbers counts; /* in place of count, in the uneven reduce-scatter */
    int root;
} reduction;

/* May return LEFT_TO_MPI. */
int reduce_run(const reduction *call, MPI_Comm comm);

#endif
