/* Frames over a TCP connection. */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/bins.h"
#include "io/path.h"

enum {
    BATCH_FRAMES = 32,
    SIGNALS_MAX = 4, /* in a batch */
};
/* A batch is kept near this length, so that credit never queues behind much data. */
#define BATCH_BYTES (128 * KIB)

typedef struct tcp_path {
    path base;
    const freight *load;

    parcel *batch[BATCH_FRAMES];
    int batch_count;
    parcel signals[SIGNALS_MAX]; /* used in turn */
    unsigned signals_given, signals_written;
    size_t written_bytes;  /* of the batch's first frame */
    uint64_t pressing_end; /* of the latest frame that is not bulk data */
    bool blocked, write_failed;
    bool was_reset; /* the kernel says so once, and to a later read it looks like a hang-up */

    char *staging;
    arrival coming;
    size_t head_bytes, payload_bytes; /* read so far of the frame that is coming */
} tcp_path;

_Static_assert((int)SIGNAL_RECEIPT >= (int)FRAME_TYPE_COUNT, "signals are told by their type");

/* ---- The engine's frames ---- */

static parcel *take_from_engine(path *self)
{
    return engine_take(self->core, self->rank, self->number, self->ways);
}

static void sent_for_engine(path *self, parcel *done)
{
    engine_sent(self->core, self->rank, done);
}

static void deliver_to_engine(path *self, const frame *head, const void *payload)
{
    engine_deliver(self->core, self->rank, head, payload);
}

static void arrive_at_engine(path *self, arrival *coming)
{
    engine_arrive(self->core, self->rank, coming);
}

static void landed_at_engine(path *self, arrival *come)
{
    engine_landed(self->core, self->rank, come);
}

static const freight engine_freight = {take_from_engine, sent_for_engine,  deliver_to_engine,
                                       arrive_at_engine, landed_at_engine, BATCH_BYTES,
                                       SIZE_MAX};

static uint32_t signal_length(const frame *head)
{
    return head->type == SIGNAL_FILLER ? FILLER_BYTES : 0;
}

/* One that is not well formed goes to the engine, which rejects it. */
static bool is_signal(const tcp_path *self, const frame *head)
{
    return head->type >= SIGNAL_RECEIPT && head->type < SIGNAL_END &&
           head->length == signal_length(head) && self->load == &engine_freight;
}

/* ---- Writing ---- */

void tcp_give(path *base, parcel *taken)
{
    tcp_path *self = (tcp_path *)base;
    const frame *head = &taken->head;

    self->batch[self->batch_count++] = taken;
    base->out.given += FRAME_BYTES + head->length;
    if (head->flags & FRAME_BULK)
        base->out.bulk_bytes += head->length;
    else
        self->pressing_end = base->out.given;
    if (carries_data(head) && !(head->flags & FRAME_BULK))
        base->out.latency_end = base->out.given;
    if (head->type != SIGNAL_RECEIPT)
        base->out.owed_end = base->out.given;
}

bool tcp_has_room(const path *base)
{
    const tcp_path *self = (const tcp_path *)base;

    return self->batch_count < BATCH_FRAMES && !self->write_failed;
}

static size_t writable_bytes(const tcp_path *self)
{
    const outflow *out = &self->base.out;
    uint64_t end = MIN(out->given, MAX(out->bulk_limit, self->pressing_end));

    return end > out->written ? end - out->written : 0;
}

/* Two long frames in one write take up to 7% off a broadcast on loopback. Credit may have to
 * wait behind both, so a socket that is known to be full gets one at a time. */
static bool wants_more(const tcp_path *self, size_t bytes)
{
    return bytes < self->load->batch_bytes ? self->batch_count < BATCH_FRAMES
                                           : self->batch_count == 1 && !self->blocked;
}

static void fill_batch(tcp_path *self)
{
    size_t bytes = 0;

    for (int i = 0; i < self->batch_count; i++)
        bytes += self->batch[i]->head.length;
    while (!self->base.is_fed && wants_more(self, bytes)) {
        parcel *next = self->load->take(&self->base);

        if (!next)
            return;
        tcp_give(&self->base, next);
        bytes += next->head.length;
    }
}

/* Which bytes of the batch one write takes. */
typedef struct cutout {
    size_t skip, left;
} cutout;

