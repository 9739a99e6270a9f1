/* Collects commands for one of iproute2's programs, and has it run them as a batch. The caller owns
 * the struct, and zeroes it first. For one thread. */
#ifndef PLAIT_CLI_LAB_SCRIPT_H
#define PLAIT_CLI_LAB_SCRIPT_H

#include <limits.h>
#include <stdio.h>

#include "base/fault.h"

typedef enum tool {
    TOOL_IP,
    TOOL_TC,
    TOOL_BRIDGE,
    TOOL_COUNT,
} tool;

typedef struct script {
    char paths[TOOL_COUNT][PATH_MAX];
    FILE *commands, *complaints;
} script;

/* Finds the programs. Call script_close even if this fails. */
plait_status script_open(script *self, fault *why);
void script_close(script *self);

/* A command ends with a newline. A failure to keep the text shows in script_run. */
void script_add(script *self, const char *format, ...) PRINTF_LIKE(2);

/* Runs the commands in the network namespace with that descriptor, and forgets them. */
plait_status script_run(script *self, tool which, int network, fault *why);

#endif
