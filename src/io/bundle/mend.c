/* What a bundle does next, given all that has happened to its lines. */
#include "io/bundle/state.h"
#include "io/clock.h"
#include "io/join/miss.h"

/* The pause before a line is dialed again grows fourfold with each failure in a row. While no path
 * is open it stays short, since calls are waiting. */
static const int64_t first_pause_ns = 10 * MILLISECOND_NS, longest_pause_ns = 4 * SECOND_NS;
static const int64_t longest_cut_off_pause_ns = 250 * MILLISECOND_NS;
/* Each try of a line that opens and then falls silent holds up a call. */
static const int64_t longest_stalling_pause_ns = 60 * SECOND_NS;
/* In this time a detour that takes nothing new has delivered what it had. */
static const int64_t spare_life_ns = SECOND_NS;

static void wake_at(bundles *owner, bundle *self, int64_t time_ns)
{
    if (self->is_lost || time_ns >= self->wake_ns)
        return;
    self->wake_ns = time_ns;
    owner->deadline_ns = MIN(owner->deadline_ns, time_ns);
    list_remove(&self->link);
    list_append(&owner->waiting, &self->link);
}

static void end_rests(bundles *owner, bundle *self, int64_t now_ns)
{
    for (uint32_t left = self->resting; left;) {
        int number = pop(&left);
        const line *it = &self->lines[number];
        int64_t pause_ns = MIN(first_pause_ns << 2 * MIN(it->failures - 1, 8),
                               !self->open  ? longest_cut_off_pause_ns
                               : it->stalls ? longest_stalling_pause_ns
                                            : longest_pause_ns);

        if (now_ns >= it->changed_ns + pause_ns)
            self->resting &= ~bit(number);
        else
            wake_at(owner, self, it->changed_ns + pause_ns);
    }
}

/* ---- While some path is open ---- */

static void retire_spares(bundles *owner, bundle *self, int64_t now_ns)
{
    uint32_t detours = bundle_own_detours(owner, self);
    uint32_t spares = self->open & self->planned ? detours & ~self->planned : 0;

    for (uint32_t left = spares & self->dialing; left;)
        connector_cancel(owner->with.dialer, self->rank, pop(&left));
    self->dialing &= ~spares;
    self->mute &= ~spares;
    self->troubled &= ~spares;
    for (uint32_t left = detours & self->open; left; left &= self->open) {
        int number = pop(&left);
        line *it = &self->lines[number];

        it->spare_ns = !(spares & bit(number)) ? 0 : it->spare_ns ? it->spare_ns : now_ns;
        if (it->spare_ns && now_ns >= it->spare_ns + spare_life_ns)
            bundle_close_line(owner, self, number, true);
        else if (it->spare_ns)
            wake_at(owner, self, it->spare_ns + spare_life_ns);
    }
}

/* It goes on all paths, since any of them may be the next to fall silent. */
static void tell_silence(bundle *self)
{
    frame news = {.type = SIGNAL_SILENCE, .digest = self->untold, .round = self->untold_nics};

    for (uint32_t left = self->open; left && (news.digest || news.round); left &= self->open)
        if (tcp_signal(self->lines[pop(&left)].over, news))
            self->untold = self->untold_nics = 0;
}

static void carry_on(bundles *owner, bundle *self, int64_t now_ns)
{
    self->cut_ns = 0;
    self->missed = self->refused = 0;
    self->is_expiring = false;
    if (!bundle_has_ended(self))
        self->telling = ANSWER_NONE;
    retire_spares(owner, self, now_ns);
    /* Or else the detours would be kept for ever, if no chunk came for those ways. */
    if (!(self->open & self->planned))
        bundle_dial(owner, self, self->planned & ~self->blocked);
    bundle_share_ways(owner, self);
    tell_silence(self);
    for (uint32_t left = self->open; left;)
        owner->is_untidy |= self->lines[pop(&left)].over->broken;
    engine_meet(owner->with.core, self->rank);
}

/* ---- While none is ---- */

static void lose(bundles *owner, bundle *self, fate how)
{
    if (self->telling == ANSWER_PORT_CLOSED && self->proven && how == FATE_EXITED)
        miss_mourn(owner->with.members, self->rank, &self->cause);
    if (self->telling == ANSWER_RELAY_GONE)
        fault_append(&self->cause, "; no other way leads there");
    if (self->cause.status == PLAIT_OK)
        fault_write(&self->cause, PLAIT_ERROR_PEER, "the connections to rank %d (%s) keep breaking",
                    self->rank, job_host_name(owner->with.members, self->rank));
    owner->with.lose(owner->with.context, self->rank, how, &self->cause);
}

/* A firewall may have closed one way, so the others get their turn. But if that way has worked, no
 * silent one hides a death. */
static bool has_exited(const bundle *self)
{
    uint32_t refused = self->refused & ~self->walled;

    if (!refused || self->dialing & (~self->troubled | self->mute))
        return false;
    return refused & self->proven || !(self->planned & ~self->missed);
}

static void reach_out(bundles *owner, bundle *self, int64_t now_ns)
{
    if (!self->cut_ns)
        self->cut_ns = now_ns;
    if (now_ns >= self->cut_ns + owner->with.patience_ns && !self->is_expiring) {
        self->is_expiring = true;
        connector_expire(owner->with.dialer, self->rank);
    }

    uint32_t untried = self->dialing & ~self->troubled ? 0 : ~self->missed;

    bundle_dial(owner, self,
                self->planned & (untried | (self->missed & ~self->hopeless & ~self->refused)));
    if (self->is_lost)
        return;
    if (has_exited(self)) {
        lose(owner, self, FATE_EXITED);
        return;
    }

    bool has_hope = self->dialing || self->planned & ~self->hopeless;

    if (self->way_count && !(self->dialing & (~self->troubled | self->mute)) && !self->is_expiring)
        has_hope |= bundle_rescue(owner, self);
    if (self->is_expiring ? !self->dialing : !has_hope)
        lose(owner, self, FATE_UNREACHED);
    else if (!self->is_expiring)
        wake_at(owner, self, self->cut_ns + owner->with.patience_ns);
}

/* An open path is never cut short, since it may still hold the peer's last frames. */
void bundle_mend(bundles *owner, bundle *self)
{
    int64_t now_ns = clock_now_ns();

    if (self->is_lost)
        return;
    list_remove(&self->link);
    self->wake_ns = FOREVER_NS;
    end_rests(owner, self, now_ns);
    if (self->open)
        carry_on(owner, self, now_ns);
    else if (bundle_has_ended(self))
        lose(owner, self, miss_fate(self->telling));
    else
        reach_out(owner, self, now_ns);
}
