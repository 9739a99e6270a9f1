#include "io/connector.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "io/join/dial.h"
#include "io/join/door.h"
#include "io/join/joined.h"
#include "io/join/legs.h"
#include "io/join/miss.h"
#include "io/join/route.h"

/* A SYN is answered by a kernel, which no working network keeps waiting this long. Past the first
 * hop, the threads of relays have to be scheduled too. */
static const int64_t first_hop_late_ns = 300 * MILLISECOND_NS, late_ns = SECOND_NS;
/* After this, the kernel repeats a SYN ever more rarely, and always from the same port. */
static const int64_t stale_ns = 2 * SECOND_NS;
/* Where a connection has broken, switches may hash some ports onto a dead link, so those are tried
 * faster. Now and then a dial still gets the long time, in case the network is just slow. */
static const int64_t hasty_stale_ns = 400 * MILLISECOND_NS;

enum {
    HASTY_DIALS_IN_A_ROW = 7
};

/* The detail of a hello is a connection's number, and above that its route's mark. */
enum {
    NUMBERS = 128,
    ROUTE_MARKS = DETAILS_MAX / NUMBERS,
};

_Static_assert(CONNECTION_FIRST_EXTRA + EXTRA_NUMBERS <= NUMBERS, "a number fits into a hello");

/* A connection that is wanted. */
typedef struct request {
    list link, in_peer;
    int rank, number;
    dial *dial; /* NULL until the next advance */
    uint32_t route_mark;
    bool is_hasty, was_late, has_expired;
    const address *source;
    size_t leg_count; /* 0 if any address will do */
    leg legs[];
} request;

typedef struct peer {
    list requests;
    uint32_t connected; /* a bit for each number */
    unsigned redial_count;
    bool was_connected, dismissed;
} peer;

struct connector {
    const job *job;
    connector_events events;
    logger log;
    int64_t patience_ns;
    int poller;
    door door;
    watch visitors;
    list wanted;
    bool due;
    peer peers[];
};

static const card *card_of(const connector *self, int rank)
{
    return &self->job->roster.members[rank].card;
}

static bool is_neighbour(const connector *self, int rank)
{
    return job_host(self->job, rank) == job_host(self->job, self->job->rank);
}

bool connector_has_ways(const connector *self, int rank)
{
    int own = job_site(self->job, self->job->rank), other = job_site(self->job, rank);

    return job_fabric(self->job) && own != other && own != FABRIC_NONE && other != FABRIC_NONE;
}

static bool is_extra(int number)
{
    return number >= CONNECTION_FIRST_EXTRA;
}

static uint32_t connected_bit(int number)
{
    return is_extra(number) ? 0 : UINT32_C(1) << number;
}

static request *find_request(const connector *self, int rank, int number)
{
    list_each (it, &self->peers[rank].requests, request, in_peer) {
        if (it->number == number)
            return it;
    }
    return NULL;
}

static void drop_request(request *it)
{
    if (!it)
        return;
    dial_free(it->dial);
    list_remove(&it->link);
    list_remove(&it->in_peer);
    free(it);
}

static void succeed(connector *self, const connection *made)
{
    int rank = made->rank;

    if (made->dialed || !is_extra(made->number))
        drop_request(find_request(self, rank, made->number));
    self->peers[rank].connected |= connected_bit(made->number);
    self->peers[rank].was_connected = true;
    self->peers[rank].redial_count = 0;
    log_write(&self->log, LOG_DEBUG, "%s %s over %s", made->dialed ? "dialed" : "accepted",
              card_text(card_of(self, rank)), is_neighbour(self, rank) ? "a Unix socket" : "TCP");
    self->events.connected(self->events.context, made);
}

/* ---- Accepting ---- */

/* When two hellos cross, the lower rank's stands. A rank that welcomes one drops its own dial in
 * the same step, so no hello of its own can follow. */
