#include "cli/lab/options.h"

#include "base/units.h"
#include "cli/cli.h"
#include "cli/lab/lab.h"
#include "cli/launch/launch.h"
#include "fabric/file.h"
#include "pool/allocate.h"

static const char usage[] =
    "usage: plait lab [OPTIONS] FABRIC -- COMMAND [ARGUMENTS]\n"
    "\n"
    "Builds FABRIC on this machine from network namespaces and rate-limited links, runs COMMAND\n"
    "on each host, and reports the bytes on each link. It needs iproute2, and root or user\n"
    "namespaces. Latency is not emulated.\n"
    "\n"
    "Options:\n"
    "  --ranks-per-host N  ranks on each host (default: 1)\n"
    "  --routes            hosts forward, and have routes to all addresses, as Gloo and MPI need\n"
    "  --mpi               --routes, and run COMMAND once, on the first host, ready for Open MPI\n"
    "  --job NAME:HOSTS[:WEIGHT]\n"
    "                      a job of its own on those hosts, with NAME in $LAB_JOB; may be "
    "repeated\n"
    "  --fail LINK         build the fabric without this link; may be repeated\n"
    "  --at TIME:ACTION    one of those below; may be repeated. A path in place of TIME waits\n"
    "                      for that file\n"
    "  --keep-going        leave the other ranks running when one fails\n"
    "  --report FILE       write each link's bytes and drops as JSON\n"
    "  -q, --quiet         print no table\n"
    "  --no-prefix         let the ranks write straight to stdout and stderr, with no \"[rank]\"\n"
    "  --grace TIME        how long ranks have before each step of being stopped (default: 3s)\n"
    "  -h, --help          show this text\n"
    "\n"
    "A fabric with aggregators gets a pool, and its ranks get PLAIT_POOL:\n"
    "  --aggregators PLACES  adds one at each of those switches or hosts, or at all switches\n"
    "  --aggregator-memory [NAME=]SIZE  of all, or of that one; may be repeated (default: 4M)\n"
    "  --sharing RULE        pool, static or first-come (default: pool)\n"
    "  --no-pool             start no daemon\n"
    "\n"
    "Actions:\n"
    "  cut:LINK               both ends lose carrier\n"
    "  silence:LINK[:in|out]  packets vanish; or only those into or out of the end named first\n"
    "  slow:LINK:RATE         the link has that rate\n"
    "  restore:LINK           undoes those three\n"
    "  reset:LINK             the TCP connections of its NICs are reset\n"
    "  partition:HOSTS, heal  no packet passes between those hosts and the rest; all pass again\n"
    "  crash:HOSTS            they fall silent, and their ranks are killed\n"
    "  kill:NAMES, freeze:NAMES, thaw:NAMES  of ranks, jobs, aggregators, or controller\n"
    "  start:NAMES            a daemon starts again; a job or a rank starts only now\n"
    "  join:HOST              one more rank starts there, to join the job\n"
    "\n"
    "FABRIC is a file, or one of these:\n";

static const char notes[] =
    "\n"
    "A LINK is named by a NIC, h0/eth1, or by both ends, leaf0-spine1. In an action, a host or a\n"
    "switch stands for all of its links. The ranks meet on a network of 10Mbit, mgmt. Variables,\n"
    "signals and the exit status are those of \"plait run\".\n"
    "\n"
    "Examples:\n"
    "  plait lab bcube:3x3@200Mbit -- plait bench allreduce -b 16M -e 16M\n"
    "  plait lab --at 2s:cut:h0/eth1 --at 5s:restore:h0/eth1 rails:4@200Mbit,200Mbit -- ./train\n"
    "  plait lab --aggregators all rails:8@200Mbit -- plait bench allreduce -b 16M -e 16M\n"
    "  plait lab --mpi rails:4@200Mbit -- mpirun -n 4 ./train\n";

enum {
    OPTION_RANKS_PER_HOST = CLI_FIRST_OPTION,
    OPTION_ROUTES,
    OPTION_MPI,
    OPTION_FAIL,
    OPTION_AT,
    OPTION_KEEP_GOING,
    OPTION_REPORT,
    OPTION_NO_PREFIX,
    OPTION_GRACE,
    OPTION_JOB,
    OPTION_AGGREGATORS,
    OPTION_AGGREGATOR_MEMORY,
    OPTION_SHARING,
    OPTION_NO_POOL,
};

