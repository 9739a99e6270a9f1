#include "io/join/knock.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/contacts.h"
#include "io/join/listeners.h"
#include "io/join/sockets.h"

enum {
    CONTACTS_SHOWN = 4,
    /* Of a porch that has hung up, so that one which always does is not hammered. */
    RETURN_PAUSE_MS = 20,
};

static const int64_t resolve_pause_ns = 500 * MILLISECOND_NS;
/* Enough for a job that goes on to reopen the porch, which its ranks try once a second. */
static const int64_t after_farewell_ns = 2 * SECOND_NS;

typedef struct search {
    meeting *meet;
    int poller;
    size_t count;
    launch places[CONTACTS_MAX];
    secret keys[CONTACTS_MAX];
    dial *calls[CONTACTS_MAX]; /* NULL while the name does not resolve */
    int64_t resolve_ns;
    fault farewell;     /* of the last porch */
    int64_t give_up_ns; /* the meeting's deadline, or sooner after a farewell */
} search;

/* ---- Finding a porch ---- */

/* A cluster manager may publish a name only once its container runs, so it asks again. */
static plait_status dial_all(search *self, int64_t now_ns, fault *why)
{
    const meeting *meet = self->meet;
    const hello claims = {PROTOCOL_VERSION, PURPOSE_JOIN, 0, 0};
    size_t resolved = 0;

    for (size_t i = 0; i < self->count; i++) {
        if (!self->calls[i] && dial_master(&self->places[i], self->poller, &self->keys[i], claims,
                                           &self->calls[i], why) == PLAIT_ERROR_MEMORY)
            return PLAIT_ERROR_MEMORY;
        resolved += self->calls[i] != NULL;
    }
    self->resolve_ns = resolved == self->count ? FOREVER_NS : clock_now_ns() + resolve_pause_ns;
    if (resolved || now_ns + resolve_pause_ns <
                        MIN(meet->deadline_ns, meet->began_ns + meet->options->peer_timeout_ns))
        return PLAIT_OK;
    return fault_set(why, PLAIT_ERROR_ARGUMENT,
                     "PLAIT_JOIN: %s can resolve no name in \"%.128s\" (%s); list hosts of the job",
                     card_text(&meet->own), meet->options->join, why->text);
}

/* Answers that waiting will not change. */
static plait_status check_answers(const meeting *meet, const launch *place, const dial *call,
                                  fault *why)
{
    for (size_t i = 0; i < call->count; i++) {
        const attempt *it = &call->attempts[i];

        if (it->outcome == DIAL_VERSION) {
            fault_write(why, PLAIT_ERROR_MISMATCH, "the job at %s", endpoint_text(&it->target));
            return fault_versions_differ(&meet->own, why->text, it->shake.acceptor_version, why);
        }
        if (it->outcome == DIAL_WRONG_KEY && dial_is_direct(place, call, i))
            return fault_set(why, PLAIT_ERROR_MISMATCH,
                             "%s and the job at %s have different keys; give it the job's "
                             "PLAIT_KEY and MASTER_PORT",
                             card_text(&meet->own), endpoint_text(&it->target));
    }
    return PLAIT_OK;
}

static plait_status explain_absence(const search *self, fault *why)
{
    const meeting *meet = self->meet;

    if (self->farewell.status)
        return fault_set(why, PLAIT_ERROR_PEER,
                         "the job has ended before it let %s in: %s, and no other rank answers",
                         card_text(&meet->own), self->farewell.text);
    fault_write(why, PLAIT_ERROR_TIMEOUT, "%s found no job to join within %s at ",
                card_text(&meet->own), duration_text(meet->deadline_ns - meet->began_ns));
    for (size_t i = 0; i < MIN(self->count, CONTACTS_SHOWN); i++) {
        fault_append(why, "%s", i ? " or " : "");
        if (self->calls[i])
            dial_describe(self->calls[i], why);
        else
            fault_append(why, "%s (unknown name)", self->places[i].master);
    }
    if (self->count > CONTACTS_SHOWN)
        fault_append(why, " or %zu more hosts", self->count - CONTACTS_SHOWN);
    fault_append(why, "; check PLAIT_JOIN and MASTER_PORT, and that the job has PLAIT_ELASTIC=1");
    return PLAIT_ERROR_TIMEOUT;
}

static plait_status await_porch(search *self, size_t *found, fault *why)
{
    for (;;) {
        int64_t now_ns = clock_now_ns();

        if (now_ns >= self->resolve_ns && dial_all(self, now_ns, why))
            return why->status;
        poller_dispatch(self->poller, now_ns);
        for (*found = 0; *found < self->count; ++*found)
            if (self->calls[*found] && self->calls[*found]->fd >= 0)
                return PLAIT_OK;

        int64_t next_ns = MIN(self->resolve_ns, self->give_up_ns);

        for (size_t i = 0; i < self->count; i++)
            if (self->calls[i] && check_answers(self->meet, &self->places[i], self->calls[i], why))
                return why->status;
        if (now_ns >= self->give_up_ns)
            return explain_absence(self, why);
        for (size_t i = 0; i < self->count; i++) {
            int64_t dial_ns = self->calls[i] ? dial_advance(self->calls[i], now_ns) : FOREVER_NS;

            next_ns = MIN(next_ns, dial_ns);
        }
        poller_wait(self->poller, next_ns);
    }
}

/* All hosts are tried at once, since any may be dead. The caller closes the socket. */
static plait_status find_porch(search *self, size_t *found, int *fd, fault *why)
{
    int64_t soon_ns = self->farewell.status ? clock_now_ns() + after_farewell_ns : FOREVER_NS;

    self->resolve_ns = 0;
    self->give_up_ns = MIN(self->meet->deadline_ns, soon_ns);

    plait_status status = await_porch(self, found, why);

    if (!status)
        *fd = dial_take(self->calls[*found]);
    for (size_t i = 0; i < self->count; i++) {
        dial_free(self->calls[i]);
        self->calls[i] = NULL;
    }
    return status;
}

