/* How a thread that drives comes to sleep, and is woken. */
#include <poll.h>
#include <sys/eventfd.h>

#include "io/progress/state.h"

/* While spinning, between looks at connections and the time. */
#define LOOK_PERIOD_NS (50 * MICROSECOND_NS)

static void ring_bell(const seat *of)
{
    eventfd_write(of->bell_fd, 1);
}

void seat_wake(seat *sleeper)
{
    if (sleeper->asleep)
        ring_bell(sleeper);
    sleeper->asleep = false;
}

void progress_unpark(progress *self)
{
    if (self->parked)
        ring_bell(&self->background);
    self->parked = false;
    seat_wake(&self->background);
}

bool seat_await_bell(const seat *of, int other_fd, int wait_ms)
{
    struct pollfd watched[] = {{of->bell_fd, POLLIN, 0}, {other_fd, POLLIN, 0}};
    eventfd_t rings = 0;

    return poll(watched, 2, wait_ms) > 0 && watched[0].revents &&
           eventfd_read(of->bell_fd, &rings) == 0;
}

static void sleep_until(progress *self, seat *own, int64_t now_ns, int64_t deadline_ns)
{
    if (network_doze(self->driven)) {
        int ready_fd = network_fd(self->driven);

        own->asleep = true;
        own->spin_ns = MIN(own->spin_ns, CALLER_SPIN_NS);
        progress_unlock(self);
        seat_await_bell(own, ready_fd, clock_wait_ms(now_ns, deadline_ns));
        progress_lock(self);
        own->asleep = false;
    }
    /* A caller may have taken over meanwhile, and gone to sleep itself. */
    if (!self->caller.asleep)
        network_rouse(self->driven);
}

void progress_idle(progress *self, seat *own, lull *quiet, int64_t deadline_ns)
{
    uint64_t announcements = self->announcement_count;
    int64_t now_ns = clock_now_ns(), wanted_ns = 0;

    if (quiet->spins <= SPINS_A_CLOCK_READ && !quiet->tired)
        quiet->since_ns = quiet->looked_ns = now_ns;
    quiet->tired = now_ns - quiet->since_ns >= own->spin_ns;
    if (!quiet->tired && now_ns - quiet->looked_ns < LOOK_PERIOD_NS)
        return;
    quiet->looked_ns = now_ns;
    if (network_look(self->driven, now_ns, &wanted_ns) || network_step(self->driven))
        *quiet = (lull){0};
    else if (quiet->tired && announcements == self->announcement_count)
        sleep_until(self, own, now_ns, MIN(wanted_ns, deadline_ns));
}
