/* The data of plait bench endure. Pure functions.
 *
 * Element i of a ramp is first + i * step, modulo 2^32. Ramps add up to a ramp, so a sum over any
 * group is checked at the speed of memory. Each rank has another in each call, so a chunk that is
 * stale, misplaced, left out or counted twice shows. */
#ifndef PLAIT_CLI_ENDURE_RAMP_H
#define PLAIT_CLI_ENDURE_RAMP_H

#include <stddef.h>
#include <stdint.h>

typedef struct ramp {
    uint32_t first, step;
} ramp;

ramp ramp_of(int job_rank, int64_t call);

static inline ramp ramp_add(ramp a, ramp b)
{
    return (ramp){a.first + b.first, a.step + b.step};
}

void ramp_fill(ramp self, uint32_t *values, size_t count);

/* How many values differ from the ramp. It fills the next buffer, which may be the same one, in the
 * same pass. */
int64_t ramp_check_and_fill(ramp expected, const uint32_t *values, ramp next, uint32_t *next_values,
                            size_t count);

#endif
