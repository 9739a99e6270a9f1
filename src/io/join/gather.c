/* The rendezvous by address, on rank 0: listen, collect the entries, and tell everyone. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/door.h"
#include "io/join/rendezvous.h"
#include "io/join/sockets.h"

/* Once the start has failed, ranks that come within this time are told why. */
static const int64_t linger_ns = 2 * SECOND_NS;
static const int64_t listen_again_ns = 100 * MILLISECOND_NS;

typedef struct gathering {
    const meeting *meeting;
    secret key;
    int poller;
    door door;
    list guests;
    int guest_count;
    roster roster;
    fault failure; /* the first */
    int64_t deadline_ns;
    bool firewall_port_wanted;

    /* Who has come, whether or not they fit the roster. */
    uint8_t came[RANKS_MAX / 8];
    int came_count, largest_size;
} gathering;

/* A connection that has proven the key. */
typedef struct guest {
    watch watch;
    list link;
    gathering *gathering;
    uint32_t rank;
    bool entered;
    size_t done; /* bytes of the entry read, and later of the verdict sent */
    uint8_t entry[4 + ENTRY_BYTES_MAX];
} guest;

static void note_failure(gathering *self, const fault *why)
{
    if (self->failure.status)
        return;

    int64_t now_ns = clock_now_ns();

    self->failure = *why;
    self->deadline_ns = MIN(self->deadline_ns, now_ns + linger_ns);
}

static void note_arrival(gathering *self, uint32_t rank)
{
    if (rank < RANKS_MAX && !(self->came[rank / 8] >> rank % 8 & 1)) {
        self->came[rank / 8] |= (uint8_t)(1 << rank % 8);
        self->came_count++;
    }
}

static void drop(gathering *self, guest *gone)
{
    watch_close(&gone->watch);
    list_remove(&gone->link);
    free(gone);
    self->guest_count--;
}

/* A rank that dials two addresses at once closes one of them before it has said anything. */
static void see_off(gathering *self, guest *gone)
{
    fault why;

    if (gone->entered && !self->failure.status) {
        fault_write(&why, PLAIT_ERROR_PEER, "%s died or left before the job started",
                    card_text(&self->roster.members[gone->rank].card));
        note_failure(self, &why);
    }
    drop(self, gone);
}

static void take_entry(gathering *self, guest *from)
{
    reader bytes = {.at = from->entry + 4, .left = from->done - 4};
    int64_t wait_ns = 0, now_ns = clock_now_ns();
    card given;
    fault why;

    if (!entry_read(&bytes, &given, &wait_ns) || (uint32_t)given.rank != from->rank) {
        drop(self, from);
        return;
    }
    from->entered = true;
    note_arrival(self, from->rank);
    self->largest_size = MAX(self->largest_size, given.size);
    self->deadline_ns = MIN(self->deadline_ns, now_ns + wait_ns);
    if (roster_add(&self->roster, &given, &why))
        note_failure(self, &why);
}

static size_t entry_size(const guest *it)
{
    return 4 + (it->done < 4 ? 0 : (size_t)load_u32(it->entry));
}

static void guest_ready(watch *woken, int64_t now_ns)
{
    guest *it = OWNER_OF(woken, guest, watch);
    ssize_t got = recv(woken->fd, it->entry + it->done, sizeof it->entry - it->done, 0);

    (void)now_ns;
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0 || it->entered) {
        see_off(it->gathering, it);
        return;
    }
    it->done += (size_t)got;
    if (entry_size(it) > sizeof it->entry)
        drop(it->gathering, it);
    else if (it->done >= entry_size(it))
        take_entry(it->gathering, it);
}

static uint32_t judge(void *context, const handshake *shake, int fd)
{
    gathering *self = context;
    endpoint peer;
    address from;
    fault why;

    if (shake->hello.version == PROTOCOL_VERSION)
        return self->guest_count < 2 * self->largest_size + DOOR_CALLERS_MAX ? VERDICT_WELCOME
                                                                             : VERDICT_LATER;

    bool known = socket_peer(fd, &peer) && address_from_socket(&peer.any, &from);

    fault_write(&why, PLAIT_ERROR_MISMATCH, "rank %u (%s)", shake->hello.from,
                known ? address_text(&from) : "gone");
    fault_versions_differ(&self->meeting->own, why.text, shake->hello.version, &why);
    note_failure(self, &why);
    note_arrival(self, shake->hello.from);
    return VERDICT_VERSION;
}

static void admit(void *context, const hello *claims, int fd)
{
    gathering *self = context;
    guest *it = malloc(sizeof *it);
    fault why;

    if (!it) {
        close(fd);
        fault_write(&why, PLAIT_ERROR_MEMORY, "rank 0 is out of memory");
        note_failure(self, &why);
        return;
    }
    *it =
        (guest){.watch = {self->poller, -1, guest_ready}, .gathering = self, .rank = claims->from};
    list_append(&self->guests, &it->link);
    self->guest_count++;
    if (watch_start(&it->watch, fd))
        drop(self, it);
}

