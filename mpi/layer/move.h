/* Runs the collectives that only move data. Ranks may describe the same bytes with different types,
 * so no choice that they must share depends on a type. */
#ifndef PLAIT_MPI_MOVE_H
#define PLAIT_MPI_MOVE_H

#include "buffer.h"

typedef enum movement {
    BROADCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
} movement;

/* May return LEFT_TO_MPI. A broadcast's buffer is both send and recv. Without a root, pass 0. */
int move_run(movement kind, const given *send, const given *recv, int root, MPI_Comm comm);

#endif
