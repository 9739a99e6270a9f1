/* Runs the three kinds of traffic side by side, and reports them. */
#include "cli/moe/moe.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/sort.h"
#include "cli/cli.h"
#include "cli/text.h"
#include "io/clock.h"

enum {
    EXPERTS,
    GRADIENTS,
    CHECKPOINTS,
    KIND_COUNT
};

static const char *const kind_names[KIND_COUNT] = {"experts", "gradients", "checkpoints"};
static const int percentiles[] = {50, 90, 99, 100};

typedef struct outcome {
    int64_t *times_ns;
    int64_t whole_ns;
    moe_tally tallies[KIND_COUNT]; /* summed over ranks in the end */
    uint64_t reorder_bytes;
} outcome;

static plait_status run_side_by_side(plait_comm *const *groups, const moe_options *options,
                                     outcome *out, fault *why)
{
    static void *(*const bodies[KIND_COUNT])(void *) = {NULL, moe_run_gradients,
                                                        moe_run_checkpoints};
    const size_t sizes[KIND_COUNT] = {0, options->gradient_bytes, options->checkpoint_bytes};
    moe_bulk bulk[KIND_COUNT] = {{0}};
    pthread_t threads[KIND_COUNT];
    bool started[KIND_COUNT] = {false};
    atomic_bool stop = false;
    plait_status status = library_check(plait_barrier(groups[EXPERTS], NULL), why);
    int64_t began_ns = clock_now_ns();

    for (int kind = GRADIENTS; !status && kind < KIND_COUNT; kind++) {
        bulk[kind] = (moe_bulk){.group = groups[kind], .bytes = sizes[kind], .stop = &stop};
        started[kind] =
            sizes[kind] && !pthread_create(&threads[kind], NULL, bodies[kind], &bulk[kind]);
        if (sizes[kind] && !started[kind])
            status = fault_set(why, PLAIT_ERROR_SYSTEM, "a thread cannot start");
    }
    if (!status)
        status =
            moe_run_experts(groups[EXPERTS], options, out->times_ns, &out->tallies[EXPERTS], why);
    atomic_store(&stop, true);
    for (int kind = 0; status && kind < KIND_COUNT; kind++)
        plait_abort(groups[kind]);
    for (int kind = GRADIENTS; kind < KIND_COUNT; kind++) {
        if (started[kind])
            pthread_join(threads[kind], NULL);
        if (!status && (status = bulk[kind].why.status))
            *why = bulk[kind].why;
        out->tallies[kind] = bulk[kind].done;
    }
    out->whole_ns = clock_now_ns() - began_ns;
    return status;
}

static plait_status combine_ranks(plait_comm *world, size_t samples, outcome *self)
{
    plait_status status = plait_statistic(world, "reorder_high_water_bytes", &self->reorder_bytes);
    const struct {
        void *numbers;
        size_t count;
        plait_op op;
    } parts[] = {
        {self->times_ns, samples, PLAIT_MAX},
        {&self->whole_ns, 1, PLAIT_MAX},
        {&self->reorder_bytes, 1, PLAIT_MAX},
        {self->tallies, KIND_COUNT * sizeof(moe_tally) / sizeof(int64_t), PLAIT_SUM},
    };

    for (size_t i = 0; !status && i < COUNT_OF(parts); i++)
        status = plait_allreduce(world, parts[i].numbers, parts[i].numbers, parts[i].count,
                                 PLAIT_INT64, parts[i].op, NULL);
    return status;
}

static plait_status measure(plait_comm *world, const moe_options *options, outcome *out, fault *why)
{
    plait_comm *groups[KIND_COUNT] = {NULL};
    plait_status status = out->times_ns ? PLAIT_OK : fault_no_memory(why);

    for (int kind = 0; !status && kind < KIND_COUNT; kind++)
        status = library_check(plait_split(world, 0, 0, &groups[kind]), why);
    if (!status)
        status = library_check(plait_set_class(groups[EXPERTS], options->expert_class), why);
    if (!status)
        status = run_side_by_side(groups, options, out, why);
    if (!status)
        status = library_check(combine_ranks(world, (size_t)options->samples, out), why);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        plait_finalize(groups[kind]);
    return status;
}

