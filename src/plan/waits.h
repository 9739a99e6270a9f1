/* Works out which steps wait for which, from the memory that they touch. Pure functions. */
#ifndef PLAIT_PLAN_WAITS_H
#define PLAIT_PLAN_WAITS_H

#include "plan/schedule.h"

/* The ends are keys of a cell and a place in it, so all of a rank's memory lies on one line. */
typedef struct touch {
    uint64_t begin, end;
    uint32_t step;
    bool writes;
} touch;

typedef struct wait_pair {
    uint32_t earlier, later;
} wait_pair;

typedef struct wait_list {
    wait_pair *pairs; /* each once, by rising later step; the caller frees them */
    size_t count;
} wait_list;

/* A step waits for the last write to what it touches, and a write also for the reads since then. A
 * receive waits for nothing. The touches come by rising step. False if memory runs out. */
bool waits_derive(const step *steps, uint32_t step_count, const touch *touches, size_t touch_count,
                  wait_list *out);

#endif
