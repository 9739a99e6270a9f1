#include "cli/harness/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/limits.h"
#include "base/units.h"
#include "cli/cli.h"
#include "reduce/reduce.h"

static const char help[] =
    "\n"
    "Times a collective over a range of sizes, and checks its results. It runs as one rank of a\n"
    "job, under any launcher; rank 0 prints.\n"
    "\n"
    "Collectives: allreduce, reduce, broadcast, allgather, reduce_scatter, gather, scatter,\n"
    "alltoall, barrier, sendrecv, bisection. `plait bench moe` and `plait bench endure` have\n"
    "options of their own.\n"
    "\n"
    "Sizes are those of a rank's larger buffer; K, M and G are powers of 1,024:\n"
    "  -b, --minbytes SIZE    the first size (default: 8)\n"
    "  -e, --maxbytes SIZE    the last size (default: 32M)\n"
    "  -f, --stepfactor N     multiply by N at each step (default: 2)\n"
    "  -i, --stepbytes SIZE   add SIZE at each step instead\n"
    "  --sizes LIST           just these, such as 8,1K,16M\n"
    "\n"
    "Data:\n"
    "  -d, --datatype TYPE    int8, uint8, ... uint64, float16 (half), bfloat16, float32 (float),\n"
    "                         float64 (double), or all (default: float32)\n"
    "  -o, --op OP            sum, prod, min, max, avg, land, lor, lxor, band, bor, bxor, or all\n"
    "                         (default: sum)\n"
    "  -r, --root RANK        the root, or all (default: 0)\n"
    "  --placement WHICH      out, in or both: out of place, in place (default: both)\n"
    "\n"
    "Measuring:\n"
    "  -n, --iters N          time N calls (default: as many as fit in --time)\n"
    "  -w, --warmup_iters N   make N calls first (default: 5)\n"
    "  --time TIME            how long to spend on each figure (default: 100ms)\n"
    "  -c, --check N          check every element of N calls; 0 checks none (default: 1)\n"
    "  --json                 print JSON instead of a table\n"
    "  -h, --help             show this text\n"
    "\n"
    "A time is the median, over batches of calls, of the slowest rank's time a call.\n"
    "The exit status is 1 if any value is wrong.\n";

#define UNSET SIZE_MAX
#define DEFAULT_FIRST_BYTES ((size_t)8)
#define DEFAULT_LAST_BYTES (32 * MIB)

enum {
    OPTION_SIZES = CLI_FIRST_OPTION,
    OPTION_PLACEMENT,
    OPTION_TIME,
    OPTION_JSON,
};

