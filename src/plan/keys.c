#include "plan/keys.h"

#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

size_t keys_sort(uint64_t *keys, size_t count)
{
    size_t kept = 1;

    if (count < 2)
        return count;
    qsort(keys, count, sizeof *keys, compare);
    for (size_t i = 1; i < count; i++)
        if (keys[i] != keys[kept - 1])
            keys[kept++] = keys[i];
    return kept;
}

size_t keys_below(const uint64_t *keys, size_t count, uint64_t key)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (keys[middle] < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
