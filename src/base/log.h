/* Lines on standard error, as far as PLAIT_LOG asks for them. Any thread may log. */
#ifndef PLAIT_BASE_LOG_H
#define PLAIT_BASE_LOG_H

#include "base/fault.h"

typedef enum log_level {
    LOG_OFF,
    LOG_ERROR,
    LOG_WARN,
    LOG_INFO,
    LOG_DEBUG,
} log_level;

typedef struct logger {
    log_level level;
    int rank; /* -1 until it is known */
} logger;

/* As PLAIT_LOG spells it. */
const char *log_level_name(log_level level);

/* Writes one whole line, if the level is on. */
void log_write(const logger *log, log_level level, const char *format, ...) PRINTF_LIKE(3);

#endif
