/* Finds the MPI that the process has loaded, and the build of the layer that fits it. If none fits,
 * it warns once. Both stay loaded for good. Any thread may call it. */
#ifndef PLAIT_MPI_FIND_H
#define PLAIT_MPI_FIND_H

/* Returns the build's function of that name, or else MPI's, or else the fallback. Without any, it
 * ends the process. The caller is an address in the code that called MPI, or NULL. */
void *find_function(const char *name, const void *caller, void *fallback);

#endif
