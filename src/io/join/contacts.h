/* The hosts that PLAIT_JOIN lists. A pure function. */
#ifndef PLAIT_IO_JOIN_CONTACTS_H
#define PLAIT_IO_JOIN_CONTACTS_H

#include "io/join/launch.h"

enum {
    CONTACTS_MAX = 64
};

/* Gives each a master and its ports. The port that is passed is a launch's, for those with none. */
plait_status contacts_read(const settings *options, uint16_t port, launch out[CONTACTS_MAX],
                           size_t *count, fault *why);

#endif