/* ---- On the porch ---- */

/* A failure of the connection is no failure of the visit. */
typedef struct stay {
    meeting *meet;
    const launch *place;
    int fd, error;
    bool heard_beat;
} stay;

static int64_t next_deadline_ns(const stay *self)
{
    return MIN(self->meet->deadline_ns, clock_now_ns() + welcome_silence_ns(self->meet->options));
}

static bool hear(stay *self, void *bytes, size_t size, int64_t deadline_ns)
{
    if (!self->error)
        self->error = socket_receive_all(self->fd, bytes, size, deadline_ns);
    return !self->error;
}

static void say(stay *self, const void *bytes, size_t size)
{
    if (!self->error)
        self->error = socket_send_all(self->fd, bytes, size, next_deadline_ns(self));
}

/* Only the job knows whether it keeps to loopback: one on many hosts has a porch on this one too.
 */
static void adopt_place(const stay *self, uint8_t flags)
{
    launch *own = &self->meet->place;
    endpoint peer;
    address at;

    own->loopback_only = flags & FLAG_RANKS_ON_LOOPBACK;
    launch_set_port(own, self->meet->options, self->place->port);
    *own->master = '\0';
    if (!(flags & FLAG_PORCH_ON_LOOPBACK))
        return;

    bool known = socket_peer(self->fd, &peer) && address_from_socket(&peer.any, &at) &&
                 address_is_loopback(&at);

    snprintf(own->master, sizeof own->master, "%s", known ? address_text(&at) : "127.0.0.1");
}

static plait_status enter(stay *self, job *members, fault *why)
{
    uint8_t flags = 0, entry[4 + CARD_BYTES_MAX];
    writer to = {.bytes = entry + 4, .capacity = CARD_BYTES_MAX};

    if (!hear(self, &flags, 1, next_deadline_ns(self)))
        return PLAIT_OK;
    adopt_place(self, flags);
    if (listeners_open(members, self->meet, why))
        return why->status;
    card_write(&self->meet->own, &to);
    store_u32(entry, (uint32_t)to.size);
    say(self, entry, 4 + to.size);
    log_write(&self->meet->log, LOG_INFO, "waits at %s for the job to grow", self->place->master);
    return PLAIT_OK;
}

static plait_status await_verdict(stay *self, welcome *out, fault *why)
{
    uint8_t head[VERDICT_HEAD_BYTES];
    plait_status status = PLAIT_OK;
    size_t size = 0;

    while (!size) {
        if (!hear(self, head, sizeof head, next_deadline_ns(self)))
            return PLAIT_OK;
        if (!welcome_read_head(head, &status, &size))
            return fault_set(why, PLAIT_ERROR_PEER, "the answer of the job at %s is malformed",
                             self->place->master);
        self->heard_beat |= !size;
        if (!size)
            say(self, "", 1);
    }

    uint8_t *body = malloc(size);

    if (!body)
        return fault_no_memory(why);
    /* The job counts on this rank by now, so the time limit gives way. */
    if (!hear(self, body, size, clock_now_ns() + welcome_silence_ns(self->meet->options)))
        status = PLAIT_OK;
    else if (status)
        fault_import(why, status, body, size);
    else
        status = welcome_decode(body, size, &self->meet->own, out, why);
    free(body);
    return status;
}

/* A porch may die after it has passed the card on. The job then has a rank that never comes, and
 * finds its ports closed at once, while this process comes again as another. */
static plait_status try_porches(search *self, job *members, welcome *out, fault *why)
{
    meeting *meet = self->meet;

    for (;;) {
        stay visit = {.meet = meet, .fd = -1};
        size_t found = 0;

        if (find_porch(self, &found, &visit.fd, why))
            return why->status;
        visit.place = &self->places[found];

        plait_status status = enter(&visit, members, why);

        if (!status)
            status = await_verdict(&visit, out, why);
        close(visit.fd);
        /* The ranks of a job that ends go one by one, and some without a word. */
        if (status == STATUS_FAREWELL)
            self->farewell = *why;
        else if (status || !visit.error)
            return status;
        else if (visit.heard_beat)
            self->farewell.status = PLAIT_OK;
        listeners_close(members);
        if (clock_now_ns() >= meet->deadline_ns)
            return fault_set(why, PLAIT_ERROR_TIMEOUT,
                             "%s reached the job at %s, but was not let in within %s; its ranks "
                             "have to call plait_grow",
                             card_text(&meet->own), visit.place->master,
                             duration_text(meet->deadline_ns - meet->began_ns));
        log_write(&meet->log, LOG_INFO, "has lost the job at %s (%s), and tries again",
                  visit.place->master, status ? why->text : errno_text(-visit.error));
        poll(NULL, 0, RETURN_PAUSE_MS);
    }
}

plait_status knock(job *self, meeting *meet, welcome *out, fault *why)
{
    search *hunt = calloc(1, sizeof *hunt);

    if (!hunt)
        return fault_no_memory(why);
    hunt->meet = meet;
    hunt->poller = -1;

    plait_status status =
        contacts_read(meet->options, meet->place.port, hunt->places, &hunt->count, why);

    for (size_t i = 0; i < hunt->count; i++)
        meeting_secret(meet->options, hunt->places[i].port, &hunt->keys[i]);
    if (!status)
        status = poller_create(&hunt->poller, why);
    if (!status)
        status = try_porches(hunt, self, out, why);
    descriptor_close(&hunt->poller);
    explicit_bzero(hunt->keys, sizeof hunt->keys);
    free(hunt);
    return status;
}
