/* What waits to be sent to a peer, by class and way, and which of it goes next. */
#include "engine/state.h"

/* Where both classes wait for one path, bulk gets a byte for so many of latency traffic. */
enum {
    LATENCY_BYTES_A_BULK_BYTE = 8
};

static list *queue_of(peer *to, const shipment *waiting)
{
    return &to->queued[waiting->is_latency][waiting->way];
}

void shipment_queue(engine *self, peer *to, shipment *ready)
{
    list_append(queue_of(to, ready), &ready->link);
    to->queued_ways[ready->is_latency] |= UINT32_C(1) << ready->way;
    peer_address(self, to);
}

static void queues_remove(peer *to, shipment *gone)
{
    list_remove(&gone->link);
    if (list_is_empty(queue_of(to, gone)))
        to->queued_ways[gone->is_latency] &= ~(UINT32_C(1) << gone->way);
}

uint32_t engine_queued_ways(const engine *self, int rank)
{
    const peer *to = self->peers[rank];

    return to ? to->queued_ways[false] | to->queued_ways[true] : 0;
}

static shipment *first_of(peer *to, bool is_latency, uint32_t ways)
{
    ways &= to->queued_ways[is_latency];
    return ways ? list_first(&to->queued[is_latency][__builtin_ctz(ways)], shipment, link) : NULL;
}

const frame *engine_peek(const engine *self, int rank, bool is_latency, int way_number)
{
    peer *to = self->peers[rank];
    const shipment *next = to ? first_of(to, is_latency, UINT32_C(1) << way_number) : NULL;

    return next ? &next->outside.head : NULL;
}

static uint32_t length_within(const shipment *next, const appetite *wanted)
{
    const frame *head = &next->outside.head;

    return head->type == FRAME_PIECE ? (uint32_t)MIN(head->length, wanted->piece_bytes)
                                     : head->length;
}

shipment *queues_choose(peer *to, int path, const appetite *wanted)
{
    shipment *bulk = first_of(to, false, wanted->ways[false]);
    shipment *latency = first_of(to, true, wanted->ways[true]);

    if (bulk && !to->lossless && bulk->outside.head.length &&
        !stream_admits(&to->bulk, path, length_within(bulk, wanted))) {
        to->is_held_back = true;
        return latency;
    }
    if (!bulk || !latency)
        return bulk ? bulk : latency;
    return to->overtaken_bytes / LATENCY_BYTES_A_BULK_BYTE > length_within(bulk, wanted) ? bulk
                                                                                         : latency;
}

/* A piece of a message says where it belongs, so it can be cut anywhere. */
static shipment *cut_front(engine *self, peer *to, shipment *whole, uint32_t length)
{
    frame *rest = &whole->outside.head;
    shipment *front = shipment_create(self, to, rest);

    if (!front)
        return NULL;
    front->outside.head.length = length;
    front->outside.payload = whole->outside.payload;
    front->owner = whole->owner;
    front->is_latency = whole->is_latency;
    whole->outside.payload = (const char *)whole->outside.payload + length;
    rest->count += length;
    rest->length -= length;
    return front;
}

shipment *queues_take(engine *self, peer *to, shipment *chosen, const appetite *wanted)
{
    uint32_t length = length_within(chosen, wanted);

    to->overtaken_bytes = chosen->is_latency && to->queued_ways[false]
                              ? to->overtaken_bytes + FRAME_BYTES + length
                              : 0;
    if (length < chosen->outside.head.length)
        return cut_front(self, to, chosen, length);
    queues_remove(to, chosen);
    return chosen;
}

void queues_drop(engine *self, peer *to, const task *owner)
{
    for (int is_latency = 0; is_latency < 2; is_latency++) {
        for (uint32_t left = to->queued_ways[is_latency]; left; left &= left - 1) {
            list_each (unsent, &to->queued[is_latency][__builtin_ctz(left)], shipment, link) {
                if (owner && unsent->owner != owner)
                    continue;
                to->spent -= eager_cost(&unsent->outside.head);
                queues_remove(to, unsent);
                shipment_free(self, unsent);
            }
        }
    }
}
