/* The controller's figures in Prometheus's text format. Teams come and go, so no label names one.
 */
#include "pool/metrics.h"
#include "pool/controller/state.h"

#define PREFIX "plait_pool_"

typedef struct metric {
    const char *name, *help;
} metric;

static const metric tenant_metrics[] = {
    {"tenant_weight", "The tenant's weight."},
    {"tenant_quota_bytes", "The most slot memory that the tenant may have."},
    {"tenant_booked_bytes", "Slot memory that is booked for the tenant."},
    {"tenant_teams", "The tenant's teams, idle ones too."},
    {"tenant_connections", "The tenant's connections to the controller."},
    {"tenant_summed_bytes_total", "Bytes of sums that aggregators have made for the tenant."},
    {"tenant_leases_total", "Leases that the tenant's teams were offered."},
    {"tenant_recalls_total", "Leases that were recalled to move memory."},
    {"tenant_leases_ended_total", "Leases that ended without a recall, at a job's end too."},
    {"tenant_refusals_total", "The tenant's connections that were refused or broke a rule."},
};

static const metric site_metrics[] = {
    {"aggregator_enrolled", "Whether the aggregator is enrolled."},
    {"aggregator_memory_bytes", "The aggregator's slot memory."},
    {"aggregator_booked_bytes", "What is booked of it."},
    {"aggregator_summed_bytes_total", "Bytes of sums that the aggregator has reported."},
};

static const metric own_metrics[] = {
    {"connections", "Connections that have proved a key."},
    {"allocations_total", "Runs of the allocator."},
    {"allocation_seconds_total", "The time that they took."},
};

static double tenant_value(const account *of, size_t index)
{
    const entitlement *share = &of->terms->share;
    const double values[] = {
        share->weight,
        share->quota_bytes == SIZE_MAX ? -1 : (double)share->quota_bytes,
        (double)of->booked_bytes,
        of->team_count,
        of->cord_count,
        (double)of->summed_bytes,
        (double)of->offer_count,
        (double)of->recall_count,
        (double)of->break_count,
        (double)of->refusal_count,
    };

    _Static_assert(COUNT_OF(values) == COUNT_OF(tenant_metrics), "a value for each metric");
    return values[index];
}

static double site_value(const site *of, size_t index)
{
    const double values[] = {of->keeper != NULL, (double)of->has.memory_bytes,
                             of->keeper ? (double)of->booked.bytes : 0, (double)of->summed_bytes};

    _Static_assert(COUNT_OF(values) == COUNT_OF(site_metrics), "a value for each metric");
    return values[index];
}

static double own_value(const controller *self, size_t index)
{
    int cord_count = 0;

    for (const account *each = self->accounts; each <= self->staff; each++)
        cord_count += each->cord_count;

    const double values[] = {cord_count, (double)self->allocation_count,
                             (double)self->allocation_ns / (double)SECOND_NS};
    _Static_assert(COUNT_OF(values) == COUNT_OF(own_metrics), "a value for each metric");
    return values[index];
}

/* A negative value stands for none. */
static void write_sample(const metric *it, const char *label, const char *name, double value,
                         FILE *out)
{
    if (value >= 0)
        fprintf(out, PREFIX "%s{%s=\"%s\"} %.16g\n", it->name, label, name, value);
}

void controller_write_metrics(const controller *self, FILE *out)
{
    const site *sites_end = self->sites + self->setup.graph->aggregator_count;

    for (size_t i = 0; i < COUNT_OF(tenant_metrics); i++) {
        metric_announce(out, PREFIX, tenant_metrics[i].name, tenant_metrics[i].help);
        for (const account *each = self->accounts; each < self->staff; each++)
            write_sample(&tenant_metrics[i], "tenant", each->terms->name, tenant_value(each, i),
                         out);
    }
    for (size_t i = 0; i < COUNT_OF(site_metrics); i++) {
        metric_announce(out, PREFIX, site_metrics[i].name, site_metrics[i].help);
        for (const site *each = self->sites; each < sites_end; each++)
            write_sample(&site_metrics[i], "aggregator", site_name(self, each), site_value(each, i),
                         out);
    }
    for (size_t i = 0; i < COUNT_OF(own_metrics); i++) {
        metric_announce(out, PREFIX, own_metrics[i].name, own_metrics[i].help);
        fprintf(out, PREFIX "%s %.16g\n", own_metrics[i].name, own_value(self, i));
    }
}
