#include "io/patrol.h"

#include <errno.h>

/* A lost carrier shows within two rounds, and a receipt goes out within one. */
static const int64_t round_ns = 50 * MILLISECOND_NS;

static void take_signals(network *self, path *it)
{
    uint32_t numbers = it->in.silent_paths, nics = self->own_links ? it->in.suspect_nics : 0;

    it->in.silent_paths = it->in.suspect_nics = 0;
    for (; nics; nics &= nics - 1) {
        int site = job_site(self->members, job_rank(self->members));

        links_suspect(self->own_links,
                      job_fabric(self->members)->hosts[site].first_nic + __builtin_ctz(nics));
    }
    /* The path that has brought the signal is a later one of its number. */
    if (it->number < CONNECTIONS_MAX)
        bundles_take_silence(self->bundled, it->rank, numbers & ~(UINT32_C(1) << it->number));
}

/* Returns whether it is still owed. */
static bool send_receipt(path *it)
{
    if (!it->is_relayed || it->in.bytes <= it->in.receipted)
        return false;
    if (!tcp_signal(it, (frame){.type = SIGNAL_RECEIPT, .count = it->in.bytes}))
        return true;
    it->in.receipted = it->in.bytes;
    return false;
}

/* Returns whether the path needs another round. */
static bool visit(network *self, path *it, int64_t elapsed_ns)
{
    sign found = pulse_take(it, elapsed_ns);
    bool owes = send_receipt(it);

    if (self->own_links && found == SIGN_ALIVE)
        links_note_life(self->own_links, it->ends.from);
    if (self->own_links && found == SIGN_WEAK)
        links_suspect(self->own_links, it->ends.from);
    if (found == SIGN_SILENT)
        path_break(it, ETIMEDOUT);
    if (it->in.silent_paths || it->in.suspect_nics)
        take_signals(self, it);
    return owes || found != SIGN_RESTING;
}

int64_t patrol_deadline_ns(const network *self)
{
    if (!self->own_links && list_is_empty(&self->streams))
        return FOREVER_NS;
    return MAX(self->patrolled_ns + round_ns, self->is_stirred ? 0 : self->links_deadline_ns);
}

/* Time in which this process did not run is not held against the paths. */
void patrol_advance(network *self, int64_t now_ns)
{
    self->is_stirred |= !engine_is_idle(self->core);
    if (now_ns < patrol_deadline_ns(self))
        return;

    int64_t elapsed_ns = MIN(now_ns - self->patrolled_ns, 2 * round_ns);
    bool is_busy = !engine_is_idle(self->core);

    self->patrolled_ns = now_ns;
    list_each (each, &self->streams, path, link) {
        if (path_is_open(each))
            is_busy |= visit(self, each, elapsed_ns);
        peers_check(self, each);
    }
    if (self->own_links)
        self->links_deadline_ns = links_advance(self->own_links, now_ns, is_busy);
    self->is_stirred = is_busy;
}

void patrol_take_news(chore *news)
{
    network *self = OWNER_OF(news, network, reader.on_news);
    const fabric *graph = job_fabric(self->members);

    list_each (each, &self->streams, path, link) {
        if (each->number >= CONNECTION_FIRST_EXTRA && !each->closed &&
            (nic_is_down(graph, self->wellbeing, each->ends.from) ||
             nic_is_down(graph, self->wellbeing, each->ends.to)))
            sprayer_close(self->spraying, each);
    }
    if (self->spraying)
        sprayer_take_news(self->spraying);
    if (self->own_links)
        links_take_news(self->own_links);
    bundles_take_news(self->bundled);
    self->is_stirred = true;
    peers_follow_up(self);
}
