#include "plan/fixture.h"

static int host_of(spread how, int rank)
{
    int host = 0;

    switch (how) {
    case SPREAD_HOST_EACH:
        return rank;
    case SPREAD_FOURS:
        return rank / 4;
    case SPREAD_UNEVEN:
        for (; rank >= host + 2; host++)
            rank -= host + 2;
        return host;
    case SPREAD_INTERLEAVED:
        return 7 - 1000 * (rank % 3);
    default:
        return 0;
    }
}

placement *place(spread how, int size, bool crowded)
{
    int *hosts = test_calloc(size, sizeof *hosts);
    placement *made = NULL;
    fault why;

    for (int rank = 0; rank < size; rank++)
        hosts[rank] = host_of(how, rank);
    assert_ok(placement_create(hosts, size, crowded, &made, &why), why);
    test_free(hosts);
    return made;
}

void group_plan_start(group_plan *out, collective kind, int size, int root, uint64_t in_place_mask)
{
    *out = (group_plan){.said = {.kind = kind,
                                 .size = size,
                                 .root = root,
                                 .schedules = (const schedule *const *)out->schedules,
                                 .in_place = out->in_place}};
    for (int rank = 0; rank < size; rank++)
        out->in_place[rank] = in_place_mask >> rank & 1;
}

void group_plan_build(group_plan *self, const placement *where, algorithm method)
{
    fault why;

    for (int rank = 0; rank < self->said.size; rank++) {
        plan_key key = {self->said.kind, method, self->said.root, self->in_place[rank]};

        assert_ok(plan_build(where, rank, key, &self->schedules[rank], &why), why);
    }
}

void group_plan_free(group_plan *self)
{
    for (int rank = 0; rank < self->said.size; rank++)
        schedule_free(self->schedules[rank]);
}
