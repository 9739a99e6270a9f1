#include "sim/traffic.h"

#include <stdlib.h>

#include "base/bins.h"
#include "base/hash.h"
#include "base/list.h"
#include "plan/cost.h"
#include "sim/agenda.h"

enum {
    /* An Ethernet frame of 9,000 bytes, and what is left of it behind the IP and TCP headers. */
    PACKET_BYTES = 9014,
    PACKET_PAYLOAD_BYTES = 8948,
    /* A leg has this much under way, besides what its latency holds. TCP fills switches' buffers.
     */
    QUEUED_BYTES = 256 * 1024,
    PIECES_UNDER_WAY = 3,
};

/* Between the ranks of one host. */
static const double MEMORY_RATE_BPS = 80e9;

/* Pieces are made so long that there are about this many. */
static const double PIECES_WANTED = 2e6;

/* An arc, or a rank's way into shared memory. */
typedef struct port {
    traffic *home;
    double byte_ns, bytes;
    int64_t latency_ns, burst_ns;
    int64_t free_ns;  /* when all that is booked would have passed, without a burst */
    int64_t ready_ns; /* for its NIC's next piece */
    list waiting;     /* legs that start here, and have something to send and room for it */
    bool will_serve;
} port;

typedef struct leg {
    list link, cargoes;
    struct leg *next; /* from the relay on; or NULL */
    int from, to;
    double room_bytes;
    int64_t overhead_ns;
    int port_count;
    port *ports[];
} leg;

typedef struct cargo {
    list link;
    leg *on;
    size_t bytes;
    int64_t tail_ns; /* when its last byte is past the links that are booked */
    int booked;
    bool ends_frame;
    frame head;
} cargo;

typedef struct stream {
    uint64_t key;
    leg *first; /* NULL in a free slot of the table */
} stream;

struct traffic {
    traffic_rules rules;
    size_t piece_bytes;
    agenda future;
    bool starved;
    port *ports;
    stream *streams;
    size_t stream_count, stream_capacity;
    bins memory;
};

/* ---- Moving ---- */

static void serve(void *subject);

static void offer(leg *ready)
{
    port *out = ready->ports[0];

    if (list_is_empty(&ready->cargoes) || ready->room_bytes <= 0 || !list_is_empty(&ready->link))
        return;
    list_append(&out->waiting, &ready->link);
    if (!out->will_serve)
        agenda_add(&out->home->future, out->ready_ns, serve, out);
    out->will_serve = true;
}

static void arrive(void *subject)
{
    cargo *piece = subject;
    leg *crossed = piece->on;
    traffic *home = crossed->ports[0]->home;

    crossed->room_bytes += (double)piece->bytes;
    offer(crossed);
    if (crossed->next) {
        piece->on = crossed->next;
        list_append(&piece->on->cargoes, &piece->link);
        offer(piece->on);
        return;
    }
    if (piece->ends_frame)
        home->rules.deliver(home->rules.context, crossed->from, crossed->to, &piece->head);
    bins_give(&home->memory, piece, sizeof *piece);
}

static cargo *cut_piece(traffic *self, leg *from)
{
    cargo *whole = list_first(&from->cargoes, cargo, link);

    if (whole->bytes <= self->piece_bytes + self->piece_bytes / 8) {
        list_remove(&whole->link);
        return whole;
    }

    cargo *piece = bins_take(&self->memory, sizeof *piece);
    self->starved |= !piece;
    if (piece) {
        *piece = (cargo){.on = from, .bytes = self->piece_bytes};
        whole->bytes -= piece->bytes;
    }
    return piece;
}

/* Books the piece on the next links of its leg. A switch passes on bytes as they
 * come. Where the piece must queue, the links beyond stay free for others until it has got there.
 */
