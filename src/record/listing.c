/* The recorder's figures, by their names. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "record/state.h"

static void list_links(recorder *self, figure_list *out)
{
    ports *nics = &self->nics;
    char prefix[32];

    ports_count(nics);
    for (const port *it = nics->all; it < nics->all + nics->count; it++) {
        snprintf(prefix, sizeof prefix, "link/%s/", it->name);
        if (!figures_want(out, prefix, port_is_unused(it)))
            continue;
        figures_add(out, prefix, "sent_bytes", it->bytes.sent);
        figures_add(out, prefix, "received_bytes", it->bytes.received);
        figures_add(out, prefix, "relayed_bytes", it->bytes.relayed);
        figures_add(out, prefix, "pool_sent_bytes", it->bytes.pooled);
        figures_add(out, prefix, "rate_bps", port_rate_bps(it));
        figures_add(out, prefix, "fabric_bps", port_fabric_bps(nics, it));
        figures_add(out, prefix, "failovers", it->failover_count);
    }
}

static void list_total(const call_total *it, const char *prefix, figure_list *out)
{
    if (!figures_want(out, prefix, !it->calls && !it->failures))
        return;
    figures_add(out, prefix, "calls", it->calls);
    figures_add(out, prefix, "failures", it->failures);
    figures_add(out, prefix, "bytes", it->bytes);
    figures_add(out, prefix, "time_ns", it->time_ns);
    figures_add(out, prefix, "planned_ns", it->planned_ns);
    figures_add(out, prefix, "shortest_ns", it->shortest_ns);
    figures_add(out, prefix, "longest_ns", it->longest_ns);
}

static void list_calls(const recorder *self, int kind, figure_list *out)
{
    call_total all = {0};
    char prefix[48];

    for (int i = 0; i < SIZE_CLASSES; i++)
        call_total_add(&all, &self->totals[kind][i]);
    snprintf(prefix, sizeof prefix, "call/%s/", call_kind_name(kind));
    if (!figures_want(out, prefix, !all.calls && !all.failures))
        return;
    list_total(&all, prefix, out);
    for (int i = 0; i < SIZE_CLASSES; i++) {
        snprintf(prefix, sizeof prefix, "call/%s/%" PRIu64 "/", call_kind_name(kind),
                 size_class_bytes(i));
        list_total(&self->totals[kind][i], prefix, out);
    }
}

void recorder_name_stragglers(recorder *self)
{
    lateness_name_stragglers(lateness_totals(self->late), job_size(self->with.members),
                             MAX(self->last_call_ns - self->first_call_ns, 0), self->stragglers);
}

static void list_rank(const recorder *self, int rank, figure_list *out)
{
    const late_total *it = &lateness_totals(self->late)[rank];
    char prefix[32];

    snprintf(prefix, sizeof prefix, "rank/%d/", rank);
    if (!figures_want(out, prefix, !it->ns))
        return;
    figures_add(out, prefix, "late_calls", it->calls);
    figures_add(out, prefix, "late_ns", it->ns);
    figures_add(out, prefix, "is_straggler", self->stragglers[rank]);
}

/* A program may ask for each of thousands of ranks in turn, so the others' names are not made. */
static void list_ranks(recorder *self, figure_list *out)
{
    static const char prefix[] = "rank/";
    int size = job_size(self->with.members);
    long asked = out->wanted && figures_want(out, prefix, false)
                     ? strtol(out->wanted + strlen(prefix), NULL, 10)
                     : -1;
    uint64_t straggler_count = 0;

    recorder_name_stragglers(self);
    for (int rank = 0; rank < size; rank++) {
        straggler_count += self->stragglers[rank];
        if (!out->wanted || rank == asked)
            list_rank(self, rank, out);
    }
    figures_add(out, "", "stragglers", straggler_count);
}

void recorder_list(recorder *self, figure_list *out)
{
    list_links(self, out);
    for (int kind = 0; kind < CALL_KINDS; kind++)
        list_calls(self, kind, out);
    list_ranks(self, out);
}
