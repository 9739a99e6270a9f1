#include <stdlib.h>

#include "cli/cli.h"
#include "cli/moe/moe.h"

#define PERIOD_MAX_NS (3600 * SECOND_NS)

static const char help[] =
    "usage: " MOE_PROGRAM " [OPTIONS]\n"
    "\n"
    "Times the dispatch and combine of a mixture-of-experts layer, beside back-to-back gradient\n"
    "all-reduces and checkpoints, and checks all data. It runs as one rank; rank 0 prints.\n"
    "\n"
    "Experts:\n"
    "  --tokens N             that each rank routes (default: 128)\n"
    "  --token-bytes SIZE     (default: 1K)\n"
    "  --experts N            on each rank (default: 2)\n"
    "  --top-k N              experts for each token (default: 2)\n"
    "  --skew S               the i-th expert is chosen with weight 1/i^S; 0 is even (default: 1)\n"
    "  --even SIZE            instead of all that, one all-to-all of SIZE for each peer\n"
    "  --class CLASS          latency or bulk (default: latency)\n"
    "\n"
    "Bulk traffic; 0 leaves one out:\n"
    "  --gradient SIZE        of each all-reduce (default: 16M)\n"
    "  --checkpoint SIZE      that each rank sends to the one half the job away (default: 8M)\n"
    "\n"
    "Measuring:\n"
    "  -n, --iters N          samples (default: 200)\n"
    "  -w, --warmup_iters N   samples to take first, and drop (default: 5)\n"
    "  --period TIME          from the start of one to the next (default: 50ms)\n"
    "  --json                 print JSON instead of a table\n"
    "  -h, --help             show this text\n"
    "\n"
    "A sample's time is the slowest rank's. The exit status is 1 if any value is wrong.\n";

enum {
    OPTION_TOKENS = CLI_FIRST_OPTION,
    OPTION_TOKEN_BYTES,
    OPTION_EXPERTS,
    OPTION_TOP_K,
    OPTION_SKEW,
    OPTION_EVEN,
    OPTION_CLASS,
    OPTION_GRADIENT,
    OPTION_CHECKPOINT,
    OPTION_PERIOD,
    OPTION_JSON,

    COUNT_MAX = 1 << 20,
    EXPERTS_MAX = 256,
    SKEW_MAX = 8,
};

static const struct option known_options[] = {
    {"tokens", required_argument, NULL, OPTION_TOKENS},
    {"token-bytes", required_argument, NULL, OPTION_TOKEN_BYTES},
    {"experts", required_argument, NULL, OPTION_EXPERTS},
    {"top-k", required_argument, NULL, OPTION_TOP_K},
    {"skew", required_argument, NULL, OPTION_SKEW},
    {"even", required_argument, NULL, OPTION_EVEN},
    {"class", required_argument, NULL, OPTION_CLASS},
    {"gradient", required_argument, NULL, OPTION_GRADIENT},
    {"checkpoint", required_argument, NULL, OPTION_CHECKPOINT},
    {"iters", required_argument, NULL, 'n'},
    {"warmup_iters", required_argument, NULL, 'w'},
    {"period", required_argument, NULL, OPTION_PERIOD},
    {"json", no_argument, NULL, OPTION_JSON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static plait_status read_skew(const char *text, double *out, fault *why)
{
    char *end = NULL;

    *out = strtod(text, &end);
    if (end == text || *end || !(*out >= 0 && *out <= SKEW_MAX))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "\"%.64s\" is not a number from 0 to %d", text,
                         SKEW_MAX);
    return PLAIT_OK;
}

static plait_status read_class(const char *text, plait_class *out, fault *why)
{
    bool is_bulk = false;

    if (cli_parse_either(text, "latency", "bulk", &is_bulk, why))
        return why->status;
    *out = is_bulk ? PLAIT_CLASS_BULK : PLAIT_CLASS_LATENCY;
    return PLAIT_OK;
}

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    moe_options *out = into;

    switch (option) {
    case OPTION_TOKENS:
        return parse_integer(text, 1, COUNT_MAX, &out->tokens, why);
    case OPTION_TOKEN_BYTES:
        return cli_parse_buffer(text, 4, &out->token_bytes, why);
    case OPTION_EXPERTS:
        return parse_integer(text, 1, EXPERTS_MAX, &out->experts, why);
    case OPTION_TOP_K:
        return parse_integer(text, 1, EXPERTS_MAX, &out->top_k, why);
    case OPTION_SKEW:
        return read_skew(text, &out->skew, why);
    case OPTION_EVEN:
        return cli_parse_buffer(text, 4, &out->even_bytes, why);
    case OPTION_CLASS:
        return read_class(text, &out->expert_class, why);
    case OPTION_GRADIENT:
        return cli_parse_buffer(text, 0, &out->gradient_bytes, why);
    case OPTION_CHECKPOINT:
        return cli_parse_buffer(text, 0, &out->checkpoint_bytes, why);
    case 'n':
        return parse_integer(text, 1, COUNT_MAX, &out->samples, why);
    case 'w':
        return parse_integer(text, 0, COUNT_MAX, &out->warmup_samples, why);
    case OPTION_PERIOD:
        return cli_parse_time(text, PERIOD_MAX_NS, &out->period_ns, why);
    default:
        out->json = true;
        return PLAIT_OK;
    }
}

int moe_read_options(int argc, char **argv, moe_options *out)
{
    static const cli_syntax syntax = {.program = MOE_PROGRAM,
                                      .help = help,
                                      .letters = ":n:w:h",
                                      .known = known_options,
                                      .take = take_option};

    *out = (moe_options){.samples = 200,
                         .warmup_samples = 5,
                         .period_ns = 50 * MILLISECOND_NS,
                         .tokens = 128,
                         .top_k = 2,
                         .experts = 2,
                         .token_bytes = KIB,
                         .skew = 1,
                         .gradient_bytes = 16 * MIB,
                         .checkpoint_bytes = 8 * MIB,
                         .expert_class = PLAIT_CLASS_LATENCY};
    return cli_read_options(&syntax, argc, argv, out);
}
