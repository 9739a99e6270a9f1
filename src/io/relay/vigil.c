#include "io/relay/vigil.h"

#include <stdlib.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/joined.h"
#include "io/join/legs.h"
#include "io/join/miss.h"
#include "io/join/sockets.h"

typedef struct ward {
    watch watch;
    list link;
    vigil *keeper;
    uint32_t rank;
    bool busy;
} ward;

static plait_status await_dial(const job *members, dial *call, int poller, int64_t deadline_ns,
                               fault *why)
{
    for (int64_t now_ns = clock_now_ns(); call->fd < 0; poller_dispatch(poller, now_ns)) {
        int64_t next_ns = dial_advance(call, now_ns);
        miss how;

        if (now_ns >= deadline_ns || dial_has_given_up(call)) {
            miss_explain(members, call, &how);
            *why = how.why;
            return why->status;
        }
        poller_wait(poller, MIN(next_ns, deadline_ns));
        now_ns = clock_now_ns();
    }
    return PLAIT_OK;
}

plait_status vigil_dial(const job *members, const role *own, int64_t wait_ns, int *fd, fault *why)
{
    hello claims = {PROTOCOL_VERSION, PURPOSE_VIGIL, (uint32_t)members->rank, (uint32_t)own->above};
    size_t count = (size_t)own->hop_count;
    int64_t now_ns = clock_now_ns();
    endpoint targets[WAYS_MAX];
    int poller = -1;

    if (poller_create(&poller, why))
        return why->status;
    for (size_t i = 0; i < count; i++)
        targets[i] = nic_endpoint(members, own->hops[i].to, own->above);

    dial *call = dial_create(poller, &members->key, claims, false, targets, count, now_ns);

    for (size_t i = 0; call && i < count; i++)
        if (own->hops[i].from != FABRIC_NONE)
            dial_bind(call, i, job_nic_address(members, own->hops[i].from));

    plait_status status =
        call ? await_dial(members, call, poller, now_ns + wait_ns, why) : fault_no_memory(why);

    if (!status)
        *fd = dial_take(call);
    dial_free(call);
    close(poller);
    return status;
}

/* Closing alone would not be seen while a forked child has a copy. */
static void hang_up(watch *line)
{
    shutdown(line->fd, SHUT_RDWR);
    watch_close(line);
}

static void relieve(ward *it)
{
    it->keeper->busy_count -= it->busy;
    it->busy = false;
}

static void dismiss(ward *it)
{
    relieve(it);
    hang_up(&it->watch);
    list_remove(&it->link);
    it->keeper->count--;
    free(it);
}

static void ward_ready(watch *woken, int64_t now_ns)
{
    ward *it = OWNER_OF(woken, ward, watch);
    char report = 0;
    ssize_t got = recv(woken->fd, &report, 1, 0);

    (void)now_ns;
    if (got > 0 && it->busy)
        relieve(it);
    else if (got >= 0 || !errno_is_passing())
        dismiss(it);
}

static void above_ready(watch *woken, int64_t now_ns)
{
    (void)now_ns;
    hang_up(woken);
}

void vigil_admit(vigil *self, visitor *asking)
{
    ward *added = self->count < self->count_max ? malloc(sizeof *added) : NULL;

    if (!visitor_answer(asking, added ? VERDICT_WELCOME : VERDICT_LATER) || !added) {
        free(added);
        return;
    }
    *added = (ward){.watch = {self->above.poller, -1, ward_ready},
                    .keeper = self,
                    .rank = asking->shake.hello.from,
                    .busy = true};
    list_append(&self->below, &added->link);
    self->count++;
    self->busy_count++;
    socket_limit_silence(asking->fd, self->silence_ns);
    if (watch_start(&added->watch, asking->fd))
        dismiss(added);
}

void vigil_drop(vigil *self, const bool *ranks)
{
    list_each (each, &self->below, ward, link) {
        if (each->rank < self->count_max && ranks[each->rank])
            dismiss(each);
    }
}

void vigil_begin(vigil *self, int above_fd, int64_t silence_ns)
{
    self->silence_ns = silence_ns;
    list_each (each, &self->below, ward, link)
        socket_limit_silence(each->watch.fd, silence_ns);
    if (above_fd >= 0) {
        socket_limit_silence(above_fd, silence_ns);
        watch_start(&self->above, above_fd);
    }
}

bool vigil_advance(vigil *self)
{
    if (self->busy_count)
        return false;
    if (self->above.fd >= 0 && !self->has_reported)
        send(self->above.fd, "", 1, MSG_NOSIGNAL);
    self->has_reported = true;
    return self->above.fd < 0;
}

void vigil_open(vigil *self, int poller, size_t rank_count)
{
    *self = (vigil){
        .above = {poller, -1, above_ready}, .count_max = rank_count, .silence_ns = FOREVER_NS};
    list_init(&self->below);
}

void vigil_close(vigil *self)
{
    hang_up(&self->above);
    list_each (each, &self->below, ward, link)
        dismiss(each);
}
