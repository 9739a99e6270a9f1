/* plait run: the ranks of a job on this machine, meeting on loopback. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/launch/cast.h"
#include "cli/launch/environment.h"
#include "cli/launch/launch.h"
#include "cli/launch/ports.h"

#define LOOPBACK "127.0.0.1"

static const char program[] = "plait run";

static const char help[] =
    "usage: plait run -n RANKS [OPTIONS] [--] COMMAND [ARGUMENTS]\n"
    "\n"
    "Starts COMMAND once for each rank, on this machine. The ranks meet on loopback.\n"
    "\n"
    "Options:\n"
    "  -n, --ranks N     how many ranks to start, from 1 to 1024\n"
    "  --bind core|none  pin rank i to the i-th allowed CPU, round robin (default: none)\n"
    "  --no-prefix       let the ranks write straight to stdout and stderr, with no \"[rank]\"\n"
    "  --grace TIME      how long ranks have before each step of being stopped (default: 3s)\n"
    "  --keep-going      leave the other ranks running when one fails\n"
    "  --at TIME:ACTION  kill:RANKS, freeze:RANKS, thaw:RANKS, or join, which starts one more\n"
    "                    rank; may be repeated. A path in place of TIME waits for that file\n"
    "  -h, --help        show this text\n"
    "\n"
    "Each rank gets RANK, WORLD_SIZE, LOCAL_RANK, LOCAL_WORLD_SIZE, MASTER_ADDR, MASTER_PORT and,\n"
    "unless it is set, a random PLAIT_KEY. Rank 0 alone gets stdin. Signals are passed on.\n"
    "When a rank fails, the others have the grace to end, then get SIGTERM, then SIGKILL.\n"
    "The exit status is that of the first rank to fail, or 128 plus the signal that killed it.\n"
    "With --keep-going, a rank that an event, SIGKILL or SIGTERM took away does not count, as\n"
    "long as some rank succeeds.\n"
    "\n"
    "Examples:\n"
    "  plait run -n 4 -- python3 train.py\n"
    "  plait run -n 2 --bind core --no-prefix -- plait bench allreduce --json\n"
    "  plait run -n 4 --keep-going --at 2s:kill:0 -- plait bench endure\n";

enum {
    OPTION_BIND = CLI_FIRST_OPTION,
    OPTION_NO_PREFIX,
    OPTION_GRACE,
    OPTION_KEEP_GOING,
    OPTION_AT,
};

typedef struct local_job {
    launch launch;
    timetable events;
    bool bind;
    port_pair ports;
} local_job;

static plait_status bind_to_cpu(int rank, fault *why)
{
    cpu_set_t allowed, chosen;

    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot list the allowed CPUs: %s",
                         errno_text(errno));
    CPU_ZERO(&chosen);
    for (int cpu = 0, skip = rank % CPU_COUNT(&allowed); skip >= 0; cpu++)
        if (CPU_ISSET(cpu, &allowed) && skip-- == 0)
            CPU_SET(cpu, &chosen);
    if (sched_setaffinity(0, sizeof chosen, &chosen))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot bind rank %d to a CPU: %s", rank,
                         errno_text(errno));
    return PLAIT_OK;
}

static plait_status prepare_rank(void *context, int rank, fault *why)
{
    const local_job *job = context;
    int size = MAX(job->launch.ranks, rank + 1);
    rank_place place = {
        .rank = rank,
        .size = size,
        .local_rank = rank,
        .local_size = size,
        .master_addr = LOOPBACK,
        .master_port = job->ports.first,
        .join = rank < job->launch.ranks ? NULL : LOOPBACK,
    };
    plait_status status = environment_set_rank(&place, why);

    return status == PLAIT_OK && job->bind ? bind_to_cpu(rank, why) : status;
}

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    local_job *job = into;

    switch (option) {
    case 'n':
        return cli_parse_int(text, 1, LAUNCH_RANKS_MAX, &job->launch.ranks, why);
    case OPTION_BIND:
        return cli_parse_either(text, "none", "core", &job->bind, why);
    case OPTION_GRACE:
        return parse_duration(text, &job->launch.grace_ns, why);
    case OPTION_AT:
        return timetable_add(&job->events, text, false, why);
    case OPTION_NO_PREFIX:
        job->launch.prefix = false;
        return PLAIT_OK;
    default:
        job->launch.keep_going = true;
        return PLAIT_OK;
    }
}

static int read_arguments(int argc, char **argv, local_job *job)
{
    static const struct option known[] = {
        {"ranks", required_argument, NULL, 'n'},
        {"bind", required_argument, NULL, OPTION_BIND},
        {"no-prefix", no_argument, NULL, OPTION_NO_PREFIX},
        {"grace", required_argument, NULL, OPTION_GRACE},
        {"keep-going", no_argument, NULL, OPTION_KEEP_GOING},
        {"at", required_argument, NULL, OPTION_AT},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const cli_syntax syntax = {.program = program,
                                      .help = help,
                                      .letters = "+:n:h",
                                      .known = known,
                                      .take = take_option,
                                      .takes_words = true};
    int status = cli_read_options(&syntax, argc, argv, job);

    if (status != CLI_PROCEED)
        return status;
    if (!job->launch.ranks)
        return cli_refuse(program, "say how many ranks to start, such as -n 4");
    if (optind == argc)
        return cli_refuse(program, "name the command that each rank runs");
    job->launch.command = argv + optind;
    return CLI_PROCEED;
}

static int run_job(local_job *job)
{
    fault why;

    if (cast_check_size(&job->launch, &why) || cast_check_events(&job->launch, &why))
        return cli_refuse(program, "%s", why.text);
    if (environment_set_job(&why) || ports_reserve(&job->ports, &why))
        return cli_fail(program, "%s", why.text);

    int status = launch_run(&job->launch);
    ports_release(&job->ports);
    return status;
}

int run_main(int argc, char **argv)
{
    local_job job = {.launch = {.program = program,
                                .prefix = true,
                                .grace_ns = LAUNCH_GRACE_NS,
                                .events = &job.events,
                                .prepare = prepare_rank,
                                .context = &job}};
    int status = read_arguments(argc, argv, &job);

    if (status == CLI_PROCEED)
        status = run_job(&job);
    timetable_destroy(&job.events);
    return status;
}
