/* The trainer's command line. */
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

typedef struct options {
    const char *folder;
    int epochs;
    int batch; /* images in a step, over all ranks */
    double least_accuracy_percent;
} options;

/* Exits after --help, and with status 2 on a mistake. */
options options_parse(int argc, char **argv);

#endif