static void add_part(struct msghdr *parts, const void *start, size_t bytes, cutout *wanted)
{
    size_t skipped = MIN(wanted->skip, bytes), taken = MIN(bytes - skipped, wanted->left);

    wanted->skip -= skipped;
    wanted->left -= taken;
    if (taken)
        parts->msg_iov[parts->msg_iovlen++] = (struct iovec){(char *)start + skipped, taken};
}

static ssize_t write_batch(const tcp_path *self)
{
    struct iovec vectors[2 * BATCH_FRAMES];
    struct msghdr parts = {.msg_iov = vectors};
    cutout wanted = {self->written_bytes, writable_bytes(self)};

    for (int i = 0; i < self->batch_count; i++) {
        add_part(&parts, &self->batch[i]->head, FRAME_BYTES, &wanted);
        add_part(&parts, self->batch[i]->payload, self->batch[i]->head.length, &wanted);
    }
    return self->base.pages ? lender_send(self->base.pages, self->base.fd, &parts)
                            : sendmsg(self->base.fd, &parts, MSG_NOSIGNAL);
}

static void retire_written(tcp_path *self)
{
    int done = 0;

    while (done < self->batch_count && !self->base.closed &&
           self->written_bytes >= FRAME_BYTES + self->batch[done]->head.length) {
        self->written_bytes -= FRAME_BYTES + self->batch[done]->head.length;
        if (is_signal(self, &self->batch[done]->head))
            self->signals_written++;
        else
            self->load->sent(&self->base, self->batch[done]);
        done++;
    }
    self->batch_count -= done;
    memmove(self->batch, self->batch + done, (size_t)self->batch_count * sizeof(parcel *));
}

static void set_blocked(tcp_path *self, bool blocked)
{
    struct epoll_event wanted = {EPOLLIN | (blocked ? EPOLLOUT : 0), {.ptr = self}};

    if (blocked != self->blocked &&
        epoll_ctl(self->base.epoll_fd, EPOLL_CTL_MOD, self->base.fd, &wanted) != 0)
        path_break(&self->base, errno);
    self->blocked = blocked;
}

static void write_all(tcp_path *self)
{
    for (fill_batch(self); writable_bytes(self) && !self->base.closed; fill_batch(self)) {
        ssize_t wrote = write_batch(self);

        if (wrote < 0 && errno != EINTR) {
            /* What the peer sent before it went is still to be read, and the end shows there. */
            self->was_reset = errno == ECONNRESET;
            self->write_failed = errno == EPIPE || self->was_reset;
            if (errno != EAGAIN && !self->write_failed)
                path_break(&self->base, errno);
            break;
        }
        self->written_bytes += (size_t)MAX(wrote, 0);
        self->base.out.written += (size_t)MAX(wrote, 0);
        retire_written(self);
        if (self->batch_count && wrote > 0)
            break;
    }
    set_blocked(self, (writable_bytes(self) || self->base.is_filling) && !self->write_failed);
}

static void flush(path *base)
{
    tcp_path *self = (tcp_path *)base;

    if (!self->blocked && !self->write_failed)
        write_all(self);
}

static bool give_signal(tcp_path *self, frame head)
{
    static char filler[FILLER_BYTES]; /* never written */

    if (!path_is_open(&self->base) || !tcp_has_room(&self->base) ||
        self->signals_given - self->signals_written == SIGNALS_MAX)
        return false;

    parcel *added = &self->signals[self->signals_given++ % SIGNALS_MAX];

    head.length = signal_length(&head);
    *added = (parcel){head, filler};
    tcp_give(&self->base, added);
    return true;
}

bool tcp_signal(path *base, frame head)
{
    bool is_given = give_signal((tcp_path *)base, head);

    if (is_given)
        flush(base);
    return is_given;
}

/* The kernel would otherwise take megabytes of filler, and frames would wait behind them. */
void tcp_fill(path *base, bool is_on)
{
    int unsent_max = is_on ? 2 * FILLER_BYTES : 0;

    setsockopt(base->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_max, sizeof unsent_max);
    base->is_filling = is_on;
    flush(base);
}

/* ---- Reading ---- */

static void take_signal(tcp_path *self, const frame *head)
{
    path *base = &self->base;

    if (head->type == SIGNAL_RECEIPT) {
        base->out.receipted = head->count;
        base->in.receipted += FRAME_BYTES;
    } else if (head->type == SIGNAL_SILENCE) {
        base->in.silent_paths |= head->digest;
        base->in.suspect_nics |= head->round;
    }
    self->coming.target = NULL;
    self->head_bytes = head->length ? FRAME_BYTES : 0;
}

