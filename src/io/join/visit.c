/* The rendezvous by address, on every rank but 0: find rank 0, hand in the entry, and wait. */
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/rendezvous.h"
#include "io/join/sockets.h"

enum {
    MASTER_ADDRESSES_MAX = 8
};

static const int64_t resolve_pause_ns = 500 * MILLISECOND_NS;

typedef struct targets {
    endpoint at[2 * MASTER_ADDRESSES_MAX];
    size_t count;
} targets;

static void add_targets(const struct addrinfo *found, uint16_t port, targets *out)
{
    address host;

    for (int i = 0; found && i < MASTER_ADDRESSES_MAX; found = found->ai_next, i++) {
        if (!address_from_socket(found->ai_addr, &host))
            continue;

        endpoint *added = &out->at[out->count++];

        *added = endpoint_at(&host, port);
        if (host.family == 6)
            added->v6.sin6_scope_id =
                ((const struct sockaddr_in6 *)(const void *)found->ai_addr)->sin6_scope_id;
    }
}

plait_status dial_master(const launch *place, int poller, const secret *key, hello claims,
                         dial **out, fault *why)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    targets master = {0};
    int error = getaddrinfo(place->master, NULL, &hints, &found);

    if (error)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s", gai_strerror(error));
    add_targets(found, place->port, &master);
    if (place->firewall_port)
        add_targets(found, place->firewall_port, &master);
    freeaddrinfo(found);
    *out = dial_create(poller, key, claims, true, master.at, master.count, clock_now_ns());
    return *out ? PLAIT_OK : fault_no_memory(why);
}

bool dial_is_direct(const launch *place, const dial *call, size_t index)
{
    return !place->firewall_port || index < call->count / 2;
}

plait_status visit_dial(const meeting *self, int poller, const secret *key, dial **out, fault *why)
{
    hello claims = {PROTOCOL_VERSION, PURPOSE_RENDEZVOUS, (uint32_t)self->own.rank, 0};
    plait_status status = dial_master(&self->place, poller, key, claims, out, why);

    if (status == PLAIT_ERROR_ARGUMENT)
        fault_write(why, status,
                    "MASTER_ADDR: %s cannot resolve \"%s\" (%s); set it to a name or an "
                    "address of rank 0's host",
                    card_text(&self->own), self->place.master, why->text);
    return status;
}

bool visit_found_porch(const dial *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->attempts[i].outcome == DIAL_UNWELCOME)
            return true;
    return false;
}

plait_status fault_job_is_running(const meeting *self, fault *why)
{
    return fault_set(why, PLAIT_ERROR_MISMATCH,
                     "%s came to start a job, but one is running at %s, port %u; set PLAIT_JOIN=%s "
                     "to join it, or choose another MASTER_PORT",
                     card_text(&self->own), self->place.master, self->place.port,
                     self->place.master);
}

/* A cluster manager may publish the name only once rank 0's container runs, so it asks again. */
static plait_status dial_once_resolved(const meeting *self, int poller, const secret *key,
                                       dial **out, fault *why)
{
    int64_t deadline_ns = MIN(self->deadline_ns, self->began_ns + self->options->peer_timeout_ns);

    for (;;) {
        plait_status status = visit_dial(self, poller, key, out, why);

        if (status != PLAIT_ERROR_ARGUMENT || clock_now_ns() + resolve_pause_ns > deadline_ns)
            return status;
        poll(NULL, 0, clock_wait_ms(0, resolve_pause_ns));
    }
}

/* Answers that waiting will not change. Another job may well be using the port in PLAIT_PORTS for
 * its own start, so a wrong key there is not one of them. */
static plait_status check_answers(const meeting *self, const dial *call, fault *why)
{
    for (size_t i = 0; i < call->count; i++) {
        const attempt *it = &call->attempts[i];
        bool is_direct = dial_is_direct(&self->place, call, i);

        if (it->outcome == DIAL_VERSION) {
            fault_write(why, PLAIT_ERROR_MISMATCH, "rank 0 (%s)", self->place.master);
            return fault_versions_differ(&self->own, why->text, it->shake.acceptor_version, why);
        }
        if (it->outcome == DIAL_WRONG_KEY && is_direct)
            return fault_set(why, PLAIT_ERROR_MISMATCH,
                             "%s and rank 0 at %s have different keys; give all ranks the same "
                             "PLAIT_KEY, and each job its own MASTER_PORT",
                             card_text(&self->own), endpoint_text(&it->target));
        if (it->outcome == DIAL_JUNK && is_direct)
            return fault_set(why, PLAIT_ERROR_PEER,
                             "something other than plait answers at %s, where rank 0 should listen "
                             "(MASTER_PORT + 1); choose another MASTER_PORT",
                             endpoint_text(&it->target));
    }
    return PLAIT_OK;
}

