#include "io/connector.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "io/join/dial.h"
#include "io/join/door.h"
#include "io/join/joined.h"
#include "io/join/route.h"

typedef enum peer_state {
    PEER_UNASKED,
    PEER_WANTED,
    PEER_CONNECTED,
    PEER_FAILED,
} peer_state;

typedef struct peer {
    peer_state state;
    list link;  /* in the connector's list, while wanted */
    dial *dial; /* NULL until the first advance after it is wanted */
} peer;

struct connector {
    const job *job;
    connector_events events;
    logger log;
    int64_t patience_ns;
    int poller;
    door door;
    list wanted;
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

static void settle(peer *it, peer_state state)
{
    dial_free(it->dial);
    it->dial = NULL;
    it->state = state;
    list_remove(&it->link);
}

static void succeed(connector *self, int rank, int fd, bool dialed)
{
    settle(&self->peers[rank], PEER_CONNECTED);
    log_write(&self->log, LOG_DEBUG, "%s %s over %s", dialed ? "dialed" : "accepted",
              card_text(card_of(self, rank)), is_neighbour(self, rank) ? "a Unix socket" : "TCP");
    self->events.connected(self->events.context, rank, fd, dialed);
}

static void fail(connector *self, int rank, const fault *why)
{
    settle(&self->peers[rank], PEER_FAILED);
    self->events.failed(self->events.context, rank, why);
}

/* When two hellos cross, the lower rank's stands. A rank that welcomes one drops its own dial in
 * the same step, so no hello of its own can follow. */
static uint32_t judge(void *context, const handshake *shake, int fd)
{
    const connector *self = context;
    uint32_t from = shake->hello.from, own = (uint32_t)self->job->rank;

    (void)fd;
    if (shake->hello.version != PROTOCOL_VERSION)
        return VERDICT_VERSION;
    if (from >= (uint32_t)job_size(self->job) || from == own)
        return VERDICT_REFUSED;

    const peer *it = &self->peers[from];

    if (it->state == PEER_FAILED)
        return VERDICT_REFUSED;
    if (it->state == PEER_CONNECTED ||
        (it->dial && (it->dial->fd >= 0 || (own < from && dial_has_spoken(it->dial)))))
        return VERDICT_LATER;
    return VERDICT_WELCOME;
}

static void admit(void *context, const hello *claims, int fd)
{
    succeed(context, (int)claims->from, fd, false);
}

static void append_addresses(const card *of, fault *why)
{
    int shown = 0;

    fault_append(why, "%s has", card_text(of));
    for (const address *it = of->addresses; it < of->addresses + of->address_count; it++)
        if (!address_is_loopback(it) && shown < 3)
            fault_append(why, "%s %s%s", shown++ ? "," : "", address_text(it),
                         it->shared ? " (as do other hosts)" : "");
    if (!shown)
        fault_append(why, " only loopback");
}

static plait_status explain_no_route(const card *own, const card *other, fault *why)
{
    fault_write(why, PLAIT_ERROR_PEER,
                "%s cannot be reached, for lack of a common network: ", card_text(other));
    append_addresses(other, why);
    fault_append(why, "; ");
    append_addresses(own, why);
    fault_append(why, "; check PLAIT_IFACES");
    return PLAIT_ERROR_PEER;
}

static plait_status start_dial(connector *self, int rank, int64_t now_ns, fault *why)
{
    const card *own = card_of(self, self->job->rank), *other = card_of(self, rank);
    hello claims = {PROTOCOL_VERSION, PURPOSE_DATA, (uint32_t)own->rank, (uint32_t)rank};
    endpoint targets[CARD_ADDRESSES_MAX];
    const address *chosen[CARD_ADDRESSES_MAX];
    size_t count = 1;

    if (is_neighbour(self, rank)) {
        targets[0] = endpoint_local(other->process);
    } else {
        count = route_choose(own, other, chosen);
        for (size_t i = 0; i < count; i++)
            targets[i] = endpoint_at(chosen[i], other->port);
    }
    if (!count)
        return explain_no_route(own, other, why);
    self->peers[rank].dial =
        dial_create(self->poller, &self->job->key, claims, false, targets, count, now_ns);
    return self->peers[rank].dial ? PLAIT_OK : fault_no_memory(why);
}

static void explain_failure(const connector *self, int rank, const dial *call, fault *why)
{
    fault_write(why, PLAIT_ERROR_PEER, "%s cannot be reached at ", card_text(card_of(self, rank)));

    dial_outcome outcome = dial_describe(call, why);
    bool local = is_neighbour(self, rank) ||
                 card_of(self, rank)->network == card_of(self, self->job->rank)->network;

    if (dial_lacks_descriptors(call)) {
        why->status = PLAIT_ERROR_SYSTEM;
        fault_append(why, "; raise this process's limit with ulimit -n");
    } else if (outcome == DIAL_NO_ROUTE) {
        fault_append(why, "; choose NICs that reach it with PLAIT_IFACES");
    } else if (outcome == DIAL_UNWELCOME) {
        fault_append(why, "; it has given this rank up");
    } else if (dial_has_given_up(call)) {
        fault_append(why, "; it has died or left%s",
                     local ? "" : ", unless its firewall rejects ports outside PLAIT_PORTS");
    } else if (local || outcome >= DIAL_MUTE) {
        fault_append(why, "; it is stopped, overloaded or out of file descriptors");
    } else {
        fault_append(why, "; open PLAIT_PORTS in its firewall");
    }
}

/* Returns when the peer next needs attention. */
static int64_t advance_peer(connector *self, int rank, int64_t now_ns)
{
    peer *it = &self->peers[rank];
    fault why;

    if (!it->dial && start_dial(self, rank, now_ns, &why)) {
        fail(self, rank, &why);
        return FOREVER_NS;
    }
    if (it->dial->fd >= 0) {
        succeed(self, rank, dial_take(it->dial), true);
        return FOREVER_NS;
    }
    if (dial_lacks_descriptors(it->dial))
        door_make_room(&self->door, now_ns);

    int64_t deadline_ns = it->dial->began_ns + self->patience_ns;
    int64_t next_ns = now_ns < deadline_ns ? dial_advance(it->dial, now_ns) : now_ns;

    if (now_ns < deadline_ns && !dial_has_given_up(it->dial))
        return MIN(next_ns, deadline_ns);
    explain_failure(self, rank, it->dial, &why);
    fail(self, rank, &why);
    return FOREVER_NS;
}

int64_t connector_advance(connector *self, int64_t now_ns)
{
    int64_t next_ns = FOREVER_NS;
    list seen;

    poller_dispatch(self->poller, now_ns);
    /* The callbacks may want more peers, and those are seen to in this same call. */
    list_init(&seen);
    for (peer *it; (it = list_pop(&self->wanted, peer, link));) {
        list_append(&seen, &it->link);

        int64_t wanted_ns = advance_peer(self, (int)(it - self->peers), now_ns);

        next_ns = MIN(next_ns, wanted_ns);
    }
    for (peer *it; (it = list_pop(&seen, peer, link));)
        list_append(&self->wanted, &it->link);

    int64_t door_ns = door_advance(&self->door, now_ns);

    return MIN(next_ns, door_ns);
}

void connector_dial(connector *self, int rank)
{
    peer *it = &self->peers[rank];

    if (it->state == PEER_UNASKED && rank != self->job->rank) {
        it->state = PEER_WANTED;
        list_append(&self->wanted, &it->link);
    }
}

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
    connector *self = calloc(1, sizeof *self + (size_t)job_size(members) * sizeof(peer));

    if (!self)
        return fault_no_memory(why);
    if (poller_create(&self->poller, why)) {
        free(self);
        return why->status;
    }
    self->job = members;
    self->events = events;
    self->log = (logger){options->log, members->rank};
    /* Half, so that this cause is known before the call that waits for the peer times out. */
    self->patience_ns = MIN(options->peer_timeout_ns, options->timeout_ns / 2);
    list_init(&self->wanted);
    for (int rank = 0; rank < job_size(members); rank++)
        list_init(&self->peers[rank].link);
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
    for (peer *it; (it = list_pop(&self->wanted, peer, link));)
        dial_free(it->dial);
    door_close(&self->door);
    close(self->poller);
    free(self);
}
