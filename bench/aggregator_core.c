/* bench_aggregator: what one core of `plait aggregator` sums, beside what one core can receive. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "aggregator_rates.h"
#include "cli/cli.h"

enum {
    ROUNDS_MAX = 99,
    ROWS_MAX = 24,
};

static const char program[] = "bench_aggregator";

static const char help[] =
    "usage: bench_aggregator [OPTIONS] PLAIT\n"
    "\n"
    "Feeds \"PLAIT aggregator\" over loopback, and in turn with it a plain receiver in several\n"
    "set-ups. Either runs on one core, and the feeder on another. It shows the medians of the\n"
    "bytes taken in for each second of the clock, which the feeder may limit, and for each second\n"
    "of the taker's CPU time. It fails if a sum is wrong.\n"
    "\n"
    "Options:\n"
    "  --lanes N        the aggregator's children (default 8)\n"
    "  --memory SIZE    its slot memory (default 4M)\n"
    "  --rounds N       how often to run each set-up (default 15)\n"
    "  --time DURATION  of each run (default 100ms)\n"
    "  --json           print one JSON object\n"
    "  -h, --help       show this text\n";

typedef struct options {
    const char *plait, *memory;
    size_t memory_bytes;
    int64_t lanes, rounds, duration_ns;
    bool is_json;
} options;

typedef struct row {
    plain_setup plain;
    summing_setup summing; /* if it has lanes */
    double wall[ROUNDS_MAX], cpu[ROUNDS_MAX], sending[ROUNDS_MAX];
} row;

static plait_status take_option(void *context, int option, const char *value, fault *why)
{
    options *out = context;

    switch (option) {
    case 'j':
        out->is_json = true;
        return PLAIT_OK;
    case 'l':
        return parse_integer(value, 1, FAN_IN_MAX, &out->lanes, why);
    case 'r':
        return parse_integer(value, 1, ROUNDS_MAX, &out->rounds, why);
    case 't':
        return parse_duration(value, &out->duration_ns, why);
    default:
        out->memory = value;
        return parse_size(value, &out->memory_bytes, why);
    }
}

