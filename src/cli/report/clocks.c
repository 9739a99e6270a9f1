/* Puts the ranks' clocks on one line of time. Each tie between two clocks has an error, and the
 * best ties that join all are used: a least spanning tree, by Kruskal's method. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report/story.h"

/* The trace of `second` began `gap_us` after that of `first`. */
typedef struct tie {
    int first, second;
    double gap_us, error_us;
} tie;

/* Disjoint sets, as in base/sets.h; but each step to a parent carries a gap, which shortening a
 * path must add up. A root's is 0. */
typedef struct member {
    int parent;
    double gap_us; /* from its parent's start to its own */
} member;

static int by_error(const void *first, const void *second)
{
    const tie *a = first, *b = second;

    if (a->error_us != b->error_us)
        return a->error_us < b->error_us ? -1 : 1;
    return a->first != b->first ? a->first - b->first : a->second - b->second;
}

/* Also hangs the member from that root. */
static int root_of(member *all, int start)
{
    int at = start;
    double gap_us = 0;

    while (all[at].parent != at) {
        member *above = &all[all[at].parent];

        all[at] = (member){above->parent, all[at].gap_us + above->gap_us};
        gap_us += all[at].gap_us;
        at = all[at].parent;
    }
    all[start] = (member){at, gap_us};
    return at;
}

/* The first witness under the same kernel, or -1 when memory has run out. */
static int first_on_machine(const story *self, table *firsts, int place)
{
    const char *machine = self->witnesses[place].machine;
    size_t cursor = 0;

    if (!*machine)
        return place;
    for (int at; (at = table_next(firsts, table_hash(machine), &cursor)) >= 0;)
        if (strcmp(self->witnesses[at].machine, machine) == 0)
            return at;
    return table_add(firsts, table_hash(machine), place) ? place : -1;
}

/* Their number, or -1 when memory has run out. */
static int list_ties(const story *self, tie *ties)
{
    const witness *all = self->witnesses;
    table firsts = {0};
    int count = 0, first = 0;

    for (int i = 0; i < self->witness_count && (first = first_on_machine(self, &firsts, i)) >= 0;
         i++) {
        ties[count++] = (tie){first, i, all[i].monotonic_us - all[first].monotonic_us, 0};
        ties[count++] = (tie){0, i, all[i].unix_us - all[0].unix_us, INFINITY};
        for (int k = 0; k < all[i].clock_count; k++) {
            const clock_reading *reading = &all[i].clocks[k];
            const witness *peer = story_witness(self, reading->peer);

            if (peer)
                ties[count++] = (tie){(int)(peer - all), i, reading->offset_us, reading->error_us};
        }
    }
    table_clear(&firsts);
    return first < 0 ? -1 : count;
}

static void join_all(story *self, tie *ties, int tie_count, member *members)
{
    double worst_us = 0, earliest_us = INFINITY;

    for (int i = 0; i < self->witness_count; i++)
        members[i].parent = i;
    qsort(ties, (size_t)tie_count, sizeof *ties, by_error);
    for (const tie *one = ties; one < ties + tie_count; one++) {
        int first = root_of(members, one->first), second = root_of(members, one->second);

        if (first == second)
            continue;
        members[second] =
            (member){first, members[one->first].gap_us + one->gap_us - members[one->second].gap_us};
        worst_us = one->error_us;
    }
    for (int i = 0; i < self->witness_count; i++) {
        root_of(members, i);
        earliest_us = MIN(earliest_us, members[i].gap_us);
    }
    for (int i = 0; i < self->witness_count; i++)
        self->witnesses[i].shift_us = members[i].gap_us - earliest_us;
    self->unix_us = self->witnesses[0].unix_us - self->witnesses[0].shift_us;
    self->unix_us = MAX(self->unix_us, 0);
    self->clock_error_us = isinf(worst_us) ? -1 : worst_us;
}

plait_status story_align(story *self, fault *why)
{
    tie *ties = calloc((size_t)self->witness_count * (CLOCKS_MAX + 2), sizeof *ties);
    member *members = calloc((size_t)self->witness_count, sizeof *members);
    int tie_count = ties && members ? list_ties(self, ties) : -1;

    if (tie_count >= 0)
        join_all(self, ties, tie_count, members);
    free(ties);
    free(members);
    return tie_count < 0 ? fault_no_memory(why) : PLAIT_OK;
}