static void print_help(const void *options)
{
    (void)options;
    fputs(usage, stdout);
    fabric_print_generators(stdout);
    printf("It may have %d hosts, %d switches, %d links and %d aggregators.\n", LAB_HOSTS_MAX,
           LAB_SWITCHES_MAX, LAB_LINKS_MAX, LAB_AGGREGATORS_MAX);
    fputs(notes, stdout);
}

static plait_status append(text_list *onto, const char *text, fault *why)
{
    if (onto->count == (int)COUNT_OF(onto->texts))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "it may be given %d times at most",
                         onto->count);
    onto->texts[onto->count++] = text;
    return PLAIT_OK;
}

static void take_flag(lab_options *out, int option)
{
    out->mpi |= option == OPTION_MPI;
    out->routes |= option == OPTION_ROUTES || option == OPTION_MPI;
    out->prefix &= option != OPTION_NO_PREFIX && option != OPTION_MPI;
    out->keep_going |= option == OPTION_KEEP_GOING;
    out->quiet |= option == 'q';
    out->no_pool |= option == OPTION_NO_POOL;
}

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    lab_options *out = into;

    switch (option) {
    case CLI_WORD:
        if (out->fabric)
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "put -- between the fabric and the command");
        out->fabric = text;
        return PLAIT_OK;
    case OPTION_RANKS_PER_HOST:
        return cli_parse_int(text, 1, LAUNCH_RANKS_MAX, &out->ranks_per_host, why);
    case OPTION_FAIL:
        return append(&out->failures, text, why);
    case OPTION_AT:
        return timetable_add(&out->events, text, true, why);
    case OPTION_REPORT:
        out->report = text;
        return PLAIT_OK;
    case OPTION_GRACE:
        return parse_duration(text, &out->grace_ns, why);
    case OPTION_JOB:
        return append(&out->jobs, text, why);
    case OPTION_AGGREGATORS:
        return append(&out->places, text, why);
    case OPTION_AGGREGATOR_MEMORY:
        return append(&out->memories, text, why);
    case OPTION_SHARING:
        out->sharing = text;
        return sharing_parse(text, &(sharing){0}, why);
    default:
        take_flag(out, option);
        return PLAIT_OK;
    }
}

int lab_options_read(int argc, char **argv, lab_options *out)
{
    static const struct option known[] = {
        {"ranks-per-host", required_argument, NULL, OPTION_RANKS_PER_HOST},
        {"routes", no_argument, NULL, OPTION_ROUTES},
        {"mpi", no_argument, NULL, OPTION_MPI},
        {"fail", required_argument, NULL, OPTION_FAIL},
        {"at", required_argument, NULL, OPTION_AT},
        {"keep-going", no_argument, NULL, OPTION_KEEP_GOING},
        {"report", required_argument, NULL, OPTION_REPORT},
        {"quiet", no_argument, NULL, 'q'},
        {"no-prefix", no_argument, NULL, OPTION_NO_PREFIX},
        {"grace", required_argument, NULL, OPTION_GRACE},
        {"job", required_argument, NULL, OPTION_JOB},
        {"aggregators", required_argument, NULL, OPTION_AGGREGATORS},
        {"aggregator-memory", required_argument, NULL, OPTION_AGGREGATOR_MEMORY},
        {"sharing", required_argument, NULL, OPTION_SHARING},
        {"no-pool", no_argument, NULL, OPTION_NO_POOL},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const cli_syntax syntax = {.program = LAB_PROGRAM,
                                      .print_help = print_help,
                                      .letters = "-:qh",
                                      .known = known,
                                      .take = take_option,
                                      .takes_words = true};

    *out = (lab_options){.ranks_per_host = 1, .prefix = true, .grace_ns = LAUNCH_GRACE_NS};

    int status = cli_read_options(&syntax, argc, argv, out);

    if (status != CLI_PROCEED)
        return status;
    if (!out->fabric)
        return cli_refuse(LAB_PROGRAM, "name a fabric, such as rails:4@200Mbit");
    if (optind == argc)
        return cli_refuse(LAB_PROGRAM, "name the command that each host runs, after --");
    if (out->jobs.count && (out->mpi || out->events.joins))
        return cli_refuse(LAB_PROGRAM, "%s is for a lab with one job; leave out --job",
                          out->mpi ? "--mpi" : "join");
    out->command = argv + optind;
    return CLI_PROCEED;
}
