/* Lets Open MPI's mpirun start ranks on a lab's hosts. */
#ifndef PLAIT_CLI_LAB_MPI_H
#define PLAIT_CLI_LAB_MPI_H

#include "cli/lab/lab.h"

/* The first argument of "plait lab" when mpirun calls it in place of ssh. */
#define MPI_AGENT_OPTION "--mpi-agent"

/* Writes a host file, and sets this process's variables, except those that the user has. */
plait_status mpi_prepare(const lab *in, int ranks_per_host, fault *why);

/* Takes what follows that option: the lab's folder, a host, and the words of a shell's command.
 * Returns only on failure, with an exit status. */
int mpi_agent_main(int argc, char **argv);

#endif
