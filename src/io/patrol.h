/* Rounds of the TCP paths and this host's links, made only while something is under way or wrong.
 * They follow the network's one-thread rule. */
#ifndef PLAIT_IO_PATROL_H
#define PLAIT_IO_PATROL_H

#include "io/peers.h"

/* Makes a round if one is due. */
void patrol_advance(network *self, int64_t now_ns);
/* When the next is, or FOREVER_NS. */
int64_t patrol_deadline_ns(const network *self);
/* For the network's subscription to health. */
void patrol_take_news(chore *news);

#endif
