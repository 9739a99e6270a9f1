/* plait plan: what the planner would choose on a fabric, and why. */
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/scenario/findings.h"

static const char summary[] =
    "Shows the algorithm that plait would choose for a collective on a fabric, its predicted "
    "time,\n"
    "the bound that no plan can beat, the links that limit it, and the other algorithms' times.\n";

static plait_status predict(scenario *about, findings *out, double *others, fault *why)
{
    const demand *need = &about->need;
    plan_key key = {.kind = need->kind, .method = about->method};
    plait_status status = plan_weigh(about->where, need, others, why);
    profile ignored;

    for (algorithm method = 0; status == PLAIT_OK && method < ALGORITHM_COUNT; method++) {
        if (method == about->method || algorithm_is_baseline(method))
            status = plan_predict(about->where, need, method, &others[method], why);
    }
    if (status == PLAIT_OK)
        status = plan_describe(about->where, key, &ignored, about->arc_seconds, why);
    if (status != PLAIT_OK)
        return status;
    for (int arc = 0; arc < 2 * about->graph->link_count; arc++)
        about->arc_seconds[arc] *= (double)need->block_bytes;
    *out = (findings){"predicted", others[about->method], 0, others};
    return plan_bound(about->where, need, &out->bound_s, why);
}

int plan_main(int argc, char **argv)
{
    double others[ALGORITHM_COUNT];
    scenario about;
    findings found;
    fault why;
    int status = scenario_open("plait plan", summary, false, argc, argv, &about);

    if (status == CLI_PROCEED)
        status = predict(&about, &found, others, &why) ? cli_complain(about.program, &why)
                                                       : findings_show(&about, &found);
    scenario_free(&about);
    return status;
}
