#include "cli/scenario/roll.h"

#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/pool/memory.h"

#define WEIGHT_MAX 1000000

const char roll_help[] =
    "\n"
    "Jobs that share a pool of aggregators, at the level of flows:\n"
    "  --jobs N               compare the pool with its baselines; the options below need it. A\n"
    "                         fabric that lists no aggregators gets one at every switch\n"
    "  --job-hosts LIST       of each job; the list repeats (default: equal parts of the fabric)\n"
    "  --weights LIST         of each job, as a tenant; likewise (default: 1)\n"
    "  --job-placement NAME   packed (the default), or scattered at random by --seed\n"
    "  --aggregator-memory LIST\n"
    "                         of each aggregator; each size is a run (default: 4M)\n"
    "  --aggregator-rate RATE of chunks that each can take in (default: any)\n"
    "  --compute TIME         of an iteration, before its all-reduce of --bytes (default: 0s)\n";

enum {
    JOBS,
    JOB_HOSTS,
    WEIGHTS,
    PLACEMENT,
    MEMORY,
    AGGREGATOR_RATE,
    COMPUTE,
    OPTION_COUNT,
};

static const char *const option_names[OPTION_COUNT] = {
    "jobs",   "job-hosts", "weights", "job-placement", "aggregator-memory", "aggregator-rate",
    "compute"};

_Static_assert((int)OPTION_COUNT == ROLL_OPTION_COUNT, "the header counts the options");

void roll_init(job_roll *self)
{
    *self = (job_roll){.weights = {{1}, 1}, .memories = {{4 * MIB}, 1}};
}

void roll_list_options(struct option out[ROLL_OPTION_COUNT])
{
    for (int i = 0; i < OPTION_COUNT; i++)
        out[i] = (struct option){option_names[i], required_argument, NULL, ROLL_FIRST_OPTION + i};
}

static plait_status read_figure(int option, const char *text, int64_t *out, fault *why)
{
    size_t bytes = 0;

    if (option == JOB_HOSTS)
        return parse_integer(text, 2, WORKERS_MAX, out, why);
    if (option == WEIGHTS)
        return parse_integer(text, 1, WEIGHT_MAX, out, why);
    if (parse_size(text, &bytes, why) != PLAIT_OK)
        return PLAIT_ERROR_ARGUMENT;
    *out = (int64_t)bytes;
    return bytes <= SLOT_MEMORY_BYTES_MAX ? PLAIT_OK
                                          : fault_set(why, PLAIT_ERROR_ARGUMENT, "the most is 1T");
}

static plait_status read_list(int option, const char *text, figure_list *out, fault *why)
{
    out->count = 0;
    do {
        size_t length = strcspn(text, ",");
        char word[64];

        if (length >= sizeof word)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "\"%.16s...\" is too long", text);
        if (out->count == ROLL_LIST_MAX)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "name at most %d", ROLL_LIST_MAX);
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (read_figure(option, word, &out->items[out->count++], why) != PLAIT_OK)
            return PLAIT_ERROR_ARGUMENT;
        text += length;
    } while (*text++);
    return PLAIT_OK;
}

static plait_status read_option(job_roll *self, int option, const char *text, fault *why)
{
    switch (option) {
    case JOBS:
        return cli_parse_int(text, 1, FABRIC_HOSTS_MAX / 2, &self->job_count, why);
    case JOB_HOSTS:
        return read_list(option, text, &self->hosts, why);
    case WEIGHTS:
        return read_list(option, text, &self->weights, why);
    case MEMORY:
        return read_list(option, text, &self->memories, why);
    case PLACEMENT:
        return cli_parse_either(text, "packed", "scattered", &self->is_scattered, why);
    case AGGREGATOR_RATE:
        return parse_rate(text, &self->intake_bps, why);
    default:
        if (parse_duration(text, &self->compute_ns, why) != PLAIT_OK)
            return PLAIT_ERROR_ARGUMENT;
        return self->compute_ns < FOREVER_NS
                   ? PLAIT_OK
                   : fault_set(why, PLAIT_ERROR_ARGUMENT, "give a time, such as 50ms");
    }
}

plait_status roll_read(job_roll *self, int option, const char *value, fault *why)
{
    int index = option - ROLL_FIRST_OPTION;

    if (index != JOBS)
        self->detail = option_names[index];
    return read_option(self, index, value, why);
}
