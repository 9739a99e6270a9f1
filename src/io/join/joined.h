/* The inside of a job, for job.c, which makes it, and the connector, which takes its listeners. */
#ifndef PLAIT_IO_JOIN_JOINED_H
#define PLAIT_IO_JOIN_JOINED_H

#include "io/discover/chart.h"
#include "io/job.h"
#include "io/join/handshake.h"
#include "io/join/roster.h"

struct job {
    int rank;
    roster roster;
    chart wiring;
    secret key;                       /* of the data connections */
    int local_listener, tcp_listener; /* -1 if not needed, or taken */
};

#endif