/* ---- The report ---- */

/* The least time that so many percent of the sorted samples do not exceed. */
static double percentile_us(const outcome *self, int64_t samples, int percent)
{
    int64_t time_ns = self->times_ns[(samples * percent + 99) / 100 - 1];

    return (double)time_ns / 1e3;
}

static int64_t count_wrong(const outcome *self)
{
    return self->tallies[EXPERTS].wrong + self->tallies[GRADIENTS].wrong +
           self->tallies[CHECKPOINTS].wrong;
}

static double rate_bps(const outcome *self, int kind, int ranks)
{
    return 8 * (double)self->tallies[kind].sent_bytes / ranks / (double)self->whole_ns * 1e9;
}

static void print_json(const outcome *self, int64_t samples, int ranks)
{
    printf(
        "{" JSON_VERSION
        ", \"collective\": \"moe\", \"ranks\": %d, \"library\": \"plait %s\", \"samples\": %" PRId64
        ", \"seconds\": %.6f, \"time_us\": {",
        ranks, plait_version(), samples, (double)self->whole_ns / 1e9);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        printf("%s\"p%d\": %.1f", i ? ", " : "", percentiles[i],
               percentile_us(self, samples, percentiles[i]));
    printf("}");
    for (int kind = 0; kind < KIND_COUNT; kind++)
        printf(", \"%s\": {\"calls\": %" PRId64 ", \"rate_bps\": %.0f}", kind_names[kind],
               self->tallies[kind].calls / ranks, rate_bps(self, kind, ranks));
    printf(", \"reorder_high_water_bytes\": %" PRIu64 ", \"wrong\": %" PRId64 "}\n",
           self->reorder_bytes, count_wrong(self));
}

static void print_table(const outcome *self, int64_t samples, int ranks)
{
    printf("%d ranks, %" PRId64 " samples in %s\n\nthe experts' time, at the slowest rank\n", ranks,
           samples, duration_text(self->whole_ns));
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        printf("  %3d%% within %12.3f ms\n", percentiles[i],
               percentile_us(self, samples, percentiles[i]) / 1e3);
    printf("\n%-14s%8s%20s\n", "traffic", "calls", "Mbit/s from a rank");
    for (int kind = 0; kind < KIND_COUNT; kind++)
        printf("  %-12s%8" PRId64 "%20.1f\n", kind_names[kind], self->tallies[kind].calls / ranks,
               rate_bps(self, kind, ranks) / 1e6);
    printf("\nmost bulk bytes out of order: %" PRIu64 "\nwrong values: %" PRId64 "\n",
           self->reorder_bytes, count_wrong(self));
}

static int run(plait_comm *world, const moe_options *options)
{
    int ranks = plait_size(world);
    fault why;

    if (!options->even_bytes && options->top_k > options->experts * ranks)
        return cli_refuse(MOE_PROGRAM, "--top-k is %" PRId64 ", but there are %" PRId64 " experts",
                          options->top_k, options->experts * ranks);

    outcome found = {.times_ns = calloc((size_t)options->samples, sizeof(int64_t))};
    if (measure(world, options, &found, &why)) {
        free(found.times_ns);
        plait_abort(world);
        return cli_fail(MOE_PROGRAM, "%s", why.text);
    }
    sort_int64s(found.times_ns, (size_t)options->samples);
    if (plait_rank(world) == 0)
        (options->json ? print_json : print_table)(&found, options->samples, ranks);
    free(found.times_ns);
    return cli_finish(MOE_PROGRAM, count_wrong(&found) ? EXIT_FAILURE : EXIT_SUCCESS);
}

int moe_main(int argc, char **argv)
{
    moe_options options;
    plait_comm *world = NULL;
    int status = moe_read_options(argc, argv, &options);

    if (status != CLI_PROCEED)
        return status;
    if (plait_init(NULL, &world))
        return cli_fail(MOE_PROGRAM, "%s", plait_last_error());
    status = run(world, &options);
    if (plait_finalize(world) && status == EXIT_SUCCESS)
        return cli_fail(MOE_PROGRAM, "%s", plait_last_error());
    return status;
}
