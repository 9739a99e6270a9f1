#include "io/join/dial.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/units.h"
#include "io/join/sockets.h"

enum {
    ENDPOINTS_SHOWN = 4
};

/* The least delay that RFC 8305 recommends between attempts. */
static const int64_t stagger_ns = 100 * MILLISECOND_NS;
static const int64_t shortest_pause_ns = MILLISECOND_NS;
static const int64_t longest_pause_ns = 250 * MILLISECOND_NS;

static bool is_final(dial_outcome outcome)
{
    return outcome != DIAL_BROKEN && outcome != DIAL_SILENT && outcome != DIAL_POSTPONED;
}

static void hurry_next(dial *self, int64_t now_ns)
{
    for (attempt *it = self->attempts; it < self->attempts + self->count; it++) {
        if (it->outcome == DIAL_UNTRIED && it->watch.fd < 0) {
            it->start_ns = MIN(it->start_ns, now_ns);
            return;
        }
    }
}

/* The pause grows with the wait so far, so it adds at most a quarter to it. */
static void end_attempt(attempt *it, dial_outcome outcome, int64_t now_ns)
{
    int64_t pause_ns = MAX((now_ns - it->dial->began_ns) / 4, shortest_pause_ns);

    watch_close(&it->watch);
    it->outcome = outcome;
    if (it->dial->patient || !is_final(outcome))
        it->start_ns = now_ns + MIN(pause_ns, longest_pause_ns);
    if (outcome != DIAL_POSTPONED)
        hurry_next(it->dial, now_ns);
}

static void end_with_error(attempt *it, int error, int64_t now_ns)
{
    dial_outcome outcome = DIAL_BROKEN;

    if (error == ECONNREFUSED)
        outcome = DIAL_REFUSED;
    else if (error == ENETUNREACH || error == EAFNOSUPPORT)
        outcome = DIAL_NO_ROUTE;
    else if (error == ETIMEDOUT)
        outcome = DIAL_SILENT;
    it->error = error;
    end_attempt(it, outcome, now_ns);
}

static void stop_attempts(dial *self)
{
    for (attempt *it = self->attempts; it < self->attempts + self->count; it++) {
        watch_close(&it->watch);
        it->start_ns = FOREVER_NS;
    }
}

static bool is_at_relay(const attempt *it)
{
    return it->leg + 1 < it->dial->leg_count;
}

static void start_leg(attempt *it, size_t index)
{
    const dial *self = it->dial;
    uint8_t nonce[NONCE_BYTES];

    it->leg = index;
    randombytes_buf(nonce, sizeof nonce);
    handshake_dial(&it->shake, self->key, self->legs ? self->legs[index].claims : self->claims,
                   nonce);
}

static void take_verdict(attempt *it, int64_t now_ns)
{
    uint32_t verdict = it->shake.verdict;

    if (it->shake.acceptor_version != it->dial->claims.version) {
        end_attempt(it, DIAL_VERSION, now_ns);
    } else if (verdict == VERDICT_WELCOME && is_at_relay(it)) {
        start_leg(it, it->leg + 1);
        it->dial->stepped_ns = now_ns;
    } else if (verdict == VERDICT_WELCOME) {
        it->dial->fd = watch_release(&it->watch);
        socket_nudge(it->dial->fd, false);
        socket_fit_buffer(it->dial->fd);
        stop_attempts(it->dial);
    } else if (is_at_relay(it) && (verdict == VERDICT_PORT_CLOSED || verdict == VERDICT_NO_ROUTE)) {
        it->leg++;
        end_attempt(it, verdict == VERDICT_NO_ROUTE ? DIAL_NO_ROUTE : DIAL_REFUSED, now_ns);
    } else if (verdict == VERDICT_LATER) {
        end_attempt(it, DIAL_POSTPONED, now_ns);
    } else if (verdict == VERDICT_EVICTED) {
        end_attempt(it, DIAL_EVICTED, now_ns);
    } else {
        end_attempt(it, verdict == VERDICT_LEFT ? DIAL_LEFT : DIAL_UNWELCOME, now_ns);
    }
}

/* The acceptor speaks first, so a connection that is made, like one that fails, turns readable. */
static void attempt_ready(watch *woken, int64_t now_ns)
{
    attempt *it = OWNER_OF(woken, attempt, watch);
    int error = watch_shake(woken, &it->shake);

    if (error)
        end_with_error(it, -error, now_ns);
    else if (it->shake.state == HANDSHAKE_JUNK)
        end_attempt(it, DIAL_JUNK, now_ns);
    else if (it->shake.state == HANDSHAKE_WRONG_KEY)
        end_attempt(it, DIAL_WRONG_KEY, now_ns);
    else if (it->shake.state == HANDSHAKE_DONE)
        take_verdict(it, now_ns);
}

static void start_attempt(attempt *it, int64_t now_ns)
{
    int fd = socket_dial_from(it->source, &it->target);
    int error = fd < 0 ? fd : watch_start(&it->watch, fd);

    it->start_ns = FOREVER_NS;
    start_leg(it, 0);
    if (error)
        end_with_error(it, -error, now_ns);
    else
        socket_nudge(fd, true);
}

