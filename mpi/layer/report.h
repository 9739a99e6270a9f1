/* Tells the program of plait's failures, and the user of what plait has run. Any thread may call
 * it. */
#ifndef PLAIT_MPI_REPORT_H
#define PLAIT_MPI_REPORT_H

#include "layer.h"

/* Returns plait's error code, whose string is now the text. */
int report_code(const char *text);

/* Calls the communicator's error handler with such a code, and returns the code. */
int report_failure(MPI_Comm comm, const char *text);

/* Counts a collective call, and returns whether it is left to MPI. */
bool report_call(int code);

/* Prints the counts, if PLAIT_LOG asks for them. */
void report_counts(int rank);

#endif
