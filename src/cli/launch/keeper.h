/* The process between the launcher and the ranks. It decides the job's exit status, and lives
 * until the last process of the job is gone. It has one thread. */
#ifndef PLAIT_CLI_LAUNCH_KEEPER_H
#define PLAIT_CLI_LAUNCH_KEEPER_H

#include <signal.h>

#include "cli/launch/launch.h"
#include "cli/launch/relay.h"

/* Carries the launcher's orders. It must be blocked before the keeper is forked. */
#define KEEPER_SIGNAL SIGRTMIN

/* The keeper's whole life. Returns the job's exit status. */
int keeper_run(const launch *job, relay *output, pid_t launcher, const sigset_t *rank_mask);

/* For the launcher: has a signal that it received passed on to the ranks. */
void keeper_pass_signal(pid_t keeper_pid, const siginfo_t *info);

static inline bool signal_stops_job(int number)
{
    return number != SIGUSR1 && number != SIGUSR2;
}

#endif
