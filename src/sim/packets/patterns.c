/* The plain workloads, in which ranks send one message each, all at once. */
#include "sim/packets/workloads.h"

void dice_shuffle(dice *luck, int *items, int count)
{
    for (int i = 0; i < count; i++) {
        int other = (int)dice_below(luck, (uint64_t)i + 1);

        items[i] = items[other];
        items[other] = i;
    }
}

int *venue_shuffle(venue *at)
{
    int each = at->ranks_per_host;
    int *ranks = net_allocate(at->over, (size_t)at->job->size * sizeof *ranks);

    if (!ranks)
        return NULL;
    dice_shuffle(&at->luck, ranks, at->job->size / each);
    for (int i = at->job->size - 1; i >= 0; i--)
        ranks[i] = ranks[i / each] * each + i % each;
    return ranks;
}

/* The first so many of the shuffled ranks send: to the next host's, or all to the last one. All
 * connect before any sends, so that each gets its share of a window. */
static plait_status send_all(venue *at, int count, bool to_one, fault *why)
{
    int size = at->job->size;
    const int *ranks = venue_shuffle(at);
    plait_status status =
        ranks ? net_admit(at->over, (double)at->load->bytes * count, why) : fault_no_memory(why);

    for (int i = 0; status == PLAIT_OK && i < 2 * count; i++) {
        int from = i < count ? i : i - count, next = from + at->ranks_per_host;
        int to = to_one ? size - 1 : next < size ? next : next - size;
        const message each = {.from = ranks[from],
                              .to = ranks[to],
                              .way = WAY_OF_RANK,
                              .level = at->load->level,
                              .bytes = at->load->bytes};

        (i < count ? net_connect : net_send)(at->over, &each);
    }
    return status ? status : net_finish(at->over, why);
}

plait_status permutation_play(venue *at, fault *why)
{
    return send_all(at, at->job->size, false, why);
}

plait_status incast_play(venue *at, fault *why)
{
    int most = at->job->size - at->ranks_per_host;

    if (at->load->senders > most)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "--senders: only %d ranks are on other hosts than the receiver", most);
    return send_all(at, at->load->senders ? at->load->senders : most, true, why);
}
