/* Links, and the queues of switches. A switch stores a packet whole, and queues it at its output.
 */
#include "sim/packets/model.h"

/* ECN marks a growing share of packets from one length of queue to another, and all past that. The
 * lengths are 100 and 400 kB for each 25 Gbit/s, as for DCQCN in HPCC's simulator (throttle.c). */
static const double MARK_FROM_NS = 32e3, MARK_ALL_NS = 128e3, MARK_SHARE = 0.2;

static bool marks(const queue *behind)
{
    double wait_ns = (double)behind->queued_bytes * behind->of->byte_ns;

    return wait_ns > MARK_FROM_NS &&
           (wait_ns > MARK_ALL_NS ||
            dice_share(&behind->of->home->luck) <
                MARK_SHARE * (wait_ns - MARK_FROM_NS) / (MARK_ALL_NS - MARK_FROM_NS));
}

static packet *dequeue(queue *from)
{
    packet *first = from->first;

    if (!first)
        return NULL;
    from->first = first->next;
    from->queued_bytes -= first->bytes + OVERHEAD_BYTES;
    first->marked |= marks(from);
    pfc_release(&first->at[-1]->queues[first->level], first->bytes + OVERHEAD_BYTES);
    return first;
}

static void arrive(void *subject)
{
    packet *come = subject;
    port *crossed = come->at[0], *next = come->at[1];

    if (!next) {
        receiver_take(come);
        return;
    }
    if (!pfc_store(&crossed->queues[come->level], come->bytes + OVERHEAD_BYTES)) {
        tally_of(next->home, come->level)->drops++;
        packet_give(next->home, come);
        return;
    }

    queue *into = &next->queues[come->level];
    come->at++;
    come->next = NULL;
    *(into->first ? &into->last->next : &into->first) = come;
    into->last = come;
    into->queued_bytes += come->bytes + OVERHEAD_BYTES;
    port_wake(next);
}

static bool is_ready(const queue *self)
{
    return !self->paused && (self->first || !list_is_empty(&self->flows));
}

static void serve(void *subject)
{
    port *self = subject;
    wheel *future = &self->home->future;
    packet *next = NULL;

    self->will_serve = true;
    for (queue *each = self->queues; !next && each < self->queues + PRIORITY_COUNT; each++) {
        if (is_ready(each))
            next = self->at_nic ? sender_next(each) : dequeue(each);
    }
    if (next) {
        double busy_ns = (next->bytes + OVERHEAD_BYTES) * self->byte_ns + self->carry_ns;

        self->free_ns = future->now_ns + (int64_t)busy_ns;
        self->carry_ns = busy_ns - (double)(int64_t)busy_ns;
        wheel_add(future, self->free_ns + self->latency_ns, arrive, next);
    }
    self->will_serve =
        is_ready(&self->queues[PRIORITY_LATENCY]) || is_ready(&self->queues[PRIORITY_BULK]);
    if (self->will_serve)
        wheel_add(future, self->free_ns, serve, self);
}

void port_wake(port *self)
{
    if (self->will_serve)
        return;
    self->will_serve = true;
    if (self->free_ns <= self->home->future.now_ns)
        serve(self);
    else
        wheel_add(&self->home->future, self->free_ns, serve, self);
}

void port_open(port *self, net *home, int arc)
{
    const fabric_link *cable = &home->job->graph->links[arc / 2];

    *self = (port){.home = home,
                   .byte_ns = 8e9 / cable->rate_bps,
                   .latency_ns = cable->latency_ns,
                   .at_nic = cable->ends[arc % 2].nic != FABRIC_NONE};
    for (priority level = 0; level < PRIORITY_COUNT; level++) {
        self->queues[level].of = self;
        list_init(&self->queues[level].flows);
    }
}
