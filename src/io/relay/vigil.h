/* Tells a relay that has finalized when nobody needs it any more.
 *
 * The ranks form a tree of idle connections, with relays at the forks. A relay sends one byte up
 * when it and all below it are done, and any other rank just hangs up, as a dead one does. When the
 * root hangs up, that comes back down. The owner holds the struct in place, and dispatches the
 * poller; one thread at a time. */
#ifndef PLAIT_IO_RELAY_VIGIL_H
#define PLAIT_IO_RELAY_VIGIL_H

#include "io/join/door.h"
#include "io/relay/role.h"

typedef struct vigil {
    watch above;
    list below;
    size_t count, count_max, busy_count; /* of those below */
    int64_t silence_ns;
    bool has_reported;
} vigil;

/* Blocks, and gives a connection to the relay above. Any thread may call it. */
plait_status vigil_dial(const job *members, const role *own, int64_t wait_ns, int *fd, fault *why);

void vigil_open(vigil *self, int poller, size_t rank_count);
void vigil_close(vigil *self);

/* Takes a rank that is below this one. */
void vigil_admit(vigil *self, visitor *asking);

/* Stops waiting for the ranks whose flags are set. */
void vigil_drop(vigil *self, const bool *ranks);

/* For when this rank is done. It takes what vigil_dial gave, or -1. From then on, a host that is
 * silent for that long counts as dead. */
void vigil_begin(vigil *self, int above_fd, int64_t silence_ns);
/* After that, and after each dispatch: whether all ranks are done. */
bool vigil_advance(vigil *self);

#endif
