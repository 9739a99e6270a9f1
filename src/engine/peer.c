/* Peers coming and going. */
#include <stdlib.h>

#include "engine/state.h"

peer *peer_create(engine *self, int rank)
{
    peer *added = calloc(1, sizeof *added);

    if (!added)
        return NULL;
    added->rank = rank;
    added->lossless = rank == self->rank || self->driver.is_lossless(self->driver.context, rank);
    list_append(&self->known_peers, &added->known);
    list_init(&added->addressed);
    list_init(&added->urgent);
    for (int i = 0; i <= WAY_ANY; i++) {
        list_init(&added->queued[false][i]);
        list_init(&added->queued[true][i]);
    }
    added->heir = -1;
    list_init(&added->overtakers);
    list_init(&added->credits_due);
    list_init(&added->flight);
    list_init(&added->arrivals);
    self->peers[rank] = added;
    return added;
}

static void drop_traffic(engine *self, peer *gone)
{
    list_each (landing, &gone->arrivals, arrival, link)
        engine_abandon(self, landing);
    outbound_clear(self, gone);
    order_clear(self, gone);
    list_remove(&gone->addressed);
}

void peer_free(engine *self, peer *gone)
{
    drop_traffic(self, gone);
    free(gone);
}

void peer_lose(engine *self, peer *gone, peer_state state, const fault *why)
{
    if (gone->state != PEER_PRESENT)
        return;
    gone->state = state;
    gone->cause = *why;
    drop_traffic(self, gone);
    self->driver.forget(self->driver.context, gone->rank);
    self->gone_count++;
    self->recheck = true;
}

void peer_reject(engine *self, peer *from, const char *flaw)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) sent rank %d (%s) a frame with %s",
                WHO(self, from->rank), WHO(self, self->rank), flaw);
    peer_lose(self, from, PEER_DEAD, &why);
}

/* Hanging up needs no memory, and tells the other side that it need not wait. */
void peer_starve(engine *self, peer *with)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_MEMORY, "rank %d (%s) is out of memory", WHO(self, self->rank));
    peer_lose(self, with, PEER_DEAD, &why);
}

static void say_goodbye(engine *self, peer *to)
{
    shipment *last =
        shipment_create(self, to, &(frame){.type = FRAME_GOODBYE, .flags = FRAME_WANTS_ACK});

    if (last)
        shipment_queue(self, to, last);
}

void engine_meet(engine *self, int rank)
{
    peer *with = peer_get(self, rank);

    if (!with || with->state != PEER_PRESENT) {
        self->driver.forget(self->driver.context, rank);
        return;
    }
    if (self->leaving && !with->met)
        say_goodbye(self, with);
    with->met = true;
    peer_address(self, with);
}

void engine_lose_peer(engine *self, int rank, const fault *why)
{
    peer *gone = self->peers[rank];

    if (gone)
        peer_lose(self, gone, gone->met ? PEER_DEAD : PEER_LEFT, why);
}

void engine_leave(engine *self)
{
    self->leaving = true;
    list_each (to, &self->known_peers, peer, known) {
        if (to->met)
            say_goodbye(self, to);
    }
}

/* Of what waits for a rank that has not been met, only news of a failure is still wanted. */
int engine_unsettled_rank(const engine *self)
{
    list_each (to, &self->known_peers, peer, known) {
        bool settled =
            list_is_empty(&to->urgent) &&
            (!to->met || (!engine_queued_ways(self, to->rank) && list_is_empty(&to->flight)));

        if (!settled && to->rank != self->rank)
            return to->rank;
    }
    return -1;
}
