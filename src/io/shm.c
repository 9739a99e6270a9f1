/* Frames through shared memory: a ring each way. The Unix socket beside them wakes a peer that
 * sleeps, and closes when the peer dies. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "io/courier.h"
#include "io/path.h"
#include "io/ring.h"
#include "io/segment.h"

/* It holds both halves of an all-reduce's window, which takes up to a quarter off two ranks' time
 * for 1 MiB. More ranks start from half of it: it cost eight on two cores 30% in cache misses. */
#define RING_BYTES_MAX (512 * KIB)
#define RING_BYTES_MIN (32 * KIB)
/* Of the rings that one rank writes, were it to talk to all of its host. */
#define RINGS_BYTES_MAX (4 * MIB)

typedef struct shm_path {
    path base;
    int *spare_fd;
    size_t offer_bytes; /* of the memory that this end is still to make */
    segment memory;
    ring out, in;
    courier writer;

    parcel *sending;
    uint32_t sent_bytes; /* of its payload */

    arrival coming; /* a frame that is longer than an entry */
    uint32_t landed_bytes;
    position after_peeked;
} shm_path;

static void wake_peer(shm_path *self, atomic_uint *dozes)
{
    if (atomic_load(dozes) && atomic_exchange(dozes, 0))
        send(self->base.fd, "", 1, MSG_NOSIGNAL);
}

/* ---- Writing ---- */

static uint32_t next_entry_bytes(const shm_path *self)
{
    return MIN(self->sending->head.length - self->sent_bytes, ring_entry_max(&self->out));
}

static inline bool put_entry(shm_path *self, const frame *head, const void *payload, uint32_t bytes)
{
    position after;
    char *place = ring_place(&self->out, bytes, &after);

    if (!ring_has_room(&self->out, after))
        return false;
    if (bytes)
        courier_copy(&self->writer, place, (const char *)payload + self->sent_bytes, bytes);
    ring_publish(&self->out, head, bytes, after);
    wake_peer(self, &self->out.shared->reader_dozes);
    return true;
}

static bool write_entry(shm_path *self)
{
    parcel *next = self->sending;
    uint32_t bytes = next_entry_bytes(self);

    if (!put_entry(self, &next->head, next->payload, bytes))
        return false;
    self->sent_bytes += bytes;
    if (self->sent_bytes == next->head.length) {
        self->sending = NULL;
        self->sent_bytes = 0;
        engine_sent(self->base.core, self->base.rank, next);
    }
    return true;
}

static bool write_all(shm_path *self)
{
    bool moved = false;

    while (self->memory.start && !self->base.closed &&
           (self->sending ||
            (self->sending = engine_take(self->base.core, self->base.rank, 0, ALL_WAYS))) &&
           write_entry(self))
        moved = true;
    return moved;
}

static void flush(path *base)
{
    write_all((shm_path *)base);
}

/* ---- Getting the memory ---- */

static size_t segment_bytes(size_t ring_bytes)
{
    return 2 * (sizeof(ring_memory) + ring_bytes);
}

size_t shm_largest_bytes(void)
{
    return segment_bytes(RING_BYTES_MAX);
}

static void attach(shm_path *self, bool dialed)
{
    size_t half = self->memory.bytes / 2;
    ring first = {
        (ring_memory *)self->memory.start, (uint32_t)(half - sizeof(ring_memory)), {0}, {0}};
    ring second = first;

    second.shared = (ring_memory *)(self->memory.start + half);
    self->out = dialed ? first : second;
    self->in = dialed ? second : first;
}

static bool accept_memory(shm_path *self)
{
    int error =
        segment_accept(self->base.fd, self->spare_fd, segment_bytes(RING_BYTES_MAX), &self->memory);
    size_t ring_bytes = RING_BYTES_MAX;

    while (ring_bytes > RING_BYTES_MIN && segment_bytes(ring_bytes) > self->memory.bytes)
        ring_bytes /= 2;
    if (!error && segment_bytes(ring_bytes) != self->memory.bytes) {
        segment_unmap(&self->memory);
        error = EPROTO;
    }
    if (error && error != EAGAIN)
        path_break(&self->base, error);
    if (error)
        return false;
    attach(self, false);
    write_all(self);
    return true;
}

static int offer_memory(shm_path *self)
{
    int error = segment_offer(self->base.fd, self->spare_fd, self->offer_bytes, &self->memory);

    if (!error) {
        self->offer_bytes = 0;
        attach(self, true);
    }
    return error == EAGAIN ? 0 : error;
}

static bool offer_again(shm_path *self)
{
    int error = offer_memory(self);

    if (error)
        path_break(&self->base, error);
    return write_all(self);
}

/* ---- Reading ---- */

static void pass_entry(shm_path *self, position after)
{
    if (ring_release(&self->in, after))
        wake_peer(self, &self->in.shared->writer_dozes);
}

static void land_part(shm_path *self, const char *place, uint32_t bytes)
{
    if (self->coming.target)
        memcpy((char *)self->coming.target + self->landed_bytes, place, bytes);
    self->landed_bytes += bytes;
    if (self->landed_bytes == self->coming.head.length) {
        self->landed_bytes = 0;
        engine_landed(self->base.core, self->base.rank, &self->coming);
    }
}

