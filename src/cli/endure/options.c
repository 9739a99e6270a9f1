#include "cli/cli.h"
#include "cli/endure/endure.h"

static const char help[] =
    "usage: " ENDURE_PROGRAM " [OPTIONS]\n"
    "\n"
    "Makes all-reduces back to back, and checks every element of each. When a rank fails, the\n"
    "others shrink their group and go on. With PLAIT_ELASTIC=1 they also let new ranks in.\n"
    "It runs as one rank. SIGUSR1 to any rank ends the run early.\n"
    "\n"
    "Options:\n"
    "  -b, --bytes SIZE     of each all-reduce (default: 16M)\n"
    "  --time TIME          how long to go on; off is until SIGUSR1 (default: 10s)\n"
    "  --pause TIME         this rank sleeps before each call, as if it computed (default: 0s)\n"
    "  --placement in|out   in place, or out of place (default: in)\n"
    "  --json               every rank prints a line for each call, error and group\n"
    "  -h, --help           show this text\n"
    "\n"
    "The exit status is 1 if a value is wrong, or if this rank cannot go on.\n"
    "\n"
    "Example:\n"
    "  plait run -n 4 --keep-going --at 2s:kill:0 -- plait bench endure -b 1M --time 5s\n";

enum {
    OPTION_TIME = CLI_FIRST_OPTION,
    OPTION_PAUSE,
    OPTION_PLACEMENT,
    OPTION_JSON,
};

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    endure_options *out = into;

    switch (option) {
    case 'b':
        return cli_parse_buffer(text, ENDURE_BYTES_MIN, &out->bytes, why);
    case OPTION_TIME:
        return parse_duration(text, &out->time_ns, why);
    case OPTION_PAUSE:
        if (parse_duration(text, &out->pause_ns, why))
            return why->status;
        if (out->pause_ns == FOREVER_NS)
            out->pause_ns = 0;
        return PLAIT_OK;
    case OPTION_PLACEMENT:
        return cli_parse_either(text, "out", "in", &out->in_place, why);
    default:
        out->json = true;
        return PLAIT_OK;
    }
}

int endure_read_options(int argc, char **argv, endure_options *out)
{
    static const struct option known[] = {
        {"bytes", required_argument, NULL, 'b'},
        {"time", required_argument, NULL, OPTION_TIME},
        {"pause", required_argument, NULL, OPTION_PAUSE},
        {"placement", required_argument, NULL, OPTION_PLACEMENT},
        {"json", no_argument, NULL, OPTION_JSON},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const cli_syntax syntax = {.program = ENDURE_PROGRAM,
                                      .help = help,
                                      .letters = ":b:h",
                                      .known = known,
                                      .take = take_option};

    *out = (endure_options){.bytes = 16 * MIB, .time_ns = 10 * SECOND_NS, .in_place = true};
    return cli_read_options(&syntax, argc, argv, out);
}
