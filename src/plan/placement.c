#include "plan/placement.h"

#include <stdlib.h>

#include "base/limits.h"
#include "plan/keys.h"
#include "plan/terrain.h"

struct placement {
    census counts;
    terrain *ground;
    int holders;
    int *host_of, *index_of; /* by rank */
    int *by_rank, *by_host;  /* orders of all ranks */
    int *by_lane;            /* a row for each lane, with a rank for each host */
    int *host_start;         /* where each host begins in by_host, and where the last ends */
    int numbers[];
};

enum {
    ARRAY_COUNT = 6
};

/* Sets host_of and index_of, and counts the hosts. */
static void seat_ranks(placement *self, const int *hosts, uint64_t *keys)
{
    int size = self->counts.size;

    for (int rank = 0; rank < size; rank++)
        keys[rank] = key_of((uint32_t)hosts[rank], rank);
    keys_sort(keys, size);
    for (int rank = 0; rank < size; rank++) {
        size_t first = keys_below(keys, size, key_of((uint32_t)hosts[rank], 0));
        size_t own = keys_below(keys, size, key_of((uint32_t)hosts[rank], rank));

        self->index_of[rank] = (int)(own - first);
        self->host_of[rank] =
            own == first ? self->counts.hosts++ : self->host_of[key_minor(keys[first])];
    }
}

static void measure_hosts(placement *self)
{
    census *counts = &self->counts;

    for (int rank = 0; rank < counts->size; rank++)
        self->host_start[self->host_of[rank] + 1]++;
    counts->fewest = counts->size;
    for (int host = 0; host < counts->hosts; host++) {
        int count = self->host_start[host + 1];

        counts->fewest = count < counts->fewest ? count : counts->fewest;
        counts->most = count > counts->most ? count : counts->most;
        self->host_start[host + 1] += self->host_start[host];
    }
}

static void line_up(placement *self)
{
    for (int rank = 0; rank < self->counts.size; rank++) {
        seat at = placement_seat(self, rank);

        self->by_rank[rank] = rank;
        self->by_host[self->host_start[at.host] + at.index] = rank;
        if (at.index < self->counts.fewest)
            self->by_lane[at.index * self->counts.hosts + at.host] = rank;
    }
}

plait_status placement_create(const int *hosts, int size, bool crowded, placement **out, fault *why)
{
    if (size < 1 || size > RANKS_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "a group has 1 to %d ranks, not %d", RANKS_MAX,
                         size);

    placement *self = calloc(1, sizeof *self + ((size_t)size * ARRAY_COUNT + 1) * sizeof(int));
    uint64_t *keys = calloc(size, sizeof *keys);

    if (!self || !keys) {
        free(keys);
        free(self);
        return fault_no_memory(why);
    }
    self->counts = (census){.size = size, .crowded = crowded};
    self->holders = 1;
    self->host_of = self->numbers;
    self->index_of = self->host_of + size;
    self->by_rank = self->index_of + size;
    self->by_host = self->by_rank + size;
    self->by_lane = self->by_host + size;
    self->host_start = self->by_lane + size;
    seat_ranks(self, hosts, keys);
    free(keys);
    measure_hosts(self);
    line_up(self);
    *out = self;
    return PLAIT_OK;
}

plait_status placement_create_on(const fabric *graph, routes *ways, const int *sites, int size,
                                 bool crowded, placement **out, fault *why)
{
    placement *self = NULL;
    plait_status status = placement_create(sites, size, crowded, &self, why);

    if (status == PLAIT_OK && self->counts.hosts > 1)
        status = terrain_create(graph, ways, self->host_of, sites, size, &self->ground, why);
    if (status != PLAIT_OK) {
        placement_free(self);
        return status;
    }
    if (self->ground) {
        self->counts.rate_bps = self->ground->rate_bps;
        self->counts.hops = self->ground->hops;
    }
    *out = self;
    return PLAIT_OK;
}

placement *placement_hold(placement *self)
{
    self->holders++;
    return self;
}

void placement_free(placement *self)
{
    if (self && --self->holders == 0) {
        terrain_free(self->ground);
        free(self);
    }
}

terrain *placement_terrain(const placement *self)
{
    return self->ground;
}

int placement_host_count(const placement *self)
{
    return self->counts.hosts;
}

const census *placement_census(const placement *self)
{
    return &self->counts;
}

seat placement_seat(const placement *self, int rank)
{
    return (seat){self->host_of[rank], self->index_of[rank]};
}

team placement_by_rank(const placement *self, int rank)
{
    return (team){.ranks = self->by_rank, .count = self->counts.size, .me = rank};
}

static int position_by_host(const placement *self, int rank)
{
    return self->host_start[self->host_of[rank]] + self->index_of[rank];
}

team placement_by_host(const placement *self, int rank, int leader)
{
    team all = {
        .ranks = self->by_host, .count = self->counts.size, .me = position_by_host(self, rank)};

    return team_led_by(all, position_by_host(self, leader));
}

team placement_host(const placement *self, int host, int rank)
{
    int start = self->host_start[host];
    int count = self->host_start[host + 1] - start;

    return (team){
        .ranks = self->by_host + start, .count = count, .me = self->index_of[rank] % count};
}

team placement_lane(const placement *self, int rank)
{
    seat at = placement_seat(self, rank);
    int hosts = self->counts.hosts;

    return (team){
        .ranks = self->by_lane + (ptrdiff_t)at.index * hosts, .count = hosts, .me = at.host};
}
