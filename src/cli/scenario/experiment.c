#include "cli/scenario/experiment.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "cli/cli.h"

#define TIME_MAX_NS (60 * SECOND_NS)

const char *const pattern_names[PATTERN_COUNT] = {"collective", "moe", "permutation", "incast"};
const char *const priority_names[PRIORITY_COUNT] = {"latency", "bulk"};
static const char *const policy_names[POLICY_COUNT] = {"hash", "flowlet", "spray", "dfs"};

const char experiment_help[] =
    "\n"
    "Packets, with switch queues, ECN, PFC, DCQCN and RDMA NICs:\n"
    "  --packets              simulate those in place of TCP; the options below need it\n"
    "  --workload NAME        collective (the default), moe, permutation or incast; in the last\n"
    "                         three, --bytes is what a rank sends or dispatches (default: 1M)\n"
    "  --policy LIST          of hash, flowlet, spray and dfs (default: all four); spray+hash\n"
    "                         sprays the latency class and hashes the bulk\n"
    "  --seed N               (default: 1)\n"
    "  --reorder-buffer SIZE  of each NIC, or none for no limit (default: 256K)\n"
    "  --latency-reserve SIZE of that, which dfs does not grant to bulk flows (default: 128K)\n"
    "  --flowlet-gap TIME     (default: 3us)\n"
    "  --switch-buffer SIZE   for each port and class, from 16K to 1G (default: 1M)\n"
    "  --no-pfc               a full switch drops packets\n"
    "  --no-dcqcn             senders ignore ECN marks\n"
    "  --link-latency TIME    of every link, in place of the fabric's\n"
    "  --inner-rate RATE      of a rank to the others of its host (default: 800Gbit)\n"
    "  --max-packets N        give up after so many (default: 100000000)\n"
    "  --plot FILE            draw the percentiles of the messages' times, as SVG\n"
    "  --class NAME           latency or bulk (the default); not for moe\n"
    "  --senders N            incast: (default: all ranks on other hosts)\n"
    "  --expert-ranks N       moe: the ranks of a group, with an expert each (default: 8)\n"
    "  --top-k N              moe: the experts of a token, up to 16 (default: 2)\n"
    "  --hot-ratio N          moe: the hottest expert's weight over the coldest's (default: 2)\n"
    "  --layers N             moe: (default: 4)\n"
    "  --expert-load PERCENT  moe: of a host's rate (default: 20)\n"
    "  --bulk-load PERCENT    moe: likewise, for gradients and checkpoints (default: 50)\n";

enum {
    PACKETS,
    WORKLOAD,
    POLICY,
    SEED,
    REORDER_BUFFER,
    LATENCY_RESERVE,
    FLOWLET_GAP,
    SWITCH_BUFFER,
    NO_PFC,
    NO_DCQCN,
    LINK_LATENCY,
    INNER_RATE,
    MAX_PACKETS,
    PLOT,
    CLASS,
    SENDERS,
    EXPERT_RANKS, /* from here on they are moe's */
    TOP_K,
    HOT_RATIO,
    LAYERS,
    EXPERT_LOAD,
    BULK_LOAD,
    OPTION_COUNT,
};

static const char *const option_names[OPTION_COUNT] = {
    "packets",     "workload",      "policy",      "seed",      "reorder-buffer", "latency-reserve",
    "flowlet-gap", "switch-buffer", "no-pfc",      "no-dcqcn",  "link-latency",   "inner-rate",
    "max-packets", "plot",          "class",       "senders",   "expert-ranks",   "top-k",
    "hot-ratio",   "layers",        "expert-load", "bulk-load",
};

_Static_assert((int)OPTION_COUNT == EXPERIMENT_OPTION_COUNT, "the header counts the options");

void experiment_list_options(struct option out[EXPERIMENT_OPTION_COUNT])
{
    for (int i = 0; i < OPTION_COUNT; i++) {
        bool bare = i == PACKETS || i == NO_PFC || i == NO_DCQCN;

        out[i] = (struct option){option_names[i], bare ? no_argument : required_argument, NULL,
                                 EXPERIMENT_FIRST_OPTION + i};
    }
}

static plait_status read_policy(const char *text, size_t length, policy *out, fault *why)
{
    char word[32];
    size_t index = 0;

    snprintf(word, sizeof word, "%.*s", (int)length, text);
    if (parse_choice(word, policy_names, POLICY_COUNT, &index, why))
        return why->status;
    *out = (policy)index;
    return PLAIT_OK;
}

