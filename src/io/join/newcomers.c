#include "io/join/newcomers.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/late.h"
#include "io/join/listeners.h"
#include "io/join/route.h"
#include "io/join/sockets.h"
#include "io/join/welcome.h"

/* For its card, whatever PLAIT_PEER_TIMEOUT is, so that the places cannot fill up for good. */
static const int64_t entry_limit_ns = 10 * SECOND_NS;

typedef enum stage {
    STAGE_ENTERING,
    STAGE_READY,
    /* It is the one to hang up. If this end did, an echo on its way would reset the connection. */
    STAGE_ANSWERED,
} stage;

typedef struct newcomer {
    watch watch;
    list link;
    newcomers *owner;
    stage stage;
    int64_t deadline_ns, beat_ns;
    card card;
    uint8_t *verdict; /* with its head */
    size_t verdict_size;
    size_t done; /* bytes of the entry read, and later of the verdict sent */
    uint8_t entry[4 + CARD_BYTES_MAX];
} newcomer;

static void set_stage(newcomer *it, stage next)
{
    atomic_fetch_add(&it->owner->ready_count, (next == STAGE_READY) - (it->stage == STAGE_READY));
    it->stage = next;
}

static void drop(newcomer *gone)
{
    if (gone->stage == STAGE_READY)
        log_write(&gone->owner->log, LOG_INFO, "%s waits no more", card_text(&gone->card));
    set_stage(gone, STAGE_ANSWERED);
    gone->owner->count--;
    watch_close(&gone->watch);
    list_remove(&gone->link);
    free(gone->verdict);
    free(gone);
}

static void watch_for(newcomer *it, uint32_t events)
{
    epoll_ctl(it->watch.poller, EPOLL_CTL_MOD, it->watch.fd,
              &(struct epoll_event){events, {&it->watch}});
}

/* Without memory it ends the connection, and the newcomer comes again as another. */
static void answer(newcomer *it, plait_status status, const void *body, size_t size)
{
    set_stage(it, STAGE_ANSWERED);
    it->verdict_size = VERDICT_HEAD_BYTES + size;
    it->verdict = malloc(it->verdict_size);
    it->done = 0;
    if (!it->verdict) {
        shutdown(it->watch.fd, SHUT_RDWR);
        return;
    }
    verdict_write_head(status, size, it->verdict);
    memcpy(it->verdict + VERDICT_HEAD_BYTES, body, size);
    watch_for(it, EPOLLIN | EPOLLOUT);
}

static void turn_away(newcomer *it, const fault *why)
{
    log_write(&it->owner->log, LOG_WARN, "has turned a rank away: %s", why->text);
    answer(it, why->status, why->text, strlen(why->text));
}

static plait_status check_room(const job *members, const card *given, fault *why)
{
    if (job_size(members) < job_capacity(members))
        return PLAIT_OK;
    return fault_set(why, PLAIT_ERROR_PEER,
                     "%s cannot join, since the job has had all the %d ranks that it has room for; "
                     "start it anew",
                     card_text(given), job_capacity(members));
}

/* On a fabric, relays may lead to those that no address does. */
static plait_status check_reach(const job *members, const card *given, fault *why)
{
    const address *chosen[CARD_ADDRESSES_MAX];
    bool has_nics = given->address_count > 1;

    if (!(given->transports & TRANSPORT_TCP) || (job_fabric(members) && has_nics))
        return PLAIT_OK;
    for (int rank = 0; rank < job_size(members); rank++) {
        const card *other = job_card(members, rank);

        if (!job_is_gone(members, rank) && !route_choose(other, given, chosen))
            return fault_set(why, PLAIT_ERROR_MISMATCH,
                             "%s has no address at which %s could reach it; check PLAIT_IFACES",
                             card_text(given), card_text(other));
    }
    return PLAIT_OK;
}

static void take_entry(newcomer *it, int64_t now_ns)
{
    const job *members = it->owner->members;
    reader from = {.at = it->entry + 4, .left = it->done - 4};
    fault why;

    if (!card_read_newcomer(&from, &it->card) || from.left) {
        drop(it);
    } else if (late_check(job_card(members, members->rank), &it->card, &why) ||
               check_reach(members, &it->card, &why) || check_room(members, &it->card, &why)) {
        turn_away(it, &why);
    } else {
        it->deadline_ns = now_ns + it->owner->silence_ns;
        it->beat_ns = now_ns + BEAT_NS;
        set_stage(it, STAGE_READY);
        log_write(&it->owner->log, LOG_INFO, "%s waits to join", card_text(&it->card));
    }
}

static void take_part_of_entry(newcomer *it, int64_t now_ns)
{
    size_t size = 4 + (it->done < 4 ? 0 : (size_t)load_u32(it->entry));

    if (size > sizeof it->entry || it->done > MAX(size, 4))
        drop(it);
    else if (it->done == size)
        take_entry(it, now_ns);
}

