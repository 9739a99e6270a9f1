/* The life of a group's handle: the start, waits, failure and the end; and its properties. */
#include <stdlib.h>

#include "api/session.h"

enum {
    NAME_BYTES_MAX = 255
};

plait_status comm_adopt(session *owner, plait_comm *made, origin how, plait_status status,
                        plait_comm **out)
{
    if (status != PLAIT_OK) {
        free(made);
        progress_hand_over(owner->driver); /* it may have failed the group on the others */
        return status;
    }
    made->owner = owner;
    made->holders = 1;
    list_init(&made->on_agreement.link);
    list_append(&owner->comms, &made->link);
    owner->job_count += made->inner.is_job;
    if (owner->recording)
        recorder_open_group(owner->recording, &made->inner, how, &made->recorded);
    /* Opening a group may have begun an agreement on the fabric. */
    if (!engine_is_idle(owner->shared.core))
        progress_hand_over(owner->driver);
    *out = made;
    return PLAIT_OK;
}

void comm_release_and_unlock(plait_comm *self)
{
    session *owner = self->owner;

    if (--self->holders == 0) {
        list_remove(&self->link);
        if (owner->recording)
            circle_close(&self->recorded);
        group_close(&self->inner);
        list_remove(&self->on_agreement.link);
        free(self);
    }

    bool last = list_is_empty(&owner->comms);
    progress_unlock(owner->driver);
    if (last)
        session_free(owner);
}

void comm_fail(plait_comm *self, const char *deed, bool is_hasty)
{
    session *owner = self->owner;
    fault why;

    fault_write(&why, PLAIT_ERROR_ABORTED, "rank %d (%s) %s",
                WHO(owner->shared.core, owner->shared.rank), deed);
    self->was_aborted_here = true;
    group_abort(&self->inner, &why, is_hasty);
    progress_hand_over(owner->driver);
}

/* Leaving the job ends all groups. */
static bool is_ended_by(const plait_comm *self, const plait_comm *finalized)
{
    return self == finalized || finalized->leaves;
}

/* A job that is being finalized waits for the calls of all its groups. */
static void run_wait_hook(void *awaited)
{
    plait_comm *self = awaited;
    session *owner = self->owner;

    if (!owner->wait_hook(owner->wait_hook_argument))
        return;
    comm_lock(self);
    list_each (each, &owner->comms, plait_comm, link) {
        if (each == self || (self->finalizing && is_ended_by(each, self)))
            comm_fail(each, "was interrupted", true);
    }
    comm_unlock(self);
}

bool comm_await(plait_comm *self, condition done, const void *argument, int64_t wait_ns)
{
    interlude between = {run_wait_hook, self, self->owner->wait_hook_period_ns};
    recorder *recording = self->owner->recording;

    if (!recording || !wait_ns || done(argument))
        return progress_until_with(self->owner->driver, done, argument, wait_ns, &between);
    recorder_note_wait(recording, true);

    bool is_done = progress_until_with(self->owner->driver, done, argument, wait_ns, &between);

    recorder_note_wait(recording, false);
    return is_done;
}

/* ---- Starting ---- */

static plait_status open_job(session *owner, plait_comm **out)
{
    plait_comm *made = calloc(1, sizeof *made);
    fault ignored;

    progress_lock(owner->driver);

    plait_status status =
        made ? session_open_group(owner, &made->inner, &last_error) : fault_no_memory(&last_error);
    if ((status = comm_adopt(owner, made, ORIGIN_INIT, status, out)) == PLAIT_OK)
        owner->newest_id = (*out)->inner.id;
    else
        session_leave(owner, 0, true, &ignored);
    progress_unlock(owner->driver);
    if (status != PLAIT_OK)
        session_free(owner);
    return status;
}

plait_status plait_init(const plait_config *config, plait_comm **comm)
{
    session *started = NULL;
    plait_comm *world = NULL;

    if (!comm)
        return refuse("init: comm is NULL");

    plait_status status = session_start(config, &started, &last_error);
    if (status != PLAIT_OK || (status = open_job(started, &world)) != PLAIT_OK)
        return status;
    /* It shows a blocked port now, and links all ranks so that news of a failure reaches each. A
     * rank that joins late is in the group whatever happens, and must be there to shrink it. */
    if ((status = plait_barrier(world, NULL)) != PLAIT_OK && !started->joined_late) {
        fault cause = last_error;

        plait_finalize(world);
        return fault_set(&last_error, status, "init: %s", cause.text);
    }
    *comm = world;
    return PLAIT_OK;
}