static plait_status read_policies(experiment *self, const char *text, fault *why)
{
    self->contender_count = 0;
    do {
        size_t length = strcspn(text, ","), first = strcspn(text, ",+");
        size_t second = first < length ? first + 1 : 0;
        contender added = {0};
        policy *latency = &added.policies[PRIORITY_LATENCY], *bulk = &added.policies[PRIORITY_BULK];

        if (read_policy(text, first, latency, why) ||
            read_policy(text + second, length - second, bulk, why))
            return why->status;
        if (self->contender_count == CONTENDERS_MAX)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "name at most %d", CONTENDERS_MAX);
        snprintf(added.name, sizeof added.name, "%s%s%s", policy_names[*latency], second ? "+" : "",
                 second ? policy_names[*bulk] : "");
        self->contenders[self->contender_count++] = added;
        text += length;
    } while (*text++);
    return PLAIT_OK;
}

static plait_status read_buffer(const char *text, size_t least_kib, size_t *out, fault *why)
{
    plait_status status = parse_size(text, out, why);

    if (status == PLAIT_OK && (*out < least_kib * KIB || *out > 1024 * MIB))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "it must be from %zuK to 1G", least_kib);
    return status;
}

static plait_status read_workload(workload *load, int option, const char *text, fault *why)
{
    size_t index = 0;

    switch (option) {
    case WORKLOAD:
        if (parse_choice(text, pattern_names, PATTERN_COUNT, &index, why))
            return why->status;
        load->kind = (pattern)index;
        return PLAIT_OK;
    case CLASS:
        if (parse_choice(text, priority_names, PRIORITY_COUNT, &index, why))
            return why->status;
        load->level = (priority)index;
        return PLAIT_OK;
    case SENDERS:
        return cli_parse_int(text, 1, RANKS_MAX, &load->senders, why);
    case EXPERT_RANKS:
        return cli_parse_int(text, 2, RANKS_MAX, &load->experts, why);
    case TOP_K:
        return cli_parse_int(text, 1, TOP_K_MAX, &load->top_k, why);
    case HOT_RATIO:
        return cli_parse_int(text, 1, 100, &load->skew, why);
    case LAYERS:
        return cli_parse_int(text, 1, 10000, &load->layers, why);
    case EXPERT_LOAD:
        return cli_parse_int(text, 1, 100, &load->expert_percent, why);
    default:
        return cli_parse_int(text, 0, 100, &load->bulk_percent, why);
    }
}

static plait_status read_option(experiment *self, int option, const char *text, fault *why)
{
    packet_rules *rules = &self->rules;

    switch (option) {
    case PACKETS:
        self->wanted = true;
        return PLAIT_OK;
    case NO_PFC:
        rules->pfc = false;
        return PLAIT_OK;
    case NO_DCQCN:
        rules->dcqcn = false;
        return PLAIT_OK;
    case PLOT:
        self->plot_path = text;
        return PLAIT_OK;
    case POLICY:
        return read_policies(self, text, why);
    case SEED:
        return cli_parse_int(text, 0, INT32_MAX, &rules->seed, why);
    case REORDER_BUFFER:
        rules->reorder_bytes = REORDER_UNLIMITED;
        return strcmp(text, "none") == 0 ? PLAIT_OK
                                         : read_buffer(text, 0, &rules->reorder_bytes, why);
    case LATENCY_RESERVE:
        return read_buffer(text, 0, &rules->reserve_bytes, why);
    case FLOWLET_GAP:
        return cli_parse_time(text, TIME_MAX_NS, &rules->flowlet_gap_ns, why);
    case SWITCH_BUFFER:
        return read_buffer(text, SWITCH_BYTES_MIN / KIB, &rules->switch_bytes, why);
    case LINK_LATENCY:
        return cli_parse_time(text, TIME_MAX_NS, &self->latency_ns, why);
    case INNER_RATE:
        return parse_rate(text, &rules->inner_rate_bps, why);
    case MAX_PACKETS:
        return parse_integer(text, 1, INT64_C(10000000000), &rules->packets_max, why);
    default:
        return read_workload(&self->load, option, text, why);
    }
}

plait_status experiment_read(experiment *self, int option, const char *value, fault *why)
{
    int index = option - EXPERIMENT_FIRST_OPTION;

    self->given |= UINT32_C(1) << index;
    return read_option(self, index, value, why);
}

int experiment_take_seed(experiment *self)
{
    self->given &= ~(UINT32_C(1) << SEED);
    return self->rules.seed;
}

static bool applies(int option, pattern kind)
{
    return option >= EXPERT_RANKS ? kind == PATTERN_MOE
           : option == SENDERS    ? kind == PATTERN_INCAST
                                  : option != CLASS || kind != PATTERN_MOE;
}

plait_status experiment_check(const experiment *self, fault *why)
{
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (!(self->given >> i & 1))
            continue;
        if (!self->wanted)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "--%s needs --packets", option_names[i]);
        if (!applies(i, self->load.kind))
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "--%s does not apply to --workload %s",
                             option_names[i], pattern_names[self->load.kind]);
    }
    return PLAIT_OK;
}

void experiment_init(experiment *self)
{
    fault never;

    *self =
        (experiment){.load = workload_default(), .rules = packet_rules_default(), .latency_ns = -1};
    read_policies(self, "hash,flowlet,spray,dfs", &never);
}
