/* Times one collective on a fabric. Every rank's engine runs its real schedule in virtual time, and
 * no payload is touched. The same request gives the same answer. */
#ifndef PLAIT_SIM_REHEARSAL_H
#define PLAIT_SIM_REHEARSAL_H

#include "plan/plan.h"

typedef struct rehearsal {
    const fabric *graph;
    routes *ways;
    const int *sites; /* by rank */
    int size;
    placement *where;                       /* of all ranks, on that fabric */
    demand need;                            /* its blocks are whole float32 elements */
    int calls;                              /* that each rank makes, one after another */
    double (*burst_bytes)(double rate_bps); /* as in traffic.h */
} rehearsal;

/* Gives the time until the last rank is done, and adds each arc's bytes to the array, both for one
 * call. It refuses
 * what would take hours or many gigabytes. */
plait_status rehearse(const rehearsal *wanted, double *seconds, double *arc_bytes, fault *why);

#endif
