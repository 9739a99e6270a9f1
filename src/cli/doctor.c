/* plait doctor: examines the hosts of a job, and says what is wrong. */
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/doctor/examine.h"
#include "cli/doctor/judge.h"

#define DEFAULT_WAIT_NS (30 * SECOND_NS)
/* Launchers start the ranks of a healthy cluster closer together than that. */
#define DEFAULT_LATE_NS (500 * MILLISECOND_NS)

static const char program[] = "plait doctor";

static const char help[] =
    "usage: plait doctor [OPTIONS]\n"
    "\n"
    "Checks what usually makes a job slow or keeps it from starting, and says what to do: hosts\n"
    "and NICs that cannot be reached, MTUs, slow links, missing and late ranks, PLAIT_* "
    "variables,\n"
    "limits on descriptors, shared memory and socket buffers, congestion control, and the pool.\n"
    "\n"
    "Start it on all hosts as you would a job, with the job's variables; rank 0 reports. Alone it\n"
    "checks its own host. It loads each link briefly, and other traffic lowers the rates.\n"
    "The exit status is 0 if it finds nothing, and else 1.\n"
    "\n"
    "Options:\n"
    "  --wait TIME  how long to wait for all ranks, before going on with those that came (30s)\n"
    "  --late TIME  name ranks that come so long after the median one, or off (500ms)\n"
    "  --json       print one line of JSON\n"
    "  -h, --help   show this text\n"
    "\n"
    "Examples:\n"
    "  srun -N 8 plait doctor\n"
    "  mpirun -H gpu0,gpu1,gpu2 -x MASTER_ADDR=gpu0 plait doctor\n"
    "  plait lab --at 0s:slow:h1/eth0:50Mbit rails:4@200Mbit -- plait doctor\n";

typedef struct doctor_options {
    int64_t wait_ns, late_ns;
    bool json;
} doctor_options;

enum {
    OPTION_WAIT = CLI_FIRST_OPTION,
    OPTION_LATE,
    OPTION_JSON,
};

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    doctor_options *out = into;

    switch (option) {
    case OPTION_WAIT:
        if (parse_duration(text, &out->wait_ns, why))
            return why->status;
        if (out->wait_ns < MILLISECOND_NS || out->wait_ns >= FOREVER_NS)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "give a time of 1ms or more, such as 2m");
        return PLAIT_OK;
    case OPTION_LATE:
        return parse_duration(text, &out->late_ns, why);
    default:
        out->json = true;
        return PLAIT_OK;
    }
}

/* A rank whose only trouble is rank 0's to tell stays silent. */
static int report(examination *held, const doctor_options *wanted)
{
    diagnosis found = {0};
    fault why;

    if (held->is_spoken_for)
        return held->was_sound ? EXIT_SUCCESS : EXIT_FAILURE;
    held->facts.late_ns = wanted->late_ns;

    int status = EXIT_SUCCESS;

    if (judge_dossier(&held->facts, &found, &why))
        status = cli_fail(program, "%s", why.text);
    else if (found.count || held->rank == 0)
        (wanted->json ? diagnosis_print_json : diagnosis_print)(&found, &held->facts, held->rank,
                                                                stdout);
    if (found.count || !held->facts.is_complete)
        status = EXIT_FAILURE;
    diagnosis_clear(&found);
    return status;
}

int doctor_main(int argc, char **argv)
{
    static const struct option known[] = {
        {"wait", required_argument, NULL, OPTION_WAIT},
        {"late", required_argument, NULL, OPTION_LATE},
        {"json", no_argument, NULL, OPTION_JSON},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const cli_syntax syntax = {
        .program = program, .help = help, .letters = ":h", .known = known, .take = take_option};
    doctor_options wanted = {.wait_ns = DEFAULT_WAIT_NS, .late_ns = DEFAULT_LATE_NS};
    int status = cli_read_options(&syntax, argc, argv, &wanted);
    examination held;
    fault why;

    if (status != CLI_PROCEED)
        return status;
    status = examination_run(&held, wanted.wait_ns, &why) ? cli_fail(program, "%s", why.text)
                                                          : report(&held, &wanted);
    status = cli_finish(program, status);
    examination_end(&held, status == EXIT_SUCCESS);
    return status;
}
