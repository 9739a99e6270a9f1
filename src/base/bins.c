#include "base/bins.h"

#include <stdlib.h>

void *bins_allocate(int bin)
{
    return aligned_alloc(CACHE_LINE, (size_t)1 << bin);
}

void bins_release(void *block)
{
    free(block);
}

void bins_clear(bins *self)
{
    for (size_t bin = 0; bin < COUNT_OF(self->first); bin++) {
        while (self->first[bin]) {
            void **block = self->first[bin];

            ASAN_UNPOISON_MEMORY_REGION(block, sizeof *block);
            self->first[bin] = *block;
            free(block);
        }
    }
    self->kept_bytes = 0;
}
