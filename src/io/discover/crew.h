/* The ranks at work on the fabric: rank 0 gives orders, and each site's leader runs the probes.
 *
 * All functions block, on the thread that joins, and answer probes meanwhile. */
#ifndef PLAIT_IO_DISCOVER_CREW_H
#define PLAIT_IO_DISCOVER_CREW_H

#include "io/discover/exchange.h"
#include "io/discover/order.h"
#include "io/discover/responder.h"

typedef struct crew {
    const meeting *meet;
    const roster *all;
    const secret *key;
    int64_t began_ns;
    int64_t patience_ns; /* with a silent rank */
    int64_t deadline_ns; /* of rank 0 */
    int poller;
    exchange *post;
    responder responder;
    uint8_t *buffer; /* for a message */
    errand *errands; /* for an order */
} crew;

/* The work should take no longer than given. Hold the struct in place; close it also on failure. */
plait_status crew_open(crew *self, const meeting *meet, const roster *all, const secret *key,
                       int listener, int64_t work_ns, fault *why);
void crew_close(crew *self);

/* On the other ranks: hands in a first report, and follows orders until the outcome. */
plait_status crew_follow(crew *self, const void *report, size_t size, message *outcome, fault *why);

/* ---- On rank 0 ---- */

/* A rank's first report. */
plait_status crew_hear(crew *self, int rank, message *out, fault *why);
/* Has the errands of all sites run at once, and fills in their results. */
plait_status crew_run(crew *self, order *whole, fault *why);
/* Ends the work with an outcome, or with the fault if the status is not PLAIT_OK. */
plait_status crew_dismiss(crew *self, plait_status status, const char *outcome, fault *why);

#endif
