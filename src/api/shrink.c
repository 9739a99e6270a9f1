/* Going on with the ranks of a group that are left. */
#include <stdlib.h>

#include "api/session.h"

static bool is_settled(const void *comm)
{
    return group_is_settled(&((const plait_comm *)comm)->inner);
}

static bool has_agreed(const void *comm)
{
    return agreement_has_ended(((const plait_comm *)comm)->inner.shrinking);
}

static void announce(chore *due)
{
    progress_announce(OWNER_OF(due, plait_comm, on_agreement)->owner->driver);
}

/* The calls in flight come first, so that this rank's errors are known, and the others' calls do
 * not fail for want of it. */
static plait_status agree(plait_comm *comm, fault *why)
{
    group_check_members(&comm->inner);
    comm_await(comm, is_settled, comm, FOREVER_NS);
    comm->on_agreement.run = announce;
    if (session_check_present(comm->owner, why) ||
        group_begin_shrink(&comm->inner, &comm->on_agreement, why))
        return why->status;
    /* Only leaving the job cuts this wait short. */
    comm_await(comm, has_agreed, comm, FOREVER_NS);
    return session_check_present(comm->owner, why);
}

plait_status plait_shrink(plait_comm *comm, plait_comm **survivors)
{
    if (!comm || !survivors)
        return refuse("shrink: %s is NULL", comm ? "survivors" : "comm");
    if (session_is_inherited(comm->owner))
        return refuse_child("shrink");

    session *owner = comm->owner;
    if (progress_is_own_thread(owner->driver))
        return refuse("shrink: a callback must not shrink");

    comm_lock(comm);
    if (comm->is_shrinking || (comm->inner.is_job && comm->inner.id != owner->newest_id)) {
        plait_status status =
            refuse("shrink: %s", comm->is_shrinking
                                     ? "another thread is shrinking this group"
                                     : "this group has been shrunk or grown; pass the newest");

        comm_unlock(comm);
        return status;
    }
    comm->is_shrinking = true;
    comm->holders++;

    plait_comm *made = calloc(1, sizeof *made);
    fault why;
    plait_status status = made ? agree(comm, &why) : fault_no_memory(&why);
    if (status == PLAIT_OK)
        status = group_open_shrunk(&comm->inner, &made->inner, &why);
    if (status == PLAIT_OK) {
        log_write(&owner->log, made->inner.size < comm->inner.size ? LOG_WARN : LOG_INFO,
                  "goes on as rank %d of the %d that are left of %d", made->inner.rank,
                  made->inner.size, comm->inner.size);
        owner->newest_id = comm->inner.is_job ? made->inner.id : owner->newest_id;
        if (owner->recording)
            recorder_note_shrink(owner->recording, &comm->inner, &made->inner);
    } else {
        fault_write(&last_error, status, "shrink: %s", why.text);
        log_write(&owner->log, LOG_ERROR, "%s", last_error.text);
    }
    comm->is_shrinking = false;
    status = comm_adopt(owner, made, ORIGIN_SHRINK, status, survivors);
    comm_release_and_unlock(comm);
    return status;
}
