/* What the subcommands of the plait program share: exit statuses, options and refusals.
 * For the main thread. */
#ifndef PLAIT_CLI_CLI_H
#define PLAIT_CLI_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/units.h"

enum {
    EXIT_WRONG_CALL = 2,
    EXIT_SIGNAL_BASE = 128, /* plus the signal's number, as shells report it */
    /* From an option parser: the call is sound and there is work to do. */
    CLI_PROCEED = -1,
};

/* Print "PROGRAM: message" to stderr. They return EXIT_FAILURE and EXIT_WRONG_CALL. */
int cli_fail(const char *program, const char *format, ...) PRINTF_LIKE(2);
int cli_refuse(const char *program, const char *format, ...) PRINTF_LIKE(2);
/* The second for PLAIT_ERROR_ARGUMENT, and the first for any other fault. */
int cli_complain(const char *program, const fault *why);

/* Flushes stdout. Returns status, or a failure if output was lost. */
int cli_finish(const char *program, int status);

/* Closes a file, and returns whether all was written. NULL, as from a failed fopen, gives false. */
bool cli_close(FILE *written);

/* Raises the soft limit as far towards that as the hard one allows. Gives how many of those the
 * process may then have. */
rlim_t cli_allow_descriptors(rlim_t wanted);

/* ---- options.c ---- */

enum {
    CLI_WORD = 1,             /* see `letters` */
    CLI_FIRST_OPTION = 0x100, /* of those that have no letter */
};

/* A command's options. Each has a long name, and one is 'h'. */
typedef struct cli_syntax {
    const char *program, *help;
    void (*print_help)(const void *out); /* in place of `help`, for one that is put together */
    /* For getopt_long, starting with ":"; or with "+:", so that the first word that is no option
     * ends the options; or with "-:", so that `take` gets those before "--" as CLI_WORD. */
    const char *letters;
    const struct option *known;
    /* A fault need not name the option. */
    plait_status (*take)(void *out, int option, const char *value, fault *why);
    bool takes_words;   /* that are no options; otherwise the first is refused */
    const char *advice; /* for that refusal; or NULL */
} cli_syntax;

/* Returns CLI_PROCEED, with optind at the first word that is no option; or else the exit status,
 * once it has printed the help or a refusal. */
int cli_read_options(const cli_syntax *syntax, int argc, char **argv, void *out);

/* As the parsers of base/units.h, with the limits that several commands have. */
plait_status cli_parse_int(const char *text, int least, int most, int *out, fault *why);
plait_status cli_parse_time(const char *text, int64_t most_ns, int64_t *out_ns, fault *why);
/* The size of a buffer of 32-bit elements. */
plait_status cli_parse_buffer(const char *text, size_t least, size_t *bytes, fault *why);
/* One of two words. It sets whether that is the second. */
plait_status cli_parse_either(const char *text, const char *first, const char *second,
                              bool *is_second, fault *why);

#endif
