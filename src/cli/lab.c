/* plait lab: the ranks of a job on the hosts of an emulated fabric. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/lab/events.h"
#include "cli/lab/mpi.h"
#include "cli/lab/options.h"
#include "cli/lab/routing.h"
#include "cli/lab/switching.h"
#include "cli/lab/traffic.h"
#include "cli/lab/wiring.h"
#include "cli/launch/environment.h"
#include "cli/launch/launch.h"
#include "fabric/file.h"
#include "io/clock.h"

/* Beside a link this slow, discovery would take the management network for part of the fabric. */
#define SLOW_LINK_BPS (10 * MANAGEMENT_RATE_BPS)

enum {
    MASTER_PORT = 29500, /* nothing else runs on a lab's hosts */
};

typedef struct lab_job {
    lab_options options;
    lab lab;
    damage damage;
    traffic traffic;
    FILE *report;
    char master_addr[FABRIC_ADDRESS_MAX];
    char all_addresses[LAB_HOSTS_MAX * FABRIC_ADDRESS_MAX]; /* on mgmt, for ranks that join */
    int hosts[LAUNCH_RANKS_MAX];                            /* by rank */
    int seated;
} lab_job;

static int rank_count(const lab_job *job)
{
    return job->lab.plan.graph->host_count * job->options.ranks_per_host;
}

static plait_status lay_out(lab_job *job, const fabric *whole, fault *why)
{
    const text_list *failures = &job->options.failures;
    bool failed[LAB_LINKS_MAX] = {0};

    if (layout_check_size(whole, why))
        return why->status;
    for (int i = 0; i < failures->count; i++) {
        int link = 0;
        if (fabric_parse_link(whole, failures->texts[i], &link, why))
            return fault_set(why, why->status, "--fail %.200s: %s", failures->texts[i], why->text);
        failed[link] = true;
    }
    return layout_init(&job->lab.plan, whole, failed, why);
}

static plait_status plan_event(lab_job *job, const event *coming, fault *why)
{
    if (job->options.mpi && coming->action < ACTION_CUT)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "with --mpi, the ranks are mpirun's own");
    return coming->action < ACTION_JOIN ? PLAIT_OK : events_plan(&job->lab.plan, coming, why);
}

/* Finds all that can be wrong with the call. */
static plait_status plan_job(lab_job *job, fault *why)
{
    const lab_options *options = &job->options;
    layout *plan = &job->lab.plan;
    fabric *whole = NULL;

    if (fabric_load(options->fabric, &whole, why))
        return why->status;
    plait_status status = lay_out(job, whole, why);
    fabric_free(whole);
    if (status)
        return status;

    for (int i = 0; i < options->events.count; i++)
        if (plan_event(job, &options->events.list[i], why))
            return fault_set(why, why->status, "--at %.200s: %s", options->events.list[i].text,
                             why->text);
    if (timetable_check_ranks(&options->events, rank_count(job), why))
        return why->status;
    for (; job->seated < rank_count(job); job->seated++)
        job->hosts[job->seated] = job->seated / options->ranks_per_host;
    if (options->routes && plan->has_ipv4 && plan->has_ipv6)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "routes cannot join the fabric's IPv4 and IPv6 networks; give all of its "
                         "NICs addresses of one family");
    if (options->report && !(job->report = fopen(options->report, "we")))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "cannot write %.256s: %s", options->report,
                         errno_text(errno));
    return PLAIT_OK;
}

