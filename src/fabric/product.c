/* In a product of lines, one line of each level passes through member 0: that level's axis. A
 * member's digit is that of the one member of the axis that is nearest to it.
 *
 * A switch is an axis as it stands. A ring is followed from cable to cable: two cables at a member
 * are of different levels just if they are two sides of a square. */
#include "fabric/product.h"

#include <string.h>

typedef struct neighbours {
    int members[FABRIC_HOST_NICS_MAX], count;
} neighbours;

/* Those on networks of two. */
static neighbours partners_of(const excerpt *part, int member)
{
    const fabric_host *host = &part->graph->hosts[part->hosts[member]];
    neighbours found = {.count = 0};

    for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
        int network = part->graph->nics[nic].network;

        if (excerpt_tap_count(part, network) == 2) {
            const tap *taps = excerpt_taps(part, network);

            found.members[found.count++] = taps[taps[0].member == member].member;
        }
    }
    return found;
}

static bool is_among(const neighbours *some, int member)
{
    for (int i = 0; i < some->count; i++)
        if (some->members[i] == member)
            return true;
    return false;
}

/* The member after two that follow each other in a ring, or FABRIC_NONE. */
static int straight_on(const excerpt *part, int before, int at)
{
    neighbours behind = partners_of(part, before), ahead = partners_of(part, at);

    for (int i = 0; i < ahead.count; i++) {
        neighbours beyond = partners_of(part, ahead.members[i]);
        bool turns = ahead.members[i] == before;

        for (int j = 0; !turns && j < beyond.count; j++)
            turns = beyond.members[j] != at && is_among(&behind, beyond.members[j]);
        if (!turns)
            return ahead.members[i];
    }
    return FABRIC_NONE;
}

/* Lists the members of the axis that starts with a network of member 0, and gives its level. The
 * size is 0 if a ring does not close. */
static grid_level follow_axis(const excerpt *part, int network, int *axis)
{
    grid_level level = {.wired = WIRING_SWITCH, .size = excerpt_tap_count(part, network)};

    if (level.size > part->member_count)
        return (grid_level){0};
    for (int i = 0; i < level.size; i++)
        axis[i] = excerpt_taps(part, network)[i].member;
    if (level.size > 2 || straight_on(part, axis[0], axis[1]) == FABRIC_NONE)
        return level;
    level.wired = WIRING_RING;
    for (int next; (next = straight_on(part, axis[level.size - 2], axis[level.size - 1])) != 0;) {
        if (next == FABRIC_NONE || level.size == part->member_count)
            return (grid_level){0};
        axis[level.size++] = next;
    }
    return level;
}

/* A search from the whole axis at once, which starts out as the queue. */
static bool spread_digits(const excerpt *part, int *queue, int *seen, factor *out)
{
    int queued = out->level.size;

    memset(seen, 0, (size_t)part->graph->network_count * sizeof *seen);
    for (int member = 0; member < part->member_count; member++)
        out->digits[member] = FABRIC_NONE;
    for (int digit = 0; digit < queued; digit++) {
        if (out->digits[queue[digit]] != FABRIC_NONE)
            return false;
        out->digits[queue[digit]] = digit;
    }
    for (int done = 0; done < queued && queued < part->member_count; done++) {
        const fabric_host *host = &part->graph->hosts[part->hosts[queue[done]]];

        for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
            int network = part->graph->nics[nic].network, count = excerpt_tap_count(part, network);

            if (!count || seen[network]++)
                continue;
            for (int i = 0; i < count; i++) {
                int member = excerpt_taps(part, network)[i].member;

                if (out->digits[member] == FABRIC_NONE) {
                    out->digits[member] = out->digits[queue[done]];
                    queue[queued++] = member;
                }
            }
        }
    }
    return queued == part->member_count;
}

/* Whether a member next to member 0 lies on an axis that is known: the far side of a ring. */
static bool is_known(const product *self, int member)
{
    for (int i = 0; i < self->count; i++)
        if (self->factors[i].digits[member])
            return true;
    return false;
}

size_t product_room(const excerpt *part)
{
    return (GRID_LEVELS_MAX + 1) * (size_t)part->member_count + (size_t)part->graph->network_count;
}

bool product_guess(const excerpt *part, int *room, product *out)
{
    const fabric_host *origin = &part->graph->hosts[part->hosts[0]];
    int *queue = room, *seen = queue + part->member_count,
        *digits = seen + part->graph->network_count;
    int left = part->member_count;

    out->count = 0;
    for (int nic = origin->first_nic; nic < origin->first_nic + origin->nic_count; nic++) {
        int network = part->graph->nics[nic].network;

        if (!excerpt_tap_count(part, network) ||
            is_known(out, excerpt_taps(part, network)[1].member))
            continue;

        factor next = {.level = follow_axis(part, network, queue), .digits = digits};
        if (!next.level.size || left % next.level.size || out->count == GRID_LEVELS_MAX ||
            !spread_digits(part, queue, seen, &next))
            return false;
        left /= next.level.size;
        digits += part->member_count;
        out->factors[out->count++] = next;
    }
    return left == 1;
}