static uint32_t judge(void *context, const handshake *shake, int fd)
{
    const connector *self = context;
    uint32_t from = shake->hello.from, own = (uint32_t)self->job->rank;
    uint32_t number = hello_detail(&shake->hello) % NUMBERS;
    const connector_events *events = &self->events;

    (void)fd;
    if (shake->hello.version != PROTOCOL_VERSION)
        return VERDICT_VERSION;
    if (from >= (uint32_t)job_capacity(self->job) || from == own)
        return VERDICT_REFUSED;
    if (events->is_evicted && events->is_evicted(events->context, (int)from))
        return VERDICT_EVICTED;
    if (self->peers[from].dismissed)
        return VERDICT_REFUSED;
    if (from >= (uint32_t)job_size(self->job))
        return VERDICT_LATER;
    if (is_extra((int)number) && number < CONNECTION_FIRST_EXTRA + EXTRA_NUMBERS &&
        !is_neighbour(self, (int)from) && events->has_room && events->has_room(events->context))
        return VERDICT_WELCOME;
    if (number >= (connector_has_ways(self, (int)from) ? CONNECTIONS_MAX : 1))
        return VERDICT_REFUSED;
    if (self->peers[from].connected >> number & 1 && events->contested)
        events->contested(events->context, (int)from, (int)number);

    const request *rival = find_request(self, (int)from, (int)number);
    const dial *call = rival ? rival->dial : NULL;

    if (self->peers[from].connected >> number & 1 ||
        (call && (call->fd >= 0 || (own < from && dial_has_spoken(call)))))
        return VERDICT_LATER;
    return VERDICT_WELCOME;
}

static void admit(void *context, const hello *claims, int fd)
{
    connector *self = context;
    const connection made = {(int)claims->from, (int)(hello_detail(claims) % NUMBERS), fd, false,
                             hello_detail(claims) / NUMBERS};

    if (connector_has_ways(self, made.rank) && made.number != CONNECTION_LOOSE)
        legs_pin_accepted(self->job, fd, &self->log);
    succeed(self, &made);
}

static void visitor_ready(watch *woken, int64_t now_ns)
{
    visitor come;

    (void)now_ns;
    if (visitor_read(woken->fd, &come))
        door_receive(&OWNER_OF(woken, connector, visitors)->door, &come);
}

plait_status connector_receive(connector *self, int pipe_fd, fault *why)
{
    if (epoll_ctl(self->poller, EPOLL_CTL_ADD, pipe_fd,
                  &(struct epoll_event){EPOLLIN, {&self->visitors}}))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot watch a pipe: %s", errno_text(errno));
    self->visitors.fd = pipe_fd;
    return PLAIT_OK;
}

/* ---- Dialing ---- */

static hello claims_of(const connector *self, const request *it)
{
    return (hello){PROTOCOL_VERSION,
                   purpose_with(PURPOSE_DATA, it->route_mark * NUMBERS + (uint32_t)it->number),
                   (uint32_t)self->job->rank, (uint32_t)it->rank};
}

static size_t list_targets(const connector *self, const request *it, endpoint *out)
{
    const card *other = card_of(self, it->rank);
    const address *chosen[CARD_ADDRESSES_MAX];

    if (it->leg_count || is_neighbour(self, it->rank)) {
        *out = it->leg_count ? it->legs->target : endpoint_local(other->process);
        return 1;
    }

    size_t count = route_choose(card_of(self, self->job->rank), other, chosen);

    for (size_t i = 0; i < count; i++)
        out[i] = endpoint_at(chosen[i], other->port);
    return count;
}

static bool start_dial(connector *self, request *it, int64_t now_ns, miss *how)
{
    endpoint targets[CARD_ADDRESSES_MAX];
    size_t count = list_targets(self, it, targets);

    if (!count) {
        miss_for_lack_of_network(self->job, it->rank, how);
        return false;
    }
    it->dial = dial_create(self->poller, &self->job->key, claims_of(self, it), false, targets,
                           count, now_ns);
    if (!it->dial) {
        *how = (miss){.relay = -1};
        (void)fault_no_memory(&how->why);
    } else if (it->leg_count) {
        dial_bind(it->dial, 0, it->source);
        dial_follow(it->dial, it->legs, it->leg_count);
    }
    return it->dial;
}

