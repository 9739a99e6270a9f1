/* What befalls the lines of a bundle: breaks, silence, and dials that fail. */
#include <errno.h>

#include "io/bundle/state.h"
#include "io/clock.h"
#include "io/join/miss.h"
#include "io/join/sockets.h"

/* A path that breaks sooner counts as a dial that has failed. So does one that falls silent sooner,
 * as where only small packets get through. */
static const int64_t short_life_ns = 100 * MILLISECOND_NS, short_silent_life_ns = 5 * SECOND_NS;
/* When dials cross, the loser's hello may come once after the winner's connection has opened. A
 * peer that still dials so much later has given that connection up. */
static const int64_t contest_ns = 100 * MILLISECOND_NS;
/* One failure cuts the circuits to many ranks, and one warning will do for them all. */
static const int64_t circuit_warning_pause_ns = 10 * SECOND_NS;

enum {
    /* By then a peer that was dying has closed its other paths too: see the pauses in mend.c. */
    WALL_REFUSALS = 6
};

/* Once for each spell of trouble. The ends of a circuit cannot tell a busy peer from a dead hop,
 * and a detour may just not be needed any more, so those warn only if the next dial fails. */
static void warn(bundles *self, bundle *it, int number, log_level level, const char *trouble)
{
    const line *along = &it->lines[number];
    fault text;

    fault_write(&text, PLAIT_OK, "the %s to rank %d (%s)",
                !it->way_count           ? "connection"
                : number < it->way_count ? "way"
                                         : "detour",
                it->rank, job_host_name(self->with.members, it->rank));
    for (int i = 0; i < along->hop_count; i++)
        fault_append(&text, "%s %s - %s", i ? "," : " over",
                     link_end_text(self->graph, nic_end(along->hops[i].from)),
                     link_end_text(self->graph, nic_end(along->hops[i].to)));
    if (self->is_leaving || (it->warned | it->blocked) & bit(number))
        level = LOG_DEBUG;
    if (number == CONNECTION_LOOSE)
        level = MAX(level, LOG_INFO);
    if (level == LOG_WARN && it->way_count && along->hop_count != 1) {
        int64_t now_ns = clock_now_ns();

        if (now_ns < self->circuit_warning_ns)
            level = LOG_INFO;
        else
            self->circuit_warning_ns = now_ns + circuit_warning_pause_ns;
    }
    log_write(&self->with.log, level, "%s %s", text.text, trouble);
}

void bundle_close_line(bundles *owner, bundle *self, int number, bool resets)
{
    line *it = &self->lines[number];
    path *gone = it->over;

    gone->closed = owner->is_untidy = true;
    gone->kind->abandon(gone);
    if (resets)
        socket_reset(gone->fd);
    it->over = NULL;
    self->open &= ~bit(number);
    connector_release(owner->with.dialer, self->rank, number);
    engine_lose_path(owner->with.core, self->rank, number);
    if (number >= CONNECTION_FIRST_DETOUR && !(bundle_own_detours(owner, self) & bit(number))) {
        bundle_clear_line(self, number);
        bundle_plan(owner, self);
    }
}

/* Has both ends check their NICs. The far one may have had nothing to send. */
static void suspect(bundles *self, bundle *it, int number, int blamed_hop)
{
    line *along = &it->lines[number];

    it->doubtful |= bit(number);
    it->troubled |= bit(number);
    along->blamed_hop = along->hop_count == 1 ? 0 : blamed_hop;
    along->blames_relay = false;
    if (!along->hops || it->blocked & bit(number))
        return;

    int far = along->hops[along->hop_count - 1].to;

    it->untold_nics |= bit(nic_place(self->graph, far));
    links_suspect(self->with.own_links, along->hops->from);
}

static void rest(bundle *it, int number)
{
    it->lines[number].failures++;
    it->lines[number].changed_ns = clock_now_ns();
    it->resting |= bit(number);
}

/* ---- Paths ---- */

/* Paths to a rank that is leaving, or of one, may well be reset. */
static void count_failover(bundles *self, const bundle *it, const path *failed, const char *trouble)
{
    self->failover_count++;
    if (!self->is_leaving && !bundle_has_ended(it))
        self->with.note_failover(self->with.context, failed, trouble);
}

/* A rank closes its paths only all together, and a relay that goes away resets its circuits. But a
 * dialer may drop a connection that it has not used. */
static bool is_hang_up(const path *broken)
{
    return !broken->error && broken->in.bytes;
}

void bundles_take_break(bundles *self, path *broken)
{
    bundle *it = self->by_rank[broken->rank];
    int number = broken->number;
    line *along = &it->lines[number];
    bool is_silent = broken->error == ETIMEDOUT || broken->error == EHOSTUNREACH;
    bool was_wanted = it->planned & bit(number) || !(it->open & it->planned);
    fault trouble;

    fault_write(&trouble, PLAIT_OK, is_silent ? "has fallen silent" : "has broken (%s)",
                errno_text(broken->error));
    if (broken->error && !bundle_has_ended(it))
        warn(self, it, number, broken->is_relayed || !was_wanted ? LOG_INFO : LOG_WARN,
             trouble.text);
    if (broken->error && was_wanted)
        count_failover(self, it, broken, trouble.text);
    it->doubtful |= bit(number);
    it->warned |= is_hang_up(broken) ? bit(number) : 0;
    if (is_silent)
        suspect(self, it, number, ANY_HOP);
    along->stalls = is_silent;
    if (clock_now_ns() - along->changed_ns >= (is_silent ? short_silent_life_ns : short_life_ns))
        along->failures = 0;
    else if (along->failures++)
        rest(it, number);
    bundle_close_line(self, it, number, broken->error);
    it->untold |= is_silent ? bit(number) : 0;
    if (is_hang_up(broken) && self->is_leaving) {
        it->telling = MAX(it->telling, ANSWER_LEFT);
        miss_mourn(self->with.members, it->rank, &it->cause);
    }
    bundle_dial(self, it, bit(number) & it->planned);
    bundle_mend(self, it);
}