static int parse_options(int argc, char **argv, options *out)
{
    static const struct option known[] = {{"lanes", required_argument, NULL, 'l'},
                                          {"memory", required_argument, NULL, 'm'},
                                          {"rounds", required_argument, NULL, 'r'},
                                          {"time", required_argument, NULL, 't'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    static const cli_syntax syntax = {.program = program,
                                      .help = help,
                                      .letters = ":h",
                                      .known = known,
                                      .take = take_option,
                                      .takes_words = true};
    int status = cli_read_options(&syntax, argc, argv, out);

    if (status != CLI_PROCEED)
        return status;
    if (optind != argc - 1)
        return cli_refuse(program, "give the path of the plait program");
    out->plait = argv[optind];
    return CLI_PROCEED;
}

static bool find_cores(int cores[2])
{
    cpu_set_t allowed;
    int found = 0;

    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return false;
    for (int core = 0; core < CPU_SETSIZE && found < 2; core++)
        if (CPU_ISSET(core, &allowed))
            cores[found++] = core;
    return found == 2;
}

static int list_rows(const options *given, int core, row *rows)
{
    uint32_t lanes = (uint32_t)given->lanes;
    int count = 0;

    for (size_t bytes = 256 * KIB; bytes <= 4 * MIB; bytes *= 4)
        for (int i = 0; i < 4; i++)
            rows[count++].plain = (plain_setup){i / 2 ? (int)lanes : 1, bytes, i % 2, core};
    for (uint32_t bytes = 16 * KIB; bytes <= CHUNK_BYTES_MAX; bytes *= 2) {
        size_t slots = MIN(given->memory_bytes / booking_bytes(lanes, 1, bytes), SLOTS_MAX);

        if (slots)
            rows[count++].summing = (summing_setup){lanes, (uint32_t)slots, bytes};
    }
    return count;
}

static plait_status measure(stage *show, const options *given, row *rows, int count, fault *why)
{
    for (int round = 0; round < given->rounds; round++) {
        for (row *it = rows; it < rows + count; it++) {
            intake_rates got = {0};

            stage_step(show, 0);
            if (it->summing.lanes
                    ? summing_measure(show, it->summing, given->duration_ns, &got, why)
                    : plain_measure(it->plain, given->duration_ns, &got, why))
                return why->status;
            it->wall[round] = got.wall;
            it->cpu[round] = got.cpu;
            it->sending[round] = got.sending;
        }
    }
    return PLAIT_OK;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int64_t count)
{
    qsort(values, (size_t)count, sizeof *values, compare);
    return (values[count / 2] + values[(count - 1) / 2]) / 2;
}

static intake_rates medians(row *it, int64_t rounds)
{
    return (intake_rates){median(it->wall, rounds), median(it->cpu, rounds),
                          median(it->sending, rounds)};
}

static void print_table(row *rows, int count, int64_t rounds)
{
    printf("%-50s %9s %9s\n", "GB taken in for each second of", "the clock", "CPU time");
    for (row *it = rows; it < rows + count; it++) {
        intake_rates got = medians(it, rounds);
        char name[64];

        if (it->summing.lanes)
            snprintf(name, sizeof name, "aggregator, %u lanes, %u x %zuK", it->summing.lanes,
                     it->summing.slots, it->summing.chunk_bytes / KIB);
        else
            snprintf(name, sizeof name, "plain, %d at once, blocks of %zuK%s",
                     it->plain.connections, it->plain.block_bytes / KIB,
                     it->plain.waits ? ", woken for each" : "");
        printf("%-50s %9.2f %9.2f\n", name, got.wall / 1e9, got.cpu / 1e9);
    }
}

/* The plain rows come first. */
static void print_json(row *rows, int count, const options *given)
{
    const char *comma = "";
    row *it = rows;

    printf("{\"version\": 1, \"lanes\": %d, \"rounds\": %d, \"plain\": [", (int)given->lanes,
           (int)given->rounds);
    for (; it < rows + count && !it->summing.lanes; it++, comma = ", ") {
        intake_rates got = medians(it, given->rounds);

        printf("%s{\"connections\": %d, \"block_bytes\": %zu, \"waits\": %s, \"wall_Bps\": %.0f, "
               "\"cpu_Bps\": %.0f, \"sending_Bps\": %.0f}",
               comma, it->plain.connections, it->plain.block_bytes,
               it->plain.waits ? "true" : "false", got.wall, got.cpu, got.sending);
    }
    fputs("], \"summing\": [", stdout);
    for (comma = ""; it < rows + count; it++, comma = ", ") {
        intake_rates got = medians(it, given->rounds);

        printf("%s{\"slots\": %u, \"chunk_bytes\": %u, \"wall_Bps\": %.0f, \"cpu_Bps\": %.0f}",
               comma, it->summing.slots, it->summing.chunk_bytes, got.wall, got.cpu);
    }
    puts("]}");
}

int main(int argc, char **argv)
{
    static row rows[ROWS_MAX];
    options given = {.memory = "4M",
                     .memory_bytes = 4 * MIB,
                     .lanes = 8,
                     .rounds = 15,
                     .duration_ns = 100 * MILLISECOND_NS};
    int cores[2], status = parse_options(argc, argv, &given);
    fault why = {0};
    stage show;

    if (status != CLI_PROCEED)
        return status;
    if (!find_cores(cores))
        return cli_fail(program, "it needs two cores");

    int count = list_rows(&given, cores[1], rows);

    if (!stage_open(&show, given.plait, (const char *[]){"--memory", given.memory, NULL}, &why)) {
        if (pin_to_core(0, cores[0]) && pin_to_core(show.daemon, cores[1]))
            measure(&show, &given, rows, count, &why);
        else
            fault_write(&why, PLAIT_ERROR_SYSTEM, "cannot pin a process to a core");
    }
    stage_close(&show);
    if (why.status)
        return cli_fail(program, "%s", why.text);
    if (given.is_json)
        print_json(rows, count, &given);
    else
        print_table(rows, count, given.rounds);
    return cli_finish(program, EXIT_SUCCESS);
}
