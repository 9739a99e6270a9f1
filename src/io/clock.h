/* The monotonic clock. */
#ifndef PLAIT_IO_CLOCK_H
#define PLAIT_IO_CLOCK_H

#include <time.h>

#include "base/units.h"

static inline int64_t clock_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* When a wait that begins now ends. For one without a limit, it does not read the clock. */
static inline int64_t clock_deadline_ns(int64_t wait_ns)
{
    return wait_ns < FOREVER_NS ? clock_now_ns() + wait_ns : FOREVER_NS;
}

/* For poll and epoll_wait: rounded up, never negative, and at most an hour. */
static inline int clock_wait_ms(int64_t now_ns, int64_t deadline_ns)
{
    int64_t left_ns = MIN(MAX(deadline_ns - now_ns, 0), 3600 * SECOND_NS);

    return (int)((left_ns + MILLISECOND_NS - 1) / MILLISECOND_NS);
}

#endif