void bundle_give_up(bundles *self, bundle *it, int number, const char *trouble)
{
    warn(self, it, number, LOG_INFO, trouble);
    count_failover(self, it, it->lines[number].over, trouble);
    it->doubtful |= bit(number);
    bundle_close_line(self, it, number, true);
}

void bundles_take_contest(bundles *self, int rank, int number)
{
    bundle *it = self->by_rank[rank];
    int64_t now_ns = clock_now_ns();

    if (!it || !(it->open & bit(number)))
        return;
    if (!it->lines[number].contested_ns)
        it->lines[number].contested_ns = now_ns;
    if (now_ns - it->lines[number].contested_ns >= contest_ns) {
        bundle_give_up(self, it, number, "is being replaced");
        bundle_mend(self, it);
    }
}

void bundles_take_silence(bundles *self, int rank, uint32_t numbers)
{
    bundle *it = self->by_rank[rank];

    if (!it || !(numbers &= it->open))
        return;
    for (; numbers; numbers &= it->open) {
        int number = pop(&numbers);

        suspect(self, it, number, ANY_HOP);
        bundle_give_up(self, it, number, "has fallen silent at the other end");
    }
    bundle_mend(self, it);
}

/* ---- Dials ---- */

static void blame(bundles *self, bundle *it, int number, const miss *how)
{
    line *along = &it->lines[number];
    bool is_relay = how->answer == ANSWER_RELAY_MUTE || how->answer == ANSWER_RELAY_GONE;

    if (how->answer <= ANSWER_NO_ROUTE)
        suspect(self, it, number, how->hop);
    it->doubtful |= bit(number);
    it->troubled |= bit(number);
    along->blamed_hop = how->hop;
    along->blames_relay = is_relay;
    if (how->answer == ANSWER_RELAY_GONE)
        self->relays[how->relay].is_gone = true;
    else if (is_relay && self->relays[how->relay].mute_count < UINT16_MAX)
        self->relays[how->relay].mute_count++;
}

/* A route that is missing from the start is a mistake, unless a link is known to have failed. */
static bool is_hopeless(const bundles *self, const miss *how)
{
    if (how->answer == ANSWER_RELAY_GONE)
        return !site_has_relay(self, job_site(self->with.members, how->relay));
    if (how->answer == ANSWER_NO_ROUTE)
        return !self->has_opened_any &&
               !(self->with.wellbeing && health_stamp(self->with.wellbeing));
    return how->answer == ANSWER_STRANGER;
}

/* Those that are silent show it only once they have something to send. */
static void sound_open_paths(bundle *it)
{
    for (uint32_t left = it->open; left; left &= it->open)
        tcp_signal(it->lines[pop(&left)].over, (frame){.type = SIGNAL_SILENCE});
}

void bundles_take_miss(bundles *self, int rank, int number, const miss *how)
{
    bundle *it = self->by_rank[rank];
    uint32_t own = bit(number);
    fault trouble;

    it->dialing &= ~own;
    it->mute &= ~own;
    it->missed |= own;
    it->lines[number].stalls = false;
    rest(it, number);
    blame(self, it, number, how);
    fault_write(&trouble, PLAIT_OK, "cannot be opened: %s", how->why.text);
    warn(self, it, number, how->answer >= ANSWER_LEFT || !it->way_count ? LOG_INFO : LOG_WARN,
         trouble.text);
    it->warned |= own;
    it->hopeless = is_hopeless(self, how) ? it->hopeless | own : it->hopeless & ~own;
    if (how->answer == ANSWER_PORT_CLOSED) {
        it->refused |= own;
        if (it->open && (!(it->proven & own) || it->lines[number].failures >= WALL_REFUSALS))
            it->walled |= own;
    }
    if (how->answer >= it->telling) {
        it->telling = how->answer;
        it->cause = how->why;
    }
    if (how->answer >= ANSWER_PORT_CLOSED)
        sound_open_paths(it);
    bundle_mend(self, it);
}

/* A peer that is mute may be stopped or busy, but its link may also have failed just then. */
void bundles_take_delay(bundles *self, int rank, int number, const miss *how)
{
    bundle *it = self->by_rank[rank];

    if (how->answer == ANSWER_MUTE) {
        suspect(self, it, number, how->hop);
        it->mute |= bit(number);
    } else {
        warn(self, it, number, LOG_WARN, "is slow to open");
        it->warned |= bit(number);
        blame(self, it, number, how);
    }
    bundle_mend(self, it);
}
