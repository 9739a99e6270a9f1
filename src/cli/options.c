/* The one loop that reads command lines, and values that several commands have. */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

#define BUFFER_BYTES_MAX ((size_t)16 << 30)

/* The long name, or NULL. */
static const char *name_of(const cli_syntax *syntax, int option)
{
    const struct option *each = syntax->known;

    while (each->name && each->val != option)
        each++;
    return each->name;
}

/* The word starts with "--". */
static int refuse_long_option(const cli_syntax *syntax, const char *word)
{
    size_t length = strcspn(word + 2, "=");
    fault meant = {0};

    for (const struct option *each = syntax->known; length && each->name; each++)
        if (strncmp(each->name, word + 2, length) == 0)
            fault_append(&meant, "%s--%s", *meant.text ? " or " : "; did you mean ", each->name);
    return cli_refuse(syntax->program, "unknown option %.64s%s%s", word, meant.text,
                      *meant.text ? "?" : "");
}

/* getopt_long answers '?' also for a value too many, and for the start of several names. */
static int refuse_answer(const cli_syntax *syntax, int answer, char *const *argv)
{
    if (answer == ':')
        return cli_refuse(syntax->program, "%s needs a value", argv[optind - 1]);
    if (!optopt)
        return refuse_long_option(syntax, argv[optind - 1]);
    if (name_of(syntax, optopt))
        return cli_refuse(syntax->program, "--%s takes no value", name_of(syntax, optopt));
    return cli_refuse(syntax->program, "unknown option -%c", optopt);
}

/* The word of the long option that was just read, if that is only the start of its name; or NULL.
 * A script that relied on it would break when an option is added. */
static const char *find_abbreviation(const struct option *read, char *const *argv)
{
    const char *word = argv[optind - 1 - (optarg == argv[optind - 1])];

    return strcspn(word + 2, "=") < strlen(read->name) ? word : NULL;
}

static int show_help(const cli_syntax *syntax, const void *out)
{
    if (syntax->print_help)
        syntax->print_help(out);
    else
        fputs(syntax->help, stdout);
    return cli_finish(syntax->program, EXIT_SUCCESS);
}

int cli_read_options(const cli_syntax *syntax, int argc, char **argv, void *out)
{
    fault why;

    optind = 0; /* makes getopt start afresh */
    for (;;) {
        int place = -1, answer = getopt_long(argc, argv, syntax->letters, syntax->known, &place);

        if (answer == -1)
            break;
        if (answer == ':' || answer == '?')
            return refuse_answer(syntax, answer, argv);

        const char *cut_short = place < 0 ? NULL : find_abbreviation(&syntax->known[place], argv);

        if (cut_short)
            return refuse_long_option(syntax, cut_short);
        if (answer == 'h')
            return show_help(syntax, out);
        if (syntax->take(out, answer, optarg, &why) == PLAIT_OK)
            continue;
        if (answer != CLI_WORD)
            fault_write(&why, why.status, "--%s: %s", name_of(syntax, answer), why.text);
        return cli_complain(syntax->program, &why);
    }
    if (optind < argc && !syntax->takes_words)
        return cli_refuse(syntax->program, "unexpected \"%.64s\"%s%s", argv[optind],
                          syntax->advice ? "; " : "", syntax->advice ? syntax->advice : "");
    return CLI_PROCEED;
}

/* ---- Values ---- */

plait_status cli_parse_int(const char *text, int least, int most, int *out, fault *why)
{
    int64_t value = 0;

    if (parse_integer(text, least, most, &value, why))
        return why->status;
    *out = (int)value;
    return PLAIT_OK;
}

plait_status cli_parse_time(const char *text, int64_t most_ns, int64_t *out_ns, fault *why)
{
    if (parse_duration(text, out_ns, why))
        return why->status;
    if (*out_ns > most_ns)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "the most is %s", duration_text(most_ns));
    return PLAIT_OK;
}

plait_status cli_parse_buffer(const char *text, size_t least, size_t *bytes, fault *why)
{
    if (parse_size(text, bytes, why))
        return why->status;
    if (*bytes < least || *bytes % sizeof(uint32_t) || *bytes > BUFFER_BYTES_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" is not a multiple of 4 bytes from %zu to 16G", text, least);
    return PLAIT_OK;
}

plait_status cli_parse_either(const char *text, const char *first, const char *second,
                              bool *is_second, fault *why)
{
    size_t index = 0;

    if (parse_choice(text, (const char *[]){first, second}, 2, &index, why))
        return why->status;
    *is_second = index;
    return PLAIT_OK;
}
