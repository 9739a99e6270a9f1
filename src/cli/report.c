/* plait report: joins the traces of a job's ranks into one page, and says what was wrong. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/report/output.h"
#include "cli/report/text.h"

static const char program[] = "plait report";

static const char help[] =
    "usage: plait report FOLDER [-o FILE] [--json] [--merge FILE] [--job JOB]\n"
    "\n"
    "Reads the traces that a job has written under PLAIT_TRACE=FOLDER, and says what held it up:\n"
    "slow links, MTUs that differ, late ranks and faults. It also writes one HTML page, which\n"
    "needs no other file, with the fabric coloured by load, the stragglers, the calls against\n"
    "their plans, and a timeline. Copy the files of all hosts into the folder first.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE  write the page there; FOLDER/report.html by default\n"
    "  --json             print the findings and the figures as JSON; a page then needs -o\n"
    "  --merge FILE       also write all events as one trace with aligned clocks, for Perfetto\n"
    "  --job JOB          the job whose name starts so; by default the one that started last\n"
    "  -h, --help         show this text\n"
    "\n"
    "The exit status is 0 once the report is made, whatever it finds.\n"
    "\n"
    "Example:\n"
    "  PLAIT_TRACE=traces plait lab rails:4@200Mbit -- plait bench allreduce -b 4M -e 4M\n"
    "  plait report traces\n";

typedef struct request {
    const char *folder, *page, *merged, *job;
    bool wants_json;
    char default_page[PATH_MAX + 16];
} request;

enum {
    OPTION_JSON = CLI_FIRST_OPTION,
    OPTION_MERGE,
    OPTION_JOB,
};

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    request *out = into;

    (void)why;
    if (option == 'o')
        out->page = text;
    else if (option == OPTION_MERGE)
        out->merged = text;
    else if (option == OPTION_JOB)
        out->job = text;
    else
        out->wants_json = true;
    return PLAIT_OK;
}

static int parse_options(int argc, char **argv, request *out)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"json", no_argument, NULL, OPTION_JSON},
        {"merge", required_argument, NULL, OPTION_MERGE},
        {"job", required_argument, NULL, OPTION_JOB},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const cli_syntax syntax = {.program = program,
                                      .help = help,
                                      .letters = ":o:h",
                                      .known = known,
                                      .take = take_option,
                                      .takes_words = true};
    int status = cli_read_options(&syntax, argc, argv, out);

    if (status != CLI_PROCEED)
        return status;
    if (optind != argc - 1)
        return cli_refuse(program, "name one folder: the one that PLAIT_TRACE named");
    out->folder = argv[optind];

    size_t length = strlen(out->folder);
    snprintf(out->default_page, sizeof out->default_page, "%s%sreport.html", out->folder,
             length && out->folder[length - 1] == '/' ? "" : "/");
    if (!out->page && !out->wants_json)
        out->page = out->default_page;
    if (out->page && out->merged && strcmp(out->page, out->merged) == 0)
        return cli_refuse(program, "the page and the merged trace need a file each");
    return CLI_PROCEED;
}

static plait_status write_file(const char *path, const report *made, const folder *files,
                               bool is_page, fault *why)
{
    if (folder_holds(files, path))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s is a rank's trace; name another file",
                         tame_text(path));

    FILE *to = fopen(path, "we");
    plait_status status = PLAIT_OK;
    if (to)
        status = is_page ? report_write_page(made, to, why) : report_merge(made, files, to, why);
    if (!cli_close(to) && !status)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot write %s: %s; name another file with %s",
                         tame_text(path), errno_text(errno), is_page ? "-o" : "--merge");
    return status;
}

/* The findings are printed first, so that a folder that cannot be written to still gives them. */
static plait_status make_report(const request *asked, const folder *files, report *made, fault *why)
{
    plait_status status = folder_read(files, &made->told, why);

    if (status || (status = wiring_derive(&made->told, &made->wires, why)) ||
        (status = verdict_reach(&made->told, &made->wires, &made->judged, why)))
        return status;
    folder_add_notes(files, &made->judged);
    (asked->wants_json ? report_print_json : report_print)(made, stdout);
    fflush(stdout);
    if ((asked->page && (status = write_file(asked->page, made, files, true, why))) ||
        (asked->merged && (status = write_file(asked->merged, made, files, false, why))))
        return status;
    if (!asked->wants_json)
        printf("\nThe page is in %s.\n", tame_text(asked->page));
    return PLAIT_OK;
}

int report_main(int argc, char **argv)
{
    request asked = {0};
    report made = {0};
    folder files = {0};
    fault why;
    int result = parse_options(argc, argv, &asked);

    if (result != CLI_PROCEED)
        return result;

    plait_status status = folder_survey(asked.folder, asked.job, &files, &why);
    if (!status)
        status = make_report(&asked, &files, &made, &why);
    verdict_clear(&made.judged);
    wiring_clear(&made.wires);
    story_clear(&made.told);
    folder_clear(&files);
    return status ? cli_complain(program, &why) : cli_finish(program, EXIT_SUCCESS);
}
