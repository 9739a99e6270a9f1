/* A fabric that PLAIT_FABRIC names, held against the job's ranks. */
#ifndef PLAIT_IO_DISCOVER_LISTED_H
#define PLAIT_IO_DISCOVER_LISTED_H

#include "io/discover/chart.h"

/* The part of the fabric that the ranks are on and have published. A pure function. */
plait_status listed_fit(const fabric *listed, const roster *all, chart *out, fault *why);

#endif
