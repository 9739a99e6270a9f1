#include "io/discover/probes.h"

#include <stdlib.h>

#include "io/clock.h"
#include "io/discover/meter.h"
#include "io/discover/responder.h"
#include "io/join/dial.h"
#include "io/join/route.h"
#include "io/join/sockets.h"

enum {
    /* The first shows only that the far end can send through its NIC. The second is asked for once
     * it also hears through no other. */
    ECHOES = 2,
    /* Ethernet, IP, and TCP with timestamps. */
    HEADER_BYTES_V4 = 14 + 20 + 32,
    HEADER_BYTES_V6 = 14 + 40 + 32,
    RECEIVE_ROOM_BYTES = 1 << 20,
    READ_BYTES_MAX = 1 << 20,
    /* Two dials, and as many that come in from the other end. */
    PROBE_DESCRIPTORS = 4,
    LEAST_AT_ONCE = 2,
};

/* From a rank that has just shaken hands. It allows for TCP to send the first frames again. */
static const int64_t first_byte_ns = 600 * MILLISECOND_NS;

typedef struct probe {
    watch watch;
    probes *owner;
    errand *task;
    dial *dial;
    address source;
    int64_t began_ns; /* 0 while it waits for its turn */
    int64_t connected_ns;
    int64_t bytes;
    double frame_share; /* a frame's bytes for each of payload */
} probe;

/* The probes that pull into one NIC. */
typedef struct intake {
    meter meter;
    double bytes;
} intake;

struct probes {
    const order *given;
    int64_t began_ns;
    int at_once;
    intake *intakes; /* by address, when pulling */
    void *sink;
    probe all[];
};

static bool is_running(const probe *it)
{
    return it->dial || it->watch.fd >= 0;
}

static void stop(probe *it)
{
    dial_free(it->dial);
    it->dial = NULL;
    watch_close(&it->watch);
}

static void request(probe *it, uint8_t what)
{
    what |= it->task->loose ? 0 : REQUEST_PIN;
    if (send(it->watch.fd, &what, 1, MSG_NOSIGNAL) != 1)
        stop(it);
}

/* With MSG_TRUNC, the kernel does not copy what it hands over. */
static void probe_ready(watch *woken, int64_t now_ns)
{
    probe *it = OWNER_OF(woken, probe, watch);
    ssize_t got = recv(woken->fd, it->owner->sink, READ_BYTES_MAX, MSG_TRUNC);

    (void)now_ns;
    if (got <= 0) {
        if (!got || !errno_is_passing())
            stop(it);
        return;
    }
    it->bytes += got;
    if (it->owner->intakes)
        return;
    it->task->answered = it->bytes >= ECHOES;
    if (it->task->answered)
        stop(it);
    else
        request(it, REQUEST_ECHO);
}

/* The link must stay busy while this process waits for a core. Raising the low-water mark grows the
 * buffer, and unlike SO_RCVBUF neither meets a low limit nor ends its tuning. */
static void make_room(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){RECEIVE_ROOM_BYTES}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){1}, sizeof(int));
}

static void take_connection(probe *it)
{
    order_kind kind = it->owner->given->kind;
    bool is_v4 = it->dial->attempts[0].target.any.sa_family == AF_INET;
    int fd = dial_take(it->dial);

    stop(it);
    if (kind == ORDER_REACH) {
        it->task->answered = true;
        descriptor_close(&fd);
        return;
    }
    if (watch_start(&it->watch, fd))
        return;
    it->frame_share = 1 + (double)(is_v4 ? HEADER_BYTES_V4 : HEADER_BYTES_V6) / segment_bytes(fd);
    if (kind == ORDER_PULL)
        make_room(fd);
    request(it, kind == ORDER_PULL ? REQUEST_POUR : REQUEST_ECHO);
}

/* One address is dialed twice, a moment apart: the kernel would take a second to repeat a SYN. */
static plait_status start_dial(probe *it, const roster *all, const secret *key, fault *why)
{
    const card *own = roster_site_card(all, it->task->from_site);
    const card *other = roster_site_card(all, it->task->to_site);
    hello claims = {PROTOCOL_VERSION, PURPOSE_PROBE, (uint32_t)own->rank, (uint32_t)other->rank};
    const address *far = &other->addresses[it->task->to_address];
    const address *chosen[CARD_ADDRESSES_MAX] = {far, far};
    endpoint targets[CARD_ADDRESSES_MAX];
    bool is_free = it->owner->given->kind == ORDER_REACH;
    size_t count = is_free ? route_choose(own, other, chosen) : 2;

    for (size_t i = 0; i < count; i++)
        targets[i] = endpoint_at(chosen[i], other->port);
    it->dial =
        dial_create(it->watch.poller, key, claims, false, targets, count, it->owner->began_ns);
    if (!it->dial)
        return fault_no_memory(why);
    it->source = own->addresses[it->task->from_address];
    if (it->task->loose)
        it->source.nic[0] = '\0';
    for (size_t i = 0; i < count && !is_free; i++)
        dial_bind(it->dial, i, &it->source);
    return PLAIT_OK;
}

/* With a short limit on descriptors, dials would leave none for answering. But the senders of a
 * trial, which are few, must run together. */
