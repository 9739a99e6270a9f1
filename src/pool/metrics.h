/* Prometheus's text format, as both daemons write it. */
#ifndef PLAIT_POOL_METRICS_H
#define PLAIT_POOL_METRICS_H

#include <stdio.h>
#include <string.h>

/* The lines before a metric's samples. A counter's name ends in _total, as the format has it. */
static inline void metric_announce(FILE *out, const char *prefix, const char *name,
                                   const char *meaning)
{
    fprintf(out, "# HELP %s%s %s\n# TYPE %s%s %s\n", prefix, name, meaning, prefix, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

#endif
