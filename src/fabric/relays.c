/* Ways through relays.
 *
 * The first is a widest one. Each next one avoids the links of those before it. If it cannot, every
 * way in turn is taken out and laid again, since an early one may needlessly block the others. It
 * stays only if the ways together then carry more. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/units.h"
#include "fabric/corridor.h"
#include "fabric/table.h"

typedef struct answer {
    int low, high, count, hop_count;
    quality qualities[RELAYED_WAYS_MAX];
    hop hops[]; /* way after way */
} answer;

struct relays {
    corridor *between;
    uint8_t *uses; /* by link, as the next; both are all zeros between calls */
    double *loads_bps;
    answer *best, *trial;
    answer **kept;
    int kept_count;
    table by_pair;
};

static size_t answer_bytes(int ways, int hop_count)
{
    return sizeof(answer) + (size_t)ways * (size_t)hop_count * sizeof(hop);
}

relays *relays_create(const fabric *graph)
{
    size_t links = (size_t)graph->link_count + 1;
    relays *self = malloc(sizeof *self);

    if (!self)
        return NULL;
    *self = (relays){
        .between = corridor_create(graph),
        .uses = calloc(links, sizeof(uint8_t)),
        .loads_bps = calloc(links, sizeof(double)),
        .best = malloc(answer_bytes(RELAYED_WAYS_MAX, graph->host_count)),
        .trial = malloc(answer_bytes(RELAYED_WAYS_MAX, graph->host_count)),
    };
    if (self->between && self->uses && self->loads_bps && self->best && self->trial)
        return self;
    relays_free(self);
    return NULL;
}

void relays_free(relays *self)
{
    if (!self)
        return;
    for (int i = 0; i < self->kept_count; i++)
        free(self->kept[i]);
    free(self->kept);
    table_clear(&self->by_pair);
    free(self->trial);
    free(self->best);
    free(self->loads_bps);
    free(self->uses);
    corridor_free(self->between);
    free(self);
}

static hop *hops_of(answer *self, int index)
{
    return self->hops + (size_t)index * (size_t)self->hop_count;
}

static way way_of(answer *self, int index)
{
    quality got = self->qualities[index];

    return (way){hops_of(self, index), self->hop_count, got.rate_bps, got.latency_ns};
}

/* The links at a way's NICs are numbered two to a hop. A cable's second is FABRIC_NONE. */
static int link_at(const fabric *graph, const hop *hops, int number)
{
    int first = graph->nics[hops[number / 2].from].link;
    int second = graph->nics[hops[number / 2].to].link;

    return number % 2 == 0 ? first : second == first ? FABRIC_NONE : second;
}

static void count_uses(routes *all, answer *it, int index, int change)
{
    for (int i = 0; i < 2 * it->hop_count; i++) {
        int link = link_at(all->graph, hops_of(it, index), i);

        if (link != FABRIC_NONE)
            all->relays->uses[link] += change;
    }
}

/* Gives how often it meets the other ways on a link. */
static int lay_way(routes *all, answer *it, int index, double least_bps)
{
    hop *hops = hops_of(it, index);
    int shared = corridor_cross(all->relays->between, all, all->relays->uses, least_bps, hops);
    quality total = {RATE_MAX_BPS, 0};

    for (int i = 0; i < it->hop_count; i++) {
        quality got = hop_quality(all, hops[i]);

        total = (quality){MIN(total.rate_bps, got.rate_bps), total.latency_ns + got.latency_ns};
    }
    it->qualities[index] = total;
    count_uses(all, it, index, 1);
    return shared;
}

/* What the ways carry if each in turn takes all that is left. */
static double total_rate_bps(routes *all, answer *it)
{
    const fabric *graph = all->graph;
    double *loads_bps = all->relays->loads_bps, total_bps = 0;

    for (int index = 0; index < it->count; index++) {
        double rate_bps = it->qualities[index].rate_bps;

        for (int i = 0, link; i < 2 * it->hop_count; i++)
            if ((link = link_at(graph, hops_of(it, index), i)) != FABRIC_NONE)
                rate_bps = MIN(rate_bps, graph->links[link].rate_bps - loads_bps[link]);
        for (int i = 0, link; i < 2 * it->hop_count; i++)
            if ((link = link_at(graph, hops_of(it, index), i)) != FABRIC_NONE)
                loads_bps[link] += rate_bps;
        total_bps += rate_bps;
    }
    for (int i = 0, link; i < 2 * it->hop_count * it->count; i++)
        if ((link = link_at(graph, it->hops, i)) != FABRIC_NONE)
            loads_bps[link] = 0;
    return total_bps;
}

/* Behind a narrow trunk, the same way twice would seem to carry more. */
static bool has_twins(answer *it)
{
    for (int a = 0; a < it->count; a++)
        for (int b = 0; b < a; b++)
            if (!memcmp(hops_of(it, a), hops_of(it, b), (size_t)it->hop_count * sizeof(hop)))
                return true;
    return false;
}

static void add_way(routes *all, answer *it)
{
    int added = it->count++;

    if (!lay_way(all, it, added, 0))
        return;
    for (int index = 0; index <= added; index++) {
        count_uses(all, it, index, -1);
        lay_way(all, it, index, index ? 0 : it->qualities[0].rate_bps);
    }
}

/* The answer has no ways if the obstacles leave none. */
static answer *work_out(routes *all, int low, int high, const obstacles *avoided, int most)
{
    relays *self = all->relays;
    answer *trial = self->trial;
    double best_bps = 0;

    *trial = (answer){.low = low,
                      .high = high,
                      .hop_count = corridor_open(self->between, all, low, high, avoided)};
    *self->best = *trial;
    while (trial->hop_count && trial->count < most) {
        add_way(all, trial);

        double total_bps = total_rate_bps(all, trial);
        if (total_bps <= best_bps || has_twins(trial))
            break;
        best_bps = total_bps;
        memcpy(self->best, trial, answer_bytes(trial->count, trial->hop_count));
    }
    for (int index = 0; index < trial->count; index++)
        count_uses(all, trial, index, -1);
    return self->best;
}

static void keep(routes *all, const answer *it, uint32_t hash)
{
    relays *self = all->relays;
    size_t bytes = answer_bytes(it->count, it->hop_count);
    answer *copy = routes_keep(all, bytes);
    answer **kept = copy ? array_with_room(self->kept, self->kept_count, sizeof(answer *)) : NULL;

    if (kept)
        self->kept = kept;
    if (kept && table_add(&self->by_pair, hash, self->kept_count))
        kept[self->kept_count++] = memcpy(copy, it, bytes);
    else
        free(copy);
}

void relays_find(routes *self, way_list *list)
{
    uint32_t hash = (uint32_t)hash_add(0, (uint64_t)list->low << 32 | (uint64_t)list->high);
    answer *found = NULL;
    size_t cursor = 0;

    for (int at; !found && (at = table_next(&self->relays->by_pair, hash, &cursor)) >= 0;)
        if (self->relays->kept[at]->low == list->low && self->relays->kept[at]->high == list->high)
            found = self->relays->kept[at];
    if (!found) {
        found = work_out(self, list->low, list->high, NULL, RELAYED_WAYS_MAX);
        keep(self, found, hash);
    }
    list->count = found->count;
    for (int index = 0; index < found->count; index++)
        list->ways[index] = way_of(found, index);
}

bool relays_detour(routes *self, int low, int high, const obstacles *avoided, way *out)
{
    answer *found = work_out(self, low, high, avoided, 1);

    if (found->count)
        *out = way_of(found, 0);
    return found->count;
}