/* False if the connection has failed. */
static bool send_verdict(newcomer *it, int64_t now_ns)
{
    ssize_t sent =
        send(it->watch.fd, it->verdict + it->done, it->verdict_size - it->done, MSG_NOSIGNAL);

    if (sent < 0)
        return errno_is_passing();
    it->done += (size_t)sent;
    it->deadline_ns = now_ns + it->owner->silence_ns;
    if (it->done == it->verdict_size)
        watch_for(it, EPOLLIN);
    return true;
}

static void newcomer_ready(watch *woken, int64_t now_ns)
{
    newcomer *it = OWNER_OF(woken, newcomer, watch);
    size_t at = it->stage == STAGE_ENTERING ? it->done : 0;
    ssize_t got = recv(woken->fd, it->entry + at, sizeof it->entry - at, 0);

    if (!got || (got < 0 && !errno_is_passing()) ||
        (it->verdict && it->done < it->verdict_size && !send_verdict(it, now_ns))) {
        drop(it);
    } else if (got > 0 && it->stage == STAGE_ENTERING) {
        it->done += (size_t)got;
        take_part_of_entry(it, now_ns);
    } else if (got > 0 && it->stage == STAGE_READY) {
        it->deadline_ns = now_ns + it->owner->silence_ns;
    }
}

uint32_t newcomers_judge(void *context, const handshake *shake, int fd)
{
    const newcomers *self = context;

    (void)fd;
    if (shake->hello.version != PROTOCOL_VERSION)
        return VERDICT_VERSION;
    return self->count < NEWCOMERS_MAX ? VERDICT_WELCOME : VERDICT_LATER;
}

void newcomers_admit(void *context, const hello *claims, int fd)
{
    newcomers *self = context;
    newcomer *it = malloc(sizeof *it);

    (void)claims;
    if (!it) {
        close(fd);
        return;
    }
    *it = (newcomer){.watch = {self->poller, -1, newcomer_ready},
                     .owner = self,
                     .deadline_ns = clock_now_ns() + entry_limit_ns};
    list_append(&self->all, &it->link);
    self->count++;
    if (watch_start(&it->watch, fd) || socket_send_all(fd, &self->flags, 1, 0))
        drop(it);
}

/* Others may have taken the job's last places meanwhile. False if the connection has failed. */
static bool beat(newcomer *it, int64_t now_ns)
{
    static const uint8_t empty[VERDICT_HEAD_BYTES];
    fault why;

    it->beat_ns = now_ns + BEAT_NS;
    if (!check_room(it->owner->members, &it->card, &why))
        return !socket_send_all(it->watch.fd, empty, sizeof empty, 0);
    turn_away(it, &why);
    return true;
}

int64_t newcomers_advance(newcomers *self, int64_t now_ns)
{
    int64_t next_ns = FOREVER_NS;

    list_each (it, &self->all, newcomer, link) {
        bool is_due = it->stage == STAGE_READY && now_ns >= it->beat_ns;

        if (now_ns >= it->deadline_ns || (is_due && !beat(it, now_ns))) {
            drop(it);
            continue;
        }
        next_ns = MIN(next_ns, it->deadline_ns);
        if (it->stage == STAGE_READY)
            next_ns = MIN(next_ns, it->beat_ns);
    }
    return next_ns;
}

int newcomers_list(newcomers *self, uint8_t *slots, int most)
{
    int count = 0;

    list_each (it, &self->all, newcomer, link) {
        if (it->stage != STAGE_READY || count == most)
            continue;

        uint8_t *slot = slots + (size_t)count++ * CARD_BYTES_MAX;

        memset(slot, 0, CARD_BYTES_MAX);
        card_write(&it->card, &(writer){.bytes = slot, .capacity = CARD_BYTES_MAX});
    }
    return count;
}

void newcomers_answer(newcomers *self, uint64_t process, plait_status status, const void *body,
                      size_t size)
{
    list_each (it, &self->all, newcomer, link)
        if (it->stage == STAGE_READY && it->card.process == process)
            answer(it, status, body, size);
}

void newcomers_open(newcomers *self, const job *members, const meeting *meet)
{
    *self = (newcomers){
        .members = members,
        .log = meet->log,
        .flags = (uint8_t)((meet->place.loopback_only ? FLAG_RANKS_ON_LOOPBACK : 0) |
                           (listens_on_loopback(&meet->place) ? FLAG_PORCH_ON_LOOPBACK : 0)),
        .silence_ns = welcome_silence_ns(meet->options),
        .poller = -1,
    };
    list_init(&self->all);
}

void newcomers_bid_farewell(newcomers *self)
{
    const card *own = job_card(self->members, self->members->rank);
    fault why;

    fault_write(&why, STATUS_FAREWELL, "%s has finalized", card_text(own));
    list_each (it, &self->all, newcomer, link) {
        if (it->stage != STAGE_ANSWERED)
            answer(it, why.status, why.text, strlen(why.text));
        if (it->verdict)
            send_verdict(it, 0);
    }
}

void newcomers_close(newcomers *self)
{
    list_each (it, &self->all, newcomer, link)
        drop(it);
}
