#include "plan/packing/harvest.h"

#include <stdlib.h>

static int depth_of(const tree *self, int host, int *depths)
{
    int steps = 0, known = host;

    for (; depths[known] < 0; known = self->parents[known].host)
        steps++;
    for (int at = host, left = steps; left; at = self->parents[at].host)
        depths[at] = depths[known] + left--;
    return depths[host];
}

static int deepest_host(const tree *self, int host_count, int *depths)
{
    int deepest = self->root;

    for (int host = 0; host < host_count; host++)
        depths[host] = host == self->root ? 0 : -1;
    for (int host = 0; host < host_count; host++) {
        if (depth_of(self, host, depths) > depths[deepest])
            deepest = host;
    }
    return deepest;
}

static void move_root(tree *self, int root)
{
    bond toward = {FABRIC_NONE, 0};

    for (int at = root; at != FABRIC_NONE;) {
        bond next = self->parents[at];

        self->parents[at] = toward;
        toward = (bond){at, next.way};
        at = next.host;
    }
    self->root = root;
}

/* All-reduce loads a tree alike whatever its root, and the middle of its longest path is nearest to
 * all hosts. */
static void centre(tree *self, int host_count, int *depths)
{
    move_root(self, deepest_host(self, host_count, depths));

    int middle = deepest_host(self, host_count, depths);
    for (int steps = depths[middle] / 2; steps; steps--)
        middle = self->parents[middle].host;
    move_root(self, middle);
}

static void copy_tree(const search *from, const sapling *grown, tree *out)
{
    const int *blocks = from->order->blocks;

    out->root = grown->source;
    out->weight = grown->weight / (blocks ? blocks[grown->source] : 1);
    for (int host = 0; host < from->host_count; host++) {
        const edge *used = &from->set.edges[grown->entering[host]];

        out->parents[host] = (bond){host == out->root ? FABRIC_NONE : used->from, used->way};
    }
    if (!blocks)
        centre(out, from->host_count, from->depths);
}

forest *harvest(search *from, double bound_s)
{
    size_t count = (size_t)from->sapling_count, hosts = (size_t)from->host_count;
    forest *self = calloc(1, sizeof *self + count * (sizeof(tree) + hosts * sizeof(bond)));

    if (!self)
        return NULL;
    self->trees = (tree *)(self + 1);
    self->bound_s = bound_s;

    bond *bonds = (bond *)(self->trees + count);
    for (int source = 0; source < from->host_count; source++) {
        for (const sapling *each = from->saplings; each < from->saplings + count; each++) {
            if (each->source != source)
                continue;
            self->trees[self->tree_count].parents = bonds + (size_t)self->tree_count * hosts;
            copy_tree(from, each, &self->trees[self->tree_count++]);
        }
    }
    return self;
}

void forest_free(forest *self)
{
    free(self);
}
