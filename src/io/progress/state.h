/* What the callers and the background thread share: their seats, and a turn at driving from either.
 * Unless it says otherwise, a function here needs the lock held. */
#ifndef PLAIT_IO_PROGRESS_STATE_H
#define PLAIT_IO_PROGRESS_STATE_H

#include <stdatomic.h>

#include "io/clock.h"
#include "io/progress.h"
#include "io/thread.h"

/* How long a thread keeps looking before it sleeps. Being woken costs tens of microseconds. The
 * background thread's core is wanted for the program's own work, so it gives up sooner. */
#define CALLER_SPIN_NS (500 * MICROSECOND_NS)
#define BACKGROUND_SPIN_NS (50 * MICROSECOND_NS)
/* Where ranks share cores, a wait lasts as long as the others' turns, and ranks that sleep tend to
 * be woken on one core: at 500 us, 8 ranks on 2 cores took 1.5 times as long for 1 MiB. So there a
 * call yields for longer, until it has had to sleep once. Over TCP the kernel needs the cores. */
#define CROWDED_SPIN_NS (20 * MILLISECOND_NS)

enum {
    SPINS_A_CLOCK_READ = 32,
    /* By then a thread that wants the lock has been woken and has it. */
    SHARING_YIELDS = 100,
};

/* What the calling threads have between them, and the background thread to itself. */
typedef struct seat {
    int bell_fd;
    bool asleep; /* on the network's descriptor */
    int64_t spin_ns;
} seat;

/* A spell in which nothing has moved. */
typedef struct lull {
    unsigned spins;
    bool tired; /* of spinning */
    int64_t since_ns, looked_ns;
} lull;

struct progress {
    network *driven;
    bool crowded;

    pthread_mutex_t lock;
    atomic_int lock_wanted;
    pthread_cond_t changed;

    seat caller, background;
    atomic_bool caller_drives; /* written under the lock */
    atomic_bool look_due;
    int waiting_count;  /* callers that do not drive */
    int summoned_count; /* of those, the ones that are counted in lock_wanted */
    uint64_t wait_count, announcement_count;

    pthread_t thread;
    bool parked, stopping, stopped;
    list errands;
};

static inline bool caller_drives(const progress *self)
{
    return atomic_load_explicit(&self->caller_drives, memory_order_relaxed);
}

/* ---- callers.c ---- */

/* Sets `stopping`, and waits until no other thread drives or waits. */
void progress_dismiss_callers(progress *self);

/* ---- rest.c ---- */

void seat_wake(seat *sleeper);
/* Without the lock. The other descriptor may be -1. Returns whether the bell rang. */
bool seat_await_bell(const seat *of, int other_fd, int wait_ms);
/* Wakes the background thread, whether it is parked or asleep. */
void progress_unpark(progress *self);
/* Nothing has moved for a while: looks further afield, and sleeps once it has spun enough. */
void progress_idle(progress *self, seat *own, lull *quiet, int64_t deadline_ns);

/* ---- Driving; inline, since a waiting call spins through it ---- */

/* A mutex is not fair: a driver that only unlocked it would have it back at once. */
static inline void share_lock(progress *self)
{
    if (!atomic_load_explicit(&self->lock_wanted, memory_order_relaxed))
        return;
    progress_unlock(self);
    for (int turn = 0; turn < SHARING_YIELDS && atomic_load(&self->lock_wanted); turn++)
        sched_yield();
    progress_lock(self);
}

/* They take the lock back inside the condition variable, where they cannot say that they want it.
 */
static inline void summon_waiters(progress *self)
{
    if (!self->waiting_count)
        return;
    atomic_fetch_add(&self->lock_wanted, self->waiting_count - self->summoned_count);
    self->summoned_count = self->waiting_count;
    pthread_cond_broadcast(&self->changed);
}

static inline bool take_step(progress *self)
{
    int64_t ignored = 0;

    if (!atomic_load_explicit(&self->look_due, memory_order_relaxed))
        return network_step(self->driven);
    atomic_store_explicit(&self->look_due, false, memory_order_relaxed);

    bool moved = network_look(self->driven, clock_now_ns(), &ignored);
    moved |= network_step(self->driven);
    /* Or a waiter whose time is up would not get the lock before the transfer ends. */
    if (moved)
        summon_waiters(self);
    return moved;
}

static inline void drive(progress *self, seat *own, lull *quiet, int64_t deadline_ns)
{
    uint64_t announcements = self->announcement_count;

    if (take_step(self) || announcements != self->announcement_count)
        *quiet = (lull){0};
    else if (quiet->tired || !own->spin_ns || ++quiet->spins % SPINS_A_CLOCK_READ == 0)
        progress_idle(self, own, quiet, deadline_ns);
    else
        thread_relax(self->crowded);
    share_lock(self);
}

#endif
