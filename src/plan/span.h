/* Arithmetic on spans. Pure functions. */
#ifndef PLAIT_PLAN_SPAN_H
#define PLAIT_PLAN_SPAN_H

#include "plan/schedule.h"

static inline span span_of_block(uint32_t block)
{
    return (span){block, 0, SPAN_END};
}

/* All of a collective that has one block. */
#define SPAN_WHOLE span_of_block(0)

/* The index-th of count nearly equal shares. */
static inline span span_share(span whole, int index, int count)
{
    uint64_t length = whole.end - whole.begin;

    return (span){whole.block, whole.begin + (uint32_t)(length * index / count),
                  whole.begin + (uint32_t)(length * (index + 1) / count)};
}

/* From one fraction of the whole to another. */
static inline span span_between(span whole, double from, double to)
{
    double length = whole.end - whole.begin;

    return (span){whole.block, whole.begin + (uint32_t)(length * from),
                  to < 1 ? whole.begin + (uint32_t)(length * to) : whole.end};
}

static inline double span_blocks(span part)
{
    return (double)(part.end - part.begin) / SPAN_END;
}

/* In blocks: the largest of count shares of one block. */
static inline double span_largest_share(int count)
{
    uint32_t length = (SPAN_END + count - 1) / count;

    return (double)length / SPAN_END;
}

static inline bool span_equals(span a, span b)
{
    return a.block == b.block && a.begin == b.begin && a.end == b.end;
}

static inline bool span_contains(span outer, span inner)
{
    return outer.block == inner.block && outer.begin <= inner.begin && inner.end <= outer.end;
}

#endif
