/* What PLAIT_STATISTICS prints when a rank leaves the job. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "record/state.h"

enum {
    NAMED_MAX = 8
};

/* Three digits or so of a value in the largest unit that fits. It lives until the end of the block.
 */
static const char *rounded_in(double value, double factor, const char *const *units, char *buffer,
                              size_t size)
{
    for (; value >= factor && units[1]; units++)
        value /= factor;

    int64_t tenths = nearest_whole(10 * value);

    if (tenths >= 1000 || tenths % 10 == 0)
        snprintf(buffer, size, "%" PRId64 "%s", nearest_whole(value), *units);
    else
        snprintf(buffer, size, "%" PRId64 ".%" PRId64 "%s", tenths / 10, tenths % 10, *units);
    return buffer;
}

static const char *const byte_units[] = {"", "K", "M", "G", "T", NULL};
static const char *const time_units[] = {"ns", "us", "ms", "s", NULL};
static const char *const rate_units[] = {"bit", "Kbit", "Mbit", "Gbit", NULL};

#define rounded(value, factor, units) rounded_in((double)(value), factor, units, (char[32]){0}, 32)
#define bytes_text(value) rounded(value, 1024, byte_units)
#define time_text(value) ((value) ? rounded(value, 1000, time_units) : "-")
#define speed_text(value) ((value) ? rounded(value, 1000, rate_units) : "-")

static void print_links(const recorder *self, FILE *to)
{
    const ports *nics = &self->nics;
    bool has_heading = false;

    for (const port *it = nics->all; it < nics->all + nics->count; it++) {
        if (port_is_unused(it))
            continue;
        if (!has_heading)
            fputs("  link                sent  received   relayed      pool      rate    fabric"
                  " failovers\n",
                  to);
        has_heading = true;
        fprintf(to, "  %-15s%9s %9s %9s %9s %9s %9s %9" PRIu64 "\n", it->name,
                bytes_text(it->bytes.sent), bytes_text(it->bytes.received),
                bytes_text(it->bytes.relayed), bytes_text(it->bytes.pooled),
                speed_text(port_rate_bps(it)), speed_text(port_fabric_bps(nics, it)),
                it->failover_count);
    }
}

static void print_calls(const recorder *self, FILE *to)
{
    fputs(
        "  call               up to     calls      mean   planned  shortest   longest  failures\n",
        to);
    for (int kind = 0; kind < CALL_KINDS; kind++) {
        for (int i = 0; i < SIZE_CLASSES; i++) {
            const call_total *it = &self->totals[kind][i];
            uint64_t mean_ns = it->time_ns / MAX(it->calls, 1);
            uint64_t planned_ns = it->planned_ns / MAX(it->calls, 1);

            if (it->calls || it->failures)
                fprintf(to, "  %-15s%9s %9" PRIu64 " %9s %9s %9s %9s %9" PRIu64 "\n",
                        call_kind_name(kind), bytes_text(size_class_bytes(i)), it->calls,
                        time_text(mean_ns), time_text(planned_ns), time_text(it->shortest_ns),
                        time_text(it->longest_ns), it->failures);
        }
    }
}

static void print_stragglers(recorder *self, FILE *to)
{
    const late_total *totals = lateness_totals(self->late);
    int count = 0;

    recorder_name_stragglers(self);
    for (int rank = 0; rank < job_size(self->with.members); rank++) {
        if (self->stragglers[rank] && count++ < NAMED_MAX)
            fprintf(to, "  rank %d (%s) kept the others waiting for %s, in %" PRIu64 " calls\n",
                    rank, job_host_name(self->with.members, rank), time_text(totals[rank].ns),
                    totals[rank].calls);
    }
    if (count > NAMED_MAX)
        fprintf(to, "  and so did %d more ranks\n", count - NAMED_MAX);
    if (!count)
        fputs("  no rank stands out as late\n", to);
}

static void print_others(const figure_list *totals, FILE *to)
{
    int count = 0;

    for (size_t i = 0; i < totals->count; i++) {
        const figure *it = &totals->all[i];

        if (it->value && !strchr(it->name, '/') && strcmp(it->name, "stragglers") != 0)
            fprintf(to, "%s%s %" PRIu64, count++ ? ", " : "  ", it->name, it->value);
    }
    fputs(count ? "\n" : "", to);
}

/* In one write, so that the ranks' lines do not mingle. */
void summary_print(recorder *self, const figure_list *totals)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *to = open_memstream(&text, &bytes);

    if (!to)
        return;
    fprintf(to, "plait statistics: rank %d (%s), after %s\n", self->rank,
            job_host_name(self->with.members, self->rank),
            time_text(self->nics.sampled_ns - self->origin_ns));
    print_links(self, to);
    print_calls(self, to);
    print_stragglers(self, to);
    print_others(totals, to);
    if (fclose(to) == 0)
        fwrite(text, 1, bytes, stderr);
    free(text);
}
