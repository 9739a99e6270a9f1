/* plait lab: the ranks of a job, or of several, on the hosts of an emulated fabric. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/lab/daemons.h"
#include "cli/lab/events.h"
#include "cli/lab/mpi.h"
#include "cli/lab/options.h"
#include "cli/lab/routing.h"
#include "cli/lab/switching.h"
#include "cli/lab/traffic.h"
#include "cli/lab/wiring.h"
#include "cli/launch/cast.h"
#include "fabric/file.h"
#include "io/clock.h"

/* Beside a link this slow, discovery would take the management network for part of the fabric. */
#define SLOW_LINK_BPS (10 * MANAGEMENT_RATE_BPS)

typedef struct session {
    lab_options options;
    lab lab;
    seating seating;
    daemons daemons;
    launch launch;
    role roles[LAUNCH_MEMBERS_MAX];
    damage damage;
    traffic traffic;
    FILE *report;
} session;

static plait_status lay_out(session *self, fabric *whole, fault *why)
{
    const text_list *failures = &self->options.failures, *places = &self->options.places;
    bool failed[LAYOUT_LINKS_MAX] = {0};

    if (layout_check_size(whole, why))
        return why->status;
    for (int i = 0; i < places->count; i++)
        if (posts_add_aggregators(whole, places->texts[i], why))
            return fault_set(why, why->status, "--aggregators %.200s: %s", places->texts[i],
                             why->text);
    for (int i = 0; i < failures->count; i++) {
        int link = 0;
        if (fabric_parse_link(whole, failures->texts[i], &link, why))
            return fault_set(why, why->status, "--fail %.200s: %s", failures->texts[i], why->text);
        failed[link] = true;
    }
    return layout_init(&self->lab.plan, whole, failed,
                       whole->aggregator_count && !self->options.no_pool, why);
}

static plait_status plan_members(session *self, fault *why)
{
    const layout *plan = &self->lab.plan;
    launch *all = &self->launch;

    if (seating_plan(&self->seating, plan, &self->options, why))
        return why->status;
    all->ranks = self->seating.rank_count;
    if (cast_check_size(all, why))
        return why->status;
    if (self->options.mpi)
        all->ranks = 1;
    seating_name_ranks(&self->seating, self->roles);
    if (daemons_plan(&self->daemons, plan, &self->options, self->roles + cast_first_daemon(all),
                     why))
        return why->status;
    all->daemons = self->daemons.count;
    return PLAIT_OK;
}

static bool touches_ranks(const session *self, const event *coming)
{
    bool members[LAUNCH_MEMBERS_MAX] = {0};
    fault why;

    if (!event_lists_members(coming))
        return coming->action < ACTION_CUT;
    return cast_choose(&self->launch, coming, members, &why) || members[0];
}

static plait_status plan_event(session *self, const event *coming, fault *why)
{
    if (self->options.mpi && touches_ranks(self, coming))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "with --mpi, the ranks are mpirun's own; name links or daemons");
    return event_lists_members(coming) ? PLAIT_OK : events_plan(&self->lab.plan, coming, why);
}

/* Finds all that can be wrong with the call. */
static plait_status plan_session(session *self, fault *why)
{
    const lab_options *options = &self->options;
    layout *plan = &self->lab.plan;
    fabric *whole = NULL;

    if (fabric_load(options->fabric, &whole, why))
        return why->status;
    plait_status status = lay_out(self, whole, why);
    fabric_free(whole);
    if (status || plan_members(self, why))
        return why->status;

    for (int i = 0; i < options->events.count; i++)
        if (plan_event(self, &options->events.list[i], why))
            return fault_set(why, why->status, "--at %.200s: %s", options->events.list[i].text,
                             why->text);
    if (cast_check_events(&self->launch, why))
        return why->status;
    if (options->routes && plan->has_ipv4 && plan->has_ipv6)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "routes cannot join the fabric's IPv4 and IPv6 networks; give all of its "
                         "NICs addresses of one family");
    if (options->report && !(self->report = fopen(options->report, "we")))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "cannot write %.256s: %s", options->report,
                         errno_text(errno));
    return PLAIT_OK;
}

static plait_status build(session *self, fault *why)
{
    lab *built = &self->lab;

    /* The namespaces must not use up what the launcher counts on. A shortage shows later. */
    cli_allow_descriptors(COUNT_OF(built->spaces.held) +
                          launch_descriptors(cast_size(&self->launch)));
    if (script_open(&built->script, why) ||
        spaces_create(&built->spaces, &built->plan, self->options.routes, why) ||
        wiring_build(built, why) || switching_build(built, why))
        return why->status;
    return routing_build(built, self->options.routes, why);
}

