/* Groups whose members change: the survivors of one, and one with ranks that have joined. */
#include <stdlib.h>

#include "base/hash.h"
#include "group/group.h"

/* Beyond the group's time limit, for a frozen member to be found: a limit's worth for the leader,
 * and one more should that be the one. */
enum {
    PEER_TIMEOUTS_ALLOWED = 2
};

int64_t group_recovery_ns(const group *self)
{
    int64_t silence_ns = engine_peer_timeout_ns(self->shared->core);
    int64_t room_ns = (FOREVER_NS - self->timeout_ns) / PEER_TIMEOUTS_ALLOWED;

    return self->timeout_ns + PEER_TIMEOUTS_ALLOWED * MIN(silence_ns, room_ns);
}

motion group_motion(const group *self, uint32_t number, chore *ended)
{
    return (motion){.group = self->id,
                    .number = number,
                    .members = self->members,
                    .size = self->size,
                    .rank = self->rank,
                    .is_job = self->is_job,
                    .calls = self->home,
                    .patience_ns = group_recovery_ns(self),
                    .ended = ended};
}

void group_check_members(group *self)
{
    engine *core = self->shared->core;

    for (int i = 0; i < self->size && !group_is_settled(self); i++) {
        if (engine_has_failed(core, self->members[i]))
            scope_fail(self->home, engine_cause(core, self->members[i]));
    }
}

plait_status group_begin_shrink(group *self, chore *ended, fault *why)
{
    const context *shared = self->shared;
    const motion wanted = group_motion(self, self->shrink_count + 1, ended);
    fault reason;

    fault_write(&reason, PLAIT_ERROR_ABORTED, "rank %d (%s) has shrunk this group; use the new one",
                WHO(shared->core, shared->rank));
    group_end(self, &reason);
    return self->shrinking ? PLAIT_OK
                           : agreement_start(shared->assembly, &wanted, &self->shrinking, why);
}

static plait_status open_successor(const group *parent, uint64_t id, const int *members, int count,
                                   group *out, fault *why)
{
    const group wanted = {.shared = parent->shared,
                          .id = id,
                          .size = count,
                          .timeout_ns = parent->timeout_ns,
                          .traffic = parent->traffic,
                          .is_job = parent->is_job,
                          .is_inner = parent->is_inner,
                          .patron = parent->patron,
                          .is_elastic = parent->is_elastic};

    return group_open(wanted, NULL, members, out, why);
}

/* Their relays are gone with them. */
static plait_status report_empty_hosts(const group *parent, fault *why)
{
    const context *shared = parent->shared;
    bool *has_rank = calloc((size_t)shared->graph->host_count, sizeof *has_rank);

    if (!has_rank)
        return fault_no_memory(why);
    for (int i = 0; i < parent->size; i++) {
        int site = shared->sites[parent->members[i]];

        if (site != FABRIC_NONE)
            has_rank[site] |= agreement_includes(parent->shrinking, i);
    }
    for (int i = 0; i < parent->size; i++) {
        int site = shared->sites[parent->members[i]];

        if (site != FABRIC_NONE && !has_rank[site])
            health_report_host(shared->wellbeing, site, false);
    }
    free(has_rank);
    return PLAIT_OK;
}

plait_status group_open_shrunk(group *parent, group *out, fault *why)
{
    const fault *failure = agreement_failure(parent->shrinking);

    if (failure) {
        *why = *failure;
        return failure->status;
    }

    int *members = calloc((size_t)parent->size, sizeof *members), count = 0;
    if (!members)
        return fault_no_memory(why);
    for (int i = 0; i < parent->size; i++) {
        if (agreement_includes(parent->shrinking, i))
            members[count++] = parent->members[i];
    }

    uint64_t id = hash_add(hash_add(parent->id, BORN_SHRUNK), parent->shrink_count);
    plait_status status =
        parent->is_job && parent->shared->wellbeing ? report_empty_hosts(parent, why) : PLAIT_OK;
    if (status == PLAIT_OK)
        status = open_successor(parent, id, members, count, out, why);
    free(members);
    if (status != PLAIT_OK)
        return status;
    agreement_release(parent->shrinking);
    parent->shrinking = NULL;
    parent->shrink_count++;
    return PLAIT_OK;
}

plait_status group_open_grown(group *parent, int first_rank, int count, group *out, fault *why)
{
    const context *shared = parent->shared;
    int size = parent->size + count, *members = calloc((size_t)size, sizeof *members);

    if (!members)
        return fault_no_memory(why);
    memcpy(members, parent->members, (size_t)parent->size * sizeof *members);
    for (int i = 0; i < count; i++) {
        members[parent->size + i] = first_rank + i;
        if (shared->wellbeing && shared->sites[first_rank + i] != FABRIC_NONE)
            health_report_host(shared->wellbeing, shared->sites[first_rank + i], true);
    }

    uint64_t id = hash_add(hash_add(parent->id, BORN_GROWN), (uint64_t)first_rank);
    plait_status status = open_successor(parent, id, members, size, out, why);
    free(members);
    return status;
}
