#include "samples.h"

#include "support/seed.h"

fabric *sample(const char *text)
{
    fabric *graph = NULL;
    fault why;

    if (strchr(text, '\n'))
        assert_ok(fabric_parse("sample", text, strlen(text), &graph, &why), why);
    else
        assert_ok(fabric_load(text, &graph, &why), why);
    return graph;
}

char *sample_written(const fabric *graph)
{
    char *text = NULL;
    size_t size = 0;
    FILE *to = open_memstream(&text, &size);

    assert_non_null(to);
    fabric_write(graph, to);
    assert_int_equal(fclose(to), 0);
    return text;
}

int *sample_order(int count, uint64_t *seed)
{
    int *order = calloc((size_t)count + 1, sizeof *order);

    for (int i = 0; i < count; i++) {
        int other = (int)seed_below(seed, (uint64_t)i + 1);

        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

fabric *sample_shuffled(fabric *graph, uint64_t seed)
{
    int *hosts = sample_order(graph->host_count, &seed);
    int *links = sample_order(graph->link_count, &seed);
    int *new_nics = calloc((size_t)graph->nic_count, sizeof *new_nics);
    fabric *copy = NULL;
    fault why;

    assert_ok(fabric_create(&copy, &why), why);
    for (int i = 0; i < graph->host_count; i++) {
        const fabric_host *host = &graph->hosts[hosts[i]];
        int *nics = sample_order(host->nic_count, &seed);

        assert_ok(fabric_add_host(copy, host->name, &why), why);
        for (int j = 0; j < host->nic_count; j++) {
            new_nics[host->first_nic + nics[j]] = copy->nic_count;
            assert_ok(fabric_add_nic(copy, graph->nics[host->first_nic + nics[j]].name, "", &why),
                      why);
        }
        free(nics);
    }
    for (int hub = 0; hub < graph->switch_count; hub++)
        assert_ok(fabric_add_switch(copy, graph->switches[hub].name, &why), why);
    for (int i = 0; i < graph->link_count; i++) {
        fabric_link link = graph->links[links[i]];
        int first = (int)seed_below(&seed, 2);

        for (int j = 0; j < 2; j++) {
            link.ends[j] = graph->links[links[i]].ends[j ^ first];
            if (link.ends[j].nic != FABRIC_NONE)
                link.ends[j].nic = new_nics[link.ends[j].nic];
        }
        assert_ok(fabric_add_link(copy, link, &why), why);
    }
    assert_ok(fabric_finish(copy, &why), why);
    free(new_nics);
    free(links);
    free(hosts);
    fabric_free(graph);
    return copy;
}
