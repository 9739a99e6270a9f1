#include "io/network.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bins.h"
#include "io/bundle.h"
#include "io/clock.h"
#include "io/relay/relay.h"
#include "io/segment.h"

enum {
    EVENTS_AT_ONCE = 32
};

struct network {
    job *members;
    logger log;
    engine *core;
    int epoll_fd, spare_fd;
    int host_peers;

    connector *dialer; /* NULL in a job of one */
    int64_t dialer_deadline_ns;
    bool dialer_due;
    relay *relay; /* NULL unless the fabric needs relays */

    path **paths;     /* by rank, for those that have only one */
    bundles *bundled; /* for the others; NULL without a fabric */
    list polled, streams;
    bool has_closed; /* some are to be freed */
    char *staging;
};

/* ---- What the engine asks of its driver ---- */

static void copy(void *context, void *to, const void *from, size_t bytes)
{
    (void)context;
    memcpy(to, from, bytes);
}

static void reduce(void *context, const reduction *wanted)
{
    (void)context;
    reduce_run(wanted);
}

static const char *host_name(void *context, int rank)
{
    return job_host_name(((network *)context)->members, rank);
}

static bool shares_host(void *context, int rank)
{
    const job *members = ((network *)context)->members;

    return job_host(members, rank) == job_host(members, job_rank(members));
}

static bool is_bundled(const network *self, int rank)
{
    return self->bundled && connector_has_ways(self->dialer, rank);
}

/* A path may be in the middle of a call, so it is freed later. */
static void forget(void *context, int rank)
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

/* ---- Paths coming and going ---- */

static void free_path(network *self, path *gone)
{
    list_remove(&gone->link);
    /* Closing alone would do neither, if a forked child holds the descriptor too. */
    epoll_ctl(self->epoll_fd, EPOLL_CTL_DEL, gone->fd, NULL);
    shutdown(gone->fd, SHUT_RDWR);
    close(gone->fd);
    gone->kind->free(gone);
}

static void free_paths(network *self, bool closed_only)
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

static void take_break(network *self, path *broken)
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

static void check(network *self, path *used)
{
    if (used->broken && !used->closed)
        take_break(self, used);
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
    bool near = shares_host(self, rank);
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
                    job_rank(self->members), host_name(self, job_rank(self->members)), rank,
                    why.text);
        self->has_closed = true;
        lose(self, rank, &why);
        return;
    }
    log_write(&self->log, LOG_DEBUG, "connected to rank %d (%s) by %s", rank, host_name(self, rank),
              near ? "shared memory" : "TCP");
    engine_meet(self->core, rank);
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {added}}) != 0)
        path_break(added, errno);
    check(self, added);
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

/* ---- Steps ---- */

static void advance_dialer(network *self, int64_t now_ns)
{
    self->dialer_due = false;
    self->dialer_deadline_ns = connector_advance(self->dialer, now_ns);
}

/* To a rank that has no path yet, or may have several. */
static void reach(network *self, int rank)
{
    fault why;

    if (is_bundled(self, rank)) {
        self->has_closed |= bundles_flush(self->bundled, rank);
    } else if (!connector_dial(self->dialer, rank)) {
        (void)fault_no_memory(&why);
        lose(self, rank, &why);
    }
}

static bool flush(network *self)
{
    bool any = false;

    for (;;) {
        int rank = engine_next_addressee(self->core);
        path *to = rank < 0 ? NULL : self->paths[rank];

        if (to) {
            to->kind->flush(to);
            check(self, to);
        } else if (rank >= 0) {
            reach(self, rank);
            self->dialer_due |= connector_is_due(self->dialer);
        } else if (self->dialer_due) {
            advance_dialer(self, clock_now_ns());
        } else {
            break;
        }
        any = true;
    }
    if (self->has_closed)
        free_paths(self, true);
    return any;
}

static bool serve_descriptors(network *self)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(self->epoll_fd, events, EVENTS_AT_ONCE, 0);
    bool moved = false;

    for (int i = 0; i < count; i++) {
        path *ready = events[i].data.ptr;

        if (!ready) {
            self->dialer_due = true;
        } else if (!ready->closed) {
            moved |= ready->kind->serve(ready, events[i].events) || ready->broken;
            check(self, ready);
        }
    }
    return moved;
}

static bool poll_paths(network *self)
{
    bool moved = false;

    list_each (each, &self->polled, path, link) {
        moved |= !each->closed && (each->kind->poll(each) || each->broken);
        check(self, each);
    }
    return (!list_is_empty(&self->streams) && serve_descriptors(self)) || moved;
}

