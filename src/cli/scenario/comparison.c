#include "cli/scenario/comparison.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/scenario/findings.h"
#include "cli/text.h"

typedef enum unit {
    UNIT_COUNT,
    UNIT_SECONDS,
    UNIT_BPS,
} unit;

typedef struct figure {
    const char *key, *label;
    unit in;
    double value;
} figure;

enum {
    FIGURE_COUNT = 18,
    LABEL_WIDTH = 24,
    COLUMN_WIDTH = 16,
};

static figure figure_of(const tally *of, int index)
{
    const figure all[FIGURE_COUNT] = {
        {"messages", "messages", UNIT_COUNT, (double)of->messages},
        {"bytes", "bytes", UNIT_COUNT, (double)of->bytes},
        {"p50_seconds", "median time", UNIT_SECONDS, (double)of->percentiles_ns[50] / 1e9},
        {"p90_seconds", "90th percentile", UNIT_SECONDS, (double)of->percentiles_ns[90] / 1e9},
        {"p99_seconds", "99th percentile", UNIT_SECONDS, (double)of->percentiles_ns[99] / 1e9},
        {"max_seconds", "longest", UNIT_SECONDS, (double)of->percentiles_ns[100] / 1e9},
        {"throughput_bps", "throughput", UNIT_BPS, of->throughput_bps},
        {"packets", "packets", UNIT_COUNT, (double)of->packets},
        {"reordered", "out of order", UNIT_COUNT, (double)of->reordered},
        {"reorder_depth_bytes", "reorder depth, bytes", UNIT_COUNT, (double)of->depth_bytes},
        {"overflows", "overflows", UNIT_COUNT, (double)of->overflows},
        {"retransmissions", "retransmissions", UNIT_COUNT, (double)of->retransmissions},
        {"drops", "drops", UNIT_COUNT, (double)of->drops},
        {"timeouts", "timeouts", UNIT_COUNT, (double)of->timeouts},
        {"marks", "ECN marks", UNIT_COUNT, (double)of->marks},
        {"pauses", "pauses", UNIT_COUNT, (double)of->pauses},
        {"switch_pauses", "pauses of switches", UNIT_COUNT, (double)of->switch_pauses},
        {"paused_seconds", "paused, all ports", UNIT_SECONDS, (double)of->paused_ns / 1e9},
    };

    return all[index];
}

static double seconds_of(const scenario *about, const contender *run)
{
    return (double)run->found.end_ns / 1e9 / about->calls;
}

static void print_json(const scenario *about)
{
    const experiment *trial = &about->trial;

    printf("{" JSON_VERSION
           ", \"workload\": \"%s\", \"bytes\": %zu, \"hosts\": %d, \"ranks\": %d, \"seed\": %d,\n ",
           pattern_names[trial->load.kind], about->bytes, about->host_count, about->size,
           trial->rules.seed);
    if (trial->load.kind == PATTERN_COLLECTIVE)
        printf("\"collective\": \"%s\", \"algorithm\": \"%s\", ", collective_name(about->need.kind),
               algorithm_name(about->method));
    printf("\"origin\": \"simulated\", \"runs\": [");
    for (int i = 0; i < trial->contender_count; i++) {
        const contender *run = &trial->contenders[i];

        printf("%s\n  {\"policy\": \"%s\", \"seconds\": %.9g", i ? "," : "", run->name,
               seconds_of(about, run));
        for (priority level = 0; level < PRIORITY_COUNT; level++) {
            printf(",\n   \"%s\": ", priority_names[level]);
            for (int row = 0; class_is_used(trial, level) && row < FIGURE_COUNT; row++) {
                figure each = figure_of(&run->found.classes[level], row);

                printf(each.in == UNIT_SECONDS ? "%s\"%s\": %.9g" : "%s\"%s\": %.0f",
                       row ? ", " : "{", each.key, each.value);
            }
            fputs(class_is_used(trial, level) ? "}" : "null", stdout);
        }
        putchar('}');
    }
    printf("]}\n");
}

static void print_cell(unit in, double value)
{
    if (in == UNIT_COUNT || value == 0)
        printf("%*.0f", COLUMN_WIDTH, value);
    else
        printf("%*s", COLUMN_WIDTH, in == UNIT_BPS ? rate_text(value) : seconds_text(value));
}

static void print_class(const experiment *trial, priority level)
{
    printf("\n\n%s class", priority_names[level]);
    for (int row = 0; row < FIGURE_COUNT; row++) {
        printf("\n  %-*s", LABEL_WIDTH - 2, figure_of(&(tally){0}, row).label);
        for (int i = 0; i < trial->contender_count; i++) {
            figure each = figure_of(&trial->contenders[i].found.classes[level], row);

            print_cell(each.in, each.value);
        }
    }
}

static void print_text(const scenario *about)
{
    const experiment *trial = &about->trial;

    if (trial->load.kind == PATTERN_COLLECTIVE)
        printf("%s by %s", collective_name(about->need.kind), algorithm_name(about->method));
    else
        fputs(pattern_names[trial->load.kind], stdout);
    printf(" of %zu bytes, %d ranks on %d hosts, seed %d\n\n%*s", about->bytes, about->size,
           about->host_count, trial->rules.seed, LABEL_WIDTH, "");
    for (int i = 0; i < trial->contender_count; i++)
        printf("%*s", COLUMN_WIDTH, trial->contenders[i].name);
    printf("\n%-*s", LABEL_WIDTH, "simulated");
    for (int i = 0; i < trial->contender_count; i++)
        print_cell(UNIT_SECONDS, seconds_of(about, &trial->contenders[i]));
    for (priority level = 0; level < PRIORITY_COUNT; level++) {
        if (class_is_used(trial, level))
            print_class(trial, level);
    }
    putchar('\n');
}

int comparison_show(const scenario *about)
{
    fault why;

    (about->json ? print_json : print_text)(about);
    if (about->trial.plot_path && plot_write(&about->trial, &why) != PLAIT_OK)
        return cli_finish(about->program, cli_fail(about->program, "--plot: %s", why.text));
    return cli_finish(about->program, EXIT_SUCCESS);
}