static void book(void *subject)
{
    cargo *piece = subject;
    const leg *on = piece->on;
    traffic *home = on->ports[0]->home;
    size_t packets = (piece->bytes + PACKET_PAYLOAD_BYTES - 1) / PACKET_PAYLOAD_BYTES;
    double bytes = (double)(piece->bytes + packets * (PACKET_BYTES - PACKET_PAYLOAD_BYTES));

    for (int64_t head_ns = home->future.now_ns; piece->booked < on->port_count;) {
        port *over = on->ports[piece->booked++];
        bool queues = over->free_ns - over->burst_ns > head_ns;
        int64_t start_ns = MAX(head_ns, over->free_ns);

        over->bytes += bytes;
        over->free_ns = start_ns + (int64_t)(bytes * over->byte_ns);
        head_ns = MAX(head_ns, start_ns - over->burst_ns) + over->latency_ns;
        piece->tail_ns = MAX(over->free_ns - over->burst_ns, piece->tail_ns) + over->latency_ns;
        if (queues && piece->booked < on->port_count) {
            agenda_add(&home->future, head_ns, book, piece);
            return;
        }
    }
    agenda_add(&home->future, piece->tail_ns + on->overhead_ns, arrive, piece);
}

static void serve(void *subject)
{
    port *out = subject;
    traffic *home = out->home;
    leg *next = list_pop(&out->waiting, leg, link);
    cargo *piece = cut_piece(home, next);

    if (!piece)
        return;
    next->room_bytes -= (double)piece->bytes;
    piece->booked = 0;
    piece->tail_ns = home->future.now_ns;
    book(piece);
    out->ready_ns = out->free_ns - out->burst_ns;
    if (piece->ends_frame && out < home->ports + 2 * (ptrdiff_t)home->rules.graph->link_count)
        out->ready_ns =
            MAX(out->ready_ns, home->future.now_ns + (int64_t)(cost_far_message_s() * 1e9));
    offer(next);
    out->will_serve = !list_is_empty(&out->waiting);
    if (out->will_serve)
        agenda_add(&home->future, out->ready_ns, serve, out);
}

/* ---- Streams ---- */

typedef struct tracing {
    traffic *home;
    leg *into; /* NULL while only counting */
    int count;
} tracing;

static void trace_arc(void *context, int arc, double share)
{
    tracing *self = context;

    (void)share;
    if (self->into)
        self->into->ports[self->count] = &self->home->ports[arc];
    self->count++;
}

/* Without a hop, it goes through shared memory. */
static leg *open_leg(traffic *self, int from, int to, const hop *taken, uint64_t flow)
{
    tracing path = {self, NULL, !taken};

    if (taken)
        routes_trace(self->rules.ways, *taken, flow, trace_arc, &path);

    leg *made = calloc(1, sizeof *made + (size_t)path.count * sizeof(port *));
    if (!made)
        return NULL;
    *made = (leg){.from = from, .to = to, .port_count = path.count};
    list_init(&made->link);
    list_init(&made->cargoes);
    made->ports[0] = &self->ports[2 * self->rules.graph->link_count + from];
    if (taken)
        routes_trace(self->rules.ways, *taken, flow, trace_arc, &(tracing){self, made, 0});
    made->overhead_ns = (int64_t)((taken ? cost_far_hop_s(0) : cost_near_hop_s()) * 1e9);

    int64_t latency_ns = made->overhead_ns;
    for (int i = 0; i < made->port_count; i++)
        latency_ns += made->ports[i]->latency_ns;
    made->room_bytes = (double)MAX(PIECES_UNDER_WAY * self->piece_bytes, QUEUED_BYTES) +
                       (double)latency_ns / made->ports[0]->byte_ns;
    return made;
}

static leg *open_stream(traffic *self, int from, int to, int way_index, uint64_t key)
{
    int here = self->rules.sites[from], there = self->rules.sites[to];
    leg *first = NULL, **last = &first;

    if (here == there)
        return open_leg(self, from, to, NULL, 0);

    way taken = routes_way(self->rules.ways, here, there, way_index);
    for (int i = 0; i < taken.hop_count && last; i++) {
        *last = open_leg(self, from, to, &taken.hops[i], hash_add(key, (uint64_t)i));
        last = *last ? &(*last)->next : NULL;
    }
    self->starved |= !last;
    return first;
}

