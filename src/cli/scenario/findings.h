/* Prints and draws what `plait plan` or `plait sim` has found. */
#ifndef PLAIT_CLI_SCENARIO_FINDINGS_H
#define PLAIT_CLI_SCENARIO_FINDINGS_H

#include "cli/scenario/scenario.h"

typedef struct findings {
    const char *origin; /* of the time: "predicted" or "simulated" */
    double seconds;
    double bound_s;       /* 0 if none is known */
    const double *others; /* seconds by algorithm; or NULL */
} findings;

/* The scenario's arc_seconds say how long each arc is busy. Returns the exit status. */
int findings_show(const scenario *about, const findings *found);

/* "685.1 ms". The text lives until the end of the enclosing block. */
const char *seconds_text_in(double seconds, char *buffer, size_t size);
#define seconds_text(seconds) seconds_text_in(seconds, (char[32]){0}, 32)

/* The busier direction of a link. */
static inline int busier_arc(const scenario *about, int link)
{
    return 2 * link + (about->arc_seconds[2 * link + 1] > about->arc_seconds[2 * (size_t)link]);
}

/* ---- drawing.c ---- */
plait_status drawing_write(const scenario *about, const findings *found, fault *why);

#endif
