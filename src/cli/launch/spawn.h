/* Forks the ranks and has them execute the command. For the keeper, which has one thread. */
#ifndef PLAIT_CLI_LAUNCH_SPAWN_H
#define PLAIT_CLI_LAUNCH_SPAWN_H

#include <signal.h>

#include "cli/launch/launch.h"
#include "cli/launch/relay.h"

/* Returns 0 when so many ranks, from the first on, run the command with that signal mask. Otherwise
 * it returns an exit status, which is a shell's 127 or 126 for a command that is missing or cannot
 * run. Either way pids, zeroed by the caller, lists by rank the processes that were made. */
int spawn_ranks(const launch *job, const relay *output, const sigset_t *mask, int first, int count,
                pid_t *pids, fault *why);

#endif