static const struct option known_options[] = {
    {"minbytes", required_argument, NULL, 'b'},
    {"maxbytes", required_argument, NULL, 'e'},
    {"stepfactor", required_argument, NULL, 'f'},
    {"stepbytes", required_argument, NULL, 'i'},
    {"sizes", required_argument, NULL, OPTION_SIZES},
    {"datatype", required_argument, NULL, 'd'},
    {"op", required_argument, NULL, 'o'},
    {"root", required_argument, NULL, 'r'},
    {"placement", required_argument, NULL, OPTION_PLACEMENT},
    {"iters", required_argument, NULL, 'n'},
    {"warmup_iters", required_argument, NULL, 'w'},
    {"time", required_argument, NULL, OPTION_TIME},
    {"check", required_argument, NULL, 'c'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

typedef struct size_range {
    size_t first, last, step; /* each may be UNSET */
    int64_t factor;           /* or 0 */
} size_range;

typedef struct reading {
    size_range range;
    bench_options *out;
} reading;

static plait_status add_size(bench_options *out, size_t bytes, fault *why)
{
    if (out->size_count == SIZES_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "that is more than %d sizes; take larger steps",
                         SIZES_MAX);
    out->sizes[out->size_count++] = bytes;
    return PLAIT_OK;
}

static plait_status read_size_list(const char *list, bench_options *out, fault *why)
{
    char *copy = strdup(list), *rest = copy;
    plait_status status = copy ? PLAIT_OK : fault_no_memory(why);

    while (!status && rest) {
        size_t bytes = 0;

        status = parse_size(strsep(&rest, ","), &bytes, why);
        if (!status)
            status = add_size(out, bytes, why);
    }
    free(copy);
    return status;
}

static plait_status expand_range(size_range range, bench_options *out, fault *why)
{
    if (out->size_count) {
        if (range.first != UNSET || range.last != UNSET || range.step != UNSET || range.factor)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "--sizes replaces -b, -e, -f and -i");
        return PLAIT_OK;
    }
    if (range.first == UNSET)
        range.first = MIN(DEFAULT_FIRST_BYTES, range.last);
    if (range.last == UNSET)
        range.last = MAX(DEFAULT_LAST_BYTES, range.first);
    if (range.first > range.last)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "-b (%zu bytes) is more than -e (%zu bytes)",
                         range.first, range.last);
    if (range.step == 0)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "-i must be 1 byte or more");

    /* As in nccl-tests, a factor above 1 wins over a step, and a factor of 1 steps by 1M. */
    size_t factor = range.factor ? (size_t)range.factor : range.step == UNSET ? 2 : 1;
    size_t step = factor > 1 ? 0 : range.step == UNSET ? MIB : range.step;
    for (size_t bytes = range.first; bytes <= range.last; bytes = MAX(bytes * factor + step, 1))
        if (add_size(out, bytes, why))
            return why->status;
    return PLAIT_OK;
}

/* Gives the bit of the name that is chosen, or every bit for the word that means all. */
static plait_status read_choice(const char *text, const char *const *names, int count,
                                const char *all, unsigned *bits, fault *why)
{
    if (strcasecmp(text, all) == 0) {
        *bits = (1U << count) - 1;
        return PLAIT_OK;
    }
    fault_write(why, PLAIT_ERROR_ARGUMENT, "\"%.64s\" is not one of", text);
    for (int i = 0; i < count; i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *bits = 1U << i;
            return PLAIT_OK;
        }
        fault_append(why, " %s,", names[i]);
    }
    fault_append(why, " %s", all);
    return PLAIT_ERROR_ARGUMENT;
}

static plait_status read_dtypes(const char *text, unsigned *bits, fault *why)
{
    static const char *const aliases[DTYPE_COUNT] = {
        [PLAIT_INT8] = "char",     [PLAIT_INT32] = "int",     [PLAIT_FLOAT16] = "half",
        [PLAIT_BFLOAT16] = "bf16", [PLAIT_FLOAT32] = "float", [PLAIT_FLOAT64] = "double",
    };
    const char *names[DTYPE_COUNT];

    for (int i = 0; i < DTYPE_COUNT; i++) {
        names[i] = dtype_name((plait_dtype)i);
        if (aliases[i] && strcasecmp(text, aliases[i]) == 0)
            text = names[i];
    }
    return read_choice(text, names, DTYPE_COUNT, "all", bits, why);
}

static plait_status read_ops(const char *text, unsigned *bits, fault *why)
{
    const char *names[OP_COUNT];

    for (int i = 0; i < OP_COUNT; i++)
        names[i] = op_name((plait_op)i);
    return read_choice(text, names, OP_COUNT, "all", bits, why);
}

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    static const char *const placements[] = {[OUT_OF_PLACE] = "out", [IN_PLACE] = "in"};
    size_range *range = &((reading *)into)->range;
    bench_options *out = ((reading *)into)->out;

    switch (option) {
    case 'b':
        return parse_size(text, &range->first, why);
    case 'e':
        return parse_size(text, &range->last, why);
    case 'i':
        return parse_size(text, &range->step, why);
    case 'f':
        return parse_integer(text, 1, 4096, &range->factor, why);
    case OPTION_SIZES:
        return read_size_list(text, out, why);
    case 'd':
        return read_dtypes(text, &out->dtypes, why);
    case 'o':
        return read_ops(text, &out->ops, why);
    case 'r':
        out->root = EVERY_ROOT;
        return strcasecmp(text, "all") ? parse_integer(text, 0, RANKS_MAX - 1, &out->root, why)
                                       : PLAIT_OK;
    case OPTION_PLACEMENT:
        return read_choice(text, placements, PLACEMENT_COUNT, "both", &out->placements, why);
    case 'n':
        return parse_integer(text, 1, INT32_MAX, &out->timing.calls, why);
    case 'w':
        return parse_integer(text, 0, INT32_MAX, &out->timing.warmup_calls, why);
    case 'c':
        return parse_integer(text, 0, INT32_MAX, &out->checks, why);
    case OPTION_TIME:
        return parse_duration(text, &out->timing.budget_ns, why);
    default:
        out->json = true;
        return PLAIT_OK;
    }
}

