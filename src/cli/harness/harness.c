#include "cli/harness/harness.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/harness/report.h"
#include "cli/harness/trial.h"
#include "reduce/reduce.h"

typedef struct harness {
    const bench_backend *backend;
    bench_options options;
    bench_member member;
    report report;
    unsigned char *areas[2];
    uint64_t round; /* counts checks, so that no data left from an earlier call passes one */
    int64_t wrong;
} harness;

static plait_status allocate_areas(harness *self, fault *why)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), memory = (size_t)sysconf(_SC_PHYS_PAGES) * page;
    size_t areas = self->options.placements >> OUT_OF_PLACE & 1 ? 2 : 1, bytes = 1;

    for (size_t i = 0; i < self->options.size_count; i++)
        bytes = MAX(bytes, self->options.sizes[i]);
    bytes = (bytes + page - 1) / page * page;
    for (size_t i = 0; i < areas; i++) {
        self->areas[i] = areas * bytes < memory ? aligned_alloc(page, bytes) : NULL;
        if (!self->areas[i])
            return fault_set(why, PLAIT_ERROR_MEMORY,
                             "there is no room for %zu MiB of buffers; choose smaller sizes",
                             areas * bytes / MIB);
    }
    return PLAIT_OK;
}

static plait_status check(harness *self, const trial *subject, int64_t *wrong, fault *why)
{
    int64_t own = 0;

    for (int64_t i = 0; i < self->options.checks; i++) {
        trial_load(subject, ++self->round);
        if (self->backend->call(&subject->call, why))
            return why->status;
        own += (int64_t)trial_count_wrong(subject, self->round);
    }
    int64_t total = own;
    if (ranks_agree(self->backend, PLAIT_SUM, &total, why))
        return why->status;
    /* The total has been through the library on trial, which must not hide this rank's count. */
    *wrong = MAX(total, own);
    return PLAIT_OK;
}

static plait_status measure(harness *self, row *entry, placement where, fault *why)
{
    const collective *shape = self->options.collective;
    result *out = &entry->results[where];
    trial subject = {
        .collective = shape,
        .member = &self->member,
        .call = {.kind = shape->kind,
                 .count = entry->count,
                 .dtype = entry->dtype,
                 .op = entry->op,
                 .root = entry->root,
                 .in_place = where == IN_PLACE},
    };

    /* Loading writes to every page that the call uses, so none is first touched on the clock. */
    trial_place(&subject, self->backend, self->areas);
    trial_load_for_timing(&subject);
    if (timing_measure(self->backend, &self->options.timing, &subject.call,
                       collective_has_root(shape), &out->timing, why) ||
        check(self, &subject, &out->wrong, why))
        return why->status;
    self->wrong += out->wrong;
    return PLAIT_OK;
}

static plait_status run_sizes(harness *self, plait_dtype dtype, plait_op op, int root, fault *why)
{
    const bench_options *options = &self->options;
    size_t unit = dtype_size(dtype) * collective_blocks(options->collective, self->member.size);

    for (size_t i = 0; i < options->size_count; i++) {
        row entry = {.count = options->sizes[i] / unit, .dtype = dtype, .op = op, .root = root};
        for (placement where = OUT_OF_PLACE; where < PLACEMENT_COUNT; where++)
            if ((options->placements >> where & 1) && measure(self, &entry, where, why))
                return why->status;
        report_row(&self->report, &entry);
    }
    return PLAIT_OK;
}

static plait_status run_roots(harness *self, plait_dtype dtype, plait_op op, fault *why)
{
    for (int root = 0; root < self->member.size; root++)
        if ((self->options.root == root || self->options.root == EVERY_ROOT) &&
            run_sizes(self, dtype, op, root, why))
            return why->status;
    return PLAIT_OK;
}

static plait_status run_all(harness *self, fault *why)
{
    if (allocate_areas(self, why))
        return why->status;
    self->report = (report){.options = &self->options, .member = &self->member};
    report_begin(&self->report);
    for (plait_dtype dtype = PLAIT_INT8; (int)dtype < DTYPE_COUNT; dtype++)
        for (plait_op op = PLAIT_SUM; (int)op < OP_COUNT; op++)
            if (options_include(&self->options, dtype, op) && run_roots(self, dtype, op, why))
                return why->status;
    report_end(&self->report, self->wrong);
    return PLAIT_OK;
}

/* *failed is set if the ranks did not get to the end together. */
static int run_as_member(harness *self, bool *failed)
{
    const char *program = self->backend->program;
    fault why;

    if (self->options.root >= self->member.size)
        return cli_refuse(program, "--root is %" PRId64 ", but the last rank is %d",
                          self->options.root, self->member.size - 1);
    *failed = run_all(self, &why) != PLAIT_OK;
    if (*failed)
        return cli_fail(program, "%s", why.text);
    if (self->wrong && self->member.rank == 0)
        cli_fail(program, "%" PRId64 " values were wrong", self->wrong);
    return cli_finish(program, self->wrong ? EXIT_FAILURE : EXIT_SUCCESS);
}

int harness_main(const bench_backend *backend, int argc, char **argv)
{
    harness self = {.backend = backend};
    bool failed = false;
    fault why;
    int status = options_read(backend, argc, argv, &self.options);

    if (status != CLI_PROCEED)
        return status;
    if (backend->start(&self.member, &why))
        return cli_fail(backend->program, "%s", why.text);
    status = run_as_member(&self, &failed);
    if (backend->stop(failed, &why) && status == EXIT_SUCCESS)
        status = cli_fail(backend->program, "%s", why.text);
    free(self.areas[1]);
    free(self.areas[0]);
    return status;
}
