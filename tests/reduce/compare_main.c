/* Compares every set of kernels that this CPU has with the scalar one, and prints a line for each:
 * its name and a digest of its results. Exits with 1 at a difference. */
#include <inttypes.h>
#include <stdio.h>

#include "compare.h"

int main(void)
{
    const kernel_set *sets[KERNEL_SETS_MAX];
    size_t count = kernel_sets_list(sets);

    for (size_t i = 0; i < count; i++) {
        uint64_t digest = 0;

        if (!compare_shapes(sets[i], &digest) || !compare_awkward_pairs(sets[i], &digest) ||
            !compare_all_halves(sets[i], &digest) || !compare_float_modes(sets[i], &digest))
            return 1;
        printf("%s %016" PRIx64 "\n", sets[i]->name, digest);
    }
    return 0;
}