/* ---- Ending ---- */

static bool calls_have_finished(const void *finalized)
{
    list_each (each, &((const plait_comm *)finalized)->owner->comms, plait_comm, link) {
        if (is_ended_by(each, finalized) && !group_is_settled(&each->inner))
            return false;
    }
    return true;
}

static bool callbacks_have_returned(const void *finalized)
{
    list_each (each, &((const plait_comm *)finalized)->owner->comms, plait_comm, link) {
        if (is_ended_by(each, finalized) && each->callback_count)
            return false;
    }
    return true;
}

plait_status plait_finalize(plait_comm *comm)
{
    if (!comm || session_is_inherited(comm->owner))
        return PLAIT_OK;

    session *owner = comm->owner;
    plait_status status = PLAIT_OK;
    fault why;
    if (progress_is_own_thread(owner->driver))
        return refuse("finalize: a callback must not finalize");
    comm_lock(comm);
    comm->finalizing = true;
    comm->leaves = comm->inner.is_job && --owner->job_count == 0;
    comm_await(comm, calls_have_finished, comm, FOREVER_NS);

    bool had_failed = scope_failure(comm->inner.home);
    fault_write(&why, PLAIT_ERROR_ABORTED, "rank %d (%s) has finalized",
                WHO(owner->shared.core, owner->shared.rank));
    owner->leaving |= comm->leaves;
    list_each (each, &owner->comms, plait_comm, link) {
        if (is_ended_by(each, comm))
            group_end(&each->inner, &why);
    }
    progress_hand_over(owner->driver);
    progress_until(owner->driver, callbacks_have_returned, comm, FOREVER_NS);
    /* After a failure, the calls have told the program what is wrong already. */
    if (comm->leaves && session_leave(owner, comm->inner.timeout_ns, had_failed, &why) &&
        !had_failed) {
        last_error = why;
        status = why.status;
    }
    comm_release_and_unlock(comm);
    return status;
}

plait_status plait_abort(plait_comm *comm)
{
    if (!comm)
        return refuse("abort: comm is NULL");
    if (session_is_inherited(comm->owner))
        return refuse_child("abort");
    comm_lock(comm);
    list_each (each, &comm->owner->comms, plait_comm, link) {
        if (each == comm || each->inner.patron == comm->inner.id)
            comm_fail(each, "has aborted the group", false);
    }
    comm_unlock(comm);
    return PLAIT_OK;
}

/* ---- Properties ---- */

int plait_rank(const plait_comm *comm)
{
    return comm ? comm->inner.rank : -1;
}

int plait_size(const plait_comm *comm)
{
    return comm ? comm->inner.size : 0;
}

int plait_job_rank(const plait_comm *comm, int rank)
{
    return comm && rank >= 0 && rank < comm->inner.size ? comm->inner.members[rank] : -1;
}

plait_status plait_set_timeout(plait_comm *comm, int64_t timeout_ms)
{
    if (!comm)
        return refuse("set_timeout: comm is NULL");
    if (session_is_inherited(comm->owner))
        return refuse_child("set_timeout");
    comm_lock(comm);

    plait_status status = timeout_from_ms(timeout_ms, &comm->inner.timeout_ns, &last_error);
    comm_unlock(comm);
    return status;
}

plait_status plait_set_class(plait_comm *comm, plait_class traffic)
{
    if (!comm)
        return refuse("set_class: comm is NULL");
    if ((unsigned)traffic > PLAIT_CLASS_BULK)
        return refuse("set_class: %d is not a plait_class", (int)traffic);
    if (session_is_inherited(comm->owner))
        return refuse_child("set_class");
    comm_lock(comm);
    comm->inner.traffic = traffic;
    comm_unlock(comm);
    return PLAIT_OK;
}

plait_status plait_set_name(plait_comm *comm, const char *name)
{
    if (!comm || !name)
        return refuse("set_name: %s is NULL", comm ? "name" : "comm");
    if (strnlen(name, NAME_BYTES_MAX + 1) > NAME_BYTES_MAX)
        return refuse("set_name: the name has more than %d bytes", NAME_BYTES_MAX);
    if (session_is_inherited(comm->owner))
        return refuse_child("set_name");
    comm_lock(comm);
    if (comm->owner->recording)
        recorder_name_group(comm->owner->recording, &comm->inner, name);
    comm_unlock(comm);
    return PLAIT_OK;
}
