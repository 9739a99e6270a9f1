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
    if (self->spraying)
        sprayer_forget(self->spraying, rank);
    if (self->dialer)
        connector_dismiss(self->dialer, rank);
    self->has_closed = true;
}

static void free_path(network *self, path *gone)
{
    list_remove(&gone->link);
    if (self->spraying)
        sprayer_let_go(self->spraying, gone);
    /* Closing alone would do neither, if a forked child holds the descriptor too. */
    epoll_ctl(self->epoll_fd, EPOLL_CTL_DEL, gone->fd, NULL);
    shutdown(gone->fd, SHUT_RDWR);
    close(gone->fd);
    gone->kind->free(gone);
}

void peers_free_paths(network *self, bool closed_only)
{
    list *lists[] = {&self->polled, &self->streams};

    self->has_closed = false;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_each (each, lists[i], path, link) {
            if (closed_only)
                peers_check(self, each);
            if (each->closed || !closed_only)
                free_path(self, each);
        }
    }
    self->has_closed |= self->spraying && sprayer_is_untidy(self->spraying);
}

static void lose(network *self, int rank, const fault *why)
{
    log_write(&self->log, self->leaving ? LOG_DEBUG : LOG_INFO, "%s", why->text);
    engine_lose_peer(self->core, rank, FATE_EXITED, why);
}

void peers_take_break(network *self, path *broken)
{
    fault why;

    if (broken->number >= CONNECTION_FIRST_EXTRA) {
        self->has_closed = true;
        sprayer_close(self->spraying, broken);
    } else if (is_bundled(self, broken->rank)) {
        self->has_closed = true;
        bundles_take_break(self->bundled, broken);
        self->dialer_due |= connector_is_due(self->dialer);
    } else {
        path_explain(broken, self->members, &why);
        lose(self, broken->rank, &why);
    }
}

static void watch_path(network *self, path *added)
{
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, added->fd,
                  &(struct epoll_event){EPOLLIN, {added}}))
        path_break(added, errno);
    engine_meet(self->core, added->rank);
    peers_check(self, added);
}

/* The job can do without it. */
static void add_extra(network *self, const path *common, bool dialed)
{
    path *added = NULL;
    fault ignored;

    if (tcp_open(common, self->staging, &added, &ignored) != PLAIT_OK) {
        close(common->fd);
        if (dialed)
            sprayer_take_miss(self->spraying, common->rank, common->number);
        return;
    }
    list_append(&self->streams, &added->link);
    sprayer_add_extra(self->spraying, added, dialed);
    self->has_closed |= added->closed;
    if (!added->closed)
        watch_path(self, added);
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

    if (number >= CONNECTION_FIRST_EXTRA) {
        add_extra(self, &common, dialed);
        return;
    }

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
    if (!near)
        sprayer_add(self->spraying, added);
    watch_path(self, added);
}

static void on_failed(void *context, int rank, int number, const miss *how)
{
    network *self = context;

    if (number >= CONNECTION_FIRST_EXTRA)
        sprayer_take_miss(self->spraying, rank, number);
    else if (is_bundled(self, rank))
        bundles_take_miss(self->bundled, rank, number, how);
    else
        lose(self, rank, &how->why);
}

static void on_late(void *context, int rank, int number)
{
    bundles_take_delay(((network *)context)->bundled, rank, number);
}

static bool has_room(void *context)
{
    const network *self = context;

    return self->spraying && sprayer_has_room(self->spraying);
}

void peers_spray(network *self, int rank)
{
    sprayer_flush(self->spraying, rank);
    self->has_closed |= sprayer_is_untidy(self->spraying);
    self->dialer_due |= connector_is_due(self->dialer);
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
    return (connector_events){self, on_connected, on_failed, on_late, has_room};
}
