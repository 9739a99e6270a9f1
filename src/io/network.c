#include "io/network.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/bins.h"
#include "io/copy.h"
#include "io/join/sockets.h"
#include "io/join/watch.h"
#include "io/patrol.h"
#include "io/segment.h"
#include "io/thread.h"

enum {
    /* An inline call waits some microseconds for a peer, during which nothing else is seen to. */
    PEEK_SPINS = 200,
    PEEK_YIELDS = 8,
};

/* ---- What the engine asks of its driver ---- */

static void copy(void *context, void *to, const void *from, size_t bytes, bool cold)
{
    (void)context;
    if (cold)
        copy_past_cache(to, from, bytes);
    else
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

static bool put(void *context, int rank, const frame *head, const void *payload)
{
    path *to = ((network *)context)->paths[rank];

    return to && shm_put(to, head, payload);
}

static const void *peek(void *context, int rank, frame *head)
{
    const network *self = context;
    const void *payload = NULL;
    bool is_empty = self->paths[rank];

    for (int left = self->crowded ? PEEK_YIELDS : PEEK_SPINS; is_empty && left; left--) {
        payload = shm_peek(self->paths[rank], head, &is_empty);
        if (is_empty)
            thread_relax(self->crowded);
    }
    return payload;
}

static void pass(void *context, int rank)
{
    shm_pass(((network *)context)->paths[rank]);
}

static const shortcut through_memory = {put, peek, pass};

/* ---- Life ---- */

/* For a part with an epoll set of its own. The mark tells its events from those of paths. */
static plait_status watch_part(network *self, int fd, void *mark, fault *why)
{
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {mark}}))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot watch an epoll set: %s",
                         errno_text(errno));
    return PLAIT_OK;
}

static plait_status open_dialer(network *self, const settings *options, fault *why)
{
    if (connector_create(self->members, options, peers_events(self), &self->dialer, why) ||
        watch_part(self, connector_fd(self->dialer), NULL, why))
        return why->status;

    int visitors_fd = relay_visitors_fd(self->relay);
    return visitors_fd < 0 ? PLAIT_OK : connector_receive(self->dialer, visitors_fd, why);
}

static bool is_on_fabric(const network *self)
{
    return job_fabric(self->members) &&
           job_site(self->members, job_rank(self->members)) != FABRIC_NONE;
}

static plait_status open_bundles(network *self, fault *why)
{
    health *wellbeing = is_on_fabric(self) ? self->wellbeing : NULL;

    if (wellbeing &&
        links_create(self->members, wellbeing, &self->streams, self->log, &self->own_links, why))
        return why->status;
    if (wellbeing)
        health_subscribe(wellbeing, &self->reader);
    return bundles_create(&(bundles_setup){self->members, self->core, self->dialer, wellbeing,
                                           self->own_links, self->patience_ns, self->log, self,
                                           peers_lose, peers_note_failover},
                          &self->bundled, why);
}

static plait_status open_descriptors(network *self, const settings *options, fault *why)
{
    if (poller_create(&self->epoll_fd, why))
        return why->status;
    if (job_capacity(self->members) == 1)
        return PLAIT_OK;

    bool may_grow = job_capacity(self->members) > job_size(self->members);

    if (self->host_peers || may_grow)
        self->spare_fd = segment_make_spare();

    if ((is_on_fabric(self) && relay_start(self->members, options, &self->relay, why)) ||
        open_dialer(self, options, why) || open_bundles(self, why))
        return why->status;
    if (self->host_peers + 1 == job_size(self->members) && !may_grow)
        return PLAIT_OK;
    return sprayer_create(&(sprayer_setup){self->members, self->core, self->dialer, self->bundled,
                                           options->paths, self->log},
                          &self->spraying, why);
}

void network_note_growth(network *self)
{
    int rank = job_rank(self->members);

    self->crowded = job_is_crowded(self->members, rank);
    self->host_peers = 0;
    for (int other = 0; other < job_size(self->members); other++)
        self->host_peers += other != rank && peers_share_host(self, other);
}

