/* Peers that are silent. Only a peer that something waits for is pinged. Whoever gives one up tells
 * the whole job, so that the others need not each wait for the whole limit. */
#include "engine/state.h"

#define PING_PERIOD_NS SECOND_NS
/* What an accused rank has to answer in: enough to be dialed through busy relays. */
#define DOUBT_NS SECOND_NS

void engine_await(engine *self, int rank)
{
    peer *with = rank == self->rank ? NULL : peer_get(self, rank);

    if (with)
        with->awaited = true;
}

void engine_doubt(engine *self, int rank)
{
    peer *with = rank == self->rank ? NULL : peer_get(self, rank);

    if (!with || with->fate != FATE_PRESENT || with->doubt_ns > 0)
        return;
    with->silent_ns = with->heard ? 0 : with->silent_ns;
    with->heard_ns = with->heard ? self->watched_ns : with->heard_ns;
    with->heard = false;
    with->unpinged_ns = 0;
    with->doubt_ns = MIN(DOUBT_NS, self->limits.peer_timeout_ns);
    self->doubted_count++;
}

bool engine_doubts(const engine *self, int rank)
{
    return self->peers[rank] && self->peers[rank]->doubt_ns > 0;
}

/* The accused is told too, in case it wakes. */
void silence_accuse(engine *self, peer *silent, int accuser)
{
    const frame head = {
        .type = FRAME_DOUBT, .count = (uint64_t)silent->rank, .root = (uint16_t)accuser};
    uint64_t bit = UINT64_C(1) << accuser % 64;

    if ((silent->accusers & bit) || self->leaving)
        return;
    silent->accusers |= bit;
    list_each (to, &self->known_peers, peer, known) {
        if (to->met)
            outbound_tell(self, to, &head, NULL);
    }
}

void silence_hear_doubt(engine *self, peer *from, const frame *head)
{
    if (head->count >= (uint64_t)self->size) {
        peer_reject(self, from, "doubts about a rank that the job does not have");
        return;
    }

    int rank = (int)head->count;
    if (rank == self->rank) {
        self->is_accused = true;
    } else if (rank < self->known_size) {
        engine_doubt(self, rank);
        if (self->peers[rank])
            silence_accuse(self, self->peers[rank], head->root);
    }
}

bool silence_is_ominous(const engine *self, const peer *with)
{
    int64_t limit_ns = self->limits.peer_timeout_ns;

    return with->doubt_ns > 0 || with->unheard_ns >= limit_ns - MIN(ROLL_NS, limit_ns * 3 / 4);
}

static void give_up(engine *self, peer *silent)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) has not answered rank %d (%s) ",
                WHO(self, silent->rank), WHO(self, self->rank));
    if (silent->doubt_ns > 0)
        fault_append(&why, "nor another");
    else
        fault_append(&why, "for %s", duration_text(self->limits.peer_timeout_ns));
    fault_append(&why, ", so it is stopped or cut off; PLAIT_PEER_TIMEOUT sets the limit");
    peer_lose(self, silent, FATE_UNREACHED, &why);
}

static void watch_peer(engine *self, peer *with, int64_t before_ns, int64_t elapsed_ns)
{
    int64_t limit_ns = self->limits.peer_timeout_ns;
    bool is_doubted = with->doubt_ns > 0 && !with->heard;
    bool is_silent = with->awaited && !with->heard;

    /* The accuser may be the one at fault, so a rank that has spoken of late gets its whole time.
     */
    with->heard_ns = with->heard ? before_ns : with->heard_ns;
    if (is_doubted && with->doubt_ns <= elapsed_ns &&
        (!with->met || self->watched_ns - with->heard_ns >= limit_ns)) {
        give_up(self, with);
        return;
    }
    self->doubted_count -= with->doubt_ns > 0 && !is_doubted;
    with->doubt_ns = is_doubted ? MAX(with->doubt_ns - elapsed_ns, 1) : 0;
    with->unheard_ns = is_silent ? with->unheard_ns + elapsed_ns : 0;
    /* Until there is a path, the driver has its own time limit, and more to say about the cause. */
    with->silent_ns = is_silent && with->met ? with->silent_ns + elapsed_ns : 0;
    with->unpinged_ns -= elapsed_ns;
    if ((with->awaited || is_doubted) && with->unpinged_ns <= 0) {
        with->unpinged_ns = MIN(is_doubted ? DOUBT_NS / 4 : PING_PERIOD_NS, limit_ns / 4);
        with->ping_due = true;
        peer_address(self, with);
    }
    with->awaited = with->heard = false;
    if (with->silent_ns >= limit_ns)
        give_up(self, with);
}

void silence_watch(engine *self, int64_t before_ns, int64_t elapsed_ns)
{
    list_each (with, &self->known_peers, peer, known) {
        if (with->fate == FATE_PRESENT)
            watch_peer(self, with, before_ns, elapsed_ns);
    }
}
