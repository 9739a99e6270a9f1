/* What plait bench endure prints: every rank's timeline as JSON lines, or else a table by the
 * group's first rank. Times are those of the monotonic clock. */
#ifndef PLAIT_CLI_ENDURE_JOURNAL_H
#define PLAIT_CLI_ENDURE_JOURNAL_H

#include "cli/endure/endure.h"

typedef struct journal {
    const endure_options *options;
    int job_rank;
    int64_t began_ns;
    int64_t last_end_ns;
    int64_t row_began_ns, row_calls, row_gap_ns;
    int64_t longest_gap_ns; /* between the ends of two calls */
} journal;

typedef struct endure_totals {
    int64_t calls, wrong, longest_gap_ns, resident_bytes;
} endure_totals;

/* The ranks have agreed on a group, which may be their first. */
void journal_group(journal *self, const plait_comm *group);
void journal_call(journal *self, const plait_comm *group, int64_t call, int64_t start_ns,
                  int64_t end_ns);
/* These two go to stderr as well. */
void journal_error(const journal *self, const char *during, plait_status status);
void journal_wrong(const journal *self, int64_t call, const char *buffer, int64_t count);
void journal_end(const journal *self, const plait_comm *group, const endure_totals *totals);

#endif
