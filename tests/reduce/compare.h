/* Compares a set of kernels with the scalar one. It needs no cmocka, so that it also runs on a CPU
 * that is only emulated. For one thread. */
#ifndef PLAIT_TESTS_REDUCE_COMPARE_H
#define PLAIT_TESTS_REDUCE_COMPARE_H

#include "reduce/kernels.h"

/* Each returns whether all agreed, and prints the first difference. Each mixes the results into
 * *digest, by which CPUs can be compared. */

/* Every type and operation, over lengths, alignments, source counts and which source is the target.
 * No byte beside the target may change, and no byte after a source may be read. */
bool compare_shapes(const kernel_set *set, uint64_t *digest);
/* Every pair of awkward values, such as NaNs, zeros and denormals, in every lane. */
bool compare_awkward_pairs(const kernel_set *set, uint64_t *digest);
/* Each of the 65536 values of both half types. */
bool compare_all_halves(const kernel_set *set, uint64_t *digest);
/* Under floating-point modes other than the default, which must survive the call. */
bool compare_float_modes(const kernel_set *set, uint64_t *digest);

#endif
