#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

const char *log_level_name(log_level level)
{
    static const char *const names[] = {"off", "error", "warn", "info", "debug"};

    return names[level];
}

void log_write(const logger *log, log_level level, const char *format, ...)
{
    if (level == LOG_OFF || level > log->level)
        return;

    int saved_errno = errno;
    char text[FAULT_TEXT_MAX + 256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (log->rank < 0)
        fprintf(stderr, "plait %s: %s\n", log_level_name(level), text);
    else
        fprintf(stderr, "plait %s: rank %d: %s\n", log_level_name(level), log->rank, text);
    errno = saved_errno;
}