static stream *find_slot(stream *table, size_t capacity, uint64_t key)
{
    size_t at = hash_add(0, key) & (capacity - 1);

    while (table[at].first && table[at].key != key)
        at = (at + 1) & (capacity - 1);
    return &table[at];
}

static bool make_room(traffic *self)
{
    size_t capacity = MAX(2 * self->stream_capacity, 64);

    if (2 * self->stream_count < self->stream_capacity)
        return true;

    stream *table = calloc(capacity, sizeof *table);
    if (!table)
        return false;
    for (size_t i = 0; i < self->stream_capacity; i++) {
        if (self->streams[i].first)
            *find_slot(table, capacity, self->streams[i].key) = self->streams[i];
    }
    free(self->streams);
    self->streams = table;
    self->stream_capacity = capacity;
    return true;
}

void traffic_send(traffic *self, int from, int to, int way_index, const frame *head)
{
    uint64_t key = (uint64_t)from << 40 | (uint64_t)to << 16 | (uint64_t)way_index;
    stream *on = make_room(self) ? find_slot(self->streams, self->stream_capacity, key) : NULL;

    if (on && !on->first) {
        *on = (stream){key, open_stream(self, from, to, way_index, key)};
        self->stream_count++;
    }

    cargo *added = on && on->first ? bins_take(&self->memory, sizeof *added) : NULL;
    self->starved |= !added;
    if (!added)
        return;
    *added = (cargo){
        .on = on->first, .bytes = FRAME_BYTES + head->length, .ends_frame = true, .head = *head};
    list_append(&on->first->cargoes, &added->link);
    offer(on->first);
}

/* ---- The whole ---- */

bool traffic_step(traffic *self)
{
    event next;

    if (traffic_is_starved(self) || !agenda_next(&self->future, &next))
        return false;
    next.happen(next.subject);
    return true;
}

bool traffic_is_starved(const traffic *self)
{
    return self->starved || self->future.starved;
}

int64_t traffic_now_ns(const traffic *self)
{
    return self->future.now_ns;
}

double traffic_arc_bytes(const traffic *self, int arc)
{
    return self->ports[arc].bytes;
}

plait_status traffic_create(const traffic_rules *rules, traffic **out, fault *why)
{
    int arc_count = 2 * rules->graph->link_count;
    traffic *self = calloc(1, sizeof *self + (size_t)(arc_count + rules->size) * sizeof(port));

    if (!self)
        return fault_no_memory(why);
    self->rules = *rules;
    self->piece_bytes =
        ROUND_UP(MAX((size_t)(rules->sent_bytes / PIECES_WANTED), 1), PACKET_PAYLOAD_BYTES);
    self->ports = (port *)(self + 1);
    for (int i = 0; i < arc_count + rules->size; i++) {
        const fabric_link *cable = i < arc_count ? &rules->graph->links[i / 2] : NULL;

        self->ports[i] = (port){.home = self,
                                .byte_ns = 8e9 / (cable ? cable->rate_bps : MEMORY_RATE_BPS),
                                .latency_ns = cable ? cable->latency_ns : 0};
        if (cable && rules->burst_bytes)
            self->ports[i].burst_ns =
                (int64_t)(rules->burst_bytes(cable->rate_bps) * self->ports[i].byte_ns);
        list_init(&self->ports[i].waiting);
    }
    *out = self;
    return PLAIT_OK;
}

void traffic_free(traffic *self)
{
    if (!self)
        return;
    for (event next; agenda_next(&self->future, &next);) {
        if (next.happen != serve)
            bins_release(next.subject);
    }
    for (size_t i = 0; i < self->stream_capacity; i++) {
        for (leg *each = self->streams[i].first, *next; each; each = next) {
            next = each->next;
            list_each (unsent, &each->cargoes, cargo, link)
                bins_release(unsent);
            free(each);
        }
    }
    agenda_clear(&self->future);
    bins_clear(&self->memory);
    free(self->streams);
    free(self);
}
