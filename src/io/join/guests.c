#include "io/join/guests.h"

#include <stdlib.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/door.h"
#include "io/join/sockets.h"

/* Once the start has failed, ranks that come within this time are told why. */
static const int64_t linger_ns = 2 * SECOND_NS;

/* A connection that has proven the key. */
typedef struct guest {
    watch watch;
    list link;
    guests *owner;
    uint32_t rank;
    bool entered;
    size_t done; /* bytes of the entry read, and later of the verdict sent */
    uint8_t entry[4 + ENTRY_BYTES_MAX];
} guest;

static void note_failure(guests *self, const fault *why)
{
    if (self->failure.status)
        return;

    int64_t now_ns = clock_now_ns();

    self->failure = *why;
    self->deadline_ns = MIN(self->deadline_ns, now_ns + linger_ns);
}

static void note_arrival(guests *self, uint32_t rank)
{
    if (rank < RANKS_MAX && !(self->came[rank / 8] >> rank % 8 & 1)) {
        self->came[rank / 8] |= (uint8_t)(1 << rank % 8);
        self->came_count++;
    }
}

static void drop(guests *self, guest *gone)
{
    watch_close(&gone->watch);
    list_remove(&gone->link);
    free(gone);
    self->count--;
}

/* A rank that dials two addresses at once closes one of them before it has said anything. */
static void see_off(guests *self, guest *gone)
{
    fault why;

    if (gone->entered && !self->failure.status) {
        fault_write(&why, PLAIT_ERROR_PEER, "%s died or left before the job started",
                    card_text(&self->roster.members[gone->rank].card));
        note_failure(self, &why);
    }
    drop(self, gone);
}

static void take_entry(guests *self, guest *from)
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
    else if (self->attendance)
        self->attendance->ranks[given.rank] = (struct roll_entry){now_ns, now_ns + wait_ns};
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
    if (got < 0 && errno_is_passing())
        return;
    if (got <= 0 || it->entered) {
        see_off(it->owner, it);
        return;
    }
    it->done += (size_t)got;
    if (entry_size(it) > sizeof it->entry)
        drop(it->owner, it);
    else if (it->done >= entry_size(it))
        take_entry(it->owner, it);
}

uint32_t guests_judge(guests *self, const handshake *shake, int fd)
{
    endpoint peer;
    address from;
    fault why;

    if (shake->hello.version == PROTOCOL_VERSION)
        return self->count < 2 * self->largest_size + DOOR_CALLERS_MAX ? VERDICT_WELCOME
                                                                       : VERDICT_LATER;

    bool known = socket_peer(fd, &peer) && address_from_socket(&peer.any, &from);

    fault_write(&why, PLAIT_ERROR_MISMATCH, "rank %u (%s)", shake->hello.from,
                known ? address_text(&from) : "gone");
    fault_versions_differ(&self->roster.members[0].card, why.text, shake->hello.version, &why);
    note_failure(self, &why);
    note_arrival(self, shake->hello.from);
    return VERDICT_VERSION;
}

void guests_admit(guests *self, uint32_t rank, int fd)
{
    guest *it = malloc(sizeof *it);
    fault why;

    if (!it) {
        close(fd);
        fault_write(&why, PLAIT_ERROR_MEMORY, "rank 0 is out of memory");
        note_failure(self, &why);
        return;
    }
    *it = (guest){.watch = {self->poller, -1, guest_ready}, .owner = self, .rank = rank};
    list_append(&self->all, &it->link);
    self->count++;
    if (watch_start(&it->watch, fd))
        drop(self, it);
}

/* Everyone first gets what the kernel takes at once, so that a stopped rank holds up only those
 * behind it, and only if the roster is large. */
void guests_tell(guests *self, plait_status status, const void *body, size_t size,
                 int64_t deadline_ns)
{
    uint8_t head[VERDICT_HEAD_BYTES];

    verdict_write_head(status, size, head);
    list_each (it, &self->all, guest, link) {
        bool open = (it->entered || status) && !socket_send_all(it->watch.fd, head, sizeof head, 0);
        ssize_t sent = open ? send(it->watch.fd, body, size, MSG_NOSIGNAL) : -1;

        it->done = open ? (size_t)MAX(sent, 0) : size;
    }
    list_each (it, &self->all, guest, link)
        socket_send_all(it->watch.fd, (const char *)body + it->done, size - it->done, deadline_ns);
}

void guests_release(guests *self, int *lines)
{
    list_each (it, &self->all, guest, link)
        if (it->entered)
            lines[it->rank] = watch_release(&it->watch);
}

bool guests_are_complete(const guests *self)
{
    return self->came_count >= self->largest_size;
}

plait_status guests_open(guests *self, const meeting *meet, int poller, fault *why)
{
    *self = (guests){
        .poller = poller, .deadline_ns = meet->deadline_ns, .largest_size = meet->own.size};
    self->attendance = meet->attendance;
    list_init(&self->all);
    note_arrival(self, 0);
    return roster_start(&meet->own, &self->roster, why);
}

void guests_close(guests *self)
{
    for (guest *it; (it = list_pop(&self->all, guest, link));)
        drop(self, it);
    roster_free(&self->roster);
}