static int64_t fail(connector *self, request *it, const miss *how)
{
    int rank = it->rank, number = it->number;

    drop_request(it);
    self->events.failed(self->events.context, rank, number, how);
    return FOREVER_NS;
}

static bool is_watched(const connector *self, const request *it)
{
    return self->events.late && !is_extra(it->number) && !is_neighbour(self, it->rank);
}

/* The addresses of a dial start one after another, so each gets its time. */
static int64_t deadline_of(const connector *self, const request *it, int64_t now_ns)
{
    int64_t deadline_ns = it->has_expired ? now_ns : it->dial->began_ns + self->patience_ns;
    int64_t count = (int64_t)it->dial->count;
    int64_t stale_at_ns = it->dial->stepped_ns + stale_ns * count;
    int64_t hasty_at_ns = it->dial->began_ns + hasty_stale_ns * count;

    if (it->is_hasty && (now_ns < hasty_at_ns || !dial_has_left_host(it->dial)))
        stale_at_ns = hasty_at_ns;
    if (!is_watched(self, it) || (now_ns >= stale_at_ns && dial_has_arrived(it->dial)))
        return deadline_ns;
    return MIN(deadline_ns, stale_at_ns);
}

/* Returns when to look again. */
static int64_t watch_lateness(connector *self, request *it, int64_t now_ns)
{
    int64_t early_ns = it->dial->began_ns + first_hop_late_ns;
    int64_t later_ns = it->dial->stepped_ns + late_ns;
    miss how;

    if (!is_watched(self, it) || !it->leg_count || it->was_late)
        return FOREVER_NS;
    if (now_ns < early_ns)
        return early_ns;
    if (now_ns < later_ns && dial_has_left_host(it->dial))
        return later_ns;
    it->was_late = true;
    miss_explain(self->job, it->dial, &how);
    self->events.late(self->events.context, it->rank, it->number, &how);
    return FOREVER_NS;
}

/* Returns when the request next needs attention. */
static int64_t advance_request(connector *self, request *it, int64_t now_ns)
{
    miss how;

    if (!it->dial && !start_dial(self, it, now_ns, &how))
        return fail(self, it, &how);
    if (it->dial->fd >= 0) {
        succeed(self,
                &(connection){it->rank, it->number, dial_take(it->dial), true, it->route_mark});
        return FOREVER_NS;
    }
    if (dial_lacks_descriptors(it->dial))
        door_make_room(&self->door, now_ns);

    int64_t deadline_ns = deadline_of(self, it, now_ns);
    int64_t next_ns = now_ns < deadline_ns ? dial_advance(it->dial, now_ns) : now_ns;

    if (now_ns >= deadline_ns || dial_has_given_up(it->dial)) {
        miss_explain(self->job, it->dial, &how);
        return fail(self, it, &how);
    }

    int64_t look_ns = watch_lateness(self, it, now_ns);

    return MIN(MIN(next_ns, deadline_ns), look_ns);
}

int64_t connector_advance(connector *self, int64_t now_ns)
{
    int64_t next_ns = FOREVER_NS;
    list seen;

    poller_dispatch(self->poller, now_ns);
    self->due = false;
    /* The callbacks may want more connections, and those are seen to in this same call. */
    list_init(&seen);
    for (request *it; (it = list_pop(&self->wanted, request, link));) {
        list_append(&seen, &it->link);

        int64_t wanted_ns = advance_request(self, it, now_ns);

        next_ns = MIN(next_ns, wanted_ns);
    }
    for (request *it; (it = list_pop(&seen, request, link));)
        list_append(&self->wanted, &it->link);

    int64_t door_ns = door_advance(&self->door, now_ns);

    return MIN(next_ns, door_ns);
}

