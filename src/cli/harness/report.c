#include "cli/harness/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/text.h"
#include "reduce/reduce.h"

/* Bandwidths are in GB/s, which is bytes a nanosecond. */
typedef struct figures {
    double time_us, algbw, busbw;
} figures;

static size_t row_bytes(const report *self, const row *entry)
{
    return entry->count * dtype_size(entry->dtype) *
           collective_blocks(self->options->collective, self->member->size);
}

static bool was_run(const report *self, int where)
{
    return self->options->placements >> where & 1;
}

static figures figures_of(const report *self, const row *entry, int where)
{
    double call_ns = entry->results[where].timing.call_ns;
    double algbw = (double)row_bytes(self, entry) / call_ns;

    return (figures){call_ns / 1e3, algbw,
                     algbw * collective_bus_factor(self->options->collective, self->member->size)};
}

static void print_json_wrong(const report *self, int64_t wrong)
{
    if (self->options->checks)
        printf("\"wrong\": %" PRId64, wrong);
    else
        printf("\"wrong\": null");
}

static void print_json_results(const report *self, const row *entry)
{
    static const char *const keys[] = {[OUT_OF_PLACE] = "out_of_place", [IN_PLACE] = "in_place"};

    for (int where = 0; where < PLACEMENT_COUNT; where++) {
        printf(", \"%s\": ", keys[where]);
        if (!was_run(self, where)) {
            printf("null");
            continue;
        }
        figures f = figures_of(self, entry, where);
        printf("{\"time_us\": %.6g, \"algbw\": %.6g, \"busbw\": %.6g, \"iters\": %" PRId64 ", ",
               f.time_us, f.algbw, f.busbw, entry->results[where].timing.calls);
        printf("\"cpu_us\": %.6g, ", entry->results[where].timing.cpu_ns / 1e3);
        print_json_wrong(self, entry->results[where].wrong);
        putchar('}');
    }
    putchar('}');
}

static void print_table_results(const report *self, const row *entry)
{
    for (int where = 0; where < PLACEMENT_COUNT; where++) {
        if (!was_run(self, where)) {
            printf(" %10s %7s %7s %6s", "N/A", "N/A", "N/A", "N/A");
            continue;
        }
        figures f = figures_of(self, entry, where);
        printf(" %10.*f %7.2f %7.2f", f.time_us < 10 ? 3 : 1, f.time_us, f.algbw, f.busbw);
        if (self->options->checks)
            printf(" %6" PRId64, entry->results[where].wrong);
        else
            printf(" %6s", "N/A");
    }
    putchar('\n');
}

void report_begin(const report *self)
{
    const char *name = self->options->collective->name;
    const bench_member *member = self->member;

    if (member->rank != 0)
        return;
    if (self->options->json) {
        printf("{" JSON_VERSION ", \"collective\": \"%s\", \"ranks\": %d, \"library\": ", name,
               member->size);
        json_write_text(member->library, stdout);
        printf(", \"results\": [");
        return;
    }
    printf("# %s on %d rank%s, %s\n", name, member->size, plural(member->size), member->library);
    printf("#%67s%32s\n", "out-of-place", "in-place");
    printf("#%10s %11s %8s %6s %4s", "size", "count", "type", "redop", "root");
    for (int where = 0; where < PLACEMENT_COUNT; where++)
        printf(" %10s %7s %7s %6s", "time", "algbw", "busbw", "#wrong");
    printf("\n#%10s %11s %27s%s %7s %7s %17s %7s %7s\n", "(B)", "(elements)", "", "(us)", "(GB/s)",
           "(GB/s)", "(us)", "(GB/s)", "(GB/s)");
    fflush(stdout);
}

void report_row(report *self, const row *entry)
{
    const collective *shape = self->options->collective;
    const char *type = shape->kind == BENCH_BARRIER ? "none" : dtype_name(entry->dtype);
    const char *op = shape->reduces ? op_name(entry->op) : "none";
    int root = collective_has_root(shape) ? entry->root : -1;

    if (self->member->rank != 0)
        return;
    if (self->options->json) {
        printf("%s\n  {\"size\": %zu, \"count\": %zu, \"type\": \"%s\", \"redop\": \"%s\", "
               "\"root\": %d",
               self->rows ? "," : "", row_bytes(self, entry), entry->count, type, op, root);
        print_json_results(self, entry);
    } else {
        printf("%11zu %11zu %8s %6s %4d", row_bytes(self, entry), entry->count, type, op, root);
        print_table_results(self, entry);
        fflush(stdout);
    }
    self->rows++;
    for (int where = 0; where < PLACEMENT_COUNT; where++) {
        if (was_run(self, where)) {
            self->busbw_total += figures_of(self, entry, where).busbw;
            self->figures++;
        }
    }
}

void report_end(const report *self, int64_t wrong)
{
    if (self->member->rank != 0)
        return;
    if (self->options->json) {
        printf("\n], ");
        print_json_wrong(self, wrong);
        printf("}\n");
        return;
    }
    if (self->options->checks)
        printf("# Wrong values      : %" PRId64 " %s\n", wrong, wrong ? "FAILED" : "OK");
    printf("# Avg bus bandwidth : %.4g\n", self->busbw_total / (double)self->figures);
}
