/* A fabric as it is while parts of it have failed or slowed, with its routes.
 *
 * It follows from its arguments alone, so all ranks make the same. One thread at a time may use it,
 * and the whole fabric must outlive it. */
#ifndef PLAIT_FABRIC_REMNANT_H
#define PLAIT_FABRIC_REMNANT_H

#include "fabric/routes.h"

typedef struct remnant {
    fabric *graph;
    routes *ways;
    int *hosts;      /* by the whole fabric's host: its number here, or FABRIC_NONE */
    int *whole_nics; /* by NIC here: its number in the whole fabric */
    int holders;
} remnant;

/* Each link has a share of its rate, which is 0 if it is down. If what is left falls apart, links
 * that are down are kept, and then hosts too: a plan needs a way, and they may yet come back. */
plait_status remnant_create(const fabric *whole, const double *shares, const bool *hosts_down,
                            remnant **out, fault *why);

/* Each hold needs a release of its own. Both take NULL. */
remnant *remnant_hold(remnant *self);
void remnant_release(remnant *self);

#endif