/* One entry at a time, so that what becomes of it is sent on while it is in cache. */
static bool read_entry(shm_path *self)
{
    const cell *next = ring_peek(&self->in);

    if (!next)
        return false;

    frame *head = &self->coming.head;
    uint32_t bytes = next->bytes;
    position after;
    if (!self->landed_bytes)
        memcpy(head, next->head, sizeof next->head);
    if (bytes > ring_entry_max(&self->in) || bytes > head->length - self->landed_bytes ||
        (!bytes && head->length)) {
        path_break(&self->base, EPROTO);
        return false;
    }

    const char *place = ring_place(&self->in, bytes, &after);
    if (bytes == head->length) {
        engine_deliver(self->base.core, self->base.rank, head, place);
    } else {
        if (!self->landed_bytes)
            engine_arrive(self->base.core, self->base.rank, &self->coming);
        if (!self->base.closed)
            land_part(self, place, bytes);
    }
    pass_entry(self, after);
    return true;
}

static bool poll_rings(path *base)
{
    shm_path *self = (shm_path *)base;

    if (!self->memory.start)
        return self->offer_bytes && offer_again(self);

    bool wrote = self->sending && write_all(self);
    return (!base->closed && read_entry(self)) || wrote;
}

/* ---- The shortcut ---- */

bool shm_put(path *base, const frame *head, const void *payload)
{
    shm_path *self = (shm_path *)base;

    return self->memory.start && !self->sending && head->length <= ring_entry_max(&self->out) &&
           put_entry(self, head, payload, head->length);
}

const void *shm_peek(path *base, frame *head, bool *is_empty)
{
    shm_path *self = (shm_path *)base;
    bool between_frames = self->memory.start && !self->landed_bytes;
    const cell *next = between_frames ? ring_peek(&self->in) : NULL;

    *is_empty = between_frames && !next;
    if (!next)
        return NULL;
    memcpy(head, next->head, sizeof next->head);
    if (next->bytes != head->length || head->length > ring_entry_max(&self->in))
        return NULL;
    return ring_place(&self->in, head->length, &self->after_peeked);
}

void shm_pass(path *base)
{
    shm_path *self = (shm_path *)base;

    ring_prepare(&self->out);
    pass_entry(self, self->after_peeked);
}

/* ---- Sleeping ---- */

static bool doze(path *base)
{
    shm_path *self = (shm_path *)base;
    position after;

    if (!self->memory.start)
        return !self->offer_bytes;
    atomic_store(&self->in.shared->reader_dozes, 1);
    if (self->sending) {
        atomic_store(&self->out.shared->writer_dozes, 1);
        ring_place(&self->out, next_entry_bytes(self), &after);
        if (ring_has_room(&self->out, after))
            return false;
    }
    return !ring_peek(&self->in);
}

static void rouse(path *base)
{
    shm_path *self = (shm_path *)base;

    if (self->memory.start) {
        atomic_store_explicit(&self->in.shared->reader_dozes, 0, memory_order_relaxed);
        atomic_store_explicit(&self->out.shared->writer_dozes, 0, memory_order_relaxed);
    }
}

/* ---- The socket ---- */

static bool serve(path *base, uint32_t events)
{
    shm_path *self = (shm_path *)base;
    char calls[64];

    (void)events;
    if (!self->memory.start)
        return accept_memory(self);

    ssize_t got = recv(base->fd, calls, sizeof calls, 0);
    if (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)))
        return false;
    /* The peer has gone, but what it wrote still counts. */
    while (!base->closed && read_entry(self))
        continue;
    if (!base->broken)
        path_break(base, 0);
    return true;
}

static void free_path(path *base)
{
    segment_unmap(&((shm_path *)base)->memory);
    free(base);
}

plait_status shm_open_path(const path *common, bool dialed, int host_peers, int *spare_fd,
                           path **out, fault *why)
{
    static const path_kind kind = {flush, serve, free_path, poll_rings, doze, rouse, NULL};
    shm_path *self = calloc(1, sizeof *self);
    size_t ring_bytes = host_peers > 1 ? RING_BYTES_MAX / 2 : RING_BYTES_MAX;

    if (!self)
        return fault_no_memory(why);
    self->base = *common;
    self->base.kind = &kind;
    self->spare_fd = spare_fd;
    while (ring_bytes > RING_BYTES_MIN && ring_bytes * (size_t)host_peers > RINGS_BYTES_MAX)
        ring_bytes /= 2;
    self->offer_bytes = dialed ? segment_bytes(ring_bytes) : 0;

    int error = dialed ? offer_memory(self) : 0;
    if (error) {
        free(self);
        return fault_set(why, PLAIT_ERROR_SYSTEM,
                         "%zu KiB of shared memory cannot be had (%s); PLAIT_TRANSPORTS=tcp needs "
                         "none",
                         segment_bytes(ring_bytes) / KIB, errno_text(error));
    }
    *out = &self->base;
    return PLAIT_OK;
}
