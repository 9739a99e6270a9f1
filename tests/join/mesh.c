#include "join/mesh.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/joined.h"
#include "io/join/sockets.h"

static void on_connected(void *context, const connection *made)
{
    mesh *self = context;
    int rank = made->rank;

    rank_check(!made->number && self->fds[rank] < 0, "a second connection to rank %d", rank);
    self->fds[rank] = made->fd;
    self->dialed[rank] = made->dialed;
    self->settled++;
}

static void on_failed(void *context, int rank, int number, const miss *how)
{
    mesh *self = context;

    rank_check(!number && self->fds[rank] < 0, "rank %d failed after it connected", rank);
    connector_dismiss(self->connector, rank);
    self->failure = how->why;
    self->settled++;
}

plait_status mesh_try_join(mesh *self, const plait_config *config, fault *why)
{
    const plait_config defaults = PLAIT_CONFIG_INIT;

    *self = (mesh){0};
    for (int rank = 0; rank < MESH_RANKS_MAX; rank++)
        self->fds[rank] = -1;
    if (settings_read(environ, &self->options, why) ||
        job_join(config ? config : &defaults, &self->options, &self->job, why))
        return why->status;
    self->rank = job_rank(self->job);
    self->size = job_size(self->job);
    return connector_create(self->job, &self->options,
                            (connector_events){self, on_connected, .failed = on_failed},
                            &self->connector, why);
}

void mesh_join(mesh *self, const plait_config *config)
{
    fault why;

    rank_check(mesh_try_join(self, config, &why) == PLAIT_OK, "%s", why.text);
}

void mesh_leave(mesh *self)
{
    for (int rank = 0; rank < self->size; rank++)
        descriptor_close(&self->fds[rank]);
    connector_free(self->connector);
    job_free(self->job);
}

void mesh_await(mesh *self, int settled)
{
    for (;;) {
        int64_t next_ns = connector_advance(self->connector, clock_now_ns());

        if (self->settled >= settled)
            return;
        poll(&(struct pollfd){.fd = connector_fd(self->connector), .events = POLLIN}, 1,
             clock_wait_ms(clock_now_ns(), next_ns));
    }
}

static void check_socket(const mesh *self, int rank)
{
    int fd = self->fds[rank], family = 0, no_delay = 0;
    bool neighbour = job_host(self->job, rank) == job_host(self->job, self->rank);
    char congestion[17] = "";

    rank_check(fcntl(fd, F_GETFD) & FD_CLOEXEC, "the socket survives exec");
    rank_check(fcntl(fd, F_GETFL) & O_NONBLOCK, "the socket blocks");
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    rank_check((family == AF_UNIX) == neighbour, "family %d to rank %d", family, rank);
    if (neighbour)
        return;
    getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &no_delay, &(socklen_t){sizeof no_delay});
    getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, congestion, &(socklen_t){sizeof congestion - 1});
    rank_check(no_delay && !strstr(congestion, "bbr"), "delay %d, %s", !no_delay, congestion);
}

void mesh_connect_all(mesh *self)
{
    for (int rank = 0; rank < self->size; rank++)
        connector_dial(self->connector, rank);
    mesh_await(self, self->size - 1);
    rank_check(!self->failure.status, "%s", self->failure.text);
    for (int rank = 0; rank < self->size; rank++) {
        int own[2] = {self->rank, self->dialed[rank]};

        rank_check(rank == self->rank || !socket_send_all(self->fds[rank], own, sizeof own, 0),
                   "cannot write to rank %d", rank);
    }
    for (int rank = 0; rank < self->size; rank++) {
        int other[2] = {0};

        if (rank == self->rank)
            continue;
        check_socket(self, rank);
        rank_check(!socket_receive_all(self->fds[rank], other, sizeof other, FOREVER_NS),
                   "cannot read from rank %d", rank);
        rank_check(other[0] == rank, "rank %d answers for rank %d", other[0], rank);
        rank_check(other[1] != self->dialed[rank], "both or neither dialed");
    }
}

const char *mesh_fail_to_dial(mesh *self, int rank)
{
    connector_dial(self->connector, rank);
    mesh_await(self, self->settled + 1);
    rank_check(self->failure.status, "rank %d was reached", rank);
    return self->failure.text;
}

void mesh_fail_to_join(const plait_config *config, plait_status status, const char *part,
                       const char *other_part)
{
    mesh unused;
    fault why = {0};
    plait_status found = mesh_try_join(&unused, config, &why);

    rank_check(found == status && why.status == status, "status %d: %s", found, why.text);
    rank_check_contains(why.text, part);
    rank_check_contains(why.text, other_part);
}

const card *mesh_card(const mesh *self, int rank)
{
    return &self->job->roster.members[rank].card;
}

const char *mesh_peer_text(const mesh *self, int rank)
{
    static char text[ENDPOINT_TEXT_MAX];
    endpoint peer;

    rank_check(socket_peer(self->fds[rank], &peer), "no connection to rank %d", rank);
    return endpoint_text_in(&peer, text);
}

endpoint mesh_master(void)
{
    const char *port = getenv("MASTER_PORT");

    rank_check(port, "MASTER_PORT is not set");
    return endpoint_at(&(address){.family = 4, .bytes = {127, 0, 0, 1}},
                       (uint16_t)(strtol(port, NULL, 10) + 1));
}

int mesh_knock(const endpoint *at)
{
    for (;; usleep(1000)) {
        int fd = socket_dial(at);
        endpoint peer;

        rank_check(fd >= 0 || fd == -ECONNREFUSED, "cannot dial: %s", errno_text(-fd));
        if (fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1) == 1 &&
            socket_peer(fd, &peer))
            return fd;
        descriptor_close(&fd);
    }
}

int mesh_body(int rank, void *unused)
{
    mesh all;

    (void)unused;
    mesh_join(&all, NULL);
    rank_check(all.rank == rank, "joined as rank %d", all.rank);
    mesh_connect_all(&all);
    mesh_leave(&all);
    return 0;
}
