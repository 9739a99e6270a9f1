/* Reads the command line of `plait plan` and `plait sim`. */
#include <string.h>

#include "base/limits.h"
#include "base/spelling.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/scenario/scenario.h"
#include "fabric/file.h"

#define BYTES_MAX ((size_t)1 << 38)
#define CALLS_MAX 1000000

static const char options_help[] =
    "\n"
    "Options:\n"
    "  -b, --bytes SIZE       of each rank's larger buffer, up to 256G (default: 16M)\n"
    "  -c, --collective NAME  allreduce (the default), reduce, broadcast, barrier, allgather,\n"
    "                         reduce_scatter, gather, scatter or alltoall; the root is rank 0\n"
    "  -a, --algorithm NAME   in place of the planner's choice\n"
    "  --ranks-per-host N     (default: 1)\n"
    "  --fail NAME            leave out a host (h3), a switch, or a link (h3/eth1, h0-h1);\n"
    "                         it may be given several times\n"
    "  --svg FILE             draw the fabric with each link's load; needs Graphviz\n";
static const char simulator_help[] = "  -n, --calls N          give the mean of so many calls in a "
                                     "row, as plait bench does (default: 1)\n"
                                     "  --shaped               token buckets limit the links, as "
                                     "in plait lab, so idle links burst\n";
static const char last_help[] = "  --json                 print JSON\n"
                                "  -h, --help             show this text\n";

enum {
    OPTION_RANKS_PER_HOST = CLI_FIRST_OPTION,
    OPTION_FAIL,
    OPTION_SVG,
    OPTION_JSON,
    OPTION_SHAPED,
};

typedef struct reading {
    scenario *self;
    const char *summary;
    const char **failures; /* where the next value of --fail goes */
} reading;

static plait_status parse_collective(const char *name, collective *out, fault *why)
{
    fault_write(why, PLAIT_ERROR_ARGUMENT, "no collective is named \"%.64s\"; use one of", name);
    for (*out = 0; *out < COLLECTIVE_COUNT; ++*out) {
        if (spelling_matches(name, collective_name(*out)))
            return PLAIT_OK;
        fault_append(why, "%s %s", *out ? "," : "", collective_name(*out));
    }
    return PLAIT_ERROR_ARGUMENT;
}

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    reading *given = into;
    scenario *self = given->self;

    if ((option == 'n' || option == OPTION_SHAPED) && !self->simulated)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "that is an option of plait sim");
    if (option >= EXPERIMENT_FIRST_OPTION)
        return experiment_read(&self->trial, option, text, why);
    if (option >= ROLL_FIRST_OPTION)
        return roll_read(&self->roll, option, text, why);
    self->sized |= option == 'b';
    self->names_call |= option == 'c' || option == 'a' || option == 'n';
    switch (option) {
    case 'b':
        if (parse_size(text, &self->bytes, why))
            return why->status;
        return self->bytes <= BYTES_MAX ? PLAIT_OK
                                        : fault_set(why, PLAIT_ERROR_ARGUMENT, "the most is 256G");
    case 'c':
        return parse_collective(text, &self->need.kind, why);
    case 'a':
        return algorithm_parse(text, &self->need.wanted, why);
    case 'n':
        return cli_parse_int(text, 1, CALLS_MAX, &self->calls, why);
    case OPTION_RANKS_PER_HOST:
        return cli_parse_int(text, 1, RANKS_MAX, &self->ranks_per_host, why);
    case OPTION_FAIL:
        *given->failures++ = text;
        return PLAIT_OK;
    case OPTION_SVG:
        self->drawing_path = text;
        return PLAIT_OK;
    case OPTION_SHAPED:
        self->shaped = true;
        return PLAIT_OK;
    default:
        self->json = true;
        return PLAIT_OK;
    }
}

static void print_help(const void *from)
{
    const reading *given = from;
    const char *program = given->self->program;
    bool simulated = given->self->simulated;

    printf("usage: %s FABRIC [OPTIONS]\n\n%s%s%s%s%s%s", program, given->summary, options_help,
           simulated ? simulator_help : "", last_help, simulated ? experiment_help : "",
           simulated ? roll_help : "");
    printf("\nFABRIC is a fabric file, or one of these:\n");
    fabric_print_generators(stdout);
    printf("\nExample:\n  %s bcube:3x3@25Gbit --bytes 100M --fail h0/eth1\n", program);
}

static int settle_jobs(scenario *self)
{
    if (self->roll.is_scattered)
        self->roll.seed = experiment_take_seed(&self->trial);
    if (self->trial.given || self->names_call || self->shaped || self->drawing_path ||
        self->ranks_per_host > 1)
        return cli_refuse(self->program, "of the other options, only --bytes, --fail and --json go "
                                         "with --jobs, and --seed with --job-placement scattered");
    return self->bytes ? CLI_PROCEED : cli_refuse(self->program, "--bytes: the least is 1");
}

static int settle_experiment(scenario *self)
{
    workload *load = &self->trial.load;
    fault why;

    if (self->roll.detail)
        return cli_refuse(self->program, "--%s needs --jobs", self->roll.detail);
    if (experiment_check(&self->trial, &why))
        return cli_refuse(self->program, "%s", why.text);
    if (self->trial.wanted && (self->shaped || self->drawing_path))
        return cli_refuse(self->program,
                          "--shaped and --svg do not go with --packets, which has --plot");
    if (scenario_runs_collective(self))
        return CLI_PROCEED;
    if (self->names_call)
        return cli_refuse(self->program,
                          "--collective, --algorithm and --calls do not apply to --workload %s",
                          pattern_names[load->kind]);
    self->bytes = load->bytes = self->sized ? self->bytes : load->bytes;
    return load->bytes ? CLI_PROCEED : cli_refuse(self->program, "--bytes: the least is 1");
}

int scenario_read_arguments(const char *summary, int argc, char **argv, const char **failures,
                            scenario *self)
{
    static const struct option common[] = {
        {"bytes", required_argument, NULL, 'b'},
        {"collective", required_argument, NULL, 'c'},
        {"algorithm", required_argument, NULL, 'a'},
        {"ranks-per-host", required_argument, NULL, OPTION_RANKS_PER_HOST},
        {"fail", required_argument, NULL, OPTION_FAIL},
        {"svg", required_argument, NULL, OPTION_SVG},
        {"calls", required_argument, NULL, 'n'},
        {"shaped", no_argument, NULL, OPTION_SHAPED},
        {"json", no_argument, NULL, OPTION_JSON},
        {"help", no_argument, NULL, 'h'},
    };
    struct option options[COUNT_OF(common) + EXPERIMENT_OPTION_COUNT + ROLL_OPTION_COUNT + 1] = {0};
    const cli_syntax syntax = {.program = self->program,
                               .print_help = print_help,
                               .letters = ":b:c:a:n:h",
                               .known = options,
                               .take = take_option,
                               .takes_words = true};

    memcpy(options, common, sizeof common);
    if (self->simulated) {
        experiment_list_options(options + COUNT_OF(common));
        roll_list_options(options + COUNT_OF(common) + EXPERIMENT_OPTION_COUNT);
    }

    int status = cli_read_options(&syntax, argc, argv, &(reading){self, summary, failures});

    if (status != CLI_PROCEED)
        return status;
    if (optind != argc - 1)
        return cli_refuse(self->program,
                          "name one fabric: a file, or the like of bcube:3x3@25Gbit");
    self->fabric_text = argv[optind];
    return self->roll.job_count ? settle_jobs(self) : settle_experiment(self);
}
