#include "cli/cli.h"

#include <stdarg.h>
#include <stdlib.h>

int cli_fail(const char *program, const char *format, ...)
{
    char text[FAULT_TEXT_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program, text);
    return EXIT_FAILURE;
}

int cli_refuse(const char *program, const char *format, ...)
{
    char text[FAULT_TEXT_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\nSee \"%s --help\".\n", program, text, program);
    return EXIT_WRONG_CALL;
}

int cli_complain(const char *program, const fault *why)
{
    return (why->status == PLAIT_ERROR_ARGUMENT ? cli_refuse : cli_fail)(program, "%s", why->text);
}

bool cli_close(FILE *written)
{
    bool is_whole = written && !ferror(written);

    return written && fclose(written) == 0 && is_whole;
}

int cli_finish(const char *program, int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    cli_fail(program, "some output could not be written");
    return status ? status : EXIT_FAILURE;
}

rlim_t cli_allow_descriptors(rlim_t wanted)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= wanted)
        return wanted;

    struct rlimit raised = {MIN(wanted, limit.rlim_max), limit.rlim_max};

    return setrlimit(RLIMIT_NOFILE, &raised) ? limit.rlim_cur : raised.rlim_cur;
}
