#include "cli/scenario/pooling.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/scenario/findings.h"
#include "cli/text.h"
#include "io/clock.h"
#include "sim/tenancy.h"

/* Sharded servers load a path for each pair of a job's hosts. More than these take many seconds. */
#define SHARDED_PAIRS_MAX (INT64_C(1) << 20)

typedef struct contest {
    const scenario *about;
    tenancy setting;
    job_flow *flows;
    int64_t pairs;
    int run_count;
} contest;

static plait_status place_jobs(scenario *about, bid *jobs, entitlement *tenants, int64_t *pairs,
                               fault *why)
{
    const job_roll *roll = &about->roll;
    int64_t equal = MIN(MAX(about->host_count / roll->job_count, 2), WORKERS_MAX), used = 0;

    if (roll->is_scattered)
        tenancy_shuffle(about->sites, about->host_count, (uint64_t)roll->seed);
    for (int job = 0; job < roll->job_count; job++) {
        int64_t hosts = roll->hosts.count ? roll->hosts.items[job % roll->hosts.count] : equal;

        jobs[job] = (bid){.tenant = job,
                          .worker_count = (int)hosts,
                          .hosts = about->sites + MIN(used, about->host_count)};
        tenants[job] =
            (entitlement){(double)roll->weights.items[job % roll->weights.count], SIZE_MAX};
        used += hosts;
        *pairs += hosts * hosts;
    }
    if (used > about->host_count)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "the jobs need %lld hosts, and %d can train",
                         (long long)used, about->host_count);
    return PLAIT_OK;
}

static double iteration_s(const contest *self, int job)
{
    return (double)self->about->roll.compute_ns / SECOND_NS +
           8 * (double)self->about->bytes / self->flows[job].rate_bps;
}

static void print_opening(const contest *self)
{
    const scenario *about = self->about;
    const tenancy *setting = &self->setting;

    if (!about->json) {
        printf("%d jobs on %d hosts with %d aggregators; all-reduces of %zu bytes, simulated as "
               "flows\n\n%-14s%-12s%12s%12s%12s%12s%13s\n",
               setting->job_count, about->host_count, about->graph->aggregator_count, about->bytes,
               "memory, KiB", "sharing", "fastest job", "mean", "slowest", "aggregated",
               "allocation");
        return;
    }
    printf("{" JSON_VERSION
           ", \"origin\": \"simulated\", \"hosts\": %d, \"aggregators\": %d, \"bytes\": %zu, "
           "\"compute_seconds\": %.9g,\n \"jobs\": [",
           about->host_count, about->graph->aggregator_count, about->bytes,
           (double)about->roll.compute_ns / SECOND_NS);
    for (int job = 0; job < setting->job_count; job++)
        printf("%s{\"hosts\": %d, \"weight\": %.0f}", job ? ", " : "",
               setting->jobs[job].worker_count, setting->tenants[job].weight);
    printf("],\n \"runs\": [");
}

static void print_json_run(const contest *self, int which, double took_s)
{
    printf("%s\n  {\"sharing\": \"%s\", ", self->run_count ? "," : "", scheme_name(which));
    if (which < SHARING_COUNT)
        printf("\"memory_bytes\": %zu, \"allocation_seconds\": %.6f", self->setting.memory_bytes,
               took_s);
    else
        printf("\"memory_bytes\": null, \"allocation_seconds\": null");
    printf(", \"jobs\": [");
    for (int job = 0; job < self->setting.job_count; job++)
        printf("%s\n   {\"seconds\": %.9g, \"rate_bps\": %.0f, \"aggregated_bps\": %.0f, "
               "\"strands\": %d}",
               job ? "," : "", iteration_s(self, job), self->flows[job].rate_bps,
               self->flows[job].aggregated_bps, self->flows[job].strands);
    printf("]}");
}

static void print_text_run(const contest *self, int which, double took_s)
{
    double fastest_s = iteration_s(self, 0), slowest_s = 0, sum_s = 0, aggregated = 0;
    int count = self->setting.job_count;

    for (int job = 0; job < count; job++) {
        fastest_s = MIN(fastest_s, iteration_s(self, job));
        slowest_s = MAX(slowest_s, iteration_s(self, job));
        sum_s += iteration_s(self, job);
        aggregated += self->flows[job].aggregated_bps / self->flows[job].rate_bps;
    }
    if (which == SHARING_POOL)
        printf("\n%-14.10g", (double)self->setting.memory_bytes / KIB);
    else
        printf("%-14s", "");
    printf("%-12s%12s%12s%12s", scheme_name(which), seconds_text(fastest_s),
           seconds_text(sum_s / count), seconds_text(slowest_s));
    if (which < SHARING_COUNT)
        printf("%11.0f%%%13s", 100 * aggregated / count, seconds_text(took_s));
    printf("\n");
}

static plait_status run_schemes(contest *self, int first, int end, fault *why)
{
    for (int which = first; which < end; which++, self->run_count++) {
        int64_t start_ns = clock_now_ns();
        plait_status status = tenancy_run(&self->setting, which, self->flows, why);

        if (status != PLAIT_OK)
            return status;
        (self->about->json ? print_json_run : print_text_run)(
            self, which, (double)(clock_now_ns() - start_ns) / SECOND_NS);
    }
    return PLAIT_OK;
}

static plait_status run_all(contest *self, fault *why)
{
    const figure_list *memories = &self->about->roll.memories;
    int end = self->pairs <= SHARDED_PAIRS_MAX ? SCHEME_COUNT : SCHEME_SHARDED;

    print_opening(self);

    plait_status status = run_schemes(self, SCHEME_HOSTS, end, why);
    for (int i = 0; status == PLAIT_OK && i < memories->count; i++) {
        self->setting.memory_bytes = (size_t)memories->items[i];
        status = run_schemes(self, SHARING_POOL, SHARING_COUNT, why);
    }
    if (status == PLAIT_OK && self->about->json)
        printf("]}\n");
    return status;
}

int pooling_compare(scenario *about)
{
    int count = about->roll.job_count, status = EXIT_SUCCESS;
    bid *jobs = calloc((size_t)count, sizeof *jobs);
    entitlement *tenants = calloc((size_t)count, sizeof *tenants);
    contest all = {
        .about = about,
        .setting = {about->graph, about->ways, jobs, tenants, count, 0, about->roll.intake_bps},
        .flows = calloc((size_t)count, sizeof(job_flow))};
    fault why;

    if (!jobs || !tenants || !all.flows)
        status = cli_fail(about->program, "out of memory");
    else if (place_jobs(about, jobs, tenants, &all.pairs, &why))
        status = cli_refuse(about->program, "%s", why.text);
    else if (tenancy_equip(about->graph, &why) || run_all(&all, &why))
        status = cli_fail(about->program, "%s", why.text);
    free(jobs);
    free(tenants);
    free(all.flows);
    return cli_finish(about->program, status);
}
