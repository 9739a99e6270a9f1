#include "plan/algorithms/fold.h"

int core_size(int count)
{
    int size = 1;

    while (2 * size <= count)
        size *= 2;
    return size;
}

/* The surplus are members 1, 3, 5, ..., so that most pairs share a host. */
int core_partner(const core *self, int bit)
{
    int surplus = self->all.count - self->count;
    int partner = self->me ^ bit;

    return team_rank(self->all, partner < surplus ? 2 * partner : partner + surplus);
}

void fold_allreduce(builder *out, team members, span part, core_allreduce *inner)
{
    int count = core_size(members.count);
    int surplus = members.count - count;
    int neighbour = team_rank(members, members.me ^ 1);
    holding mine = input_holding(part);

    if (members.me >= 2 * surplus) {
        inner(out, &(core){members, count, members.me - surplus}, mine);
    } else if (members.me % 2 == 0) {
        mine = build_absorb(out, neighbour, mine, SUM_PARTIAL);
        inner(out, &(core){members, count, members.me / 2}, mine);
        build_send(out, neighbour, build_result(out, part));
    } else {
        build_send(out, neighbour, mine);
        build_receive(out, neighbour, part, STORE_OUTPUT);
    }
}

double fold_seconds(const census *group, double bytes)
{
    int surplus = group->size - core_size(group->size);
    phase in = phase_pairs(group, 1, bytes, true);
    phase back = phase_pairs(group, 1, bytes, false);

    in.idle = back.idle = 1 - (double)surplus / group->size;
    return surplus ? cost_of(group, in) + cost_of(group, back) : 0;
}
