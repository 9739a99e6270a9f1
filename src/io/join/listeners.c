#include "io/join/listeners.h"

#include <errno.h>
#include <sodium.h>
#include <unistd.h>

#include "io/join/machine.h"
#include "io/join/sockets.h"

static int listen_at_port(const meeting *meet, uint16_t port)
{
    endpoint loopback = endpoint_at(&meet->own.addresses[0], port);

    return meet->place.loopback_only ? socket_listen(&loopback) : socket_listen_everywhere(port);
}

static bool is_reserved(const launch *place, int port)
{
    return place->port && (port == place->port || port == place->firewall_port);
}

/* The kernel may pick the very port that rank 0 is about to ask for. */
static int listen_at_any_port(const meeting *meet)
{
    int fd = listen_at_port(meet, 0);

    if (fd < 0 || !is_reserved(&meet->place, socket_port(fd)))
        return fd;

    int other = listen_at_port(meet, 0);

    close(fd);
    return other;
}

/* Two ranks that ask for one port at the same instant may both be refused, hence a second pass. */
static int listen_in_range(const meeting *meet)
{
    int first = meet->options->first_port, count = meet->options->last_port - first + 1;
    int start = meet->own.rank == CARD_NO_RANK ? (int)(meet->own.process / 2 % (uint64_t)count)
                                               : meet->own.rank;
    int fd = -EADDRINUSE;

    for (int i = 0; i < 2 * count && (fd == -EADDRINUSE || fd == -EACCES); i++) {
        int port = first + (start + i) % count;

        if (!is_reserved(&meet->place, port))
            fd = listen_at_port(meet, (uint16_t)port);
    }
    return fd;
}

/* Whether a TCP port is needed is known only from the roster, so the lack of one is not yet an
 * error. */
plait_status listeners_open(job *self, meeting *meet, fault *why)
{
    const settings *options = meet->options;

    randombytes_buf(&meet->own.process, sizeof meet->own.process);
    meet->own.process |= 1;
    meet->own.port = 0;

    endpoint local = endpoint_local(meet->own.process);

    if (options->transports & TRANSPORT_SHM) {
        self->local_listener = socket_listen(&local);
        if (self->local_listener < 0)
            return fault_set(why, PLAIT_ERROR_SYSTEM,
                             "%s cannot listen on a Unix socket (%s); PLAIT_TRANSPORTS=tcp needs "
                             "none",
                             card_text(&meet->own), errno_text(-self->local_listener));
    }
    if (!(options->transports & TRANSPORT_TCP))
        return PLAIT_OK;
    if (machine_list_addresses(meet->place.loopback_only ? "lo" : options->ifaces, &meet->own, why))
        return why->status;
    self->tcp_listener = options->first_port ? listen_in_range(meet) : listen_at_any_port(meet);
    if (self->tcp_listener >= 0)
        meet->own.port = socket_port(self->tcp_listener);
    else
        log_write(&meet->log, LOG_INFO, "has no TCP port: %s", errno_text(-self->tcp_listener));
    return PLAIT_OK;
}

void listeners_close(job *self)
{
    descriptor_close(&self->tcp_listener);
    descriptor_close(&self->local_listener);
}

bool listens_on_loopback(const launch *place)
{
    address master;

    return address_parse(place->master, &master) && address_is_loopback(&master);
}

int listen_as_master(const launch *place)
{
    address loopback;

    if (!listens_on_loopback(place) || !address_parse(place->master, &loopback))
        return socket_listen_everywhere(place->port);

    endpoint at = endpoint_at(&loopback, place->port);

    return socket_listen(&at);
}
