/* plait sim: one collective on a fabric, in virtual time. */
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/lab/bucket.h"
#include "cli/scenario/findings.h"
#include "sim/rehearsal.h"

static const char summary[] = "Runs a collective on a simulated fabric, with the library's own "
                              "planner and engine, and shows\n"
                              "its time and the busiest links. Links, latency and each message's "
                              "overhead count; the CPU time\n"
                              "to copy and sum does not.\n";

/* Well within what nanoseconds in 64 bits can count. */
static const double SECONDS_MAX = 1e8;

static plait_status simulate(scenario *about, findings *out, fault *why)
{
    const rehearsal wanted = {
        about->graph, about->ways, about->sites, about->size,
        about->where, about->need, about->calls, about->shaped ? bucket_bytes : NULL};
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

    if (status == CLI_PROCEED)
        status = simulate(&about, &found, &why) ? cli_fail(about.program, "%s", why.text)
                                                : findings_show(&about, &found);
    scenario_free(&about);
    return status;
}
