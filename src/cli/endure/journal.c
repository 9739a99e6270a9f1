#include "cli/endure/journal.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/library.h"
#include "cli/text.h"
#include "io/clock.h"

#define ROW_NS SECOND_NS

static double seconds(int64_t time_ns)
{
    return (double)time_ns / SECOND_NS;
}

static void open_line(const journal *self, const char *kind, int64_t time_ns)
{
    printf("{\"event\": \"%s\", \"rank\": %d, \"clock\": %.6f", kind, self->job_rank,
           seconds(time_ns));
}

/* One write a line, so that ranks can share a pipe, and a rank that is killed loses nothing. */
static void close_line(void)
{
    puts("}");
    fflush(stdout);
}

static void print_string(const char *key, const char *text)
{
    printf(", \"%s\": ", key);
    json_write_text(text, stdout);
}

/* Since the start of the job. */
static void print_pool_figures(const plait_comm *group)
{
    static const char *const names[] = {POOL_STATISTICS};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint64_t value = 0;
        if (plait_statistic(group, names[i], &value) == PLAIT_OK)
            printf(", \"%s\": %" PRIu64, names[i], value);
    }
}

static bool prints_table(const journal *self, const plait_comm *group)
{
    return !self->options->json && plait_rank(group) == 0;
}

void journal_group(journal *self, const plait_comm *group)
{
    int64_t now_ns = clock_now_ns();
    bool first = !self->began_ns;

    if (first)
        self->began_ns = self->row_began_ns = self->last_end_ns = now_ns;
    if (first && prints_table(self, group)) {
        printf("all-reduces of %zu bytes, %s place, for %s\n\n%9s%7s%8s%15s%18s\n",
               self->options->bytes, self->options->in_place ? "in" : "out of",
               duration_text(self->options->time_ns), "time (s)", "ranks", "calls", "algbw (GB/s)",
               "longest gap (ms)");
        fflush(stdout);
    }
    if (!self->options->json)
        return;
    open_line(self, "group", now_ns);
    fputs(first ? ", " JSON_VERSION : "", stdout);
    for (int rank = 0; rank < plait_size(group); rank++)
        printf("%s%d", rank ? ", " : ", \"members\": [", plait_job_rank(group, rank));
    putchar(']');
    close_line();
}

void journal_call(journal *self, const plait_comm *group, int64_t call, int64_t start_ns,
                  int64_t end_ns)
{
    self->row_calls++;
    self->row_gap_ns = MAX(self->row_gap_ns, end_ns - self->last_end_ns);
    self->longest_gap_ns = MAX(self->longest_gap_ns, self->row_gap_ns);
    self->last_end_ns = end_ns;
    if (self->options->json) {
        open_line(self, "call", end_ns);
        printf(", \"start\": %.6f, \"call\": %" PRId64 ", \"ranks\": %d", seconds(start_ns), call,
               plait_size(group));
        print_pool_figures(group);
        close_line();
    }
    if (end_ns - self->row_began_ns < ROW_NS)
        return;
    if (prints_table(self, group)) {
        printf("%9.2f%7d%8" PRId64 "%15.4f%18.1f\n", seconds(end_ns - self->began_ns),
               plait_size(group), self->row_calls,
               (double)self->options->bytes * (double)self->row_calls /
                   (double)(end_ns - self->row_began_ns),
               seconds(self->row_gap_ns) * 1e3);
        fflush(stdout);
    }
    self->row_began_ns = end_ns;
    self->row_calls = self->row_gap_ns = 0;
}

void journal_error(const journal *self, const char *during, plait_status status)
{
    int64_t now_ns = clock_now_ns();

    cli_fail(ENDURE_PROGRAM, "at %.3fs, %s gave %s: %s",
             self->began_ns ? seconds(now_ns - self->began_ns) : 0, during,
             plait_status_name(status), plait_last_error());
    if (!self->options->json)
        return;
    open_line(self, "error", now_ns);
    print_string("during", during);
    print_string("status", plait_status_name(status));
    print_string("text", plait_last_error());
    close_line();
}

void journal_wrong(const journal *self, int64_t call, const char *buffer, int64_t count)
{
    cli_fail(ENDURE_PROGRAM, "rank %d has %" PRId64 " wrong values in the %s of call %" PRId64,
             self->job_rank, count, buffer, call);
    if (!self->options->json)
        return;
    open_line(self, "wrong", clock_now_ns());
    print_string("buffer", buffer);
    printf(", \"call\": %" PRId64 ", \"count\": %" PRId64, call, count);
    close_line();
}

void journal_end(const journal *self, const plait_comm *group, const endure_totals *totals)
{
    if (self->options->json) {
        open_line(self, "end", clock_now_ns());
        printf(", \"calls\": %" PRId64 ", \"wrong\": %" PRId64 ", \"resident_bytes\": %" PRId64,
               totals->calls, totals->wrong, totals->resident_bytes);
        close_line();
    } else if (prints_table(self, group)) {
        printf("\n%" PRId64 " calls, ending with %d rank%s. At the worst rank:\n"
               "  longest gap between calls  %.1f ms\n"
               "  peak resident memory       %.1f MiB\n"
               "  wrong values               %" PRId64 "\n",
               totals->calls, plait_size(group), plural(plait_size(group)),
               seconds(totals->longest_gap_ns) * 1e3, (double)totals->resident_bytes / MIB,
               totals->wrong);
        fflush(stdout);
    }
}
