/* The corridor between two hosts: all that lies on their ways of the fewest hops.
 *
 * It is a list of crossings, in the order of travel. At each, a way enters a network by one of some
 * NICs and leaves it by one of some others. It belongs to a set of routes. */
#ifndef PLAIT_FABRIC_CORRIDOR_H
#define PLAIT_FABRIC_CORRIDOR_H

#include "fabric/routing.h"

typedef struct corridor corridor;

/* NULL when memory has run out. */
corridor *corridor_create(const fabric *graph);
void corridor_free(corridor *self);

/* Gives the number of hops, or 0 if there is no way. With nothing to avoid, pass NULL. */
int corridor_open(corridor *self, routes *all, int from_host, int to_host,
                  const obstacles *avoided);

/* Of the ways that are at least so wide, writes one whose links have the fewest uses in all; of
 * those a widest; and of those one by lot. There must be one. Gives its uses. */
int corridor_cross(corridor *self, routes *all, const uint8_t *uses, double least_bps, hop *hops);

#endif
