/* Peers coming and going. */
#include <stdlib.h>

#include "engine/state.h"

/* The flags in the engine's exclusions. */
enum {
    GIVEN_UP = 1 << 0,
    OUT_OF_JOB = 1 << 1,
    SEEN_TO_EXIT = 1 << 2,
};

static void lose_excluded(engine *self, peer *gone)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) has failed, and was given up earlier",
                WHO(self, gone->rank));
    peer_lose(self, gone, FATE_ESTRANGED, &why);
}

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
    if (self->exclusions[rank] & GIVEN_UP)
        lose_excluded(self, added);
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

void peer_lose(engine *self, peer *gone, fate how, const fault *why)
{
    if (gone->fate != FATE_PRESENT)
        return;
    gone->fate = how;
    gone->has_left = how == FATE_EXITED && (gone->leaving || !gone->met);

    bool was_doubted = gone->doubt_ns > 0;
    self->doubted_count -= was_doubted;
    gone->doubt_ns = 0;
    gone->cause = *why;
    drop_traffic(self, gone);
    self->driver.forget(self->driver.context, gone->rank);
    self->gone_count++;
    self->recheck = self->has_lost_any = true;
    if (how == FATE_UNREACHED && !was_doubted)
        silence_accuse(self, gone, self->rank);
}

void peer_reject(engine *self, peer *from, const char *flaw)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) sent rank %d (%s) a frame with %s",
                WHO(self, from->rank), WHO(self, self->rank), flaw);
    peer_lose(self, from, FATE_ESTRANGED, &why);
}

/* Hanging up needs no memory, and tells the other side that it need not wait. */
void peer_starve(engine *self, peer *with)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_MEMORY, "rank %d (%s) is out of memory", WHO(self, self->rank));
    peer_lose(self, with, FATE_ESTRANGED, &why);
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

    if (!with || with->fate != FATE_PRESENT) {
        self->exclusions[rank] |= with ? 0 : GIVEN_UP;
        self->driver.forget(self->driver.context, rank);
        return;
    }
    if (self->leaving && !with->met)
        say_goodbye(self, with);
    for (const listener *it = self->listeners; !with->met && it < self->listeners + TOPIC_COUNT;
         it++) {
        if (it->meet)
            it->meet(it->context, rank);
    }
    with->met = true;
    peer_address(self, with);
}

void engine_lose_peer(engine *self, int rank, fate how, const fault *why)
{
    if (self->peers[rank])
        peer_lose(self, self->peers[rank], how, why);
    else
        self->exclusions[rank] |= GIVEN_UP | (how == FATE_EXITED ? SEEN_TO_EXIT : 0);
}

void engine_note_exit(engine *self, int rank)
{
    self->exclusions[rank] |= SEEN_TO_EXIT;
}

void engine_exclude(engine *self, int rank, bool is_out_of_job)
{
    self->exclusions[rank] |= GIVEN_UP | (is_out_of_job ? OUT_OF_JOB : 0);
    if (self->peers[rank])
        lose_excluded(self, self->peers[rank]);
    else
        self->driver.forget(self->driver.context, rank);
    self->has_lost_any = self->recheck = true;
}

bool engine_has_evicted(const engine *self, int rank)
{
    return self->exclusions[rank] & OUT_OF_JOB;
}

fate engine_fate(const engine *self, int rank)
{
    uint8_t flags = self->exclusions[rank];
    fate known = self->peers[rank]  ? self->peers[rank]->fate
                 : flags & GIVEN_UP ? FATE_ESTRANGED
                                    : FATE_PRESENT;

    return (flags & SEEN_TO_EXIT) && known != FATE_PRESENT ? FATE_EXITED : known;
}

bool engine_has_failed(const engine *self, int rank)
{
    return engine_fate(self, rank) != FATE_PRESENT &&
           !(self->peers[rank] && self->peers[rank]->leaving);
}

const fault *engine_cause(engine *self, int rank)
{
    static const fault starved = {PLAIT_ERROR_MEMORY, "out of memory"};
    const peer *gone = peer_get(self, rank);

    return gone ? &gone->cause : &starved;
}

int engine_rank(const engine *self)
{
    return self->rank;
}

int64_t engine_peer_timeout_ns(const engine *self)
{
    return self->limits.peer_timeout_ns;
}

const char *engine_host_name(const engine *self, int rank)
{
    return self->driver.host_name(self->driver.context, rank);
}

void engine_leave(engine *self)
{
    self->leaving = true;
    list_each (to, &self->known_peers, peer, known) {
        if (to->met) {
            say_goodbye(self, to);
            continue;
        }
        list_each (unsent, &to->urgent, shipment, link) {
            if (unsent->outside.head.type == FRAME_FAIL)
                continue;
            to->retained_bytes -= unsent->outside.head.length;
            shipment_free(self, unsent);
        }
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
