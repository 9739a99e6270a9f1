/* The engine's life, and its round of local work. */
#include <stdlib.h>

#include "engine/state.h"

plait_status engine_create(int rank, int size, engine_driver driver, engine_limits limits,
                           engine **out, fault *why)
{
    engine *self = calloc(1, sizeof *self);
    peer **peers = calloc((size_t)size, sizeof(peer *));
    uint8_t *exclusions = calloc((size_t)size, sizeof *exclusions);

    if (!self || !peers || !exclusions) {
        free(exclusions);
        free(peers);
        free(self);
        return fault_no_memory(why);
    }
    self->rank = rank;
    self->size = size;
    self->driver = driver;
    self->limits = limits;
    self->eager_max = MIN(FRAME_EAGER_MAX, limits.allowance_bytes / 4);
    self->peers = peers;
    self->exclusions = exclusions;
    list_init(&self->notes);
    list_init(&self->chores);
    list_init(&self->lookouts);
    list_init(&self->alarms);
    list_init(&self->known_peers);
    list_init(&self->addressed_peers);
    list_init(&self->watched);
    list_init(&self->busy);
    for (int i = 0; i < SCOPE_BUCKETS; i++)
        list_init(&self->buckets[i]);
    *out = self;
    return PLAIT_OK;
}

void engine_free(engine *self)
{
    if (!self)
        return;
    for (int i = 0; i < SCOPE_BUCKETS; i++) {
        list_each (unopened, &self->buckets[i], scope, in_bucket)
            scope_free(unopened);
    }
    notes_clear(self);
    list_each (known, &self->known_peers, peer, known)
        peer_free(self, known);
    bins_clear(&self->memory);
    free(self->exclusions);
    free(self->peers);
    free(self);
}

/* A rank's messages to itself take the same way as any others, but never leave the engine. */
static bool loop_back(engine *self)
{
    parcel *own = self->peers[self->rank] ? engine_take(self, self->rank, 0, ALL_WAYS) : NULL;

    if (!own)
        return false;
    engine_deliver(self, self->rank, &own->head, own->payload);
    if (self->peers[self->rank]->fate == FATE_PRESENT)
        engine_sent(self, self->rank, own);
    return true;
}

bool engine_is_idle(const engine *self)
{
    return list_is_empty(&self->watched) && list_is_empty(&self->notes) &&
           list_is_empty(&self->chores) && list_is_empty(&self->lookouts) &&
           list_is_empty(&self->alarms);
}

bool engine_work(engine *self)
{
    if (!list_is_empty(&self->busy)) {
        operation_work(self);
        return true;
    }
    if (loop_back(self) || notes_work(self))
        return true;
    /* Last, since a frame that was held may be all that a task needed from a peer that is gone. */
    if (!self->recheck)
        return false;
    self->recheck = false;
    watch_gone_peers(self);
    if (self->has_lost_any) {
        self->has_lost_any = false;
        lookouts_look(self, 0);
    }
    return true;
}
