#include "packets/bed.h"

#include "fabric/file.h"

bed *bed_open(const char *text, int ranks_per_host)
{
    bed *self = test_calloc(1, sizeof *self);
    rehearsal *job = &self->job;
    fault why;

    if (strchr(text, '\n'))
        assert_ok(fabric_parse("bed", text, strlen(text), &self->graph, &why), why);
    else
        assert_ok(fabric_load(text, &self->graph, &why), why);
    for (int i = 0; i < self->graph->link_count; i++)
        self->graph->links[i].latency_ns = LINK_NS;
    *job = (rehearsal){.graph = self->graph,
                       .sites = self->sites,
                       .size = self->graph->host_count * ranks_per_host,
                       .need.wanted = ALGORITHM_ANY,
                       .calls = 1};
    assert_in_range(job->size, 2, BED_RANKS_MAX);
    for (int rank = 0; rank < job->size; rank++)
        self->sites[rank] = rank / ranks_per_host;
    assert_ok(routes_create(self->graph, &job->ways, &why), why);
    assert_ok(placement_create_on(self->graph, job->ways, self->sites, job->size, false,
                                  &job->where, &why),
              why);
    self->rules = packet_rules_default();
    self->rules.packets_max = 1000000;
    return self;
}

void bed_close(bed *self)
{
    placement_free(self->job.where);
    routes_free(self->job.ways);
    fabric_free(self->graph);
    test_free(self);
}

void bed_use(bed *self, policy chosen)
{
    self->rules.policies[PRIORITY_LATENCY] = self->rules.policies[PRIORITY_BULK] = chosen;
}

plait_status bed_try(bed *self, const int (*pairs)[2], int count, size_t bytes, packet_report *out,
                     fault *why)
{
    net *over = NULL;

    assert_ok(net_create(&self->job, &self->rules, &over, why), *why);
    for (int i = 0; i < 2 * count; i++) {
        const int *pair = pairs[i % count];

        (i < count ? net_connect : net_send)(
            over, &(message){pair[0], pair[1], WAY_OF_RANK, PRIORITY_BULK, .bytes = bytes});
    }

    plait_status status = net_finish(over, why);
    net_report(over, out);
    net_free(over);
    return status;
}

tally bed_send(bed *self, const int (*pairs)[2], int count, size_t bytes)
{
    packet_report found;
    fault why;

    assert_ok(bed_try(self, pairs, count, bytes, &found, &why), why);

    tally bulk = found.classes[PRIORITY_BULK];
    assert_int_equal(bulk.messages, count);
    /* Throughput counts what receivers have passed on, and not what was posted. */
    assert_near(bulk.throughput_bps * (double)found.end_ns / 8e9, (size_t)count * bytes, 0.5);
    return bulk;
}

packet_report bed_run(bed *self, const workload *load)
{
    packet_report found;
    fault why;

    assert_ok(packets_simulate(&self->job, load, &self->rules, &found, &why), why);
    return found;
}