static int count_at_once(const order *given, const roster *all)
{
    size_t room = PROBE_DESCRIPTORS * (size_t)given->count;
    fault ignored;

    if (given->kind == ORDER_PULL)
        return given->count;
    if (descriptors_reserve_more(all->size, 0, &room, &ignored))
        return LEAST_AT_ONCE;
    return MAX((int)(room / PROBE_DESCRIPTORS), LEAST_AT_ONCE);
}

plait_status probes_start(order *given, const roster *all, const secret *key, int poller,
                          probes **out, fault *why)
{
    probes *self = calloc(1, sizeof *self + (size_t)given->count * sizeof *self->all);
    plait_status status = PLAIT_OK;

    if (!self)
        return fault_no_memory(why);
    self->given = given;
    self->at_once = count_at_once(given, all);
    self->began_ns = clock_now_ns();
    self->sink = malloc(READ_BYTES_MAX);
    if (given->kind == ORDER_PULL)
        self->intakes = calloc(CARD_ADDRESSES_MAX, sizeof *self->intakes);
    if (!self->sink || (given->kind == ORDER_PULL && !self->intakes))
        status = fault_no_memory(why);
    for (int i = 0; i < given->count; i++) {
        self->all[i] =
            (probe){.watch = {poller, -1, probe_ready}, .owner = self, .task = &given->errands[i]};
        if (!status)
            status = start_dial(&self->all[i], all, key, why);
    }
    if (status)
        probes_free(self);
    else
        *out = self;
    return status;
}

void probes_free(probes *self)
{
    if (!self)
        return;
    for (int i = 0; i < self->given->count; i++)
        stop(&self->all[i]);
    free(self->intakes);
    free(self->sink);
    free(self);
}

static bool has_stirred(const probe *it)
{
    endpoint ignored;

    for (size_t i = 0; it->dial && i < it->dial->count; i++)
        if (socket_peer(it->dial->attempts[i].watch.fd, &ignored))
            return true;
    return !it->dial;
}

static int64_t advance_probe(probe *it, int64_t now_ns)
{
    int64_t end_ns = it->began_ns + it->owner->given->patience_ns, next_ns = FOREVER_NS;

    if (it->dial)
        next_ns = dial_advance(it->dial, now_ns);
    if (it->dial && it->dial->fd >= 0) {
        it->connected_ns = now_ns;
        take_connection(it);
    }
    if (now_ns >= end_ns && has_stirred(it))
        end_ns += PROBE_GRACE_NS;
    if (it->owner->intakes && it->connected_ns && !it->bytes)
        end_ns = MIN(end_ns, it->connected_ns + first_byte_ns);
    if (now_ns >= end_ns || (it->dial && dial_has_given_up(it->dial)))
        stop(it);
    return is_running(it) ? MIN(next_ns, end_ns) : FOREVER_NS;
}

/* The meter runs from when every sender has begun or failed, until it has enough or all stop. */
static int64_t advance_intake(probes *self, int place, int64_t now_ns)
{
    intake *it = &self->intakes[place];
    probe *end = self->all + self->given->count;
    bool running = false, waiting = false, steady = false;
    double bytes = 0;

    for (const probe *each = self->all; each < end; each++) {
        if (each->task->from_address != place)
            continue;
        running |= is_running(each);
        waiting |= is_running(each) && !each->bytes;
        bytes += (double)each->bytes * each->frame_share;
    }
    waiting &= now_ns < self->began_ns + self->given->patience_ns;
    if (!waiting && bytes > it->bytes)
        meter_note(&it->meter, now_ns, bytes);
    it->bytes = bytes;
    if (running && now_ns < meter_end_ns(&it->meter))
        return meter_end_ns(&it->meter);

    double rate_bps = meter_rate_bps(&it->meter, &steady);

    if (rate_bps == 0)
        rate_bps = 1 + 8 * bytes * (double)SECOND_NS / (double)(now_ns - self->began_ns);
    for (probe *each = self->all; each < end; each++) {
        if (each->task->from_address != place || !each->bytes)
            continue;
        each->task->answered = true;
        each->task->rate_bps = rate_bps;
        each->task->steady = steady;
        each->bytes = 0;
        stop(each);
    }
    return FOREVER_NS;
}

int64_t probes_advance(probes *self, int64_t now_ns)
{
    int64_t next_ns = FOREVER_NS;
    uint32_t pulling = 0;
    bool running = false;
    int room = self->at_once;

    for (probe *it = self->all; room && it < self->all + self->given->count; it++) {
        it->began_ns = it->began_ns ? it->began_ns : now_ns;

        int64_t wanted_ns = advance_probe(it, now_ns);

        room -= is_running(it);
        next_ns = MIN(next_ns, wanted_ns);
        if (self->intakes && it->bytes)
            pulling |= UINT32_C(1) << it->task->from_address;
    }
    for (; pulling; pulling &= pulling - 1) {
        int64_t wanted_ns = advance_intake(self, __builtin_ctz(pulling), now_ns);

        next_ns = MIN(next_ns, wanted_ns);
    }
    for (int i = 0; i < self->given->count; i++)
        running |= is_running(&self->all[i]);
    return running ? next_ns : FOREVER_NS;
}
