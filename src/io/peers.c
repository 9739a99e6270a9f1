#include "io/peers.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

bool peers_share_host(void *context, int rank)
{
    const job *members = ((network *)context)->members;

    return job_host(members, rank) == job_host(members, job_rank(members));
}

static bool is_bundled(const network *self, int rank)
{
    return self->bundled && connector_has_ways(self->dialer, rank);
}

/* A path may be in the middle of a call, so it is freed later. */
void peers_forget(void *context, int rank)
{
    network *self = context;
    path *gone = self->paths[rank];

    if (gone)
        gone->closed = true;
    self->paths[rank] = NULL;
    if (self->bundled)
        bundles_forget(self->bundled, rank);
    if (self->dialer)
        connector_dismiss(self->dialer, rank);
    self->has_closed = true;
}

static void free_path(network *self, path *gone)
{
    list_remove(&gone->link);
    /* Closing alone would do neither, if a forked child holds the descriptor too. */
    epoll_ctl(self->epoll_fd, EPOLL_CTL_DEL, gone->fd, NULL);
    shutdown(gone->fd, SHUT_RDWR);
    close(gone->fd);
    gone->kind->free(gone);
}

void peers_free_paths(network *self, bool closed_only)
{
    list *lists[] = {&self->polled, &self->streams};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_each (each, lists[i], path, link) {
            if (each->closed || !closed_only)
                free_path(self, each);
        }
    }
    self->has_closed = false;
}

static void lose(network *self, int rank, const fault *why)
{
    log_write(&self->log, LOG_INFO, "%s", why->text);
    engine_lose_peer(self->core, rank, why);
}

void peers_take_break(network *self, path *broken)
{
    fault why;

    if (is_bundled(self, broken->rank)) {
        self->has_closed = true;
        bundles_take_break(self->bundled, broken);
        self->dialer_due |= connector_is_due(self->dialer);
    } else {
        path_explain(broken, self->members, &why);
        lose(self, broken->rank, &why);
    }
}

static void on_connected(void *context, int rank, int number, int fd, bool dialed)
{
    network *self = context;
    const path common = {.core = self->core,
                         .rank = rank,
                         .number = number,
                         .ways = ALL_WAYS,
                         .fd = fd,
                         .epoll_fd = self->epoll_fd};
    bool near = peers_share_host(self, rank);
    path *added = NULL;
    fault why;
    plait_status status =
        near ? shm_open_path(&common, dialed, self->host_peers, &self->spare_fd, &added, &why)
             : tcp_open(&common, self->staging, &added, &why);

    if (status == PLAIT_OK)
        list_append(near ? &self->polled : &self->streams, &added->link);
    else
        close(fd);
    if (status == PLAIT_OK && is_bundled(self, rank))
        status = bundles_add(self->bundled, added, &why);
    else
        self->paths[rank] = added;
    if (status != PLAIT_OK) {
        fault_write(&why, status, "rank %d (%s) cannot talk to rank %d: %s",
                    job_rank(self->members), job_host_name(self->members, job_rank(self->members)),
                    rank, why.text);
        self->has_closed = true;
        lose(self, rank, &why);
        return;
    }
    log_write(&self->log, LOG_DEBUG, "connected to rank %d (%s) by %s", rank,
              job_host_name(self->members, rank), near ? "shared memory" : "TCP");
    engine_meet(self->core, rank);
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {added}}) != 0)
        path_break(added, errno);
    peers_check(self, added);
}

static void on_failed(void *context, int rank, int number, const miss *how)
{
    network *self = context;

    if (is_bundled(self, rank))
        bundles_take_miss(self->bundled, rank, number, how);
    else
        lose(self, rank, &how->why);
}

static void on_late(void *context, int rank, int number)
{
    bundles_take_delay(((network *)context)->bundled, rank, number);
}

void peers_reach(network *self, int rank)
{
    fault why;

    if (is_bundled(self, rank)) {
        self->has_closed |= bundles_flush(self->bundled, rank);
    } else if (!connector_dial(self->dialer, rank)) {
        (void)fault_no_memory(&why);
        lose(self, rank, &why);
    }
}

connector_events peers_events(network *self)
{
    return (connector_events){self, on_connected, on_failed, on_late};
}
