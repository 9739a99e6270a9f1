#include "io/join/joined.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/discover/discover.h"
#include "io/join/machine.h"
#include "io/join/rendezvous.h"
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
    int fd = -EADDRINUSE;

    for (int i = 0; i < 2 * count && (fd == -EADDRINUSE || fd == -EACCES); i++) {
        int port = first + (meet->own.rank + i) % count;

        if (!is_reserved(&meet->place, port))
            fd = listen_at_port(meet, (uint16_t)port);
    }
    return fd;
}

/* Whether a TCP port is needed is known only from the roster, so the lack of one is not yet an
 * error. */
static plait_status open_listeners(job *self, meeting *meet, fault *why)
{
    const settings *options = meet->options;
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

static void close_needless_listeners(job *self)
{
    int neighbours = 0;

    for (int rank = 0; rank < self->roster.size; rank++)
        neighbours += rank != self->rank && job_host(self, rank) == job_host(self, self->rank);
    if (!neighbours)
        descriptor_close(&self->local_listener);
    if (self->roster.host_count == 1)
        descriptor_close(&self->tcp_listener);
}

static void start_card(meeting *meet)
{
    card *own = &meet->own;

    own->rank = meet->place.rank;
    own->size = meet->place.size;
    own->transports = meet->options->transports;
    own->reproducible = meet->options->reproducible;
    snprintf(own->algorithm, sizeof own->algorithm, "%s", meet->options->algorithm);
    machine_identify(own);
}

static plait_status meet_others(job *self, meeting *meet, fault *why)
{
    if (descriptors_reserve(meet->place.size, why))
        return why->status;
    if (sodium_init() < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "libsodium cannot start");
    start_card(meet);
    randombytes_buf(&meet->own.process, sizeof meet->own.process);
    meet->own.process |= 1;
    if (open_listeners(self, meet, why))
        return why->status;
    if (meet->config->store_set)
        return meet_through_store(meet, &self->roster, why);
    if (!*meet->options->key && !meet->place.loopback_only)
        log_write(&meet->log, LOG_WARN,
                  "PLAIT_KEY is not set, so anyone who reaches port %u of %s can join the job",
                  meet->place.port, meet->place.master);
    return self->rank == 0 ? gather_as_master(meet, &self->roster, why)
                           : visit_master(meet, &self->roster, why);
}

static plait_status stand_alone(job *self, meeting *meet, fault *why)
{
    start_card(meet);

    plait_status status = roster_start(&meet->own, &self->roster, why);

    return status ? status : roster_finish(&self->roster, why);
}

static plait_status meet_and_discover(job *self, meeting *meet, fault *why)
{
    int size = meet->place.size;

    meet->lines = malloc((size_t)size * sizeof *meet->lines);
    if (!meet->lines)
        return fault_no_memory(why);
    for (int rank = 0; rank < size; rank++)
        meet->lines[rank] = -1;

    plait_status status = size == 1 ? stand_alone(self, meet, why) : meet_others(self, meet, why);

    if (!status) {
        secret_derive(meet->options->key, self->roster.salt, sizeof self->roster.salt, &self->key);
        status = discover(meet, &self->roster, &self->key, self->tcp_listener, &self->wiring, why);
    }
    for (int rank = 0; rank < size; rank++)
        descriptor_close(&meet->lines[rank]);
    free(meet->lines);
    return status;
}

static plait_status join(const plait_config *config, const settings *options, fabric_source source,
                         job **out, fault *why)
{
    meeting meet = {
        .config = config, .options = options, .own.source = source, .began_ns = clock_now_ns()};
    plait_status status = launch_read(config, options, environ, &meet.place, why);

    if (status)
        return status;
    meet.deadline_ns = meet.began_ns + options->timeout_ns;
    meet.log = (logger){options->log, meet.place.rank};

    job *self = malloc(sizeof *self);

    if (!self)
        return fault_no_memory(why);
    *self = (job){.rank = meet.place.rank, .local_listener = -1, .tcp_listener = -1};
    status = meet_and_discover(self, &meet, why);
    if (status) {
        job_free(self);
        return status;
    }
    close_needless_listeners(self);
    log_write(&meet.log, LOG_INFO, "joined %d ranks on %d hosts in %s", self->roster.size,
              self->roster.host_count, duration_text(clock_now_ns() - meet.began_ns));
    *out = self;
    return PLAIT_OK;
}

plait_status job_join(const plait_config *config, const settings *options, job **out, fault *why)
{
    return join(config, options, *options->fabric ? SOURCE_FILE : SOURCE_DISCOVERY, out, why);
}

plait_status job_probe(const settings *options, char **text, fault *why)
{
    const plait_config config = PLAIT_CONFIG_INIT;
    job *self = NULL;
    plait_status status = join(&config, options, SOURCE_PROBE, &self, why);

    if (status)
        return status;
    *text = NULL;
    if (self->rank == 0) {
        *text = self->wiring.text;
        self->wiring.text = NULL;
    }
    job_free(self);
    return PLAIT_OK;
}

void job_free(job *self)
{
    if (!self)
        return;
    descriptor_close(&self->tcp_listener);
    descriptor_close(&self->local_listener);
    chart_clear(&self->wiring);
    roster_free(&self->roster);
    sodium_memzero(&self->key, sizeof self->key);
    free(self);
}

int job_rank(const job *self)
{
    return self->rank;
}

int job_size(const job *self)
{
    return self->roster.size;
}

int job_capacity(const job *self)
{
    return self->roster.size;
}

const char *job_host_name(const job *self, int rank)
{
    return self->roster.members[rank].card.host_name;
}

int job_host(const job *self, int rank)
{
    return self->roster.members[rank].host;
}

bool job_is_crowded(const job *self, int rank)
{
    return self->roster.members[rank].crowded;
}

const fabric *job_fabric(const job *self)
{
    return self->wiring.graph;
}

int job_site(const job *self, int rank)
{
    int site = self->roster.members[rank].site;

    return self->wiring.graph ? self->wiring.hosts[site] : site;
}

const address *job_nic_address(const job *self, int nic)
{
    return &self->wiring.addresses[nic];
}
