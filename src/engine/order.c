/* The order of bulk bytes between two ranks, on paths that may overtake each other. The sender
 * keeps within the receiver's window, and the receiver checks that it does. */
#include "engine/state.h"

/* Bulk bytes that have come while earlier ones have not. */
typedef struct stretch {
    list link;
    uint32_t start, bytes;
} stretch;

/* ---- Sending ---- */

const struct stream *engine_stream(const engine *self, int rank)
{
    return &self->peers[rank]->bulk;
}

void order_number(peer *to, shipment *next, int path)
{
    frame *head = &next->outside.head;

    head->flags |= FRAME_BULK;
    head->place = (uint32_t)to->bulk.sent;
    stream_send(&to->bulk, path, head->length);
    next->bulk_end = to->bulk.sent;
    if (to->bulk.sent - to->bulk.acked > to->bulk.window_bytes / 2)
        head->flags |= FRAME_WANTS_ACK;
}

void order_acknowledge(engine *self, peer *to, const shipment *done)
{
    to->bulk.acked = MAX(to->bulk.acked, done->bulk_end);
    if (to->is_held_back)
        peer_address(self, to);
    to->is_held_back = false;
}

void order_hear_grant(engine *self, peer *from, const frame *head)
{
    if (head->window <= from->bulk.window_bytes)
        return;
    from->bulk.window_bytes = head->window;
    if (from->is_held_back)
        peer_address(self, from);
}

/* ---- Receiving ---- */

static stretch *stretch_at(peer *from, list *at)
{
    return list_item_or_null(&from->overtakers, at, offsetof(stretch, link));
}

static void stretch_free(engine *self, stretch *done)
{
    list_remove(&done->link);
    bins_give(&self->memory, done, sizeof *done);
}

/* Places wrap, so they are compared by their distance from the first byte that is missing. */
static void keep_ahead(engine *self, peer *from, uint32_t place, uint32_t bytes)
{
    uint32_t missing = from->bulk_arrived;
    stretch *before = stretch_at(from, from->overtakers.previous);

    if ((uint64_t)from->overtaking_bytes + bytes > self->limits.reorder_bytes ||
        from->stretch_count == SERIAL_WINDOW) {
        peer_reject(self, from, "more bulk data out of order than its window allows");
        return;
    }
    while (before && before->start - missing > place - missing)
        before = stretch_at(from, before->link.previous);

    stretch *added = before && before->start + before->bytes == place ? before : NULL;

    if (!added && (added = bins_take(&self->memory, sizeof *added))) {
        *added = (stretch){.start = place};
        from->stretch_count++;
        list_prepend(before ? &before->link : &from->overtakers, &added->link);
    }
    if (!added) {
        peer_starve(self, from);
        return;
    }
    added->bytes += bytes;
    from->overtaking_bytes += bytes;
    self->most_overtaking_bytes = MAX(self->most_overtaking_bytes, from->overtaking_bytes);
}

void order_count(engine *self, peer *from, const frame *head)
{
    uint32_t bytes = (uint32_t)frame_bulk_bytes(head);

    if (head->place != from->bulk_arrived) {
        keep_ahead(self, from, head->place, bytes);
        return;
    }
    from->bulk_arrived += bytes;
    list_each (next, &from->overtakers, stretch, link) {
        if (next->start != from->bulk_arrived)
            break;
        from->bulk_arrived += next->bytes;
        from->overtaking_bytes -= next->bytes;
        from->stretch_count--;
        stretch_free(self, next);
    }
}

void order_clear(engine *self, peer *from)
{
    list_each (each, &from->overtakers, stretch, link)
        stretch_free(self, each);
}

size_t engine_reorder_high_water(const engine *self)
{
    return self->most_overtaking_bytes;
}
