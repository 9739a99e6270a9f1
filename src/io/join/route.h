/* Chooses the addresses at which one rank dials another. A pure function. */
#ifndef PLAIT_IO_JOIN_ROUTE_H
#define PLAIT_IO_JOIN_ROUTE_H

#include "io/join/card.h"

/* Takes cards of a finished roster. Writes some of the peer's addresses, the likeliest first, and
 * returns how many; 0 if the two have no network in common. */
size_t route_choose(const card *own, const card *peer, const address *out[CARD_ADDRESSES_MAX]);

#endif
