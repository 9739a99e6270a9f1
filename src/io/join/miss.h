/* Why a connection was not made, in words and as far as another way might help. */
#ifndef PLAIT_IO_JOIN_MISS_H
#define PLAIT_IO_JOIN_MISS_H

#include "engine/engine.h"
#include "io/connector.h"
#include "io/join/dial.h"

/* Of a dial that has given up, is late, or whose time is up. */
void miss_explain(const job *members, const dial *call, miss *out);
void miss_for_lack_of_network(const job *members, int rank, miss *out);
/* What an answer means, if no way gives a better one. */
fate miss_fate(answer last);
/* For a rank that was there, and whose port is now closed. */
void miss_mourn(const job *members, int rank, fault *why);

#endif
