/* Finds and ends everything that descends from this process, whatever its group or session.
 * For one thread. */
#ifndef PLAIT_CLI_LAUNCH_DESCENDANTS_H
#define PLAIT_CLI_LAUNCH_DESCENDANTS_H

#include <stdbool.h>

/* From now on orphans become children of this process, so none leaves the family. */
void descendants_adopt(void);

/* Counts children that have ended but were not yet waited for. */
bool descendants_exist(void);

/* Reaches nobody unless /proc is mounted for this PID namespace. */
void descendants_signal(int number);

/* Kills and reaps them. Gives up after a few seconds, and returns whether all are gone. */
bool descendants_kill(void);

#endif
