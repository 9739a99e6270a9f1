/* plait sim: one collective on a fabric or a workload of packets, in virtual time; or jobs that
 * share a pool. */
#include <string.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/lab/bucket.h"
#include "cli/scenario/comparison.h"
#include "cli/scenario/findings.h"
#include "cli/scenario/pooling.h"
#include "sim/rehearsal.h"

static const char summary[] = "Runs a collective on a simulated fabric, with the library's own "
                              "planner and engine, and shows\n"
                              "its time and the busiest links. Links, latency and each message's "
                              "overhead count; the CPU time\n"
                              "to copy and sum does not. With --packets, it compares ways of "
                              "spreading RDMA traffic over paths.\n"
                              "With --jobs, it compares ways of sharing aggregators among jobs.\n";

/* Well within what nanoseconds in 64 bits can count. */
static const double SECONDS_MAX = 1e8;

static rehearsal rehearsal_of(const scenario *about)
{
    return (rehearsal){
        about->graph, about->ways, about->sites, about->size,
        about->where, about->need, about->calls, about->shaped ? bucket_bytes : NULL};
}

static int compare_policies(scenario *about)
{
    const rehearsal job = rehearsal_of(about);
    experiment *trial = &about->trial;
    fault why;

    for (int i = 0; i < trial->contender_count; i++) {
        contender *run = &trial->contenders[i];

        memcpy(trial->rules.policies, run->policies, sizeof run->policies);
        if (packets_simulate(&job, &trial->load, &trial->rules, &run->found, &why) != PLAIT_OK)
            return why.status == PLAIT_ERROR_ARGUMENT
                       ? cli_refuse(about->program, "%s", why.text)
                       : cli_fail(about->program, "with %s, %s", run->name, why.text);
    }
    return comparison_show(about);
}

static plait_status simulate(scenario *about, findings *out, fault *why)
{
    const rehearsal wanted = rehearsal_of(about);
    plait_status status =
        plan_predict(about->where, &about->need, about->method, &out->seconds, why);

    if (status == PLAIT_OK && out->seconds * about->calls > SECONDS_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "that would take years; is a rate wrong?");
    if (status == PLAIT_OK)
        status = rehearse(&wanted, &out->seconds, about->arc_seconds, why);
    if (status != PLAIT_OK)
        return status;
    for (int arc = 0; arc < 2 * about->graph->link_count; arc++)
        about->arc_seconds[arc] *= 8 / arc_rate_bps(about->graph, arc);
    return plan_bound(about->where, &about->need, &out->bound_s, why);
}

int sim_main(int argc, char **argv)
{
    findings found = {.origin = "simulated"};
    scenario about;
    fault why;
    int status = scenario_open("plait sim", summary, true, argc, argv, &about);

    if (status == CLI_PROCEED && about.roll.job_count)
        status = pooling_compare(&about);
    else if (status == CLI_PROCEED && about.trial.wanted)
        status = compare_policies(&about);
    else if (status == CLI_PROCEED)
        status = simulate(&about, &found, &why) ? cli_complain(about.program, &why)
                                                : findings_show(&about, &found);
    scenario_free(&about);
    return status;
}
