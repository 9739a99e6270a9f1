/* The network's own count of bulk bytes that arrive out of order, to check the engine's against. It
 * goes by the order in which frames were first sent, and not by the places that they claim. */
#include <stdlib.h>

#include "sim/state.h"

typedef struct mark {
    list link;
    uint32_t serial, bytes;
    bool has_landed;
} mark;

void tally_send(tie *over, const frame *head)
{
    cluster *home = over->from->home;

    if (!(head->flags & FRAME_BULK) || is_before(head->serial, over->next_bulk_serial))
        return;

    mark *added = reallocarray(NULL, 1, sizeof *added);
    home->starved |= !added;
    if (added) {
        *added = (mark){.serial = head->serial, .bytes = head->length};
        list_append(&over->marks, &added->link);
        over->next_bulk_serial = head->serial + 1;
    }
}

void tally_land(tie *over, const frame *head)
{
    cluster_counts *counts = &over->from->home->counts;
    bool is_new = false, has_gap = false;
    size_t ahead_bytes = 0;

    list_each (each, &over->marks, mark, link) {
        if (each->serial == head->serial && head->type != FRAME_ACK && !each->has_landed)
            is_new = each->has_landed = true;
        has_gap |= !each->has_landed;
        ahead_bytes += has_gap && each->has_landed ? each->bytes : 0;
        if (!has_gap) {
            list_remove(&each->link);
            free(each);
        }
    }
    counts->duplicates += (head->flags & FRAME_BULK) && !is_new;
    counts->most_overtaking_bytes = MAX(counts->most_overtaking_bytes, ahead_bytes);
}

void tally_clear(tie *over)
{
    list_each (each, &over->marks, mark, link)
        free(each);
}

cluster_counts cluster_count(const cluster *self)
{
    return self->counts;
}