uint32_t connector_mark_route(const connector *self, int rank, way route)
{
    bool backwards = rank < self->job->rank;
    uint64_t digest = 0;

    for (int i = 0; i < route.hop_count; i++) {
        hop it = route.hops[backwards ? route.hop_count - 1 - i : i];

        digest = hash_add(digest, (uint64_t)(backwards ? it.to : it.from));
        digest = hash_add(digest, (uint64_t)(backwards ? it.from : it.to));
    }
    return (uint32_t)(digest % ROUTE_MARKS);
}

static bool add_request(connector *self, int rank, int number, way route)
{
    request *it = malloc(sizeof *it + (size_t)route.hop_count * sizeof *it->legs);

    if (!it)
        return false;
    *it = (request){.rank = rank,
                    .number = number,
                    .route_mark = connector_mark_route(self, rank, route),
                    .leg_count = (size_t)route.hop_count};
    if (self->peers[rank].was_connected)
        it->is_hasty = ++self->peers[rank].redial_count % (HASTY_DIALS_IN_A_ROW + 1);
    if (route.hop_count)
        legs_lay(self->job, route, claims_of(self, it), self->events.relay_of, self->events.context,
                 it->legs);
    if (route.hop_count && number != CONNECTION_LOOSE)
        it->source = job_nic_address(self->job, route.hops->from);
    list_append(&self->wanted, &it->link);
    list_append(&self->peers[rank].requests, &it->in_peer);
    self->due = true;
    return true;
}

bool connector_dial_way(connector *self, int rank, int number, way route)
{
    const peer *to = &self->peers[rank];

    return rank == self->job->rank || to->dismissed || to->connected & connected_bit(number) ||
           find_request(self, rank, number) || add_request(self, rank, number, route);
}

bool connector_dial(connector *self, int rank)
{
    return connector_dial_way(self, rank, 0, (way){0});
}

void connector_release(connector *self, int rank, int number)
{
    self->peers[rank].connected &= ~connected_bit(number);
}

void connector_cancel(connector *self, int rank, int number)
{
    drop_request(find_request(self, rank, number));
}

void connector_dismiss(connector *self, int rank)
{
    self->peers[rank].dismissed = true;
    list_each (it, &self->peers[rank].requests, request, in_peer)
        drop_request(it);
}

void connector_expire(connector *self, int rank)
{
    list_each (it, &self->peers[rank].requests, request, in_peer)
        it->has_expired = self->due = true;
}

bool connector_inquire(connector *self, int rank)
{
    connector_dismiss(self, rank);
    return add_request(self, rank, 0, (way){0});
}

bool connector_is_due(const connector *self)
{
    return self->due;
}

/* ---- Life ---- */

int connector_fd(const connector *self)
{
    return self->poller;
}

static plait_status take_listener(connector *self, int *listener, fault *why)
{
    int fd = *listener;

    *listener = -1;
    return fd < 0 ? PLAIT_OK : door_listen(&self->door, fd, why);
}

plait_status connector_create(job *members, const settings *options, connector_events events,
                              connector **out, fault *why)
{
    connector *self = calloc(1, sizeof *self + (size_t)job_capacity(members) * sizeof(peer));

    if (!self)
        return fault_no_memory(why);
    if (poller_create(&self->poller, why)) {
        free(self);
        return why->status;
    }
    self->job = members;
    self->events = events;
    self->log = (logger){options->log, members->rank};
    self->patience_ns = connector_patience_ns(options);
    self->visitors = (watch){self->poller, -1, visitor_ready};
    list_init(&self->wanted);
    for (int rank = 0; rank < job_capacity(members); rank++)
        list_init(&self->peers[rank].requests);
    door_open(&self->door, self->poller,
              (door_rules){&members->key, PURPOSE_DATA, (uint32_t)members->rank, self->log, self,
                           judge, admit});
    if (take_listener(self, &members->local_listener, why) ||
        take_listener(self, &members->tcp_listener, why)) {
        connector_free(self);
        return why->status;
    }
    *out = self;
    return PLAIT_OK;
}

void connector_free(connector *self)
{
    if (!self)
        return;
    list_each (it, &self->wanted, request, link)
        drop_request(it);
    door_close(&self->door);
    watch_release(&self->visitors);
    close(self->poller);
    free(self);
}
