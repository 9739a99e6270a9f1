/* The pool in a lab: the commands and files of its controller and aggregators. The caller owns the
 * struct, which must not move, and zeroes it first. For one thread. */
#ifndef PLAIT_CLI_LAB_DAEMONS_H
#define PLAIT_CLI_LAB_DAEMONS_H

#include "cli/lab/jobs.h"
#include "cli/lab/lab.h"

enum {
    DAEMON_WORDS_MAX = 12,
};

typedef struct lab_daemon {
    int host;
    char address[FABRIC_ADDRESS_MAX];
    const char *memory; /* of an aggregator, as it was given */
    const char *words[DAEMON_WORDS_MAX];
} lab_daemon;

typedef struct daemons {
    lab_daemon list[1 + LAB_AGGREGATORS_MAX]; /* the controller, and then the fabric's order */
    int count;
    char program[PATH_MAX], fabric_path[2 * SPACES_PATH_MAX], tenants_path[2 * SPACES_PATH_MAX];
} daemons;

/* Checks the options, and fills a role for each daemon. There are none in a lab without a pool. */
plait_status daemons_plan(daemons *self, const layout *plan, const lab_options *options,
                          role *roles, fault *why);

/* Writes the controller's files, and sets PLAIT_POOL and PLAIT_POOL_KEY in this process. */
plait_status daemons_prepare(daemons *self, const lab *in, const seating *jobs, fault *why);

/* In a daemon's own process. */
plait_status daemons_enter(const daemons *self, const lab *in, int which, fault *why);

/* ---- readiness.c ---- */

/* Succeeds if the controller answers, and the others of the first so many have enrolled. */
plait_status daemons_check(const daemons *self, const lab *in, int count, fault *why);

#endif
