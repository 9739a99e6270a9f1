#include "io/join/route.h"

#include "base/units.h"

typedef enum promise {
    USELESS,
    SAME_FAMILY,
    SAME_SUBNET,
} promise;

static promise judge(const card *own, const card *peer, const address *target)
{
    promise best = USELESS;

    if (own->network == peer->network)
        return address_is_loopback(target) ? SAME_SUBNET : USELESS;
    if (!address_is_distinct(target))
        return USELESS;
    for (const address *from = own->addresses; from < own->addresses + own->address_count; from++) {
        if (address_is_distinct(from) && from->family == target->family)
            best = MAX(best, address_subnet_holds(from, target) ? SAME_SUBNET : SAME_FAMILY);
    }
    return best;
}

size_t route_choose(const card *own, const card *peer, const address *out[CARD_ADDRESSES_MAX])
{
    size_t count = 0;

    for (promise wanted = SAME_SUBNET; wanted != USELESS; wanted--)
        for (size_t i = 0; i < peer->address_count; i++)
            if (judge(own, peer, &peer->addresses[i]) == wanted)
                out[count++] = &peer->addresses[i];
    return count;
}
