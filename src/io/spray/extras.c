/* The extra paths of flows: opened, replaced and closed. */
#include <netinet/tcp.h>
#include <stdlib.h>

#include "io/clock.h"
#include "io/join/sockets.h"
#include "io/spray/state.h"

/* Of being backed up, over which a NIC's rate is judged. Less is noise in the lab. */
static const double SPELL_NS = 20 * MILLISECOND_NS;
/* In this time a path that is being closed delivers what it has, unless it is stalled. */
static const int64_t draining_ns = 200 * MILLISECOND_NS;
static const int64_t after_refusal_ns = 10 * SECOND_NS;
/* Two paths that share a link get half the rate of one that has its own. */
static const double BAD_SHARE = 0.55;

enum {
    STRIKES_MAX = 6,
    /* Then the kernel breaks a silent extra path, and its frames take the others. */
    SILENCE_MS = 2000,
    /* Of all extra paths that peers have dialed, whose own numbers might be this rank's too. */
    GUEST_NUMBER = CONNECTION_FIRST_EXTRA + EXTRA_NUMBERS,
};

void strand_free(sprayer *owner, strand *gone)
{
    flow *along = gone->within;

    if (gone->over)
        owner->counts.open--;
    else
        connector_cancel(owner->with.dialer, along->within->rank, gone->number);
    along->extra_count -= !gone->closing_ns;
    along->within->numbers &= ~(UINT64_C(1) << (gone->number - CONNECTION_FIRST_EXTRA));
    owner->dialed_count--;
    list_remove(&gone->link);
    free(gone);
}

static void close_extras(sprayer *owner, const sheaf *peer)
{
    list_each (along, &peer->flows, flow, link) {
        list_each (each, &along->strands, strand, link) {
            if (each != flow_own(along) && strand_is_open(each))
                sprayer_close(owner, each->over);
        }
    }
}

/* Peers at rest keep their extra paths for the next call, until another needs the descriptors. */
static void make_room(sprayer *owner)
{
    for (int rank = 0; rank < job_size(owner->with.members); rank++) {
        const sheaf *peer = owner->by_rank[rank];

        if (peer && peer->numbers && list_is_empty(&peer->link)) {
            close_extras(owner, peer);
            return;
        }
    }
}

/* The kernel gives each connection a new source port, which switches hash to some route. */
static bool dial_extra(sprayer *owner, flow *along)
{
    sheaf *peer = along->within;
    strand *added =
        owner->dialed_count < owner->extras_max && ~peer->numbers ? calloc(1, sizeof *added) : NULL;

    if (!added)
        return false;

    int slot = __builtin_ctzll(~peer->numbers);
    way route = bundles_way(owner->with.bundled, peer->rank, flow_own(along)->number);

    *added = (strand){.within = along, .number = CONNECTION_FIRST_EXTRA + slot};
    if (!connector_dial_way(owner->with.dialer, peer->rank, added->number, route)) {
        free(added);
        return false;
    }
    list_append(&along->strands, &added->link);
    peer->numbers |= UINT64_C(1) << slot;
    along->extra_count++;
    owner->dialed_count++;
    return true;
}

static void retire(strand *self, int64_t now_ns)
{
    self->closing_ns = now_ns + draining_ns;
    self->within->extra_count--;
}

static void set_extra_count(sprayer *owner, flow *self, int wanted, int64_t now_ns)
{
    list_each (each, &self->strands, strand, link) {
        if (self->extra_count > wanted && each != flow_own(self) && each->over && !each->closing_ns)
            retire(each, now_ns);
    }
    if (self->refused_ns && now_ns - self->refused_ns < after_refusal_ns)
        return;
    while (self->extra_count < wanted && dial_extra(owner, self))
        continue;
}

/* The extra path that has been far slower than the flow's best for longest, if for long enough. */
static strand *find_bad(flow *self)
{
    strand *worst = NULL;
    double best_rate = 0;

    list_each (each, &self->strands, strand, link)
        best_rate = MAX(best_rate, pace_rate(each->speed));
    list_each (each, &self->strands, strand, link) {
        bool is_bad = each->speed.busy_ns > 0 && pace_rate(each->speed) < BAD_SHARE * best_rate;

        each->strikes = is_bad ? each->strikes + 1 : 0;
        if (each != flow_own(self) && !each->closing_ns && each->strikes >= STRIKES_MAX &&
            (!worst || pace_rate(each->speed) < pace_rate(worst->speed)))
            worst = each;
    }
    return worst;
}

static bool is_held_up(const flow *self, const outlet *nic)
{
    return self->nic == nic && self->can_spray && (double)self->backed_up_ns >= SPELL_NS / 2;
}

