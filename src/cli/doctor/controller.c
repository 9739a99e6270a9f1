/* Whether the pool's controller answers, and takes the key. */
#include "cli/doctor/inspect.h"
#include "cli/pool/visit.h"
#include "io/switchboard.h"

static void opened(cord *line)
{
    OWNER_OF(line, visit, line)->is_over = true;
}

void inspect_pool(const settings *options, int rank, dossier *into)
{
    static const cord_rules rules = {.opened = opened, .broken = visit_broken};
    visit call = {0};
    endpoint at;

    if (options->reproducible || *options->algorithm)
        dossier_complain(into, rank, CHECK_POOL,
                         "a job does not use the pool while %s is set; unset that, or PLAIT_POOL",
                         options->reproducible ? "PLAIT_REPRODUCIBLE" : "PLAIT_ALGORITHM");

    plait_status status = endpoint_resolve(options->pool, &at, &call.why);

    if (!status)
        status = visit_pay(&call, &rules, &at, CORD_FOR_JOB, options, rank);
    if (status == PLAIT_ERROR_ARGUMENT)
        dossier_complain(into, rank, CHECK_SETTING, "PLAIT_POOL stops a job from starting: %s",
                         call.why.text);
    else if (status == PLAIT_ERROR_MISMATCH)
        dossier_complain(into, rank, CHECK_POOL,
                         "the controller at %s turns a job away: %s; set PLAIT_POOL_KEY to your "
                         "tenant's key, and use the controller's version of plait",
                         options->pool, call.why.text);
    else if (status)
        dossier_complain(into, rank, CHECK_POOL,
                         "the controller at %s cannot be reached: %s; check that \"plait pool\" "
                         "runs there, and that firewalls admit its port",
                         options->pool, call.why.text);
}
