/* Makes a large-count call by way of the function's int form. mpi4py calls MPI_Bcast_c if the
 * process has such a symbol, and under the preload it has, even with an MPI that lacks it. */
#ifndef PLAIT_MPI_NARROW_H
#define PLAIT_MPI_NARROW_H

#include <stdint.h>

enum {
    NARROW_ARGUMENTS_MAX = 9
};

/* An argument of any type. */
typedef uintptr_t word;

/* The roles have a letter for each argument but the communicator, which is last:
 *
 *   n  a count            c  a count for each peer     s  the same, but ignored in place
 *   d  displacements      l  a count for each member   r  a root, which alone reads the arrays
 *   .  anything else */
int narrow_call(void *int_form, const char *roles, word arguments[NARROW_ARGUMENTS_MAX]);

#endif
