/* plait aggregator: the daemon that sums chunks for the pool's jobs. */
#include "pool/aggregator.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/daemon/service.h"
#include "cli/pool/memory.h"
#include "cli/pool/visit.h"

enum {
    /* With these two, all that is not slot memory stays within 16 MiB. */
    BOOKINGS_MAX = 256,
    DEFAULT_CONNECTIONS = 2048,
    CONNECTIONS_MIN = 2,
};
/* On an EPYC, bench_aggregator has one core take in 15 Gbit/s in chunks of 16 KiB, and 21 in long
 * ones. A rate that is too high would slow jobs, and one that is too low only leaves more to hosts.
 */
#define DEFAULT_INTAKE_BPS 10e9

static const char program[] = "plait aggregator";

static const char help[] =
    "usage: plait aggregator --pool ADDRESS:PORT --listen ADDRESS:PORT --memory SIZE [OPTIONS]\n"
    "\n"
    "Sums the chunks of jobs' all-reduces, in slots that \"plait pool\" grants them. Run it on a\n"
    "Linux switch, a DPU or a spare server that the controller's fabric lists. It uses one core,\n"
    "and keeps serving its jobs while the controller is away. SIGTERM or SIGINT ends it.\n"
    "\n"
    "Options:\n"
    "  --pool ADDRESS:PORT     the controller\n"
    "  --listen ADDRESS:PORT   where workers and other aggregators reach it; port 0 picks one\n"
    "  --memory SIZE           its slot memory, such as 4M\n"
    "  --name NAME             its name in the fabric (default: found by its address)\n"
    "  --rate RATE             how much it can take in from all children together (default "
    "10Gbit)\n"
    "  --metrics ADDRESS:PORT  answer GET /metrics there, for Prometheus\n"
    "  --connections N         the most children and parents at once (default 2048)\n"
    "  -h, --help              show this text\n"
    "\n"
    "PLAIT_POOL_KEY must be as the controller has it. PLAIT_LOG applies, and is info by default.\n"
    "\n"
    "Example:\n"
    "  plait aggregator --pool 10.0.0.9:7300 --listen 198.18.1.254:7400 --memory 4M\n";

typedef struct options {
    const char *pool, *name;
    service_setup sockets;
    size_t memory_bytes;
    double intake_bps;
} options;

enum {
    OPTION_POOL = SERVICE_OPTIONS_END,
    OPTION_MEMORY,
    OPTION_NAME,
    OPTION_RATE,
};

static plait_status take_option(void *into, int which, const char *text, fault *why)
{
    options *out = into;

    switch (which) {
    case OPTION_POOL:
        out->pool = text;
        return PLAIT_OK;
    case OPTION_MEMORY:
        return parse_slot_memory(text, &out->memory_bytes, why);
    case OPTION_RATE:
        return parse_rate(text, &out->intake_bps, why);
    case OPTION_NAME:
        out->name = text;
        return *text && strlen(text) < FABRIC_NAME_MAX
                   ? PLAIT_OK
                   : fault_set(why, PLAIT_ERROR_ARGUMENT, "a name has 1 to %d characters",
                               FABRIC_NAME_MAX - 1);
    default:
        return service_take_option(&out->sockets, which, text, CONNECTIONS_MIN, why);
    }
}

static int parse_options(int argc, char **argv, options *out)
{
    static const struct option known[] = {
        {"pool", required_argument, NULL, OPTION_POOL},
        {"memory", required_argument, NULL, OPTION_MEMORY},
        {"name", required_argument, NULL, OPTION_NAME},
        {"rate", required_argument, NULL, OPTION_RATE},
        SERVICE_OPTIONS,
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const cli_syntax syntax = {
        .program = program, .help = help, .letters = ":h", .known = known, .take = take_option};
    int status = cli_read_options(&syntax, argc, argv, out);

    if (status != CLI_PROCEED)
        return status;
    if (!out->pool)
        return cli_refuse(program, "give the controller's address with --pool");
    if (!out->sockets.listen)
        return cli_refuse(program, "give its own address with --listen");
    if (!out->memory_bytes)
        return cli_refuse(program, "give its slot memory with --memory, such as 4M");
    return CLI_PROCEED;
}

/* A mapping for each booking goes back to the system with it, which the heap would not promise. So
 * no later booking can write to pages that a socket has still to send. */
static void *take_memory(void *context, size_t bytes)
{
    void *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    (void)context;
    if (block == MAP_FAILED)
        return NULL;
    /* A few bytes that wait in a socket would keep a whole huge page, which no limit counts. */
    madvise(block, bytes, MADV_NOHUGEPAGE);
    return block;
}

static void give_memory(void *context, void *block, size_t bytes)
{
    (void)context;
    munmap(block, bytes);
}

static int64_t tick(void *core)
{
    return aggregator_tick(core);
}

static void write_metrics(void *core, FILE *out)
{
    aggregator_write_metrics(core, out);
}

static const fault *refusal(void *core)
{
    return aggregator_refusal(core);
}

static plait_status serve(service *host, const options *given, const char *controller, fault *why)
{
    const service_facts *facts = service_describe(host);
    aggregator_setup setup = {
        .driver = facts->driver,
        .controller = controller,
        .key = facts->key,
        .self = {.memory_bytes = given->memory_bytes,
                 .intake_bps = (uint64_t)given->intake_bps,
                 .bookings_max = BOOKINGS_MAX,
                 .lanes_max = (uint32_t)facts->connections},
        .take_memory = take_memory,
        .give_memory = give_memory,
        .log = facts->log,
    };
    aggregator *core = NULL;

    snprintf(setup.self.name, sizeof setup.self.name, "%s", given->name);
    snprintf(setup.self.address, sizeof setup.self.address, "%s", facts->address);
    if (!facts->has_key)
        log_write(&facts->log, LOG_WARN,
                  "PLAIT_POOL_KEY is not set, so anybody can pass for the controller");
    if (aggregator_create(&setup, &core, why))
        return why->status;

    service_rules rules = {core, aggregator_reception(core), tick, write_metrics, refusal};
    plait_status status = service_run(host, &rules, why);

    if (status == PLAIT_ERROR_MISMATCH)
        fault_append(why, "; both need the same PLAIT_POOL_KEY and the same version of plait");
    aggregator_free(core);
    return status;
}

int aggregator_main(int argc, char **argv)
{
    options given = {.name = "",
                     .sockets = {.connections = DEFAULT_CONNECTIONS, .lends_payloads = true},
                     .intake_bps = DEFAULT_INTAKE_BPS};
    service *host = NULL;
    endpoint controller;
    fault why;
    int status = parse_options(argc, argv, &given);

    if (status != CLI_PROCEED)
        return status;
    if (visit_find_controller("--pool", given.pool, &controller, &why) ||
        service_create(&given.sockets, &host, &why))
        return cli_complain(program, &why);
    status = serve(host, &given, endpoint_text(&controller), &why)
                 ? cli_fail(program, "%s", why.text)
                 : EXIT_SUCCESS;
    service_free(host);
    return status;
}
