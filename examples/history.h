/* Snapshots of a model's weights. Taking one is a copy, and they are tested only after the run, so
 * recording accuracy against time hardly disturbs the time. */
#ifndef EXAMPLES_HISTORY_H
#define EXAMPLES_HISTORY_H

#include "model.h"

/* Start from zeros. */
typedef struct history {
    struct snapshot *first, *last;
} history;

/* Exits if memory is short. */
void history_add(history *self, const model *net, int step, double time_s);
/* Prints a line for each snapshot, and frees them all. */
void history_report(history *self, const dataset *test);

#endif
