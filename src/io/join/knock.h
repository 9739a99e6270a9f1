/* A newcomer's way into a running job: find a porch, hand in the card, and wait. It blocks, on the
 * thread that joins. */
#ifndef PLAIT_IO_JOIN_KNOCK_H
#define PLAIT_IO_JOIN_KNOCK_H

#include "io/job.h"
#include "io/join/welcome.h"

/* It opens the job's listeners, and sets the meeting's place to that of the job. The caller ends
 * the welcome's roster and chart. */
plait_status knock(job *self, meeting *meet, welcome *out, fault *why);

#endif
