/* plait pool: the daemon that shares the aggregators among jobs. */
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/daemon/service.h"
#include "cli/pool/status.h"
#include "cli/pool/tenants.h"
#include "fabric/file.h"

enum {
    /* A cord for each of 4,096 hosts in two groups, and as many again for the tenants' reserves. */
    DEFAULT_CONNECTIONS = 16384,
    CONNECTIONS_MIN = 4,
};

static const char program[] = "plait pool";

static const char help[] =
    "usage: plait pool --fabric FILE --listen ADDRESS:PORT [OPTIONS]\n"
    "       plait pool status [--pool ADDRESS:PORT] [--json]\n"
    "\n"
    "Shares the slot memory of the fabric's aggregators among the jobs that set PLAIT_POOL to its\n"
    "address. It stores nothing: jobs go on while it is away, and it learns their leases when it\n"
    "starts again. SIGTERM or SIGINT ends it.\n"
    "\n"
    "Options:\n"
    "  --fabric FILE           the hosts with their addresses, the links, and the aggregators\n"
    "  --listen ADDRESS:PORT   where jobs and aggregators reach it; port 0 picks one\n"
    "  --tenants FILE          each tenant's key, weight and quota\n"
    "  --sharing RULE          pool (default), or a baseline: static or first-come\n"
    "  --metrics ADDRESS:PORT  answer GET /metrics there, for Prometheus\n"
    "  --connections N         the most workers and aggregators at once (default 16384)\n"
    "  -h, --help              show this text\n"
    "\n"
    "PLAIT_POOL_KEY is the key of the aggregators and of the operator. Without --tenants it is\n"
    "also that of all jobs. PLAIT_LOG applies, and is info by default.\n"
    "\n"
    "A tenants file:\n"
    "  version: 1\n"
    "  tenants:\n"
    "    vision: {key_file: vision.key, weight: 2}\n"
    "    speech: {key_file: speech.key, quota: 8M}\n"
    "\n"
    "Example:\n"
    "  plait pool --fabric cluster.yaml --listen 10.0.0.9:7300\n";

typedef struct options {
    const char *fabric, *tenants;
    service_setup sockets;
    sharing rule;
} options;

enum {
    OPTION_FABRIC = SERVICE_OPTIONS_END,
    OPTION_TENANTS,
    OPTION_SHARING,
};

static plait_status take_option(void *into, int which, const char *text, fault *why)
{
    options *out = into;

    switch (which) {
    case OPTION_FABRIC:
        out->fabric = text;
        return PLAIT_OK;
    case OPTION_TENANTS:
        out->tenants = text;
        return PLAIT_OK;
    case OPTION_SHARING:
        return sharing_parse(text, &out->rule, why);
    default:
        return service_take_option(&out->sockets, which, text, CONNECTIONS_MIN, why);
    }
}

static int parse_options(int argc, char **argv, options *out)
{
    static const struct option known[] = {
        {"fabric", required_argument, NULL, OPTION_FABRIC},
        {"tenants", required_argument, NULL, OPTION_TENANTS},
        {"sharing", required_argument, NULL, OPTION_SHARING},
        SERVICE_OPTIONS,
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const cli_syntax syntax = {.program = program,
                                      .help = help,
                                      .letters = ":h",
                                      .known = known,
                                      .take = take_option,
                                      .advice = "the only subcommand is status, which comes first"};
    int status = cli_read_options(&syntax, argc, argv, out);

    if (status != CLI_PROCEED)
        return status;
    if (!out->fabric)
        return cli_refuse(program, "give the fabric's file with --fabric");
    if (!out->sockets.listen)
        return cli_refuse(program, "give its address with --listen, such as 10.0.0.9:7300");
    return CLI_PROCEED;
}

/* Without these it would run, and never give a lease. */
static plait_status check_fabric(const fabric *graph, const char *name, fault *why)
{
    bool has_address = false;

    for (int i = 0; i < graph->nic_count; i++)
        has_address |= *graph->nics[i].address != '\0';
    if (!graph->aggregator_count)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%.256s lists no aggregators; add some to a fabric file, as in "
                         "aggregators: {a0: {at: tor, address: \"198.18.1.254:7400\"}}",
                         name);
    if (!has_address)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%.256s gives no host an address, and jobs are found by those; write "
                         "hosts as in h0: {eth0: 198.18.1.1}",
                         name);
    return PLAIT_OK;
}

static plait_status find_tenants(const options *given, const service_facts *facts, tenant_list *out,
                                 fault *why)
{
    if (given->tenants && !facts->has_key)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "with --tenants, set PLAIT_POOL_KEY to a key for the aggregators and the "
                         "operator; without one, anybody could pass for them");
    if (given->tenants)
        return tenants_load(given->tenants, &facts->key, &facts->log, out, why);
    if (!facts->has_key)
        log_write(&facts->log, LOG_WARN,
                  "PLAIT_POOL_KEY is not set, so anybody can use the pool or be an aggregator");
    return tenants_make_default(&facts->key, out, why);
}

static int64_t tick(void *core)
{
    return controller_tick(core);
}

static void write_metrics(void *core, FILE *out)
{
    controller_write_metrics(core, out);
}

static plait_status serve(service *host, const options *given, const fabric *graph, fault *why)
{
    const service_facts *facts = service_describe(host);
    tenant_list known = {0};
    controller *core = NULL;

    if (find_tenants(given, facts, &known, why))
        return why->status;

    controller_setup setup = {.driver = facts->driver,
                              .graph = graph,
                              .rule = given->rule,
                              .key = facts->key,
                              .tenants = known.items,
                              .tenant_count = known.count,
                              .cords_max = facts->connections,
                              .log = facts->log};
    plait_status status = controller_create(&setup, &core, why);
    if (!status)
        status = service_run(
            host, &(service_rules){core, controller_reception(core), tick, write_metrics, NULL},
            why);
    controller_free(core);
    tenants_free(&known);
    return status;
}

int pool_main(int argc, char **argv)
{
    options given = {.sockets.connections = DEFAULT_CONNECTIONS};
    fabric *graph = NULL;
    service *host = NULL;
    fault why;

    if (argc > 1 && strcmp(argv[1], "status") == 0)
        return pool_status_main(argc - 1, argv + 1);

    int status = parse_options(argc, argv, &given);
    if (status != CLI_PROCEED)
        return status;
    status = EXIT_SUCCESS;
    if (fabric_load(given.fabric, &graph, &why) || check_fabric(graph, given.fabric, &why) ||
        service_create(&given.sockets, &host, &why) || serve(host, &given, graph, &why))
        status = cli_complain(program, &why);
    service_free(host);
    fabric_free(graph);
    return status;
}
