#include "io/relay/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/connector.h"
#include "io/join/joined.h"
#include "io/join/sockets.h"
#include "io/relay/circuit.h"
#include "io/relay/vigil.h"
#include "io/thread.h"

enum {
    CIRCUITS_MAX = 16384,
    /* Where the whole fabric needs none, few pairs at a time have lost all their ways. */
    STANDBY_CIRCUITS_A_RANK = 4,
    /* An epoll set, a bell, a pipe, and the connection upwards. */
    RELAY_DESCRIPTORS = 5,
};

/* A host that is alive answers the keepalives of this time. */
static const int64_t lost_link_silence_ns = 2 * SECOND_NS;

/* An end that runs answers the other's hang-up with its own in this time. */
static const int64_t closing_ns = 2 * SECOND_NS;
/* A rank that joins late finds its relay running, unless a link is down, and the job waits for it.
 */
static const int64_t late_vigil_ns = SECOND_NS;

/* What only a rank that relays has. While the thread runs, all of it is the thread's. */
typedef struct station {
    int poller;
    watch bell;
    int visitors[2]; /* a pipe to the connector */
    bool stopping, finalized;
    door door;
    vigil vigil;
    circuits circuits;
} station;

struct relay {
    logger log;
    int64_t peer_timeout_ns;
    bool keeps_vigil;
    int above, above_fd;
    station *station;
    pthread_t thread;
    bool running;
    bool given_up[]; /* by rank */
};

static void receive(void *context, visitor *come)
{
    station *self = context;
    uint32_t purpose = hello_purpose(&come->shake.hello);

    if (come->shake.hello.version != PROTOCOL_VERSION)
        visitor_answer(come, VERDICT_VERSION);
    else if (purpose == PURPOSE_RELAY)
        circuits_extend(&self->circuits, come);
    else if (purpose == PURPOSE_VIGIL)
        vigil_admit(&self->vigil, come);
    else if (self->finalized)
        visitor_answer(come, VERDICT_LEFT);
    else if (!visitor_write(self->visitors[1], come))
        visitor_answer(come, VERDICT_LATER);
}

static void serve(station *self, int64_t deadline_ns)
{
    int64_t door_ns = door_advance(&self->door, clock_now_ns());

    poller_serve(self->poller, MIN(door_ns, deadline_ns));
}

/* ---- The thread ---- */

static void bell_rang(watch *woken, int64_t now_ns)
{
    (void)now_ns;
    OWNER_OF(woken, station, bell)->stopping = true;
}

static void *run(void *argument)
{
    station *self = argument;

    while (!self->stopping)
        serve(self, FOREVER_NS);
    return NULL;
}

/* Whoever is still in the pipe has come too late. */
static void stop_thread(relay *self)
{
    station *own = self->station;

    if (!self->running)
        return;
    eventfd_write(own->bell.fd, 1);
    pthread_join(self->thread, NULL);
    self->running = false;
    watch_close(&own->bell);
    own->finalized = true;
    for (visitor late; visitor_read(own->visitors[0], &late);)
        receive(own, &late);
}

static plait_status start_thread(relay *self, fault *why)
{
    station *own = self->station;
    int bell_fd = pipe2(own->visitors, O_CLOEXEC | O_NONBLOCK) ? -1 : eventfd(0, EFD_CLOEXEC);
    int error = bell_fd < 0 ? errno : -watch_start(&own->bell, bell_fd);

    if (error || (error = thread_start("plait-relay", run, own, &self->thread)))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "the relay's thread cannot start: %s",
                         errno_text(error));
    self->running = true;
    return PLAIT_OK;
}

/* ---- Life ---- */

static plait_status open_station(relay *self, job *members, size_t circuits_max, fault *why)
{
    int poller = -1, listener = members->tcp_listener;

    if (poller_create(&poller, why))
        return why->status;

    station *own = self->station = calloc(1, sizeof *own);

    if (!own) {
        close(poller);
        return fault_no_memory(why);
    }
    own->poller = poller;
    own->bell = (watch){poller, -1, bell_rang};
    own->visitors[0] = own->visitors[1] = -1;
    circuits_open(&own->circuits, members, self->log, poller, circuits_max);
    vigil_open(&own->vigil, poller, (size_t)job_capacity(members));
    door_open(&own->door, poller,
              (door_rules){.key = &members->key,
                           .rank = (uint32_t)members->rank,
                           .log = self->log,
                           .context = own});
    door_divert(&own->door, receive);
    members->tcp_listener = -1;
    return door_listen(&own->door, listener, why) ? why->status : start_thread(self, why);
}

static void close_station(station *self)
{
    /* First, so that those whose circuits are cut find the port closed. */
    door_close(&self->door);
    circuits_close(&self->circuits);
    vigil_close(&self->vigil);
    watch_close(&self->bell);
    descriptor_close(&self->visitors[0]);
    descriptor_close(&self->visitors[1]);
    close(self->poller);
    free(self);
}

/* A first choice is sure of room for a circuit and a vigil for each rank. It takes more, up to what
 * all pairs of ranks could ask of it, if the limit allows. */