dial *dial_create(int poller, const secret *key, hello claims, bool patient,
                  const endpoint *targets, size_t count, int64_t now_ns)
{
    dial *self = malloc(sizeof *self + count * sizeof *self->attempts);

    if (!self)
        return NULL;
    *self = (dial){key,      claims,        patient, .began_ns = now_ns, .stepped_ns = now_ns,
                   .fd = -1, .count = count};
    for (size_t i = 0; i < count; i++)
        self->attempts[i] = (attempt){
            .watch = {poller, -1, attempt_ready},
            .dial = self,
            .target = targets[i],
            .start_ns = now_ns + (int64_t)i * stagger_ns,
        };
    return self;
}

void dial_free(dial *self)
{
    if (!self)
        return;
    stop_attempts(self);
    descriptor_close(&self->fd);
    free(self);
}

void dial_bind(dial *self, size_t target, const address *source)
{
    self->attempts[target].source = source;
}

void dial_follow(dial *self, const leg *legs, size_t count)
{
    self->legs = legs;
    self->leg_count = count;
}

int64_t dial_advance(dial *self, int64_t now_ns)
{
    int64_t next_ns = FOREVER_NS;

    for (attempt *it = self->attempts; it < self->attempts + self->count; it++) {
        if (it->start_ns <= now_ns)
            start_attempt(it, now_ns);
        next_ns = MIN(next_ns, it->start_ns);
    }
    return next_ns;
}

int dial_take(dial *self)
{
    int fd = self->fd;

    self->fd = -1;
    return fd;
}

bool dial_has_given_up(const dial *self)
{
    for (const attempt *it = self->attempts; it < self->attempts + self->count; it++)
        if (it->watch.fd >= 0 || it->start_ns != FOREVER_NS)
            return false;
    return self->fd < 0;
}

bool dial_has_spoken(const dial *self)
{
    for (const attempt *it = self->attempts; it < self->attempts + self->count; it++)
        if (it->watch.fd >= 0 && it->shake.state == HANDSHAKE_AWAITS_REPLY && !is_at_relay(it))
            return true;
    return false;
}

bool dial_is_caller(const dial *self, const handshake *accepted)
{
    for (const attempt *it = self->attempts; it < self->attempts + self->count; it++)
        if (memcmp(it->shake.transcript, accepted->transcript, CHALLENGE_BYTES) == 0)
            return true;
    return false;
}

bool dial_lacks_descriptors(const dial *self)
{
    for (const attempt *it = self->attempts; it < self->attempts + self->count; it++)
        if (it->watch.fd < 0 && it->outcome == DIAL_BROKEN &&
            (it->error == EMFILE || it->error == ENFILE))
            return true;
    return false;
}

/* A relay replies once it has made the next hop. */
static bool awaits_next_hop(const attempt *it)
{
    return it->watch.fd >= 0 && it->shake.state == HANDSHAKE_AWAITS_REPLY && is_at_relay(it);
}

size_t dial_reach(const dial *self)
{
    return self->attempts->leg + awaits_next_hop(self->attempts);
}

/* An attempt that is under way says less than the answer that the one before it got. */
static dial_outcome present_outcome(const attempt *it)
{
    endpoint ignored;

    if (it->watch.fd < 0 || it->outcome == DIAL_JUNK || it->outcome == DIAL_WRONG_KEY)
        return it->outcome;
    if (awaits_next_hop(it))
        return DIAL_SILENT;
    if (socket_peer(it->watch.fd, &ignored))
        return DIAL_MUTE;
    return it->outcome == DIAL_UNTRIED ? DIAL_SILENT : it->outcome;
}

bool dial_has_arrived(const dial *self)
{
    for (const attempt *it = self->attempts; it < self->attempts + self->count; it++)
        if (!is_at_relay(it) &&
            (present_outcome(it) == DIAL_MUTE || present_outcome(it) == DIAL_POSTPONED))
            return true;
    return false;
}

/* The most telling outcome so far. */
static dial_outcome dial_judge(const dial *self)
{
    dial_outcome most = DIAL_UNTRIED;

    for (const attempt *it = self->attempts; it < self->attempts + self->count; it++)
        most = MAX(most, present_outcome(it));
    return most;
}

bool dial_has_left_host(const dial *self)
{
    return dial_reach(self) > 0 || dial_judge(self) > DIAL_SILENT;
}

dial_outcome dial_describe(const dial *self, fault *why)
{
    static const char *const texts[] = {
        [DIAL_UNTRIED] = "not tried",
        [DIAL_NO_ROUTE] = "no route",
        [DIAL_REFUSED] = "connection refused",
        [DIAL_SILENT] = "timed out",
        [DIAL_JUNK] = "something other than plait answers",
        [DIAL_WRONG_KEY] = "another key",
        [DIAL_MUTE] = "connected, but timed out",
        [DIAL_POSTPONED] = "it put the connection off",
        [DIAL_UNWELCOME] = "it turned this rank away",
        [DIAL_LEFT] = "it has finalized",
        [DIAL_EVICTED] = "it has gone on without this rank",
        [DIAL_VERSION] = "another protocol version",
    };

    for (size_t i = 0; i < MIN(self->count, (size_t)ENDPOINTS_SHOWN); i++) {
        const attempt *it = &self->attempts[i];
        const endpoint *target = self->legs ? &self->legs[dial_reach(self)].target : &it->target;
        dial_outcome outcome = present_outcome(it);

        fault_append(why, "%s%s (%s)", i ? " or " : "", endpoint_text(target),
                     outcome == DIAL_BROKEN ? errno_text(it->error) : texts[outcome]);
    }
    if (self->count > ENDPOINTS_SHOWN)
        fault_append(why, " or %zu more addresses", self->count - ENDPOINTS_SHOWN);
    return dial_judge(self);
}
