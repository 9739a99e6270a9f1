#include "io/switchboard.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/bins.h"
#include "io/clock.h"
#include "io/join/dial.h"
#include "io/join/door.h"
#include "io/join/sockets.h"
#include "io/path.h"

enum {
    EVENTS_AT_ONCE = 64,
    /* Ready paths are read in turn this often before anything is sent. An aggregator then sums each
     * chunk while it is in the cache, and sends several sums in one write. On an EPYC this and the
     * next two make it about half as fast again with chunks of 64 KiB. */
    PASSES_MAX = 16,
};
/* Nothing urgent queues behind a cord's data, so a batch may be long. */
#define BATCH_BYTES MIB
/* From here on, a copy costs more than the read that saves it. */
#define LONG_BYTES (16 * KIB)

/* A busy door drops callers, so a dial that breaks is tried again. It stops well before the
 * station's time limit, which could not tell the reason. */
static const int64_t retrying_ns = CORD_SILENCE_NS / 4;

/* What stands behind a cord: first a dial, and then a path. */
typedef struct line {
    cord *owner; /* NULL once it has hung up */
    secret key;
    dial *call;
    path *stream;
    const char *flaw; /* why it has neither */
    list link;        /* among those that dial, or that have hung up */
    list due;
} line;

struct switchboard {
    int epoll_fd; /* of the paths, and of the next with a null pointer */
    int poller;   /* of the handshakes */
    char *staging;
    lender *pages; /* or NULL */
    list dialing, due;
    list gone; /* a path may be in the middle of a call, or among the events, when it is hung up */
    path_viewer see; /* or NULL */
    void *seer;

    door door;
    reception desk;
    secret key, decoy; /* of the caller at hand, and of those whom the desk does not know */
};

/* ---- A cord's frames on a path ---- */

static cord *cord_of(const path *stream)
{
    return ((const line *)stream->owner)->owner;
}

static parcel *take(path *stream)
{
    return cord_take(cord_of(stream));
}

static void sent(path *stream, parcel *done)
{
    cord_sent(cord_of(stream), done);
}

static void deliver(path *stream, const frame *head, const void *payload)
{
    cord_deliver(cord_of(stream), head, payload);
}

static void arrive(path *stream, arrival *coming)
{
    coming->target = cord_arrive(cord_of(stream), &coming->head);
}

static void landed(path *stream, arrival *come)
{
    if (come->target)
        cord_landed(cord_of(stream), &come->head);
}

/* ---- Lines ---- */

static line *line_create(void)
{
    line *made = calloc(1, sizeof *made);

    if (made) {
        list_init(&made->link);
        list_init(&made->due);
    }
    return made;
}

static void free_gone(switchboard *self)
{
    for (line *next; (next = list_pop(&self->gone, line, link));) {
        if (next->stream)
            next->stream->kind->free(next->stream);
        free(next);
    }
}

static void make_due(switchboard *self, line *which)
{
    if (list_is_empty(&which->due))
        list_append(&self->due, &which->due);
}

static void fail(line *which, plait_status status, const char *reason)
{
    fault why;

    fault_write(&why, status, "%s", reason);
    cord_break(which->owner, &why);
}

static void check(line *which)
{
    const path *stream = which->stream;

    if (stream->broken && !stream->closed)
        fail(which, PLAIT_ERROR_PEER, stream->error ? errno_text(stream->error) : "it has hung up");
}

/* Takes the socket. If that fails, it breaks the cord. */
static bool connect_line(switchboard *self, line *which, int fd)
{
    static const freight load = {take, sent, deliver, arrive, landed, BATCH_BYTES, LONG_BYTES};
    path common = {.owner = which, .pages = self->pages, .fd = fd, .epoll_fd = self->epoll_fd};
    fault why;

    if (tcp_open_for(&load, &common, self->staging, &which->stream, &why)) {
        descriptor_close(&fd);
        cord_break(which->owner, &why);
        return false;
    }
    if (self->see)
        self->see(self->seer, which->stream, true);
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){EPOLLIN, {which->stream}})) {
        fail(which, PLAIT_ERROR_SYSTEM, errno_text(errno));
        return false;
    }
    make_due(self, which);
    return true;
}

/* ---- Dialing ---- */

