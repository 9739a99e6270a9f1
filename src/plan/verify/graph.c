/* Matches sends with receives, and answers what comes before what.
 *
 * A receive waits for nothing, so a send that has started will arrive and end. Schedules therefore
 * deadlock exactly if the graph has a cycle, even if a send ends only on arrival. */
#include <stdlib.h>

#include "plan/span.h"
#include "plan/verify/proof.h"

static node *follower(node *of, uint32_t k)
{
    return of - of->index + of->does->followers[k];
}

static bool make_nodes(graph *self)
{
    const claim *said = self->said;
    size_t room = 1;

    for (int rank = 0; rank < said->size; rank++)
        room += said->schedules[rank]->step_count;
    self->nodes = calloc(room, sizeof(node));
    self->first = calloc((size_t)said->size + 1, sizeof(node *));
    self->order = calloc(room, sizeof(node *));
    self->queue = calloc(room, sizeof(node *));
    if (!self->nodes || !self->first || !self->order || !self->queue)
        return false;

    self->node_count = 0;
    self->first[0] = self->nodes;
    for (int rank = 0; rank < said->size; rank++) {
        const schedule *plan = said->schedules[rank];

        for (uint32_t i = 0; i < plan->step_count; i++)
            self->nodes[self->node_count++] = (node){.does = &plan->steps[i],
                                                     .rank = rank,
                                                     .index = i,
                                                     .waits = plan->steps[i].wait_count,
                                                     .turn = SIZE_MAX};
        self->first[rank + 1] = self->nodes + self->node_count;
    }
    return true;
}

static int compare_peer(const void *peer, const void *flow)
{
    return *(const int *)peer - ((const inflow *)flow)->peer;
}

static node *receive_for(const graph *self, const node *send)
{
    const schedule *plan = self->said->schedules[send->does->peer];
    const inflow *flow =
        plan->inflow_count
            ? bsearch(&send->rank, plan->inflows, plan->inflow_count, sizeof *flow, compare_peer)
            : NULL;

    if (!flow || send->does->ordinal >= flow->count)
        return NULL;
    return self->first[send->does->peer] + flow->steps[send->does->ordinal];
}

static plait_status match_send(const graph *self, node *send, fault *why)
{
    node *receive = receive_for(self, send);

    if (!receive || receive->partner)
        return refute_step(why, send->rank, send->index, "no receive of rank %d meets this send",
                           send->does->peer);
    if (!span_equals(send->does->part, receive->does->part))
        return refute_step(why, send->rank, send->index,
                           "its span differs from that of its receive, step %u of rank %d",
                           receive->index, receive->rank);
    send->partner = receive;
    receive->partner = send;
    return PLAIT_OK;
}

static plait_status match_messages(const graph *self, fault *why)
{
    for (size_t i = 0; i < self->node_count; i++) {
        node *one = &self->nodes[i];

        if (one->does->type == STEP_SEND && match_send(self, one, why) != PLAIT_OK)
            return why->status;
    }
    for (size_t i = 0; i < self->node_count; i++) {
        const node *one = &self->nodes[i];

        if (one->does->type == STEP_RECEIVE && !one->partner)
            return refute_step(why, one->rank, one->index, "no send of rank %d meets this receive",
                               one->does->peer);
    }
    return PLAIT_OK;
}

static void take_turn(graph *self, node *ready, size_t *taken)
{
    ready->turn = *taken;
    self->order[(*taken)++] = ready;
    if (ready->does->type == STEP_SEND)
        take_turn(self, ready->partner, taken);
}

static plait_status find_order(graph *self, fault *why)
{
    size_t taken = 0;

    for (size_t i = 0; i < self->node_count; i++)
        if (self->nodes[i].does->type != STEP_RECEIVE && self->nodes[i].waits == 0)
            take_turn(self, &self->nodes[i], &taken);
    for (size_t turn = 0; turn < taken; turn++) {
        node *ended = self->order[turn];

        for (uint32_t k = 0; k < ended->does->follower_count; k++)
            if (--follower(ended, k)->waits == 0)
                take_turn(self, follower(ended, k), &taken);
    }
    for (size_t i = 0; i < self->node_count; i++)
        if (self->nodes[i].turn == SIZE_MAX)
            return refute_step(why, self->nodes[i].rank, self->nodes[i].index,
                               "a deadlock keeps it from ever running");
    return PLAIT_OK;
}

plait_status graph_build(graph *self, const claim *said, fault *why)
{
    *self = (graph){.said = said};
    if (!make_nodes(self))
        return fault_no_memory(why);
    return match_messages(self, why) == PLAIT_OK ? find_order(self, why) : why->status;
}

void graph_free(graph *self)
{
    free(self->queue);
    free(self->order);
    free(self->first);
    free(self->nodes);
}

/* A breadth-first search. The queue holds all that it has found. */
typedef struct search {
    graph *over;
    size_t id;
    size_t last_turn; /* edges lead to later turns, so nothing past the goal can matter */
    size_t found, expanded;
} search;

static search search_start(graph *over, size_t last_turn)
{
    return (search){.over = over, .id = ++over->search_count, .last_turn = last_turn};
}

static void search_add(search *self, node *one)
{
    if (one->search == self->id || one->turn > self->last_turn)
        return;
    one->search = self->id;
    self->over->queue[self->found++] = one;
}

/* False once there is no more to find. */
static bool search_expand(search *self)
{
    if (self->expanded == self->found)
        return false;

    node *one = self->over->queue[self->expanded++];

    if (one->does->type == STEP_SEND)
        search_add(self, one->partner);
    for (uint32_t k = 0; k < one->does->follower_count; k++)
        search_add(self, follower(one, k));
    return true;
}

bool graph_leads(graph *self, node *from, const node *to)
{
    search walk = search_start(self, to->turn);

    search_add(&walk, from);
    while (to->search != walk.id)
        if (!search_expand(&walk))
            return false;
    return true;
}

static bool search_found_rank(const search *self, int rank)
{
    for (const node *one = self->over->first[rank]; one < self->over->first[rank + 1]; one++)
        if (one->search == self->id)
            return true;
    return false;
}

plait_status graph_check_barrier(graph *self, fault *why)
{
    for (int late = 0; late < self->said->size; late++) {
        search walk = search_start(self, SIZE_MAX);

        for (node *one = self->first[late]; one < self->first[late + 1]; one++)
            search_add(&walk, one);
        while (search_expand(&walk))
            continue;
        for (int rank = 0; rank < self->said->size; rank++)
            if (rank != late && !search_found_rank(&walk, rank))
                return refute(why, "rank %d: it can leave the barrier before rank %d enters", rank,
                              late);
    }
    return PLAIT_OK;
}