static void advance_payload(tcp_path *self, size_t bytes)
{
    self->payload_bytes += bytes;
    if (self->payload_bytes == self->coming.head.length) {
        self->head_bytes = self->payload_bytes = 0;
        if (!is_signal(self, &self->coming.head))
            self->load->landed(&self->base, &self->coming);
    }
}

/* Returns how many of the bytes it used. */
static size_t take_head(tcp_path *self, const char *bytes, size_t count)
{
    frame *head = &self->coming.head;
    size_t used = MIN(count, FRAME_BYTES - self->head_bytes);

    memcpy((char *)head + self->head_bytes, bytes, used);
    self->head_bytes += used;
    if (self->head_bytes < FRAME_BYTES)
        return used;
    if (is_signal(self, head)) {
        take_signal(self, head);
        return used;
    }
    if (count - used < head->length) {
        self->load->arrive(&self->base, &self->coming);
        return used;
    }
    self->head_bytes = 0;
    self->load->deliver(&self->base, head, bytes + used);
    return used + head->length;
}

static size_t take_payload(tcp_path *self, const char *bytes, size_t count)
{
    size_t used = MIN(count, self->coming.head.length - self->payload_bytes);

    if (self->coming.target)
        memcpy((char *)self->coming.target + self->payload_bytes, bytes, used);
    advance_payload(self, used);
    return used;
}

/* The rest of a payload lands in place, with only the next header read behind it, since a long
 * frame tends to be followed by another. Otherwise one read takes in any number of short frames. */
static bool read_some(tcp_path *self)
{
    char *staged = self->staging + (CACHE_LINE - FRAME_BYTES); /* so that a payload is aligned */
    bool direct = self->head_bytes == FRAME_BYTES && self->coming.target;
    bool awaits_long = !self->head_bytes && self->coming.head.length >= self->load->long_bytes;
    size_t wanted = direct ? self->coming.head.length - self->payload_bytes : 0;
    struct iovec vectors[2] = {
        {direct ? (char *)self->coming.target + self->payload_bytes : NULL, wanted},
        {staged, direct || awaits_long ? FRAME_BYTES : STAGING_BYTES - CACHE_LINE},
    };
    struct msghdr parts = {.msg_iov = vectors, .msg_iovlen = 2};
    ssize_t got = direct ? recvmsg(self->base.fd, &parts, 0)
                         : recv(self->base.fd, staged, vectors[1].iov_len, 0);

    self->base.in.has_more = (size_t)got == wanted + vectors[1].iov_len;
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            path_break(&self->base, got ? errno : self->was_reset ? ECONNRESET : 0);
        return false;
    }

    size_t landed = MIN((size_t)got, wanted), left = (size_t)got - landed;
    self->base.in.bytes += (size_t)got;
    if (landed)
        advance_payload(self, landed);
    while (left && !self->base.closed) {
        size_t used = self->head_bytes < FRAME_BYTES ? take_head(self, staged, left)
                                                     : take_payload(self, staged, left);
        staged += used;
        left -= used;
    }
    return true;
}

static bool serve(path *base, uint32_t events)
{
    tcp_path *self = (tcp_path *)base;
    bool moved = (events & ~(uint32_t)EPOLLOUT) && read_some(self);

    if (!(events & EPOLLOUT) || base->closed)
        return moved;
    write_all(self);
    if (base->is_filling && !self->batch_count && give_signal(self, (frame){.type = SIGNAL_FILLER}))
        write_all(self);
    return true;
}

static void abandon(path *base)
{
    tcp_path *self = (tcp_path *)base;

    if (self->head_bytes == FRAME_BYTES && !is_signal(self, &self->coming.head))
        engine_abandon(base->core, &self->coming);
}

static void free_path(path *base)
{
    free(base);
}

plait_status tcp_open_for(const freight *load, const path *common, char *staging, path **out,
                          fault *why)
{
    static const path_kind kind = {
        .flush = flush, .serve = serve, .free = free_path, .abandon = abandon};
    tcp_path *self = calloc(1, sizeof *self);

    if (!self)
        return fault_no_memory(why);
    self->base = *common;
    self->base.kind = &kind;
    self->base.out.bulk_limit = UINT64_MAX;
    self->load = load;
    self->staging = staging;
    *out = &self->base;
    return PLAIT_OK;
}

plait_status tcp_open(const path *common, char *staging, path **out, fault *why)
{
    return tcp_open_for(&engine_freight, common, staging, out, why);
}
