/* All of a run's memory comes from slabs, and goes with them. Packets are used again. */
#include <stdlib.h>
#include <string.h>

#include "base/bins.h"
#include "sim/packets/model.h"

#define SLAB_BYTES MIB
#define MEMORY_MAX_BYTES (2048 * MIB)

typedef struct slab {
    struct slab *next;
    size_t used, size;
    _Alignas(CACHE_LINE) char bytes[];
} slab;

static slab *add_slab(net *home, size_t size)
{
    if (home->slab_bytes + size > MEMORY_MAX_BYTES) {
        fault_write(&home->trouble, PLAIT_ERROR_MEMORY,
                    "the flows and the packets on their way take more than %zu MiB; try fewer "
                    "ranks or smaller buffers",
                    MEMORY_MAX_BYTES / MIB);
        return NULL;
    }

    slab *added = aligned_alloc(CACHE_LINE, sizeof *added + size);
    if (!added) {
        (void)fault_no_memory(&home->trouble);
        return NULL;
    }
    *added = (slab){home->slabs, 0, size};
    home->slab_bytes += size;
    return home->slabs = added;
}

void *net_allocate(net *self, size_t bytes)
{
    size_t size = ROUND_UP(bytes, CACHE_LINE);
    slab *from = self->slabs;

    if (!from || from->used + size > from->size)
        from = add_slab(self, MAX(size, SLAB_BYTES));
    if (!from)
        return NULL;
    from->used += size;
    return memset(from->bytes + from->used - size, 0, size);
}

packet *packet_take(net *home)
{
    packet *spare = home->spare_packets;

    if (!spare)
        return net_allocate(home, sizeof *spare);
    home->spare_packets = spare->next;
    return spare;
}

void packet_give(net *home, packet *done)
{
    done->next = home->spare_packets;
    home->spare_packets = done;
}

void memory_clear(net *home)
{
    for (slab *each = home->slabs, *next; each; each = next) {
        next = each->next;
        free(each);
    }
}
