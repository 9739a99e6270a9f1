#include "plan/ground.h"

#include "fabric/file.h"
#include "support/seed.h"

void ground_take(const char *text, fabric *graph, ground *out)
{
    *out = (ground){.text = text, .graph = graph};
    out->sites = test_calloc((size_t)graph->host_count + FIXTURE_RANKS_MAX, sizeof(int));
    for (int host = 0; host < graph->host_count; host++)
        out->sites[host] = host;
}

void ground_load(const char *text, ground *out)
{
    fabric *graph = NULL;
    fault why;

    assert_ok(fabric_load(text, &graph, &why), why);
    ground_take(text, graph, out);
}

void ground_fail(ground *self, const char *link)
{
    fabric *whole = self->graph;
    bool *failed = test_calloc((size_t)whole->link_count, sizeof *failed);
    int index = 0;
    fault why;

    assert_ok(fabric_parse_link(whole, link, &index, &why), why);
    failed[index] = true;
    assert_ok(fabric_without(whole, failed, NULL, NULL, &self->graph, &why), why);
    fabric_free(whole);
    test_free(failed);
}

void ground_shuffle(ground *self, uint64_t *seed)
{
    for (int i = 0; i < self->graph->host_count; i++) {
        int other = (int)seed_below(seed, (uint64_t)i + 1);

        self->sites[i] = self->sites[other];
        self->sites[other] = i;
    }
}

void ground_place(ground *self, int size)
{
    fault why;

    self->size = size;
    assert_ok(routes_create(self->graph, &self->ways, &why), why);
    assert_ok(
        placement_create_on(self->graph, self->ways, self->sites, size, false, &self->where, &why),
        why);
}

void ground_free(ground *self)
{
    placement_free(self->where);
    routes_free(self->ways);
    fabric_free(self->graph);
    test_free(self->sites);
}

void ground_verify(const ground *self, plan_key key, uint64_t in_place_mask)
{
    group_plan plans;
    fault why;

    group_plan_start(&plans, key.kind, self->size, key.root, in_place_mask);
    group_plan_build(&plans, self->where, key.method);
    if (verify_claim(&plans.said, &why) != PLAIT_OK)
        fail_msg("%s %s with %d ranks on %s: %s", algorithm_name(key.method),
                 collective_name(key.kind), self->size, self->text, why.text);
    for (int rank = 0; rank < self->size; rank++) {
        const schedule *plan = plans.schedules[rank];

        for (const step *each = plan->steps; each < plan->steps + plan->step_count; each++) {
            int from = self->sites[rank], to = self->sites[each->peer];

            if (each->type == STEP_SEND && from != to)
                assert_true(each->way < routes_count(self->ways, from, to));
        }
    }
    group_plan_free(&plans);
}

outlook ground_outlook(const ground *self, demand need)
{
    outlook found = {ALGORITHM_ANY, 0, 0};
    fault why;

    assert_ok(plan_choose(self->where, &need, &found.method, &why), why);
    assert_ok(plan_predict(self->where, &need, found.method, &found.seconds, &why), why);
    assert_ok(plan_bound(self->where, &need, &found.bound_s, &why), why);
    return found;
}
