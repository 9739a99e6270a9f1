#include "cli/scenario/scenario.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/units.h"
#include "cli/cli.h"
#include "fabric/file.h"

static plait_status leave_out(scenario *self, const char **failures, fault *why)
{
    fabric *whole = self->graph;
    bool *links = calloc((size_t)whole->link_count + whole->host_count + whole->switch_count, 1);
    plait_status status = PLAIT_OK;

    if (!links)
        return fault_no_memory(why);

    bool *hosts = links + whole->link_count, *switches = hosts + whole->host_count;
    for (int found = 0; *failures && status == PLAIT_OK; failures++) {
        if ((found = fabric_find_host(whole, *failures)) != FABRIC_NONE)
            hosts[found] = true;
        else if ((found = fabric_find_switch(whole, *failures)) != FABRIC_NONE)
            switches[found] = true;
        else if ((status = fabric_parse_link(whole, *failures, &found, why)) == PLAIT_OK)
            links[found] = true;
    }
    if (status == PLAIT_OK)
        status = fabric_without(whole, links, hosts, switches, &self->graph, why);
    if (status == PLAIT_OK)
        fabric_free(whole);
    else
        fault_write(why, status, "--fail: %s", why->text);
    free(links);
    return status;
}

static plait_status seat_ranks(scenario *self, fault *why)
{
    int64_t most = (int64_t)self->graph->host_count * self->ranks_per_host;

    if (most > RANKS_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "that makes %lld ranks, and a job has at most %d", (long long)most,
                         RANKS_MAX);
    self->sites = calloc((size_t)most, sizeof *self->sites);
    self->arc_seconds = calloc(2 * (size_t)self->graph->link_count + 1, sizeof(double));
    if (!self->sites || !self->arc_seconds)
        return fault_no_memory(why);
    for (int host = 0; host < self->graph->host_count; host++) {
        for (int i = 0; i < self->ranks_per_host && fabric_host_trains(self->graph, host); i++)
            self->sites[self->size++] = host;
    }
    self->host_count = self->size / self->ranks_per_host;
    if (self->host_count < 2)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "it takes two hosts to use a network");
    for (int i = 0; self->trial.latency_ns >= 0 && i < self->graph->link_count; i++)
        self->graph->links[i].latency_ns = self->trial.latency_ns;
    return routes_create(self->graph, &self->ways, why);
}

static plait_status place_call(scenario *self, fault *why)
{
    size_t blocks = self->need.kind >= COLLECTIVE_ALLGATHER ? (size_t)self->size : 1;
    size_t elements = self->need.kind == COLLECTIVE_BARRIER ? 0 : self->bytes / sizeof(float);
    self->need.block_bytes = elements / blocks * sizeof(float);
    self->bytes = self->need.block_bytes * blocks;
    return placement_create_on(self->graph, self->ways, self->sites, self->size, false,
                               &self->where, why);
}

static plait_status choose(scenario *self, fault *why)
{
    algorithm wanted = self->need.wanted;
    plait_status status = plan_choose(self->where, &self->need, &self->method, why);

    if (status != PLAIT_OK || wanted == ALGORITHM_ANY || self->method == wanted)
        return status;
    if (!algorithm_meets(wanted, &self->need))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "the %s algorithm has no plan for %s",
                         algorithm_name(wanted), collective_name(self->need.kind));

    const char *lack = algorithm_misfit(wanted, self->where);
    return fault_set(why, PLAIT_ERROR_ARGUMENT, "the %s algorithm needs %s", algorithm_name(wanted),
                     lack ? lack : "fewer hosts");
}

int scenario_open(const char *program, const char *summary, bool simulated, int argc, char **argv,
                  scenario *out)
{
    const char **failures = calloc((size_t)argc + 1, sizeof *failures);
    fault why;

    *out = (scenario){.program = program,
                      .bytes = 16 * MIB,
                      .ranks_per_host = 1,
                      .simulated = simulated,
                      .calls = 1,
                      .need.wanted = ALGORITHM_ANY};
    experiment_init(&out->trial);
    roll_init(&out->roll);
    if (!failures)
        return cli_fail(program, "out of memory");

    int status = scenario_read_arguments(summary, argc, argv, failures, out);
    if (status == CLI_PROCEED &&
        (fabric_load(out->fabric_text, &out->graph, &why) ||
         (*failures && leave_out(out, failures, &why)) || seat_ranks(out, &why) ||
         (scenario_runs_collective(out) && (place_call(out, &why) || choose(out, &why)))))
        status = cli_complain(program, &why);
    free(failures);
    return status;
}

void scenario_free(scenario *self)
{
    placement_free(self->where);
    routes_free(self->ways);
    fabric_free(self->graph);
    free(self->arc_seconds);
    free(self->sites);
}
