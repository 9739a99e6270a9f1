#include "io/join/late.h"

#include <stdlib.h>

#include "base/settings.h"

plait_status late_check(const card *veteran, const card *newcomer, fault *why)
{
    plait_status status = roster_check_settings(veteran, newcomer, why);

    return status ? status : roster_check_transport(veteran, newcomer, why);
}

plait_status late_make_room(roster *self, int count, fault *why)
{
    roster moved = *self;

    moved.members = calloc((size_t)count, sizeof *moved.members);
    moved.leaders = calloc((size_t)count, sizeof *moved.leaders);
    if (!moved.members || !moved.leaders) {
        roster_free(&moved);
        return fault_no_memory(why);
    }
    memcpy(moved.members, self->members, (size_t)self->size * sizeof *moved.members);
    memcpy(moved.leaders, self->leaders, (size_t)self->size * sizeof *moved.leaders);
    roster_free(self);
    *self = moved;
    return PLAIT_OK;
}

void late_note_present(roster *self, const int *ranks, int count)
{
    for (int rank = 0, next = 0; rank < self->size; rank++) {
        if (next < count && ranks[next] == rank)
            next++;
        else if (!self->members[rank].gone_at)
            self->members[rank].gone_at = self->size;
    }
}

static bool was_there_for(const member *other, const member *late)
{
    int gone_at = other->gone_at;

    return !gone_at || gone_at > late->card.rank;
}

/* A namespace that has lost all its ranks may be another by now, under the same identity. */
static void find_host_and_site(roster *self, member *late)
{
    bool sharing = late->card.transports & TRANSPORT_SHM;

    late->host = self->host_count;
    late->site = self->site_count;
    for (const member *other = self->members; other < late; other++) {
        if (!was_there_for(other, late))
            continue;
        if (sharing && other->card.host == late->card.host)
            late->host = other->host;
        if (other->card.network == late->card.network)
            late->site = other->site;
    }
    self->host_count += late->host == self->host_count;
    if (late->site == self->site_count)
        self->leaders[self->site_count++] = late->card.rank;
}

static void count_cores(const roster *self, member *late)
{
    uint64_t any[CARD_CPU_WORDS] = {0};
    int ranks = 0;

    for (const member *other = self->members; other <= late; other++) {
        if (other->card.machine != late->card.machine || !was_there_for(other, late))
            continue;
        if (!ranks++)
            late->machine = other->card.rank;
        for (int word = 0; word < CARD_CPU_WORDS; word++)
            any[word] |= other->card.cpus[word];
    }
    late->cores = 0;
    for (int word = 0; word < CARD_CPU_WORDS; word++)
        late->cores += __builtin_popcountll(any[word]);
    late->crowded = ranks > late->cores;
}

/* A host that has been restarted is another network, but its addresses are its own. */
static void mark_shared_addresses(const roster *self, member *late)
{
    card *own = &late->card;

    for (address *it = own->addresses; it < own->addresses + own->address_count; it++) {
        it->shared = false;
        for (const member *other = self->members; other < late && !it->shared; other++)
            it->shared = other->card.network != own->network && was_there_for(other, late) &&
                         card_find_address(&other->card, it);
    }
}

void late_append(roster *self, const card *newcomer)
{
    member *late = &self->members[self->size];

    late->card = *newcomer;
    late->card.rank = self->size;
    late->card.size = self->present = ++self->size;
    find_host_and_site(self, late);
    count_cores(self, late);
    mark_shared_addresses(self, late);
}