static void report_dial(line *which)
{
    static const char *const texts[DIAL_VERSION + 1] = {
        [DIAL_NO_ROUTE] = "no route",
        [DIAL_REFUSED] = "connection refused",
        [DIAL_SILENT] = "timed out",
        [DIAL_JUNK] = "something other than plait answers",
        [DIAL_WRONG_KEY] = "it does not accept the key",
        [DIAL_VERSION] = "it has another protocol version",
    };
    const attempt *last = which->call->attempts;
    bool differs = last->outcome == DIAL_WRONG_KEY || last->outcome == DIAL_VERSION;
    const char *text =
        last->outcome == DIAL_BROKEN ? errno_text(last->error) : texts[last->outcome];

    fail(which, differs ? PLAIT_ERROR_MISMATCH : PLAIT_ERROR_PEER,
         text ? text : "it has turned the connection away");
}

static bool has_failed(const dial *call, int64_t now_ns)
{
    return dial_has_given_up(call) ||
           (call->attempts->watch.fd < 0 && now_ns - call->began_ns >= retrying_ns &&
            call->attempts->outcome != DIAL_UNTRIED);
}

static void follow_dial(switchboard *self, line *which)
{
    int64_t now_ns = clock_now_ns();
    int fd = dial_take(which->call);

    if (fd < 0) {
        if (!has_failed(which->call, now_ns))
            dial_advance(which->call, now_ns);
        if (has_failed(which->call, now_ns))
            report_dial(which);
        return;
    }
    dial_free(which->call);
    which->call = NULL;
    list_remove(&which->link);
    if (connect_line(self, which, fd))
        cord_open(which->owner);
}

/* With no memory for a line, the cord stays silent until its station gives up. */
static void drive_dial(void *context, cord *by, const char *at, const secret *key, calling claims)
{
    switchboard *self = context;
    hello said = {POOL_PROTOCOL_VERSION, claims.purpose, claims.name, claims.lane};
    line *added = line_create();
    endpoint target;

    if (!added)
        return;
    by->socket = added;
    added->owner = by;
    added->key = *key;
    make_due(self, added);
    if (!endpoint_parse(at, &target)) {
        added->flaw = "that is not an address with a port";
        return;
    }
    added->call = dial_create(self->poller, &added->key, said, false, &target, 1, clock_now_ns());
    if (added->call)
        list_append(&self->dialing, &added->link);
    else
        added->flaw = "out of memory";
}

/* ---- Accepting ---- */

static calling calling_of(const hello *said)
{
    return (calling){said->purpose, said->from, said->to};
}

/* A name that the desk does not know fares just as a wrong key does. */
static const secret *find_key(void *context, const hello *said)
{
    switchboard *self = context;
    const secret *known = self->desk.key_for(self->desk.context, calling_of(said));

    self->key = known ? *known : self->decoy;
    return &self->key;
}

static void receive(void *context, visitor *come)
{
    switchboard *self = context;

    if (come->shake.hello.version != POOL_PROTOCOL_VERSION) {
        visitor_answer(come, VERDICT_VERSION);
        return;
    }

    line *added = line_create();
    cord *owner =
        added ? self->desk.admit(self->desk.context, calling_of(&come->shake.hello)) : NULL;

    if (!owner) {
        visitor_answer(come, added ? VERDICT_REFUSED : VERDICT_LATER);
        free(added);
        return;
    }
    owner->socket = added;
    added->owner = owner;
    if (visitor_answer(come, VERDICT_WELCOME))
        connect_line(self, added, come->fd);
    else
        fail(added, PLAIT_ERROR_PEER, "it has hung up");
}

plait_status switchboard_listen(switchboard *self, int fd, reception desk, fault *why)
{
    self->desk = desk;
    randombytes_buf(&self->decoy, sizeof self->decoy);
    return door_listen(&self->door, fd, why);
}

void switchboard_admit(switchboard *self, path_viewer see, void *context)
{
    self->see = see;
    self->seer = context;
}

void switchboard_lend(switchboard *self)
{
    self->pages = lender_create();
}

uint64_t switchboard_strangers(const switchboard *self)
{
    return self->door.strangers;
}

/* ---- The driver ---- */

static void drive_wake(void *context, cord *which)
{
    if (which->socket)
        make_due(context, which->socket);
}

