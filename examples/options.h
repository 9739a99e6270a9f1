/* The trainer's command line. */
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

#include <stdbool.h>

#include <plait/plait.h>

/* What is 0 was not given. */
typedef struct options {
    const char *folder;
    int epochs, steps;
    int batch; /* images in a step, over all ranks */
    int seed;
    double rate, least_accuracy_percent;

    const struct sync_method *sync;
    plait_wildfire_mode mode;
    int period, subset;
    bool overlap;
    double limit_s;

    double step_ms, slowdown;
    int record_steps;
} options;

/* Exits after --help, and with status 2 on a mistake. */
options options_parse(int argc, char **argv);

#endif
