/* plait probe: discovers the fabric, and writes it as a file. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "io/job.h"

static const char program[] = "plait probe";

static const char help[] =
    "usage: plait probe [-o FILE]\n"
    "\n"
    "Finds out which NICs of the hosts reach each other, measures their rates, and writes a\n"
    "fabric file for PLAIT_FABRIC and \"plait plan\". Start it on all hosts as you would a job;\n"
    "rank 0 writes the file. It loads each link briefly, and other traffic lowers the rates.\n"
    "\n"
    "A subnet comes out as one switch that never blocks: edit the file to say otherwise. NICs\n"
    "that are too slow to help, or that nothing answers, are listed in comments.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE  write there, on rank 0's host, and not to stdout; FILE stays as it is\n"
    "                     if the probe fails\n"
    "  -h, --help         show this text\n"
    "\n"
    "PLAIT_IFACES, PLAIT_PORTS and PLAIT_KEY apply, and PLAIT_FABRIC is ignored.\n"
    "\n"
    "Examples:\n"
    "  srun -N 8 plait probe -o cluster.yaml\n"
    "  mpirun -H gpu0,gpu1,gpu2 -x MASTER_ADDR=gpu0 plait probe > cluster.yaml\n"
    "  plait lab torus:3x3@200Mbit,100Mbit -- plait probe -o torus.yaml\n";

static plait_status take_output(void *path, int option, const char *text, fault *why)
{
    (void)option;
    (void)why;
    *(const char **)path = text;
    return PLAIT_OK;
}

static bool write_and_close(FILE *to, const char *text)
{
    if (to)
        fputs(text, to);
    return cli_close(to);
}

/* The file is replaced in one step. A device or a pipe is written to, and a link is followed. */
static bool save(const char *path, const char *text)
{
    char real[PATH_MAX], draft[PATH_MAX + 32];
    struct stat old;
    bool exists = stat(path, &old) == 0;

    if (exists && !S_ISREG(old.st_mode))
        return write_and_close(fopen(path, "we"), text);
    if (exists && realpath(path, real))
        path = real;
    snprintf(draft, sizeof draft, "%s.%d.tmp", path, getpid());

    FILE *to = fopen(draft, "wxe");

    if (!to)
        return false;
    if (exists)
        fchmod(fileno(to), old.st_mode & ACCESSPERMS);
    if (write_and_close(to, text) && rename(draft, path) == 0)
        return true;

    int error = errno;

    unlink(draft);
    errno = error;
    return false;
}

int probe_main(int argc, char **argv)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'}, {"help", no_argument, NULL, 'h'}, {0}};
    static const cli_syntax syntax = {.program = program,
                                      .help = help,
                                      .letters = ":o:h",
                                      .known = known,
                                      .take = take_output,
                                      .advice = "name the file with -o"};
    const char *path = NULL;
    char *text = NULL;
    settings options;
    fault why;
    int status = cli_read_options(&syntax, argc, argv, &path);

    if (status != CLI_PROCEED)
        return status;
    if (settings_read(environ, &options, &why) || job_probe(&options, &text, &why))
        return cli_fail(program, "%s", why.text);
    status = EXIT_SUCCESS;
    if (text && !path)
        fputs(text, stdout);
    else if (text && !save(path, text))
        status = cli_fail(program, "cannot write %s: %s", path, errno_text(errno));
    free(text);
    return cli_finish(program, status);
}