static int listen_as_master(const launch *place)
{
    address loopback;

    if (!place->loopback_only || !address_parse(place->master, &loopback))
        return socket_listen_everywhere(place->port);

    endpoint at = endpoint_at(&loopback, place->port);

    return socket_listen(&at);
}

static plait_status open_door(gathering *self, fault *why)
{
    const meeting *meet = self->meeting;
    int fd = listen_as_master(&meet->place);

    if (fd == -EADDRINUSE) {
        if (visit_twin(meet, why))
            return why->status;
        fd = listen_as_master(&meet->place);
    }
    if (fd < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM,
                         "%s cannot listen on port %u, which is MASTER_PORT + 1 (%s); choose "
                         "another MASTER_PORT",
                         card_text(&meet->own), meet->place.port, errno_text(-fd));
    return door_listen(&self->door, fd, why);
}

/* Another job may hold this port for its own start, and ranks may not need it at all. */
static void try_firewall_port(gathering *self)
{
    int fd = socket_listen_everywhere(self->meeting->place.firewall_port);
    fault ignored;

    self->firewall_port_wanted = fd < 0 || door_listen(&self->door, fd, &ignored);
}

static void name_missing(gathering *self)
{
    const meeting *meet = self->meeting;
    const door *front = &self->door;
    fault *why = &self->failure;

    roster_name_missing(&self->roster, self->deadline_ns - meet->began_ns, why);
    fault_append(why, "; check that all run and can reach %s at port %u", meet->place.master,
                 meet->place.port);
    if (meet->place.firewall_port)
        fault_append(why, " or %u%s", meet->place.firewall_port,
                     self->firewall_port_wanted ? " (on which rank 0 could not listen)" : "");
    if (front->saw_wrong_key)
        fault_append(why, "; a process at %s came with another PLAIT_KEY",
                     address_text(&front->wrong_key_from));
    if (front->accept_error)
        fault_append(why, "; rank 0 could not accept all connections (%s)",
                     errno_text(front->accept_error));
}

static void collect(gathering *self)
{
    for (;;) {
        int64_t now_ns = clock_now_ns();

        if (self->firewall_port_wanted)
            try_firewall_port(self);
        poller_dispatch(self->poller, now_ns);
        if (self->came_count >= self->largest_size || now_ns >= self->deadline_ns)
            break;

        int64_t next_ns = door_advance(&self->door, now_ns);

        if (self->firewall_port_wanted)
            next_ns = MIN(next_ns, now_ns + listen_again_ns);
        poller_wait(self->poller, MIN(next_ns, self->deadline_ns));
    }
    if (!self->failure.status && self->roster.present < self->roster.size)
        name_missing(self);
}

/* Everyone first gets what the kernel takes at once, so that a stopped rank holds up only those
 * behind it, and only if the roster is large. */
static void tell_guests(gathering *self, plait_status status, const void *body, size_t size)
{
    int64_t deadline_ns = self->meeting->deadline_ns + VERDICT_GRACE_NS;
    uint8_t head[VERDICT_HEAD_BYTES];

    verdict_write_head(status, size, head);
    list_each (it, &self->guests, guest, link) {
        bool open = (it->entered || status) && !socket_send_all(it->watch.fd, head, sizeof head, 0);
        ssize_t sent = open ? send(it->watch.fd, body, size, MSG_NOSIGNAL) : -1;

        it->done = open ? (size_t)MAX(sent, 0) : size;
    }
    list_each (it, &self->guests, guest, link)
        socket_send_all(it->watch.fd, (const char *)body + it->done, size - it->done, deadline_ns);
}

static plait_status hold(gathering *self, fault *why)
{
    uint8_t *bytes = NULL;
    size_t size = 0;

    if (open_door(self, why))
        return why->status;
    collect(self);
    /* A rank that has its verdict may come back at once for the next start, on the same port. */
    door_close(&self->door);
    if (self->failure.status || roster_seal(&self->roster, &bytes, &size, &self->failure)) {
        *why = self->failure;
        tell_guests(self, why->status, why->text, strlen(why->text));
        return why->status;
    }
    tell_guests(self, PLAIT_OK, bytes, size);
    free(bytes);
    return PLAIT_OK;
}

plait_status gather_as_master(const meeting *meet, roster *out, fault *why)
{
    gathering self = {
        .meeting = meet,
        .deadline_ns = meet->deadline_ns,
        .firewall_port_wanted = meet->place.firewall_port,
        .largest_size = meet->own.size,
    };

    if (poller_create(&self.poller, why))
        return why->status;
    meeting_secret(meet, &self.key);
    list_init(&self.guests);
    note_arrival(&self, 0);
    door_open(&self.door, self.poller,
              (door_rules){&self.key, PURPOSE_RENDEZVOUS, 0, meet->log, &self, judge, admit});

    plait_status status = roster_start(&meet->own, &self.roster, why);

    if (!status)
        status = hold(&self, why);
    for (guest *it; (it = list_pop(&self.guests, guest, link));)
        drop(&self, it);
    door_close(&self.door);
    close(self.poller);
    if (status)
        roster_free(&self.roster);
    else
        *out = self.roster;
    return status;
}