plait_status network_create(job *members, const settings *options, engine_limits limits,
                            network **out, fault *why)
{
    network *self = calloc(1, sizeof *self);
    int rank = job_rank(members), capacity = job_capacity(members);

    if (!self)
        return fault_no_memory(why);
    self->members = members;
    self->log = (logger){options->log, rank};
    self->epoll_fd = self->spare_fd = -1;
    self->dialer_deadline_ns = self->links_deadline_ns = FOREVER_NS;
    self->patience_ns = connector_patience_ns(options);
    self->reader.on_news.run = patrol_take_news;
    list_init(&self->reader.link);
    list_init(&self->reader.on_news.link);
    list_init(&self->polled);
    list_init(&self->streams);
    network_note_growth(self);
    self->paths = calloc((size_t)capacity, sizeof(path *));
    self->staging = aligned_alloc(CACHE_LINE, STAGING_BYTES);

    engine_driver driver = {self,
                            copy,
                            reduce,
                            host_name,
                            peers_share_host,
                            peers_forget,
                            .shortcut = &through_memory,
                            .sprays = true};
    plait_status status = self->paths && self->staging
                              ? engine_create(rank, capacity, driver, limits, &self->core, why)
                              : fault_no_memory(why);
    if (status == PLAIT_OK && job_fabric(members))
        status = health_create(self->core, job_fabric(members), &self->wellbeing, why);
    if (status != PLAIT_OK || (status = open_descriptors(self, options, why)) != PLAIT_OK) {
        network_free(self);
        return status;
    }
    *out = self;
    return PLAIT_OK;
}

plait_status network_attach_pool(network *self, switchboard *board, struct pool_client *client,
                                 fault *why)
{
    if (watch_part(self, switchboard_fd(board), (void *)&self->board, why))
        return why->status;
    self->board = board;
    self->pooling = client;
    return PLAIT_OK;
}

void network_admit(network *self, onlooker added)
{
    self->watcher = added;
}

bool network_count_relayed(const network *self, int nic, uint64_t *sent, uint64_t *received)
{
    return relay_count(self->relay, nic, sent, received);
}

void network_leave(network *self)
{
    self->leaving = true;
    if (self->bundled)
        bundles_leave(self->bundled);
    engine_leave(self->core);
}

static network_figures count_links(const network *self)
{
    network_figures counts = {0};

    for (int link = 0; self->wellbeing && link < job_fabric(self->members)->link_count; link++) {
        double share = health_of_link(self->wellbeing, link);

        counts.links_down += share <= 0;
        counts.links_slow += share > 0 && share < 1;
    }
    return counts;
}

void network_close(network *self)
{
    fault why;

    self->board = NULL;
    self->has_lost_links = count_links(self).links_down;
    for (int rank = 0; self->relay && self->bundled && rank < job_size(self->members); rank++)
        if (bundles_have_given_up(self->bundled, rank))
            relay_give_up(self->relay, rank);
    list_remove(&self->reader.link);
    list_remove(&self->reader.on_news.link);
    links_free(self->own_links);
    self->own_links = NULL;
    sprayer_free(self->spraying);
    self->spraying = NULL;
    bundles_free(self->bundled);
    self->bundled = NULL;
    connector_free(self->dialer);
    self->dialer = NULL;
    fault_write(&why, PLAIT_ERROR_ABORTED, "this rank has left the job");
    for (int rank = 0; self->core && rank < job_size(self->members); rank++)
        engine_lose_peer(self->core, rank, FATE_ESTRANGED, &why);
    peers_free_paths(self, false);
    descriptor_close(&self->epoll_fd);
    descriptor_close(&self->spare_fd);
    if (self->relay)
        self->lingering = self->relay;
    self->relay = NULL;
}

void network_linger(network *self, int64_t wait_ns)
{
    relay_linger(self->lingering, wait_ns, self->has_lost_links);
    relay_free(self->lingering);
    self->lingering = NULL;
}

void network_free(network *self)
{
    if (!self)
        return;
    network_close(self);
    relay_free(self->lingering);
    health_free(self->wellbeing);
    engine_free(self->core);
    free(self->staging);
    free(self->paths);
    free(self);
}

network_figures network_count(const network *self)
{
    spray_counts counts = self->spraying ? sprayer_count(self->spraying) : (spray_counts){0};
    network_figures all = count_links(self);

    all.reorder_high_water_bytes = engine_reorder_high_water(self->core);
    all.extra_paths_open = counts.open;
    all.extra_paths_opened = counts.opened;
    all.extra_paths_replaced = counts.replaced;
    all.path_failovers = self->bundled ? bundles_count_failovers(self->bundled) : 0;
    return all;
}

engine *network_engine(const network *self)
{
    return self->core;
}

health *network_health(const network *self)
{
    return self->wellbeing;
}

bool network_is_local(const network *self)
{
    return list_is_empty(&self->streams);
}

int network_fd(const network *self)
{
    return self->epoll_fd;
}
