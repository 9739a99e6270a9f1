/* Counts blocks of memory, and fails allocations. The network and the test take theirs with
 * reallocarray, which never fails here. */
#include <stdlib.h>

#include "chaos/world.h"

static int successes_left, failures_left;
static uint64_t failure_count;
static long block_count;

void memory_fail(int after, int count)
{
    successes_left = after;
    failures_left = count;
}

uint64_t memory_failure_count(void)
{
    return failure_count;
}

long memory_block_count(void)
{
    return block_count;
}

static bool refuses(void)
{
    if (!failures_left || successes_left-- > 0)
        return false;
    failures_left--;
    failure_count++;
    return true;
}

static void *count(const void *old, void *block)
{
    block_count += !old && block;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t items, size_t size), *__wrap_calloc(size_t items, size_t size);
void *__real_aligned_alloc(size_t unit, size_t size),
    *__wrap_aligned_alloc(size_t unit, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);
void *__wrap_reallocarray(void *old, size_t items, size_t size);
char *__real_strdup(const char *text), *__wrap_strdup(const char *text);
void __real_free(void *block), __wrap_free(void *block);

void *__wrap_malloc(size_t size)
{
    return refuses() ? NULL : count(NULL, __real_malloc(size));
}

void *__wrap_calloc(size_t items, size_t size)
{
    return refuses() ? NULL : count(NULL, __real_calloc(items, size));
}

void *__wrap_aligned_alloc(size_t unit, size_t size)
{
    return refuses() ? NULL : count(NULL, __real_aligned_alloc(unit, size));
}

void *__wrap_realloc(void *old, size_t size)
{
    return refuses() ? NULL : count(old, __real_realloc(old, size));
}

void *__wrap_reallocarray(void *old, size_t items, size_t size)
{
    return count(old, __real_realloc(old, items * size));
}

char *__wrap_strdup(const char *text)
{
    return refuses() ? NULL : count(NULL, __real_strdup(text));
}

void __wrap_free(void *block)
{
    block_count -= block != NULL;
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier) */
