/* What each link has carried, and what its fellows have: the links that should be as fast as it.
 * It blames none. Pure functions; the caller owns the struct.
 *
 * A link's rate is what it has sent for the time in which it had data waiting. That is noisy, as a
 * delayed acknowledgement counts as such time. */
#ifndef PLAIT_CLI_REPORT_FELLOWS_H
#define PLAIT_CLI_REPORT_FELLOWS_H

#include "cli/report/verdict.h"

typedef struct suspect {
    int link;
    const plug *end;  /* the one whose rate counts */
    double kin;       /* fellows have the same */
    double bps;       /* by which they are sorted */
    double usual_bps; /* of its fellows */
    double best_bps, flat_out_us;
    bool is_overloaded, is_unexplained;
} suspect;

typedef struct inquiry {
    hearing *court;
    const wiring *wires;
    link_reading *readings;
    suspect *all; /* with room for each link */
    int count;
} inquiry;

/* These two list the suspects anew, and sort them. */

/* By the rates that discovery has measured. Fellows are the links of one network, or the cables
 * between NICs of the same names. */
void fellows_list_discovered(inquiry *self);
/* By the rates in the traces, which it enters in the readings. Fellows are the links of one planned
 * rate, which is their kin; or where rates are unknown, all links, of kin 0. */
void fellows_list_seen(inquiry *self);

/* By kin, and then by rate. */
void fellows_sort(inquiry *self);
/* Works out each link's load, once the readings have their capacities. */
void fellows_weigh_loads(const inquiry *self);

/* The rate of the fastest quarter of what was sent there; 0 if that is too little to tell. */
double plug_best_bps(const plug *end);

#endif
