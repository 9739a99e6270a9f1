#include "group/group.h"

#include <stdlib.h>

#include "base/float_mode.h"
#include "base/hash.h"
#include "base/limits.h"

/* Keeps the ways of making a group from giving one identifier. */
enum {
    BORN_AS_JOB = 1,
    BORN_LISTED,
    BORN_SPLIT
};

static plait_status place(const group *self, placement **out, fault *why)
{
    const context *shared = self->shared;
    int *hosts = calloc((size_t)self->size + 1, sizeof *hosts);
    bool crowded = false;

    if (!hosts)
        return fault_no_memory(why);
    for (int i = 0; i < self->size; i++) {
        hosts[i] = (shared->graph ? shared->sites : shared->hosts)[self->members[i]];
        crowded |= shared->crowded[self->members[i]];
    }

    uint64_t mode = float_mode_enter();
    plait_status status = shared->graph ? placement_create_on(shared->graph, shared->ways, hosts,
                                                              self->size, crowded, out, why)
                                        : placement_create(hosts, self->size, crowded, out, why);
    float_mode_leave(mode);
    free(hosts);
    return status;
}

static pace choose_pace(const group *self)
{
    const context *shared = self->shared;
    pace chosen = shared->grain.within_host;

    for (int i = 0; i < self->size; i++) {
        if (shared->hosts[self->members[i]] != shared->hosts[shared->rank])
            return shared->grain.across_hosts;
        if (shared->crowded[self->members[i]])
            chosen = shared->grain.crowded_host;
    }
    return chosen;
}

/* The ranks are those of the parent, or without one, all of the job. */
static plait_status open_group(context *shared, const group *parent, const int *ranks, int count,
                               uint64_t id, group *out, fault *why)
{
    int *members = calloc((size_t)count + 1, sizeof *members);
    group self = {.shared = shared, .id = id, .size = count, .members = members};

    if (!members)
        return fault_no_memory(why);
    for (int i = 0; i < count; i++) {
        self.members[i] = parent ? parent->members[ranks[i]] : i;
        if (self.members[i] == shared->rank)
            self.rank = i;
    }
    self.timeout_ns = parent ? parent->timeout_ns : 0;

    placement *where = !parent && shared->whole ? placement_hold(shared->whole) : NULL;
    plait_status status = where ? PLAIT_OK : place(&self, &where, why);
    if (status != PLAIT_OK)
        goto free_members;
    self.cache = plans_open(where, choose_pace(&self), shared->grain.scratch_bytes);
    status = scope_open(shared->core, id, self.members, count, self.rank, &self.home, why);
    if (status != PLAIT_OK)
        goto close_plans;
    *out = self; /* NOLINT(clang-analyzer-unix.Malloc): the copy holds the members */
    return PLAIT_OK;

close_plans:
    plans_close(&self.cache);
free_members:
    free(members);
    return status;
}

plait_status group_open_job(context *shared, int64_t timeout_ns, group *out, fault *why)
{
    plait_status status = open_group(shared, NULL, NULL, shared->size, BORN_AS_JOB, out, why);

    if (status == PLAIT_OK)
        out->timeout_ns = timeout_ns;
    return status;
}

/* ---- From a list ---- */

static plait_status check_list(const group *parent, const int *ranks, int count, fault *why)
{
    uint64_t listed[RANKS_MAX / 64] = {0};

    if (!ranks || count < 1 || count > parent->size)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "subgroup: pass a list of 1 to %d ranks",
                         parent->size);
    for (const int *rank = ranks; rank < ranks + count; rank++) {
        if (*rank < 0 || *rank >= parent->size)
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "subgroup: rank %d is listed, but the group has ranks 0 to %d", *rank,
                             parent->size - 1);
        if (listed[*rank / 64] >> *rank % 64 & 1)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "subgroup: rank %d is listed twice", *rank);
        listed[*rank / 64] |= UINT64_C(1) << *rank % 64;
    }
    if (!(listed[parent->rank / 64] >> parent->rank % 64 & 1))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "subgroup: rank %d is not in its own list; only members make this call",
                         parent->rank);
    return PLAIT_OK;
}

static offspring *find_offspring(group *parent, uint64_t ranks_hash)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        if (parent->children[i].ranks_hash == ranks_hash)
            return &parent->children[i];
    }

    offspring *grown = realloc(parent->children, (parent->child_count + 1) * sizeof *grown);
    if (!grown)
        return NULL;
    parent->children = grown;
    grown[parent->child_count] = (offspring){ranks_hash, 0};
    return &grown[parent->child_count++];
}

plait_status group_open_listed(group *parent, const int *ranks, int count, group *out, fault *why)
{
    uint64_t hash = hash_add(parent->id, BORN_LISTED);
    plait_status status = check_list(parent, ranks, count, why);

    if (status != PLAIT_OK)
        return status;
    for (int i = 0; i < count; i++)
        hash = hash_add(hash, (uint64_t)ranks[i]);

    offspring *born = find_offspring(parent, hash);
    if (!born)
        return fault_no_memory(why);
    status =
        open_group(parent->shared, parent, ranks, count, hash_add(hash, born->count), out, why);
    born->count += status == PLAIT_OK;
    return status;
}

/* ---- By color ---- */

static int by_key(const void *a, const void *b, void *pairs)
{
    int left = *(const int *)a, right = *(const int *)b;
    int32_t left_key = ((const int32_t *)pairs)[2 * left + 1];
    int32_t right_key = ((const int32_t *)pairs)[2 * right + 1];

    return left_key == right_key ? left - right : left_key < right_key ? -1 : 1;
}

plait_status group_open_split(group *parent, const int32_t *pairs, group *out, fault *why)
{
    uint32_t sequence = scope_sequence(parent->home);
    int32_t color = pairs[2 * (size_t)parent->rank];
    int *ranks = malloc((size_t)parent->size * sizeof *ranks), count = 0;

    if (!ranks)
        return fault_no_memory(why);
    for (int i = 0; i < parent->size; i++) {
        if (pairs[2 * (size_t)i] == color)
            ranks[count++] = i;
    }
    qsort_r(ranks, (size_t)count, sizeof *ranks, by_key, (void *)pairs);

    uint64_t id = hash_add(hash_add(hash_add(parent->id, BORN_SPLIT), sequence), (uint64_t)color);
    plait_status status = open_group(parent->shared, parent, ranks, count, id, out, why);
    free(ranks);
    return status;
}

void group_end(group *self, const fault *why)
{
    scope_end(self->home, why);
}

void group_close(group *self)
{
    scope_close(self->home);
    plans_close(&self->cache);
    free(self->children);
    free(self->members);
}
