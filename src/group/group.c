#include "group/group.h"

#include <stdlib.h>

#include "base/float_mode.h"
#include "base/hash.h"
#include "base/limits.h"
#include "group/agent.h"
#include "group/course.h"
#include "group/ledger.h"
#include "group/wildfire/wildfire.h"

static bool is_on_fabric(const group *self)
{
    for (int i = 0; self->shared->graph && i < self->size; i++) {
        if (self->shared->sites[self->members[i]] == FABRIC_NONE)
            return false;
    }
    return self->shared->graph;
}

plait_status group_place(const group *self, const remnant *view, placement **out, fault *why)
{
    const context *shared = self->shared;
    int *hosts = calloc((size_t)self->size + 1, sizeof *hosts);
    bool crowded = false, has_sites = is_on_fabric(self);

    if (!hosts)
        return fault_no_memory(why);
    for (int i = 0; i < self->size; i++) {
        hosts[i] = (has_sites ? shared->sites : shared->hosts)[self->members[i]];
        hosts[i] = view ? view->hosts[hosts[i]] : hosts[i];
        crowded |= shared->crowded[self->members[i]];
    }

    uint64_t mode = float_mode_enter();
    plait_status status = has_sites ? placement_create_on(view ? view->graph : shared->graph,
                                                          view ? view->ways : shared->ways, hosts,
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

plait_status group_open_scope(const group *self, birth purpose, scope **out, fault *why)
{
    return scope_open(self->shared->core, hash_add(self->id, purpose), self->members, self->size,
                      self->rank, out, why);
}

/* Once its scope is open, the others may have made calls that count on it. */
static plait_status open_parts(group *self, fault *why)
{
    const context *shared = self->shared;
    plait_status status = self->is_elastic ? ledger_create(self, &self->commits, why) : PLAIT_OK;

    if (status == PLAIT_OK && shared->wellbeing && is_on_fabric(self) &&
        placement_host_count(self->cache.where) > 1)
        status = course_create(self, &self->changes, why);
    if (status != PLAIT_OK) {
        scope_starve(self->home);
        group_end(self, why);
        group_close(self);
    }
    return status;
}

plait_status group_open(group wanted, const group *parent, const int *ranks, group *out, fault *why)
{
    context *shared = wanted.shared;
    int *members = calloc((size_t)wanted.size + 1, sizeof *members);
    plait_status status = members ? PLAIT_OK : fault_no_memory(why);

    if (status != PLAIT_OK)
        goto close_plans;
    for (int i = 0; i < wanted.size; i++) {
        int rank = ranks ? ranks[i] : i;

        members[i] = parent ? parent->members[rank] : rank;
        if (members[i] == shared->rank)
            wanted.rank = i;
    }

    wanted.members = members;
    if (!wanted.cache.where) {
        bool is_whole = !parent && !ranks && shared->whole;
        placement *where = is_whole ? placement_hold(shared->whole) : NULL;

        if (!where && (status = group_place(&wanted, NULL, &where, why)) != PLAIT_OK)
            goto close_plans;
        wanted.cache = plans_open(where, choose_pace(&wanted), shared->grain.scratch_bytes);
    }
    status =
        scope_open(shared->core, wanted.id, members, wanted.size, wanted.rank, &wanted.home, why);
    if (status != PLAIT_OK)
        goto close_plans;
    *out = wanted; /* NOLINT(clang-analyzer-unix.Malloc): the copy holds the members */
    return open_parts(out, why);

close_plans:
    plans_close(&wanted.cache);
    free(members);
    return status;
}

plait_status group_open_given(context *shared, uint64_t id, const int *members, int count,
                              int64_t timeout_ns, group *out, fault *why)
{
    const group wanted = {.shared = shared,
                          .id = id,
                          .size = count,
                          .timeout_ns = timeout_ns,
                          .is_job = true,
                          .is_elastic = shared->elastic};

    plait_status status = group_open(wanted, NULL, members, out, why);

    if (status == PLAIT_OK && shared->deputy)
        shared->deputy->begin(shared->deputy, out);
    return status;
}

plait_status group_open_job(context *shared, int64_t timeout_ns, group *out, fault *why)
{
    return group_open_given(shared, BORN_AS_JOB, NULL, shared->size, timeout_ns, out, why);
}

static plait_status open_subgroup(const group *parent, const int *ranks, int count, uint64_t id,
                                  group *out, fault *why)
{
    const group wanted = {.shared = parent->shared,
                          .id = id,
                          .size = count,
                          .timeout_ns = parent->timeout_ns,
                          .is_elastic = parent->shared->elastic};

    return group_open(wanted, parent, ranks, out, why);
}

/* ---- From a list ---- */

static plait_status check_list(const group *parent, const int *ranks, int count, fault *why)
{
    uint64_t listed[RANKS_MAX / 64] = {0};

    if (!ranks || count < 1 || count > parent->size)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "pass a list of 1 to %d ranks", parent->size);
    for (const int *rank = ranks; rank < ranks + count; rank++) {
        if (*rank < 0 || *rank >= parent->size)
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "rank %d is listed, but the group has ranks 0 to %d", *rank,
                             parent->size - 1);
        if (listed[*rank / 64] >> *rank % 64 & 1)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "rank %d is listed twice", *rank);
        listed[*rank / 64] |= UINT64_C(1) << *rank % 64;
    }
    if (!(listed[parent->rank / 64] >> parent->rank % 64 & 1))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "rank %d is not in its own list; only members make this call",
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
    status = open_subgroup(parent, ranks, count, hash_add(hash, born->count), out, why);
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
    plait_status status = open_subgroup(parent, ranks, count, id, out, why);
    free(ranks);
    return status;
}

/* ---- Ending ---- */

bool group_is_settled(const group *self)
{
    return scope_is_settled(self->home) && !self->mandate_count &&
           (!self->commits || ledger_is_empty(self->commits));
}

void group_abort(group *self, const fault *why, bool is_hasty)
{
    scope_fail(self->home, why);
    if (self->fire)
        wildfire_end(self->fire, why);
    if (self->shrinking)
        agreement_resign(self->shrinking, why);
    if (self->commits && is_hasty)
        ledger_give_up(self->commits, why);
}

void group_end(group *self, const fault *why)
{
    scope_end(self->home, why);
    if (self->kept)
        self->shared->deputy->end(self->kept, why);
    if (self->fire)
        wildfire_end(self->fire, why);
    if (self->commits)
        ledger_end(self->commits, why);
    if (self->changes)
        course_end(self->changes, why);
}

void group_close(group *self)
{
    if (self->kept)
        self->shared->deputy->close(self->kept);
    agreement_release(self->shrinking);
    if (self->commits)
        ledger_free(self->commits);
    if (self->changes)
        course_free(self->changes);
    scope_close(self->home, self->is_fleeting);
    plans_close(&self->cache);
    free(self->children);
    free(self->members);
}
