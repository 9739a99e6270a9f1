/* The background thread: its life, its errands, and its driving while no caller does. */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "io/join/sockets.h"
#include "io/progress/state.h"

enum {
    /* The longest that a peer waits for an answer while this rank computes between calls. */
    PAUSE_MS = 10,
    /* While the background thread drives, nobody reminds it to look. Each step is a chunk at most.
     */
    STEPS_A_LOOK = 256,
};

/* Set on a background thread. */
static _Thread_local const progress *own_progress;

bool progress_send_errand(progress *self, errand *wanted)
{
    if (self->stopping)
        return false;
    list_append(&self->errands, &wanted->link);
    self->announcement_count++;
    progress_unpark(self);
    return true;
}

bool progress_is_own_thread(const progress *self)
{
    return own_progress == self;
}

static void run_errands(progress *self)
{
    for (errand *next; (next = list_pop(&self->errands, errand, link));) {
        progress_unlock(self);
        next->run(next);
        progress_lock(self);
    }
}

/* Keeps off the lock while a caller drives, and only reminds it to look around. */
static void park(progress *self)
{
    self->parked = true;
    progress_unlock(self);
    for (;;) {
        if (seat_await_bell(&self->background, -1, PAUSE_MS)) {
            progress_lock(self);
            break;
        }
        atomic_store_explicit(&self->look_due, true, memory_order_relaxed);
        if (!caller_drives(self) && pthread_mutex_trylock(&self->lock) == 0)
            break;
    }
    self->parked = false;
}

static void *run_background(void *argument)
{
    progress *self = argument;
    uint64_t waits_seen = 0, steps = 0;
    lull quiet = {0};

    own_progress = self;
    progress_lock(self);
    for (run_errands(self); !self->stopping; run_errands(self)) {
        bool callers_about = waits_seen != self->wait_count;

        if (!caller_drives(self) &&
            !(callers_about && engine_is_idle(network_engine(self->driven)))) {
            if (++steps % STEPS_A_LOOK == 0)
                atomic_store_explicit(&self->look_due, true, memory_order_relaxed);
            drive(self, &self->background, &quiet, FOREVER_NS);
        } else if (caller_drives(self) || !take_step(self)) {
            waits_seen = self->wait_count;
            quiet = (lull){0};
            if (list_is_empty(&self->errands))
                park(self);
        } else {
            share_lock(self);
        }
    }
    progress_unlock(self);
    return NULL;
}

plait_status progress_start(network *driven, bool crowded, progress **out, fault *why)
{
    progress *self = calloc(1, sizeof *self);

    if (!self)
        return fault_no_memory(why);
    self->driven = driven;
    self->crowded = crowded;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    list_init(&self->errands);
    self->background.spin_ns = crowded ? 0 : BACKGROUND_SPIN_NS;
    self->caller.bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->background.bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    int error = self->caller.bell_fd < 0 || self->background.bell_fd < 0
                    ? errno
                    : thread_start("plait", run_background, self, &self->thread);
    if (error) {
        progress_free(self);
        return fault_set(why, PLAIT_ERROR_SYSTEM, "the background thread cannot start: %s",
                         errno_text(error));
    }
    *out = self;
    return PLAIT_OK;
}

void progress_stop(progress *self)
{
    progress_dismiss_callers(self);
    self->stopped = true;
    progress_unpark(self);
    progress_unlock(self);
    pthread_join(self->thread, NULL);
    progress_lock(self);
}

void progress_free(progress *self)
{
    if (!self)
        return;
    descriptor_close(&self->background.bell_fd);
    descriptor_close(&self->caller.bell_fd);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
