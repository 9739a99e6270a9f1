/* Arithmetic on the difference of two arrays of a floating-point type. Pure functions; the arrays
 * need no alignment. */
#ifndef PLAIT_REDUCE_DRIFT_H
#define PLAIT_REDUCE_DRIFT_H

#include <plait/plait.h>

/* Adds to - from to the target. */
void drift_add(void *target, const void *from, const void *to, size_t count, plait_dtype dtype);
/* The sum of the squares of to - from. */
double drift_squared(const void *from, const void *to, size_t count, plait_dtype dtype);

#endif
