/* Slurm's compressed lists of hosts, such as "gpu[07-09,12],login". A pure function. */
#ifndef PLAIT_IO_JOIN_NODELIST_H
#define PLAIT_IO_JOIN_NODELIST_H

#include <stdbool.h>
#include <stddef.h>

/* Writes the first host's name. False if the list is malformed, or the name does not fit. */
bool nodelist_first(const char *nodes, char *name, size_t size);

#endif
