#include "io/links/probe.h"

#include <errno.h>

#include "base/units.h"
#include "io/join/legs.h"
#include "io/join/sockets.h"

/* Twice the round trip through two of the lab's queues when both are full. */
static const int64_t volley_wait_ns = 200 * MILLISECOND_NS;

/* A reset leaves nothing behind at either end. */
void probe_stop(probe *self)
{
    while (self->count) {
        int *fd = &self->connects[--self->count].fd;

        socket_reset(*fd);
        descriptor_close(fd);
    }
    self->volley_count = 0;
}

static finding finding_of(int error)
{
    if (error == 0 || error == ECONNREFUSED || error == ECONNRESET)
        return FINDING_ANSWERED;
    if (error_is_shortage(error))
        return FINDING_NONE;
    return FINDING_PENDING;
}

/* The targets lie far apart, since hosts that are numbered side by side tend to fail together. */
static int choose_target(const probe *self, const fabric *graph, int nic, int index)
{
    const fabric_network *network = &graph->networks[graph->nics[nic].network];
    unsigned count = (unsigned)network->nic_count;
    unsigned first = self->turn + (unsigned)index * MAX(count / PROBE_VOLLEY_CONNECTS, 1);

    for (unsigned i = 0; i < count; i++) {
        int other = network->nics[(first + i) % count];

        if (graph->nics[other].host != graph->nics[nic].host)
            return other;
    }
    return FABRIC_NONE;
}

static finding send_volley(probe *self, const job *members, int nic)
{
    const fabric *graph = job_fabric(members);

    self->volley_count++;
    self->turn++;
    for (int i = 0; i < PROBE_VOLLEY_CONNECTS; i++) {
        int other = choose_target(self, graph, nic, i);

        if (other == FABRIC_NONE)
            return FINDING_NONE;

        endpoint target =
            nic_endpoint(members, other, site_leader(members, graph->nics[other].host));
        int fd = socket_dial_from(job_nic_address(members, nic), &target);

        if (fd >= 0)
            self->connects[self->count++] = (struct pollfd){.fd = fd, .events = POLLOUT};
        else if (finding_of(-fd) != FINDING_PENDING)
            return finding_of(-fd);
    }
    return FINDING_PENDING;
}

static finding collect(probe *self)
{
    if (poll(self->connects, (nfds_t)self->count, 0) <= 0)
        return FINDING_PENDING;
    for (struct pollfd *it = self->connects; it < self->connects + self->count; it++) {
        if (!it->revents)
            continue;

        finding found = finding_of(socket_take_error(it->fd));

        if (found != FINDING_PENDING)
            return found;
        descriptor_close(&it->fd);
    }
    return FINDING_PENDING;
}

finding probe_advance(probe *self, const job *members, int nic, int64_t now_ns)
{
    finding found = self->count ? collect(self) : FINDING_PENDING;

    if (found == FINDING_PENDING &&
        (!self->volley_count || now_ns - self->volley_ns >= volley_wait_ns)) {
        self->volley_ns = now_ns;
        found = self->volley_count < PROBE_VOLLEYS ? send_volley(self, members, nic)
                                                   : FINDING_UNANSWERED;
    }
    if (found != FINDING_PENDING)
        probe_stop(self);
    return found;
}