/* The namespaces must not use up what the launcher counts on. If this fails, it shows later. */
static void raise_descriptor_limit(const lab_job *job)
{
    rlim_t added = COUNT_OF(job->lab.spaces.held) +
                   launch_descriptors(rank_count(job) + job->options.events.joins);
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < added) {
        limit.rlim_cur = MIN(added, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static plait_status build(lab_job *job, fault *why)
{
    lab *built = &job->lab;

    raise_descriptor_limit(job);
    if (script_open(&built->script, why) ||
        spaces_create(&built->spaces, &built->plan, job->options.routes, why) ||
        wiring_build(built, why) || switching_build(built, why))
        return why->status;
    return routing_build(built, job->options.routes, why);
}

static plait_status set_environment(lab_job *job, fault *why)
{
    const layout *plan = &job->lab.plan;

    lab_address_text_in(&plan->addresses[layout_management_nic(plan, 0)], job->master_addr,
                        sizeof job->master_addr);
    for (int host = 0; host < plan->graph->host_count; host++) {
        size_t used = strlen(job->all_addresses);
        snprintf(job->all_addresses + used, sizeof job->all_addresses - used, "%s%s",
                 host ? "," : "",
                 lab_address_text(&plan->addresses[layout_management_nic(plan, host)]));
    }
    for (int link = 0; link < plan->data->link_count; link++)
        if (plan->data->links[link].rate_bps < SLOW_LINK_BPS &&
            setenv("PLAIT_IFACES", "^" MANAGEMENT_NAME, 0))
            return fault_no_memory(why);
    if (job->options.mpi && mpi_prepare(&job->lab, job->options.ranks_per_host, why))
        return why->status;
    return environment_set_job(why);
}

static plait_status prepare_rank(void *context, int rank, fault *why)
{
    const lab_job *job = context;
    int host = job->hosts[rank];
    rank_place place = {
        .rank = rank,
        .size = job->seated,
        .master_addr = job->master_addr,
        .master_port = MASTER_PORT,
        .join = rank < rank_count(job) ? NULL : job->all_addresses,
    };

    for (int other = 0; other < job->seated; other++) {
        place.local_rank += job->hosts[other] == host && other < rank;
        place.local_size += job->hosts[other] == host;
    }
    if (spaces_enter_host(job->lab.spaces.folder, job->lab.plan.graph->hosts[host].name, why))
        return why->status;
    return job->options.mpi ? environment_set_launcher(place.master_addr, place.master_port, why)
                            : environment_set_rank(&place, why);
}

static plait_status act(void *context, const event *due, deed *out, fault *why)
{
    lab_job *job = context;
    bool hosts[LAB_HOSTS_MAX] = {0};

    if (events_bring_about(&job->damage, &job->lab, due, &out->words, hosts, why))
        return why->status;
    for (int host = 0; due->action == ACTION_JOIN && host < LAB_HOSTS_MAX; host++)
        if (hosts[host])
            job->hosts[job->seated++] = host;
    for (int rank = 0; due->action != ACTION_JOIN && rank < job->seated; rank++)
        out->cut_off[rank] = hosts[job->hosts[rank]];
    return PLAIT_OK;
}

/* What happens to the network at 0s comes before the command. */
static plait_status act_first(lab_job *job, fault *why)
{
    timetable *events = &job->options.events;

    for (event *each = events->list; each < events->list + events->count; each++) {
        int64_t began_ns = clock_now_ns();
        deed done = {0};

        if (each->at_ns || each->action < ACTION_CUT)
            continue;
        if (act(job, each, &done, why))
            return why->status;
        each->done = true;
        event_announce(each, LAB_PROGRAM, done.words.text, began_ns, STDERR_FILENO);
    }
    return PLAIT_OK;
}

static plait_status report(lab_job *job, fault *why)
{
    if (traffic_count(&job->lab, &job->traffic, why))
        return why->status;
    if (job->report) {
        traffic_print_json(&job->traffic, &job->lab.plan, job->report);
        if (fflush(job->report) || ferror(job->report))
            return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot write %.256s: %s",
                             job->options.report, errno_text(errno));
    }
    if (!job->options.quiet)
        traffic_print_table(&job->traffic, &job->lab.plan, stderr);
    return PLAIT_OK;
}

static int run_job(lab_job *job)
{
    fault why;

    if (plan_job(job, &why))
        return cli_refuse(LAB_PROGRAM, "%s", why.text);
    if (build(job, &why) || set_environment(job, &why) || act_first(job, &why))
        return cli_fail(LAB_PROGRAM, "%s", why.text);

    int status = launch_run(&(launch){.program = LAB_PROGRAM,
                                      .ranks = job->options.mpi ? 1 : rank_count(job),
                                      .command = job->options.command,
                                      .prefix = job->options.prefix,
                                      .grace_ns = job->options.grace_ns,
                                      .keep_going = job->options.keep_going,
                                      .events = &job->options.events,
                                      .prepare = prepare_rank,
                                      .act = act,
                                      .context = job});
    if (report(job, &why) == PLAIT_OK)
        return status;
    cli_fail(LAB_PROGRAM, "%s", why.text);
    return status ? status : EXIT_FAILURE;
}

int lab_main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], MPI_AGENT_OPTION) == 0)
        return mpi_agent_main(argc - 2, argv + 2);

    lab_job *job = calloc(1, sizeof *job);
    if (!job)
        return cli_fail(LAB_PROGRAM, "out of memory");

    int status = lab_options_read(argc, argv, &job->options);
    if (status == CLI_PROCEED)
        status = run_job(job);
    if (job->report)
        fclose(job->report);
    spaces_destroy(&job->lab.spaces);
    script_close(&job->lab.script);
    layout_destroy(&job->lab.plan);
    timetable_destroy(&job->options.events);
    free(job);
    return status;
}