/* Drops what the collective or the library has no use for. Something must remain. */
static plait_status narrow(const bench_backend *backend, bench_options *out, fault *why)
{
    if (out->timing.budget_ns > 3600 * SECOND_NS)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "--time is at most 1h");
    if (out->collective->kind == BENCH_BARRIER) {
        out->sizes[0] = 0;
        out->size_count = 1;
        out->dtypes = 1U << PLAIT_UINT8;
        out->checks = 0;
    }
    if (!out->collective->reduces)
        out->ops = 1U << PLAIT_SUM;
    if (!collective_has_root(out->collective))
        out->root = 0;
    if (out->collective->never_in_place)
        out->placements &= ~(1U << IN_PLACE);
    if (!out->placements)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s has no in-place form",
                         out->collective->name);

    out->dtypes &= ~backend->missing_dtypes;
    out->ops &= ~backend->missing_ops;
    if (!out->dtypes || !out->ops)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "this library lacks that %s",
                         out->dtypes ? "operation" : "type");
    for (int i = 0; i < DTYPE_COUNT * OP_COUNT; i++)
        if (options_include(out, (plait_dtype)(i / OP_COUNT), (plait_op)(i % OP_COUNT)))
            return PLAIT_OK;
    return fault_set(why, PLAIT_ERROR_ARGUMENT,
                     "logical and bitwise operations take integers; add one, such as -d int32");
}

int options_read(const bench_backend *backend, int argc, char **argv, bench_options *out)
{
    const char *program = backend->program;
    reading given = {{UNSET, UNSET, UNSET, 0}, out};
    char usage[sizeof help + 128];
    fault why;

    *out = (bench_options){
        .dtypes = 1U << PLAIT_FLOAT32,
        .ops = 1U << PLAIT_SUM,
        .placements = 1U << OUT_OF_PLACE | 1U << IN_PLACE,
        .checks = 1,
        .timing = {.warmup_calls = 5, .budget_ns = 100 * MILLISECOND_NS},
    };
    snprintf(usage, sizeof usage, "usage: %s COLLECTIVE [OPTIONS]\n%s", program, help);

    const cli_syntax syntax = {.program = program,
                               .help = usage,
                               .letters = ":b:e:f:i:d:o:r:n:w:c:h",
                               .known = known_options,
                               .take = take_option,
                               .takes_words = true};
    int status = cli_read_options(&syntax, argc, argv, &given);

    if (status != CLI_PROCEED)
        return status;
    if (optind == argc)
        return cli_refuse(program, "name a collective, such as allreduce");
    if (optind + 1 < argc)
        return cli_refuse(program, "unexpected \"%.64s\"; name one collective", argv[optind + 1]);
    if (collective_find(argv[optind], &out->collective, &why) ||
        expand_range(given.range, out, &why) || narrow(backend, out, &why))
        return cli_refuse(program, "%s", why.text);
    return CLI_PROCEED;
}

bool options_include(const bench_options *self, plait_dtype dtype, plait_op op)
{
    return (self->dtypes >> dtype & 1) && (self->ops >> op & 1) && op_is_defined(op, dtype);
}
