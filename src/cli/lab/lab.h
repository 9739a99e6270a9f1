/* A lab: its plan, its namespaces, and the means to change what is in them. For one thread. */
#ifndef PLAIT_CLI_LAB_LAB_H
#define PLAIT_CLI_LAB_LAB_H

#include "cli/lab/layout.h"
#include "cli/lab/script.h"
#include "cli/lab/spaces.h"

#define LAB_PROGRAM "plait lab"

typedef struct lab {
    layout plan;
    spaces spaces;
    script script;
    const char *route_options; /* for the end of each route */
} lab;

/* Runs what has been added to the script, on a node. */
static inline plait_status lab_apply(lab *self, tool which, int node, fault *why)
{
    return script_run(&self->script, which, self->spaces.networks[node], why);
}

#endif
