/* Times one collective on a fabric. Every rank's engine runs its real schedule in virtual time, and
 * no payload is touched. The same request gives the same answer. */
#ifndef PLAIT_SIM_REHEARSAL_H
#define PLAIT_SIM_REHEARSAL_H

#include "plan/plan.h"
#include "sim/traffic.h"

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
 * call. It refuses what would take hours or many gigabytes. */
plait_status rehearse(const rehearsal *wanted, double *seconds, double *arc_bytes, fault *why);

/* A model of the network. The first three do as their likes in traffic.h. */
typedef struct carrier {
    void *context;
    plait_status (*open)(void *context, const traffic_rules *rules, fault *why);
    void (*send)(void *context, int from, int to, int way_index, const frame *head);
    bool (*step)(void *context);
    /* Why nothing more happens; PLAIT_OK if it has delivered all. */
    plait_status (*explain)(void *context, fault *why);
} carrier;

/* The same over any such model, whose clock then shows the time. */
plait_status rehearse_over(const rehearsal *wanted, const carrier *net, fault *why);

#endif
