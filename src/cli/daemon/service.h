/* What the pool's two daemons share: their sockets, their settings, and the loop that drives their
 * cords until a signal comes. For the main thread of a process that has no other. */
#ifndef PLAIT_CLI_DAEMON_SERVICE_H
#define PLAIT_CLI_DAEMON_SERVICE_H

#include "cli/cli.h"
#include "pool/cord.h"

typedef struct service service;

/* The addresses are "HOST:PORT" or "[IPV6]:PORT", and port 0 picks a port. */
typedef struct service_setup {
    const char *listen;
    const char *metrics; /* or NULL */
    int connections;     /* that the daemon means to have at once */
    bool lends_payloads; /* they meet the terms of io/lender.h */
} service_setup;

/* The options that fill it, for a daemon's list. The daemon numbers its own from their end. */
enum {
    OPTION_LISTEN = CLI_FIRST_OPTION,
    OPTION_METRICS,
    OPTION_CONNECTIONS,
    SERVICE_OPTIONS_END,
};
/* clang-format off */
#define SERVICE_OPTIONS                                                                            \
    {"listen", required_argument, NULL, OPTION_LISTEN},                                            \
    {"metrics", required_argument, NULL, OPTION_METRICS},                                          \
    {"connections", required_argument, NULL, OPTION_CONNECTIONS}
/* clang-format on */

plait_status service_take_option(service_setup *self, int option, const char *text,
                                 int least_connections, fault *why);

/* What a daemon builds its core from. */
typedef struct service_facts {
    cord_driver driver;
    logger log;          /* as PLAIT_LOG says, or at LOG_INFO */
    secret key;          /* of PLAIT_POOL_KEY */
    bool has_key;        /* that is set; the daemon says what it means if not */
    const char *address; /* on which it listens: a literal with the real port */
    int connections;     /* fewer than wanted, with a warning, if descriptors are short */
} service_facts;

/* The daemon's core. */
typedef struct service_rules {
    void *context;
    reception desk;
    /* Is called after anything has happened, and returns when it next wants to be called. */
    int64_t (*tick)(void *context);
    void (*write_metrics)(void *context, FILE *out);
    /* NULL, or why the daemon cannot go on. It may be NULL itself. */
    const fault *(*ending)(void *context);
} service_rules;

/* Reads the environment, raises the limit on descriptors, and binds. From now on SIGTERM and SIGINT
 * wait for service_run. An address of the wrong form is PLAIT_ERROR_ARGUMENT. */
plait_status service_create(const service_setup *wanted, service **out, fault *why);
/* The core must have been freed, with its cords. It takes NULL. */
void service_free(service *self);

/* They last as long as the service. */
const service_facts *service_describe(const service *self);

/* Prints "listening on ADDRESS:PORT", and then "metrics on ADDRESS:PORT" if it has that. It serves
 * until SIGTERM or SIGINT, which gives PLAIT_OK. */
plait_status service_run(service *self, const service_rules *rules, fault *why);

#endif
