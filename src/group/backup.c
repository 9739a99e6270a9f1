#include "group/backup.h"

#include <stdlib.h>

struct backup {
    list link;
    size_t capacity_bytes;
    side source;
    size_t count; /* of its elements; or if they are listed, of its blocks */
    size_t element_bytes;
    _Alignas(CACHE_LINE) char bytes[];
};

/* The smallest that fits. One that does not is freed in its place, so there are never more spares
 * than there have been calls in flight at once. */
static backup *take(list *spares, size_t bytes)
{
    backup *best = NULL;

    list_each (each, spares, backup, link) {
        if (each->capacity_bytes >= bytes && (!best || each->capacity_bytes < best->capacity_bytes))
            best = each;
    }
    if (best) {
        list_remove(&best->link);
        return best;
    }
    free(list_pop(spares, backup, link));
    bytes = ROUND_UP(bytes, CACHE_LINE);
    if ((best = aligned_alloc(CACHE_LINE, sizeof *best + bytes)))
        best->capacity_bytes = bytes;
    return best;
}

static void transfer(backup *self, bool restores)
{
    const side *source = &self->source;
    char *kept = self->bytes;

    for (size_t i = 0; i < (source->counts ? self->count : 1); i++) {
        size_t bytes = (source->counts ? source->counts[i] : self->count) * self->element_bytes;
        char *block =
            source->base + (source->counts ? source->offsets[i] : 0) * self->element_bytes;

        memcpy(restores ? block : kept, restores ? kept : block, bytes);
        kept += bytes;
    }
}

plait_status backup_make(list *spares, const call *given, const checked_call *checked, backup **out,
                         fault *why)
{
    const layout *buffers = &checked->buffers;
    bool is_broadcast = given->kind == COLLECTIVE_BROADCAST;
    side source = buffers->sides[is_broadcast ? STORE_OUTPUT : STORE_INPUT];
    size_t size = (size_t)buffers->size, elements = 0;

    *out = NULL;
    if (is_broadcast ? given->send.base != given->recv.base || buffers->rank == given->root
                     : !checked->in_place)
        return PLAIT_OK;
    for (size_t i = 0; source.counts && i < size; i++)
        elements += source.counts[i];
    if (!source.counts)
        elements = source.per_rank ? size * buffers->count
                                   : layout_count(buffers, (uint32_t)buffers->rank);
    if (!elements)
        return PLAIT_OK;

    backup *self = take(spares, elements * buffers->element_bytes);
    if (!self)
        return fault_no_memory(why);
    source.base = (char *)given->send.base;
    self->source = source;
    self->count = source.counts ? size : elements;
    self->element_bytes = buffers->element_bytes;
    transfer(self, false);
    *out = self;
    return PLAIT_OK;
}

void backup_restore(backup *self)
{
    if (self)
        transfer(self, true);
}

void backup_retire(list *spares, backup *self)
{
    if (self)
        list_append(spares, &self->link);
}

void backups_free(list *spares)
{
    list_each (each, spares, backup, link)
        free(each);
}
