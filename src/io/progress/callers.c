/* The program's threads: they take the lock, and drive or wait until their calls are done. */
#include "io/progress/state.h"

void progress_lock(progress *self)
{
    if (pthread_mutex_trylock(&self->lock) == 0)
        return;
    atomic_fetch_add(&self->lock_wanted, 1);
    pthread_mutex_lock(&self->lock);
    atomic_fetch_sub(&self->lock_wanted, 1);
}

void progress_unlock(progress *self)
{
    pthread_mutex_unlock(&self->lock);
}

void progress_announce(progress *self)
{
    self->announcement_count++;
    summon_waiters(self);
    seat_wake(&self->caller);
}

void progress_hand_over(progress *self)
{
    if (self->stopped)
        return;
    take_step(self);
    /* Whoever sleeps may have missed what this step took in, and has new work in any case. */
    if (caller_drives(self))
        seat_wake(&self->caller);
    else if (!engine_is_idle(network_engine(self->driven)) || self->background.asleep)
        progress_unpark(self);
}

bool progress_allows_haste(progress *self)
{
    self->wait_count++;
    return self->parked && !caller_drives(self) &&
           !atomic_load_explicit(&self->look_due, memory_order_relaxed);
}

static bool is_past(int64_t deadline_ns)
{
    return deadline_ns < FOREVER_NS && clock_now_ns() >= deadline_ns;
}

static void await_change(progress *self, int64_t deadline_ns)
{
    struct timespec until = {deadline_ns / SECOND_NS, deadline_ns % SECOND_NS};

    self->waiting_count++;
    pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until);
    self->waiting_count--;
    if (self->summoned_count) {
        self->summoned_count--;
        atomic_fetch_sub(&self->lock_wanted, 1);
    }
}

static void drive_until(progress *self, condition done, const void *argument, lull *quiet,
                        int64_t deadline_ns)
{
    atomic_store_explicit(&self->caller_drives, true, memory_order_relaxed);
    self->wait_count++;
    if (!quiet->tired)
        self->caller.spin_ns =
            self->crowded && network_is_local(self->driven) ? CROWDED_SPIN_NS : CALLER_SPIN_NS;
    if (self->background.asleep) {
        seat_wake(&self->background);
        network_rouse(self->driven);
    }
    do
        drive(self, &self->caller, quiet, deadline_ns);
    while (!done(argument) && !is_past(deadline_ns));
    atomic_store_explicit(&self->caller_drives, false, memory_order_relaxed);
    summon_waiters(self);
}

/* Returns whether this thread has driven. */
static bool wait_or_drive(progress *self, condition done, const void *argument, lull *quiet,
                          int64_t deadline_ns)
{
    while (caller_drives(self) && !done(argument) && !is_past(deadline_ns)) {
        progress_hand_over(self);
        if (!done(argument))
            await_change(self, deadline_ns);
    }
    if (self->stopping)
        summon_waiters(self);
    if (caller_drives(self) || done(argument) || self->stopped)
        return false;
    drive_until(self, done, argument, quiet, deadline_ns);
    return true;
}

/* The background thread is not woken for an interlude. It steps in by itself if one is long. */
bool progress_until_with(progress *self, condition done, const void *argument, int64_t wait_ns,
                         const interlude *between)
{
    if (!done(argument) && wait_ns == 0) {
        progress_hand_over(self);
    } else if (!done(argument)) {
        int64_t deadline_ns = clock_deadline_ns(wait_ns);
        lull quiet = {0};
        bool drove = false;

        for (;;) {
            int64_t pause_ns = clock_deadline_ns(between->period_ns);

            drove |= wait_or_drive(self, done, argument, &quiet, MIN(deadline_ns, pause_ns));
            if (done(argument) || self->stopped || pause_ns >= deadline_ns || !between->run)
                break;
            progress_unlock(self);
            between->run(between->argument);
            progress_lock(self);
        }
        if (drove && !self->stopped && !engine_is_idle(network_engine(self->driven)))
            progress_unpark(self);
    }
    return done(argument);
}

bool progress_until(progress *self, condition done, const void *argument, int64_t wait_ns)
{
    return progress_until_with(self, done, argument, wait_ns,
                               &(interlude){.period_ns = FOREVER_NS});
}

void progress_dismiss_callers(progress *self)
{
    self->stopping = true;
    progress_announce(self);
    while (caller_drives(self) || self->waiting_count)
        await_change(self, FOREVER_NS);
}
