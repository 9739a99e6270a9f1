/* Why a connection was not made, in words and as far as another way might help. */
#ifndef PLAIT_IO_JOIN_MISS_H
#define PLAIT_IO_JOIN_MISS_H

#include "io/connector.h"
#include "io/join/dial.h"

/* Of a dial that has given up, or whose time is up. */
void miss_explain(const job *members, const dial *call, miss *out);
void miss_for_lack_of_network(const job *members, int rank, miss *out);

#endif