static plait_status explain_absence(const meeting *self, const dial *call, fault *why)
{
    fault_write(why, PLAIT_ERROR_TIMEOUT, "%s did not reach rank 0 (%s) within %s at ",
                card_text(&self->own), self->place.master,
                duration_text(self->deadline_ns - self->began_ns));

    dial_outcome outcome = dial_describe(call, why);

    if (outcome == DIAL_WRONG_KEY)
        fault_append(why, "; give all ranks the same PLAIT_KEY and MASTER_PORT");
    else if (outcome == DIAL_SILENT || outcome == DIAL_BROKEN)
        fault_append(why, "; open that port in its firewall, or set PLAIT_PORTS to an open range");
    else
        fault_append(why, "; check that rank 0 runs, and MASTER_ADDR and MASTER_PORT");
    return PLAIT_ERROR_TIMEOUT;
}

/* A porch may belong to this program's previous job, which rank 0 is about to leave. */
static plait_status await_welcome(const meeting *self, int poller, dial *call, fault *why)
{
    int64_t porch_ends_ns = MIN(self->deadline_ns, self->began_ns + self->options->peer_timeout_ns);

    for (;;) {
        int64_t now_ns = clock_now_ns();

        poller_dispatch(poller, now_ns);
        if (call->fd >= 0)
            return PLAIT_OK;
        if (check_answers(self, call, why))
            return why->status;
        if (now_ns >= porch_ends_ns && visit_found_porch(call))
            return fault_job_is_running(self, why);
        if (now_ns >= self->deadline_ns)
            return explain_absence(self, call, why);

        int64_t next_ns = dial_advance(call, now_ns);

        poller_wait(poller, MIN(next_ns, self->deadline_ns));
    }
}

static plait_status reach_master(const meeting *self, int *fd, fault *why)
{
    dial *call = NULL;
    secret key;
    int poller = -1;

    if (poller_create(&poller, why))
        return why->status;
    meeting_secret(self->options, self->place.port, &key);

    plait_status status = dial_once_resolved(self, poller, &key, &call, why);

    if (!status)
        status = await_welcome(self, poller, call, why);
    if (!status)
        *fd = dial_take(call);
    dial_free(call);
    close(poller);
    return status;
}

static plait_status explain_loss(const meeting *self, int error, fault *why)
{
    if (error == -ETIMEDOUT)
        return fault_set(why, PLAIT_ERROR_TIMEOUT,
                         "rank 0 (%s) let %s in, but then said nothing within %s; it is stopped or "
                         "cut off",
                         self->place.master, card_text(&self->own),
                         duration_text(self->deadline_ns - self->began_ns));
    return fault_set(why, PLAIT_ERROR_PEER, "rank 0 (%s) died or left before the job started (%s)",
                     self->place.master, errno_text(-error));
}

static int send_entry(const meeting *self, int fd, int64_t deadline_ns)
{
    uint8_t bytes[4 + ENTRY_BYTES_MAX];
    writer to = {.bytes = bytes + 4, .capacity = ENTRY_BYTES_MAX};

    entry_write(self, &to);
    store_u32(bytes, (uint32_t)to.size);
    return socket_send_all(fd, bytes, 4 + to.size, deadline_ns);
}

plait_status visit_enter(const meeting *self, int fd, roster *out, fault *why)
{
    int64_t deadline_ns = self->deadline_ns + VERDICT_GRACE_NS;
    uint8_t head[VERDICT_HEAD_BYTES];
    plait_status status = PLAIT_OK;
    size_t size = 0;
    int error = send_entry(self, fd, deadline_ns);

    if (!error)
        error = socket_receive_all(fd, head, sizeof head, deadline_ns);
    if (error)
        return explain_loss(self, error, why);
    if (verdict_read_head(head, &status, &size, why))
        return why->status;

    uint8_t *body = malloc(size);

    if (!body)
        return fault_no_memory(why);
    error = socket_receive_all(fd, body, size, deadline_ns);
    status = error ? explain_loss(self, error, why)
                   : verdict_read_body(&self->own, status, body, size, out, why);
    free(body);
    return status;
}

plait_status visit_master(const meeting *self, roster *out, fault *why)
{
    plait_status status = reach_master(self, &self->lines[0], why);

    return status ? status : visit_enter(self, self->lines[0], out, why);
}