bool network_step(network *self)
{
    bool moved = engine_work(self->core) || flush(self) || poll_paths(self);

    return flush(self) || moved;
}

bool network_look(network *self, int64_t now_ns, int64_t *deadline_ns)
{
    bool moved = serve_descriptors(self);
    int64_t engine_deadline_ns = engine_tick(self->core, now_ns);

    self->dialer_due |= now_ns >= self->dialer_deadline_ns;
    moved |= flush(self);
    *deadline_ns = MIN(engine_deadline_ns, self->dialer_deadline_ns);
    return moved;
}

bool network_doze(network *self)
{
    list_each (each, &self->polled, path, link) {
        if (!each->kind->doze(each))
            return false;
    }
    return true;
}

void network_rouse(network *self)
{
    list_each (each, &self->polled, path, link)
        each->kind->rouse(each);
}

/* ---- Life ---- */

static plait_status open_dialer(network *self, const settings *options, fault *why)
{
    connector_events events = {self, on_connected, on_failed, on_late};

    if (connector_create(self->members, options, events, &self->dialer, why))
        return why->status;
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, connector_fd(self->dialer),
                  &(struct epoll_event){EPOLLIN, {NULL}}) != 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "epoll_ctl: %s", errno_text(errno));

    int visitors_fd = relay_visitors_fd(self->relay);
    return visitors_fd < 0 ? PLAIT_OK : connector_receive(self->dialer, visitors_fd, why);
}

static plait_status open_descriptors(network *self, const settings *options, fault *why)
{
    if ((self->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "epoll_create1: %s", errno_text(errno));
    if (job_size(self->members) == 1)
        return PLAIT_OK;
    if (self->host_peers)
        self->spare_fd = segment_make_spare();
    if (!job_fabric(self->members))
        return open_dialer(self, options, why);
    if (relay_start(self->members, options, &self->relay, why) || open_dialer(self, options, why))
        return why->status;
    return bundles_create(self->members, self->core, self->dialer, self->log, &self->bundled, why);
}

plait_status network_create(job *members, const settings *options, engine_limits limits,
                            network **out, fault *why)
{
    network *self = calloc(1, sizeof *self);
    int rank = job_rank(members), size = job_size(members);

    if (!self)
        return fault_no_memory(why);
    self->members = members;
    self->log = (logger){options->log, rank};
    self->epoll_fd = self->spare_fd = -1;
    self->dialer_deadline_ns = FOREVER_NS;
    list_init(&self->polled);
    list_init(&self->streams);
    for (int other = 0; other < size; other++)
        self->host_peers += other != rank && shares_host(self, other);
    self->paths = calloc((size_t)size, sizeof(path *));
    self->staging = aligned_alloc(CACHE_LINE, STAGING_BYTES);

    engine_driver driver = {self, copy, reduce, host_name, shares_host, .forget = forget};
    plait_status status = self->paths && self->staging
                              ? engine_create(rank, size, driver, limits, &self->core, why)
                              : fault_no_memory(why);
    if (status != PLAIT_OK || (status = open_descriptors(self, options, why)) != PLAIT_OK) {
        network_free(self);
        return status;
    }
    *out = self;
    return PLAIT_OK;
}

void network_leave(network *self)
{
    if (self->bundled)
        bundles_leave(self->bundled);
    engine_leave(self->core);
}

void network_close(network *self)
{
    fault why;

    bundles_free(self->bundled);
    self->bundled = NULL;
    connector_free(self->dialer);
    self->dialer = NULL;
    fault_write(&why, PLAIT_ERROR_ABORTED, "this rank has left the job");
    for (int rank = 0; self->core && rank < job_size(self->members); rank++)
        engine_lose_peer(self->core, rank, &why);
    free_paths(self, false);
    if (self->epoll_fd >= 0)
        close(self->epoll_fd);
    if (self->spare_fd >= 0)
        close(self->spare_fd);
    self->epoll_fd = self->spare_fd = -1;
}

void network_linger(network *self, int64_t wait_ns)
{
    relay_linger(self->relay, wait_ns);
    relay_free(self->relay);
    self->relay = NULL;
}

void network_free(network *self)
{
    if (!self)
        return;
    network_close(self);
    relay_free(self->relay);
    engine_free(self->core);
    free(self->staging);
    free(self->paths);
    free(self);
}

engine *network_engine(const network *self)
{
    return self->core;
}

int network_fd(const network *self)
{
    return self->epoll_fd;
}
