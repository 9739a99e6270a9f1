/* Keeps the program's pending MPI messages moving while plait has its thread. MPI moves them only
 * from within its own functions. Any thread that may call MPI may call it. */
#ifndef PLAIT_MPI_PROGRESS_H
#define PLAIT_MPI_PROGRESS_H

#include "layer.h"

enum {
    PROGRESS_PERIOD_MS = 1
};

/* It probes the communicator, on which the program sends nothing. */
void progress_open(MPI_Comm comm);

/* For a call that waits, once a period. */
void progress_make(void);

/* Makes progress at some calls, for a program whose calls are all shorter than a period. */
void progress_note_call(unsigned *call_count);

/* plait_finalize, for a callback that MPI may be making from within its own progress. */
plait_status progress_finalize_quietly(plait_comm *group);

#endif
