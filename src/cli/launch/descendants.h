/* Finds and ends everything that descends from this process, whatever its group or session.
 * For one thread. */
#ifndef PLAIT_CLI_LAUNCH_DESCENDANTS_H
#define PLAIT_CLI_LAUNCH_DESCENDANTS_H

#include <stdbool.h>
#include <sys/types.h>

/* From now on orphans become children of this process, so none leaves the family. */
void descendants_adopt(void);

/* Counts children that have ended but were not yet waited for. */
bool descendants_exist(void);

/* Reaches nobody unless /proc is mounted for this PID namespace. */
void descendants_signal(int number);

/* Signals some children, which it always reaches, and then what descends from them. */
void descendants_signal_families(const pid_t *heads, int count, int number);

/* Kills and reaps them. Gives up after a few seconds, and returns whether all are gone. */
bool descendants_kill(void);

#endif