static void drive_hang_up(void *context, cord *which)
{
    switchboard *self = context;
    line *ended = which->socket;

    if (!ended)
        return;
    if (ended->stream && self->see)
        self->see(self->seer, ended->stream, false);
    if (ended->stream) {
        watch_close(&(watch){.poller = self->epoll_fd, .fd = ended->stream->fd});
        ended->stream->closed = true;
    }
    dial_free(ended->call);
    ended->call = NULL;
    ended->owner = NULL;
    list_remove(&ended->due);
    list_remove(&ended->link);
    list_append(&self->gone, &ended->link);
}

static int64_t drive_now_ns(void *context)
{
    (void)context;
    return clock_now_ns();
}

static void drive_draw(void *context, void *out, size_t bytes)
{
    (void)context;
    randombytes_buf(out, bytes);
}

cord_driver switchboard_driver(switchboard *self)
{
    return (cord_driver){self, drive_dial, drive_wake, drive_hang_up, drive_now_ns, drive_draw};
}

/* ---- Steps ---- */

bool switchboard_flush(switchboard *self)
{
    bool any = !list_is_empty(&self->due);

    for (line *next; (next = list_pop(&self->due, line, due));) {
        if (next->stream) {
            next->stream->kind->flush(next->stream);
            check(next);
        } else if (next->call) {
            follow_dial(self, next);
        } else {
            fail(next, PLAIT_ERROR_SYSTEM, next->flaw);
        }
    }
    free_gone(self);
    return any;
}

/* Returns whether any has yet more. */
static bool read_more(const struct epoll_event *events, int count)
{
    bool has_more = false;

    for (int i = 0; i < count; i++) {
        path *ready = events[i].data.ptr;

        if (ready && !ready->closed && ready->in.has_more) {
            ready->kind->serve(ready, EPOLLIN);
            check(ready->owner);
            has_more |= ready->in.has_more;
        }
    }
    return has_more;
}

bool switchboard_serve(switchboard *self)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(self->epoll_fd, events, EVENTS_AT_ONCE, 0);

    for (int i = 0; i < count; i++) {
        path *ready = events[i].data.ptr;

        if (!ready) {
            poller_dispatch(self->poller, clock_now_ns());
            list_each (each, &self->dialing, line, link)
                make_due(self, each);
        } else if (!ready->closed) {
            ready->kind->serve(ready, events[i].events);
            check(ready->owner);
        }
    }
    for (int pass = 1; pass < PASSES_MAX && read_more(events, count); pass++)
        continue;
    return switchboard_flush(self) || count > 0;
}

int64_t switchboard_advance(switchboard *self, int64_t now_ns)
{
    int64_t next_ns = door_advance(&self->door, now_ns);

    list_each (each, &self->dialing, line, link) {
        int64_t start_ns = each->call->attempts->start_ns;

        if (start_ns <= now_ns)
            make_due(self, each);
        next_ns = MIN(next_ns, start_ns);
    }
    return next_ns;
}

/* ---- Life ---- */

static plait_status open_pollers(switchboard *self, fault *why)
{
    if (poller_create(&self->epoll_fd, why) || poller_create(&self->poller, why))
        return why->status;
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, self->poller, &(struct epoll_event){EPOLLIN, {0}}))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot watch an epoll set: %s",
                         errno_text(errno));
    return PLAIT_OK;
}

plait_status switchboard_create(logger log, switchboard **out, fault *why)
{
    if (sodium_init() < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "libsodium cannot start");

    switchboard *self = malloc(sizeof *self);

    if (!self)
        return fault_no_memory(why);
    *self = (switchboard){-1, -1, .staging = aligned_alloc(CACHE_LINE, STAGING_BYTES)};
    list_init(&self->dialing);
    list_init(&self->due);
    list_init(&self->gone);

    plait_status status = self->staging ? open_pollers(self, why) : fault_no_memory(why);

    door_open(&self->door, self->poller, (door_rules){.log = log, .context = self});
    door_sublet(&self->door, POOL_PROTOCOL_VERSION, (keyring){find_key, self}, receive);
    if (status)
        switchboard_free(self);
    else
        *out = self;
    return status;
}

void switchboard_free(switchboard *self)
{
    if (!self)
        return;
    door_close(&self->door);
    free_gone(self);
    descriptor_close(&self->poller);
    descriptor_close(&self->epoll_fd);
    free(self->staging);
    lender_free(self->pages);
    free(self);
}

int switchboard_fd(const switchboard *self)
{
    return self->epoll_fd;
}
