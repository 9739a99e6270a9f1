/* Starting a call, and the ways of seeing it end. */
#include <stdio.h>

#include "api/session.h"
#include "io/clock.h"

static bool is_done(const void *self)
{
    return ((const plait_request *)self)->inner.done;
}

/* Takes the outcome of a request that is done. */
static plait_status read_outcome(const plait_request *self)
{
    plait_status status = request_status(&self->inner, &last_error);

    if (status != PLAIT_OK)
        log_write(&self->comm->owner->log, LOG_ERROR, "%s", last_error.text);
    return status;
}

static void free_and_unlock(plait_request *self)
{
    plait_comm *comm = self->comm;

    bins_give(&comm->owner->shared.memory, self, sizeof *self);
    comm_release_and_unlock(comm);
}

static void on_end(struct request *ended)
{
    plait_request *self = OWNER_OF(ended, plait_request, inner);
    progress *driver = self->comm->owner->driver;

    if (self->callback)
        progress_send_errand(driver, &self->calling);
    progress_announce(driver);
}

static inline plait_status start(plait_comm *comm, const call *given, const post *letter,
                                 bool hasty, plait_request *out)
{
    plait_status status =
        given ? request_collective(&comm->inner, given, hasty, &out->inner, &last_error)
              : request_message(&comm->inner, letter, &out->inner, &last_error);

    out->comm = comm;
    out->callback = NULL;
    out->inner.ended = on_end;
    comm->holders += status == PLAIT_OK;
    return status;
}

static void on_recorded_end(struct request *ended)
{
    plait_request *self = OWNER_OF(ended, plait_request, inner);

    record_end(self->comm->owner->recording, &self->recorded);
    on_end(ended);
}

/* Apart, so that a call that is not recorded pays only for one test. */
static __attribute__((cold, noinline)) plait_status start_recorded(plait_comm *comm,
                                                                   const call *given,
                                                                   const post *letter, bool hasty,
                                                                   plait_request *out)
{
    recorder *recording = comm->owner->recording;
    int64_t began_ns = clock_now_ns();
    plait_status status = start(comm, given, letter, hasty, out);

    if (status != PLAIT_OK)
        return status;

    bool was_done = is_done(out);

    out->inner.ended = on_recorded_end;
    record_begin(recording, &out->recorded, &out->inner, given, &comm->recorded, began_ns);
    if (was_done)
        record_end(recording, &out->recorded);
    return PLAIT_OK;
}

/* For a group that is NULL, or a parent process's. */
static __attribute__((cold, noinline)) plait_status
refuse_group(const plait_comm *comm, const call *given, const post *letter)
{
    char name[32];

    if (given)
        snprintf(name, sizeof name, "%s%s", collective_name(given->kind),
                 shape_suffix(given->blocks));
    else
        snprintf(name, sizeof name, "%s", letter->sending ? "send" : "recv");
    return comm ? refuse_child(name) : refuse("%s: comm is NULL", name);
}

plait_status comm_call(plait_comm *self, const call *given, const post *letter, plait_request **out)
{
    if (!self || session_is_inherited(self->owner))
        return refuse_group(self, given, letter);

    session *owner = self->owner;
    plait_request blocking;
    comm_lock(self);

    plait_request *made = out ? bins_take(&owner->shared.memory, sizeof *made) : &blocking;
    bool hasty = given && !out && progress_allows_haste(owner->driver);
    plait_status status = !made              ? fault_no_memory(&last_error)
                          : owner->recording ? start_recorded(self, given, letter, hasty, made)
                                             : start(self, given, letter, hasty, made);
    if (status != PLAIT_OK) {
        bins_give(&owner->shared.memory, out ? made : NULL, sizeof *made);
        if (status == PLAIT_ERROR_MEMORY)
            progress_hand_over(owner->driver); /* it may have failed the group */
        comm_unlock(self);
    } else if (out) {
        *out = made;
        progress_hand_over(owner->driver);
        comm_unlock(self);
    } else {
        /* Even a receive that is done at once may owe its sender an answer. */
        if (is_done(made) && (!hasty || engine_has_addressee(owner->shared.core)))
            progress_hand_over(owner->driver);
        if (!is_done(made))
            comm_await(self, is_done, made, FOREVER_NS);
        status = read_outcome(made);
        comm_release_and_unlock(self);
    }
    return status;
}

static plait_status await(plait_request **request, int64_t wait_ns, int *done)
{
    plait_request *self = *request;

    *done = 1;
    if (!self)
        return PLAIT_OK;
    if (session_is_inherited(self->comm->owner)) {
        *request = NULL;
        return refuse_child("wait");
    }
    comm_lock(self->comm);
    if (!comm_await(self->comm, is_done, self, wait_ns)) {
        *done = 0;
        comm_unlock(self->comm);
        return PLAIT_OK;
    }

    plait_status status = read_outcome(self);
    *request = NULL;
    free_and_unlock(self);
    return status;
}

plait_status plait_wait(plait_request **request)
{
    int done = 0;

    return request ? await(request, FOREVER_NS, &done) : refuse("wait: request is NULL");
}

plait_status plait_test(plait_request **request, int wait_ms, int *done)
{
    if (!request || !done)
        return refuse("test: %s is NULL", request ? "done" : "request");
    if (wait_ms < 0)
        return refuse("test: wait_ms is %d, but must be 0 or more", wait_ms);
    return await(request, wait_ms * MILLISECOND_NS, done);
}

static void call_back(errand *sent)
{
    plait_request *self = OWNER_OF(sent, plait_request, calling);

    /* A failure's text never changes, so it can be read without the lock. */
    self->callback(read_outcome(self), self->argument);
    comm_lock(self->comm);
    self->comm->callback_count--;
    progress_announce(self->comm->owner->driver);
    free_and_unlock(self);
}

plait_status plait_notify(plait_request **request, plait_callback callback, void *argument)
{
    if (!request || !*request || !callback)
        return refuse("notify: %s is NULL", callback ? "request" : "callback");

    plait_request *self = *request;
    plait_comm *comm = self->comm;
    if (session_is_inherited(comm->owner))
        return refuse_child("notify");
    *request = NULL;
    comm_lock(comm);
    self->callback = callback;
    self->argument = argument;
    self->calling.run = call_back;
    comm->callback_count++;

    bool sent = !is_done(self) || progress_send_errand(comm->owner->driver, &self->calling);
    comm_unlock(comm);
    if (!sent)
        call_back(&self->calling);
    return PLAIT_OK;
}