static plait_status set_environment(session *self, fault *why)
{
    const layout *plan = &self->lab.plan;

    for (int link = 0; link < plan->data->link_count; link++)
        if (plan->data->links[link].rate_bps < SLOW_LINK_BPS &&
            setenv("PLAIT_IFACES", "^" MANAGEMENT_NAME, 0))
            return fault_no_memory(why);
    if (self->options.mpi && mpi_prepare(&self->lab, self->options.ranks_per_host, why))
        return why->status;
    if (daemons_prepare(&self->daemons, &self->lab, &self->seating, why))
        return why->status;
    return environment_set_job(why);
}

static plait_status prepare_member(void *context, int member, fault *why)
{
    const session *self = context;
    const layout *plan = &self->lab.plan;

    if (cast_is_daemon(&self->launch, member))
        return daemons_enter(&self->daemons, &self->lab, member - cast_first_daemon(&self->launch),
                             why);
    if (spaces_enter_host(self->lab.spaces.folder,
                          plan->graph->hosts[self->seating.hosts[member]].name, why))
        return why->status;
    return seating_set_environment(&self->seating, plan, member, !self->options.mpi, why);
}

static plait_status check_daemons(void *context, int count, fault *why)
{
    const session *self = context;

    return daemons_check(&self->daemons, &self->lab, count, why);
}

static plait_status act(void *context, const event *due, deed *out, fault *why)
{
    session *self = context;
    seating *seats = &self->seating;
    bool hosts[LAYOUT_HOSTS_MAX] = {0};

    if (events_bring_about(&self->damage, &self->lab, due, &out->words, hosts, why))
        return why->status;
    if (due->action == ACTION_JOIN) {
        for (int host = 0; host < LAYOUT_HOSTS_MAX; host++)
            if (hosts[host])
                seats->hosts[seats->seated++] = host;
        return PLAIT_OK;
    }
    for (int rank = 0; rank < seats->seated; rank++)
        out->cut_off[rank] = hosts[seats->hosts[rank]];
    for (int i = 0; i < self->daemons.count; i++)
        out->cut_off[cast_first_daemon(&self->launch) + i] = hosts[self->daemons.list[i].host];
    return PLAIT_OK;
}

/* What happens to the network at 0s comes before the command. */
static plait_status act_first(session *self, fault *why)
{
    timetable *events = &self->options.events;

    for (event *each = events->list; each < events->list + events->count; each++) {
        int64_t began_ns = clock_now_ns();
        deed done = {0};

        if (each->at_ns || each->action < ACTION_CUT)
            continue;
        if (act(self, each, &done, why))
            return why->status;
        each->done = true;
        event_announce(each, LAB_PROGRAM, done.words.text, began_ns, STDERR_FILENO);
    }
    return PLAIT_OK;
}

static plait_status report(session *self, fault *why)
{
    if (traffic_count(&self->lab, &self->traffic, why))
        return why->status;
    if (self->report) {
        traffic_print_json(&self->traffic, &self->lab.plan, self->report);
        if (fflush(self->report) || ferror(self->report))
            return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot write %.256s: %s",
                             self->options.report, errno_text(errno));
    }
    if (!self->options.quiet)
        traffic_print_table(&self->traffic, &self->lab.plan, stderr);
    return PLAIT_OK;
}

static int run_session(session *self)
{
    fault why;

    self->launch = (launch){.program = LAB_PROGRAM,
                            .command = self->options.command,
                            .prefix = self->options.prefix,
                            .grace_ns = self->options.grace_ns,
                            .keep_going = self->options.keep_going,
                            .events = &self->options.events,
                            .roles = self->roles,
                            .prepare = prepare_member,
                            .check_daemons = check_daemons,
                            .act = act,
                            .context = self};
    if (plan_session(self, &why))
        return cli_complain(LAB_PROGRAM, &why);
    if (build(self, &why) || set_environment(self, &why) || act_first(self, &why))
        return cli_fail(LAB_PROGRAM, "%s", why.text);

    int status = launch_run(&self->launch);
    if (report(self, &why) == PLAIT_OK)
        return status;
    cli_fail(LAB_PROGRAM, "%s", why.text);
    return status ? status : EXIT_FAILURE;
}

int lab_main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], MPI_AGENT_OPTION) == 0)
        return mpi_agent_main(argc - 2, argv + 2);

    session *self = calloc(1, sizeof *self);
    if (!self)
        return cli_fail(LAB_PROGRAM, "out of memory");

    int status = lab_options_read(argc, argv, &self->options);
    if (status == CLI_PROCEED)
        status = run_session(self);
    if (self->report)
        fclose(self->report);
    spaces_destroy(&self->lab.spaces);
    script_close(&self->lab.script);
    layout_destroy(&self->lab.plan);
    timetable_destroy(&self->options.events);
    free(self);
    return status;
}
