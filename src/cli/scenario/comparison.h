/* Prints and plots what `plait sim --packets` has found. */
#ifndef PLAIT_CLI_SCENARIO_COMPARISON_H
#define PLAIT_CLI_SCENARIO_COMPARISON_H

#include "cli/scenario/scenario.h"

/* Returns the exit status. */
int comparison_show(const scenario *about);

/* Every policy meets the same messages. */
static inline bool class_is_used(const experiment *trial, priority level)
{
    return trial->contenders[0].found.classes[level].messages > 0;
}

/* ---- plot.c ---- */
plait_status plot_write(const experiment *trial, fault *why);

#endif
