/* A switch's memory, and priority flow control. A packet is charged to the link and class that it
 * came by. When those hold too much, PFC pauses that class at the link's other end. */
#include "sim/packets/model.h"

enum {
    /* A class resumes this far below the limit, so that not every packet causes a pause. */
    RESUME_GAP_BYTES = 2 * WIRE_BYTES,
    /* The packet that passed the limit, the one being sent when the pause comes, and rounding. */
    HEADROOM_PACKETS = 3,
};

/* What can still come after a pause is asked for. The switch has it with or without PFC. */
static double headroom_bytes(const port *crossed)
{
    return (double)(2 * crossed->latency_ns + 1) / crossed->byte_ns + HEADROOM_PACKETS * WIRE_BYTES;
}

static tally *counts_of(const queue *self)
{
    return tally_of(self->of->home, (priority)(self - self->of->queues));
}

/* Pauses and resumptions come in turn, and in order. */
static void toggle(void *subject)
{
    queue *self = subject;
    int64_t now_ns = self->of->home->future.now_ns;

    self->paused = !self->paused;
    if (self->paused) {
        self->paused_since_ns = now_ns;
        counts_of(self)->pauses++;
        counts_of(self)->switch_pauses += !self->of->at_nic;
        return;
    }
    counts_of(self)->paused_ns += now_ns - self->paused_since_ns;
    port_wake(self->of);
}

static void ask(queue *self, bool pause)
{
    wheel *future = &self->of->home->future;

    self->pause_asked = pause;
    wheel_add(future, future->now_ns + self->of->latency_ns, toggle, self);
}

bool pfc_store(queue *crossed, size_t bytes)
{
    const packet_rules *rules = &crossed->of->home->rules;
    size_t stored_bytes = crossed->stored_bytes + bytes;

    if (stored_bytes > rules->switch_bytes) {
        if ((double)(stored_bytes - rules->switch_bytes) > headroom_bytes(crossed->of))
            return false;
        if (rules->pfc && !crossed->pause_asked)
            ask(crossed, true);
    }
    crossed->stored_bytes = stored_bytes;
    return true;
}

void pfc_release(queue *crossed, size_t bytes)
{
    crossed->stored_bytes -= bytes;
    if (crossed->pause_asked &&
        crossed->stored_bytes + RESUME_GAP_BYTES <= crossed->of->home->rules.switch_bytes)
        ask(crossed, false);
}
