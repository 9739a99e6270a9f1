/* A fabric that PLAIT_FABRIC names, held against the job's ranks. Errors do not name the file. */
#ifndef PLAIT_IO_DISCOVER_LISTED_H
#define PLAIT_IO_DISCOVER_LISTED_H

#include "io/discover/chart.h"

/* Unlike fabric_digest, it covers names and addresses. It is never 0. */
uint64_t listed_digest(const fabric *listed);

/* Refuses a host of the fabric that two sites take for theirs. */
plait_status listed_check_twins(const fabric *listed, const roster *all, fault *why);

/* Asks the kernel whether the NICs that the filter admits are as the fabric says. */
plait_status listed_check_here(const fabric *listed, const card *own, const char *ifaces,
                               fault *why);

/* The part of the fabric that the ranks are on and have published. */
plait_status listed_fit(const fabric *listed, const roster *all, chart *out, fault *why);

#endif
