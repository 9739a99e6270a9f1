/* The ranks' processes, and what events do to them. For the keeper, which owns the struct. */
#ifndef PLAIT_CLI_LAUNCH_CREW_H
#define PLAIT_CLI_LAUNCH_CREW_H

#include <signal.h>

#include "cli/launch/launch.h"
#include "cli/launch/relay.h"

typedef struct crew {
    const launch *job;
    relay *output;
    const sigset_t *mask; /* of signals, for the ranks */

    int started, running;
    pid_t pids[LAUNCH_RANKS_MAX]; /* 0 once a rank has ended */
    bool frozen[LAUNCH_RANKS_MAX];
    bool struck[LAUNCH_RANKS_MAX]; /* an event has killed or frozen it, or cut it off */
} crew;

/* Starts so many more. Returns 0, or an exit status as spawn_ranks does. */
int crew_start(crew *self, int count, fault *why);

/* Signals the running ranks from that one on. */
void crew_signal(const crew *self, int first, int number);

/* Notes that a process has ended. Returns its rank, or -1. */
int crew_strike_off(crew *self, pid_t pid);

/* Brings the event about, and announces it. */
plait_status crew_undergo(crew *self, event *due, fault *why);

/* Kills the ranks that are left, if all are frozen and no event will thaw one. */
void crew_end_frozen(crew *self);

#endif
