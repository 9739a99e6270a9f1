/* Ranks that come after the start, and their places in the roster. Pure functions.
 *
 * A late rank's place follows from the cards before its own, and from which of those ranks were
 * gone by then. So all ranks work out the same, whenever they do. */
#ifndef PLAIT_IO_JOIN_LATE_H
#define PLAIT_IO_JOIN_LATE_H

#include "io/join/roster.h"

/* Refuses a newcomer that could not work with the veteran, and so with no rank of its job. */
plait_status late_check(const card *veteran, const card *newcomer, fault *why);

/* Moves the members to where there is room for so many, which are no fewer. */
plait_status late_make_room(roster *self, int count, fault *why);

/* Before the roster grows: all ranks but these are gone. They are in rising order. */
void late_note_present(roster *self, const int *ranks, int count);

/* Gives a checked newcomer the next rank, for which there is room. No other member changes. */
void late_append(roster *self, const card *newcomer);

#endif