static plait_status reserve(const job *members, const role *own, size_t *circuits_max, fault *why)
{
    size_t ranks = (size_t)job_size(members), sure = own->keeps_vigil ? ranks : 0;
    size_t wanted = own->fabric_needs_relays ? ranks * ranks / 2 * (RELAYED_WAYS_MAX + 1)
                                             : ranks * STANDBY_CIRCUITS_A_RANK;
    size_t most = own->relays ? MIN(wanted, (size_t)CIRCUITS_MAX) : 0;
    size_t needed = own->paths_max + 3 * sure +
                    (own->fabric_needs_relays || own->relays ? RELAY_DESCRIPTORS : 0);
    size_t more = most > sure ? 2 * (most - sure) : 0;
    plait_status status = descriptors_reserve_more((int)ranks, needed, &more, why);

    *circuits_max = sure + more / 2;
    return status;
}

/* Without this connection the job still runs, and some relays may only leave too soon. */
static plait_status join_vigil(relay *self, const job *members, const role *own, int64_t wait_ns,
                               fault *why)
{
    if (own->above < 0 || job_is_gone(members, own->above))
        return PLAIT_OK;
    if (job_rank(members) >= job_first_size(members))
        wait_ns = MIN(wait_ns, late_vigil_ns);

    plait_status status = vigil_dial(members, own, wait_ns, &self->above_fd, why);

    if (status != PLAIT_ERROR_PEER)
        return status;
    log_write(&self->log, LOG_WARN, "relays will not wait for this rank to finalize: %s",
              why->text);
    return PLAIT_OK;
}

plait_status relay_start(job *members, const settings *options, relay **out, fault *why)
{
    size_t circuits_max = 0;
    role own = {.above = -1};

    if (role_find(members, &own, why) || reserve(members, &own, &circuits_max, why))
        return why->status;
    if (!own.fabric_needs_relays && !own.relays) {
        *out = NULL;
        return PLAIT_OK;
    }

    relay *self = calloc(1, sizeof *self + (size_t)job_capacity(members) * sizeof(bool));

    if (!self)
        return fault_no_memory(why);
    /* Field by field, since the struct's padding overlaps given_up. */
    self->log = (logger){options->log, members->rank};
    self->peer_timeout_ns = options->peer_timeout_ns;
    self->keeps_vigil = own.keeps_vigil;
    self->above = own.above;
    self->above_fd = -1;
    if ((own.relays && open_station(self, members, circuits_max, why)) ||
        join_vigil(self, members, &own, connector_patience_ns(options), why)) {
        relay_free(self);
        return why->status;
    }
    *out = self;
    return PLAIT_OK;
}

bool relay_count(const relay *self, int nic, uint64_t *sent, uint64_t *received)
{
    if (!self || !self->station)
        return false;

    const turnover *counted = circuits_turnover(&self->station->circuits, nic);

    *sent = atomic_load_explicit(&counted->sent_bytes, memory_order_relaxed);
    *received = atomic_load_explicit(&counted->received_bytes, memory_order_relaxed);
    return true;
}

int relay_visitors_fd(const relay *self)
{
    return self && self->station ? self->station->visitors[0] : -1;
}

/* Closing alone would not be seen while a forked child has a copy. */
static void leave_vigil(relay *self)
{
    shutdown(self->above_fd, SHUT_RDWR);
    descriptor_close(&self->above_fd);
}

void relay_give_up(relay *self, int rank)
{
    self->given_up[rank] = true;
}

/* A death splits the tree, and then only the circuits tell of the other part. */
void relay_linger(relay *self, int64_t wait_ns, bool has_lost_links)
{
    int64_t began_ns = clock_now_ns(), deadline_ns = clock_deadline_ns(wait_ns);
    station *own = self ? self->station : NULL;

    if (!own)
        return;
    stop_thread(self);

    /* No hang-up comes from a host that loses power or a link, and no engine is left to notice. */
    int64_t silence_ns =
        MIN(self->peer_timeout_ns, has_lost_links ? lost_link_silence_ns : FOREVER_NS);

    circuits_limit_silence(&own->circuits, silence_ns);
    circuits_drop(&own->circuits, self->given_up);
    vigil_drop(&own->vigil, self->given_up);
    if (!self->keeps_vigil || (self->above >= 0 && self->given_up[self->above]))
        leave_vigil(self);
    vigil_begin(&own->vigil, self->above_fd, silence_ns);
    self->above_fd = -1;
    while (!vigil_advance(&own->vigil) || own->circuits.count) {
        int64_t now_ns = clock_now_ns();

        if (vigil_advance(&own->vigil) && circuits_are_closing(&own->circuits))
            deadline_ns = MIN(deadline_ns, now_ns + closing_ns);
        if (now_ns >= deadline_ns) {
            log_write(&self->log, LOG_INFO, "stops relaying after %s, with %zu circuits in use",
                      duration_text(now_ns - began_ns), own->circuits.count);
            return;
        }
        serve(own, deadline_ns);
    }
}

void relay_free(relay *self)
{
    if (!self)
        return;
    stop_thread(self);
    if (self->station)
        close_station(self->station);
    leave_vigil(self);
    free(self);
}