/* The flows that were held up share the NIC's number of paths: many flows spread by themselves. */
static void end_spell(sprayer *self, outlet *nic, int64_t now_ns)
{
    double rate_bps = pace_rate(nic->spell) * 8 * SECOND_NS;
    bool sprayed = nic->verdict.sprays;
    bool suspect = !job_fabric(self->with.members) || rate_bps < nic->suspect_bps;
    int held_count = 0;

    list_each (peer, &self->active, sheaf, link) {
        list_each (each, &peer->flows, flow, link) {
            held_count += is_held_up(each, nic);
            suspect |= is_held_up(each, nic) && sheaf_is_wide(self, peer);
        }
    }
    /* A slow path may hold all that a call has under way, and then the others have had no chance.
     */
    if (sprayed ? nic->extra_bytes >= nic->spell.bytes / 3 : suspect)
        trial_judge(&nic->verdict, rate_bps, now_ns);
    nic->spell = (pace){0};
    nic->extra_bytes = 0;
    if (sprayed != nic->verdict.sprays)
        log_write(&self->with.log, LOG_DEBUG, "%s extra paths at %s",
                  sprayed ? "gives up" : "tries", rate_text(rate_bps));
    list_each (peer, &self->active, sheaf, link) {
        list_each (each, &peer->flows, flow, link) {
            if (is_held_up(each, nic) && nic->verdict.sprays) {
                int share = MAX(self->with.paths / MAX(held_count, 1), 1) - 1;
                /* The share changes from spell to spell, so a few too many are left alone. */
                int wanted = MIN(MAX(each->extra_count, share), 2 * share + 1);
                strand *bad = find_bad(each);

                if (bad && trial_allows_replacing(&nic->verdict, rate_bps, now_ns)) {
                    retire(bad, now_ns);
                    self->counts.replaced++;
                }
                set_extra_count(self, each, wanted, now_ns);
                if (each->extra_count < wanted && self->dialed_count >= self->extras_max)
                    make_room(self);
            }
            each->backed_up_ns = each->nic == nic ? 0 : each->backed_up_ns;
        }
    }
}

/* Under restraint, bulk data needs a path of its own even where spraying does not help. */
static void tend_flow(sprayer *owner, flow *self, int64_t now_ns)
{
    const strand *own = flow_own(self);
    bool needs_one = owner->is_restrained && owner->with.paths > 1 && self->is_direct &&
                     (self->extra_count || (own->over->out.latency_end <= own->delivered &&
                                            strand_queued_bytes(own) > FRAME_EAGER_MAX));

    if (!self->nic->verdict.sprays || (needs_one && !self->extra_count))
        set_extra_count(owner, self, needs_one, now_ns);
    list_each (each, &self->strands, strand, link) {
        if (each->closing_ns && now_ns >= each->closing_ns && !each->over->closed)
            sprayer_close(owner, each->over);
    }
}

void sprayer_tend(sprayer *self, int64_t now_ns)
{
    for (outlet *nic = self->nics; nic < self->nics + FABRIC_HOST_NICS_MAX; nic++) {
        if (nic->spell.busy_ns >= SPELL_NS)
            end_spell(self, nic, now_ns);
    }
    list_each (peer, &self->active, sheaf, link) {
        list_each (each, &peer->flows, flow, link)
            tend_flow(self, each, now_ns);
    }
}

void sprayer_take_news(sprayer *self)
{
    int64_t now_ns = clock_now_ns();

    for (outlet *nic = self->nics; nic < self->nics + FABRIC_HOST_NICS_MAX; nic++)
        trial_start_over(&nic->verdict, now_ns);
}

/* ---- What becomes of them ---- */

static strand *find_dialing(const sprayer *self, int rank, int number)
{
    if (!self->by_rank[rank])
        return NULL;
    list_each (along, &self->by_rank[rank]->flows, flow, link) {
        list_each (each, &along->strands, strand, link) {
            if (each->number == number && !each->over)
                return each;
        }
    }
    return NULL;
}

bool sprayer_has_room(const sprayer *self)
{
    return self->guest_count < self->extras_max;
}

void sprayer_add_extra(sprayer *self, path *added, bool dialed)
{
    strand *awaited = dialed ? find_dialing(self, added->rank, added->number) : NULL;

    added->is_fed = true;
    if (awaited) {
        setsockopt(added->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){SILENCE_MS}, sizeof(int));
        strand_start(awaited, added);
        awaited->delay_ns = flow_own(awaited->within)->delay_ns;
        self->counts.open++;
        self->counts.opened++;
    } else if (!dialed && self->guest_count < EXTRAS_MAX) {
        socket_limit_silence(added->fd, SOCKET_STALE_NS);
        added->number = GUEST_NUMBER;
        self->guests[self->guest_count++] = added;
    } else {
        added->closed = true;
    }
}

void sprayer_take_miss(sprayer *self, int rank, int number)
{
    strand *awaited = find_dialing(self, rank, number);

    if (awaited) {
        awaited->within->refused_ns = clock_now_ns();
        strand_free(self, awaited);
    }
}

/* A reset frees the peer's end at once, even if bytes are stuck on the way. */
void sprayer_close(sprayer *self, path *extra)
{
    extra->closed = self->is_untidy = true;
    extra->kind->abandon(extra);
    socket_reset(extra->fd);
    if (extra->number != GUEST_NUMBER)
        engine_lose_path(self->with.core, extra->rank, extra->number);
}

void sprayer_forget(sprayer *self, int rank)
{
    for (int i = 0; i < self->guest_count; i++)
        self->guests[i]->closed |= self->guests[i]->rank == rank;
    if (!self->by_rank[rank])
        return;
    list_each (along, &self->by_rank[rank]->flows, flow, link) {
        list_each (each, &along->strands, strand, link) {
            if (each->over)
                each->over->closed = true;
        }
    }
}

spray_counts sprayer_count(const sprayer *self)
{
    return self->counts;
}
