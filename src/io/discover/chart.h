/* A job's place in its fabric. The caller owns the struct, and ends it with chart_clear. */
#ifndef PLAIT_IO_DISCOVER_CHART_H
#define PLAIT_IO_DISCOVER_CHART_H

#include "base/log.h"
#include "fabric/fabric.h"
#include "io/join/roster.h"

/* All zeros means that there is no choice of links. */
typedef struct chart {
    fabric *graph;
    int *hosts;         /* by the roster's sites; FABRIC_NONE for a late one outside the fabric */
    address *addresses; /* by NIC; of family 0 if it is not plugged in */
    char *text;         /* the fabric's file, after a probe */
} chart;

/* Takes a fabric that has exactly the roster's sites, also on failure, and finds them in it. */
plait_status chart_adopt(fabric *graph, const roster *all, chart *out, fault *why);
void chart_clear(chart *self);

/* Finds the host of the roster's latest rank, if that has brought a new site. */
void chart_extend(chart *self, const roster *all);
/* A host that has been restarted may have other names for its NICs than the chart. */
void chart_rename_nics(chart *self, const member *own);

/* The host that has one of a card's addresses, or FABRIC_NONE. */
int chart_find_host(const fabric *graph, const card *of);
/* The NIC's address on a card, or NULL. */
const address *chart_find_address(const fabric_nic *nic, const card *of);

/* A line about the whole, and one for each link. */
void chart_log(const chart *self, const char *origin, const logger *log, int64_t took_ns);

#endif
