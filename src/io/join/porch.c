#include "io/join/porch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/door.h"
#include "io/join/listeners.h"
#include "io/join/newcomers.h"
#include "io/join/sockets.h"
#include "io/thread.h"

/* A try takes several system calls, and plait_grow may be called for every step. */
static const int64_t claim_again_ns = SECOND_NS;

struct porch {
    launch place;
    secret key;
    logger log;
    int64_t next_claim_ns;
    uint64_t claim_group;
    pthread_t thread;
    bool running, has_warned;

    pthread_mutex_t lock; /* guards the rest while the thread runs */
    watch bell;
    bool stopping;
    door door;
    newcomers waiting;
};

static void bell_rang(watch *woken, int64_t now_ns)
{
    (void)now_ns;
    OWNER_OF(woken, porch, bell)->stopping = true;
}

static void *run(void *argument)
{
    porch *self = argument;

    while (!self->stopping) {
        pthread_mutex_lock(&self->lock);

        int64_t now_ns = clock_now_ns();

        poller_dispatch(self->bell.poller, now_ns);

        int64_t door_ns = door_advance(&self->door, now_ns);
        int64_t beat_ns = newcomers_advance(&self->waiting, now_ns);

        pthread_mutex_unlock(&self->lock);
        poller_wait(self->bell.poller, MIN(door_ns, beat_ns));
    }
    return NULL;
}

static void close_descriptors(porch *self)
{
    door_close(&self->door);
    newcomers_close(&self->waiting);
    watch_close(&self->bell);
    descriptor_close(&self->bell.poller);
}

/* Takes the socket, also on failure. */
static plait_status start(porch *self, int listener, fault *why)
{
    if (poller_create(&self->bell.poller, why)) {
        close(listener);
        return why->status;
    }
    self->waiting.poller = self->bell.poller;
    door_open(&self->door, self->bell.poller,
              (door_rules){&self->key, PURPOSE_JOIN, 0, self->log, &self->waiting, newcomers_judge,
                           newcomers_admit});
    if (door_listen(&self->door, listener, why))
        return why->status;

    /* Another job may hold the second way in. */
    int second = self->place.firewall_port && !listens_on_loopback(&self->place)
                     ? socket_listen_everywhere(self->place.firewall_port)
                     : -1;

    if (second >= 0 && door_listen(&self->door, second, why))
        return why->status;

    int bell_fd = eventfd(0, EFD_CLOEXEC);
    int error = bell_fd < 0 ? errno : -watch_start(&self->bell, bell_fd);

    if (error || (error = thread_start("plait-porch", run, self, &self->thread)))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "no thread can start: %s", errno_text(error));
    return PLAIT_OK;
}

void porch_claim(porch *self, uint64_t group)
{
    int64_t now_ns = clock_now_ns();
    fault why;

    if (self->running || (now_ns < self->next_claim_ns && group == self->claim_group))
        return;
    self->claim_group = group;
    self->next_claim_ns = now_ns + claim_again_ns;

    int listener = listen_as_master(&self->place);

    if (listener == -EADDRINUSE)
        return;
    if (listener < 0)
        fault_write(&why, PLAIT_ERROR_SYSTEM, "%s", errno_text(-listener));
    self->running = listener >= 0 && !start(self, listener, &why);
    if (self->running) {
        log_write(&self->log, LOG_INFO, "takes new ranks on port %u", self->place.port);
        return;
    }
    close_descriptors(self);
    if (!self->has_warned)
        log_write(&self->log, LOG_WARN, "cannot take new ranks on port %u: %s", self->place.port,
                  why.text);
    self->has_warned = true;
}

int porch_count(const porch *self)
{
    return atomic_load(&self->waiting.ready_count);
}

int porch_list(porch *self, uint8_t *slots, int most)
{
    pthread_mutex_lock(&self->lock);

    int count = newcomers_list(&self->waiting, slots, most);

    pthread_mutex_unlock(&self->lock);
    return count;
}

void porch_answer(porch *self, uint64_t process, plait_status status, const void *body, size_t size)
{
    pthread_mutex_lock(&self->lock);
    newcomers_answer(&self->waiting, process, status, body, size);
    pthread_mutex_unlock(&self->lock);
}

plait_status porch_create(const job *members, const meeting *meet, porch **out, fault *why)
{
    porch *self = malloc(sizeof *self);

    if (!self)
        return fault_no_memory(why);
    *self = (porch){.place = meet->place,
                    .log = meet->log,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .bell = {-1, -1, bell_rang}};
    meeting_secret(meet->options, meet->place.port, &self->key);
    door_open(&self->door, -1, (door_rules){0});
    newcomers_open(&self->waiting, members, meet);
    *out = self;
    return PLAIT_OK;
}

void porch_free(porch *self, bool bids_farewell)
{
    if (!self)
        return;
    if (self->running) {
        eventfd_write(self->bell.fd, 1);
        pthread_join(self->thread, NULL);
    }
    if (bids_farewell)
        newcomers_bid_farewell(&self->waiting);
    close_descriptors(self);
    pthread_mutex_destroy(&self->lock);
    explicit_bzero(&self->key, sizeof self->key);
    free(self);
}
