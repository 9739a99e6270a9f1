#include "io/discover/crew.h"

#include <stdlib.h>

#include "io/clock.h"
#include "io/discover/probes.h"
#include "io/join/sockets.h"

_Static_assert(16 * ERRANDS_MAX <= MESSAGE_BYTES_MAX, "an order and its report fit a message");

plait_status crew_open(crew *self, const meeting *meet, const roster *all, const secret *key,
                       int listener, int64_t work_ns, fault *why)
{
    const member *own = &all->members[meet->own.rank];
    bool leads = all->leaders[own->site] == meet->own.rank;

    *self = (crew){meet, all, key, .began_ns = clock_now_ns(), .poller = -1};
    self->patience_ns = MIN(meet->options->peer_timeout_ns, meet->options->timeout_ns);
    self->deadline_ns = self->began_ns + work_ns + self->patience_ns;
    if (poller_create(&self->poller, why) ||
        responder_open(&self->responder, self->poller, leads ? listener : -1, &own->card, key,
                       meet->log, why) ||
        exchange_create(meet, all, self->poller, &self->post, why))
        return why->status;
    self->buffer = malloc(MESSAGE_BYTES_MAX);
    self->errands = calloc(ERRANDS_MAX, sizeof *self->errands);
    return self->buffer && self->errands ? PLAIT_OK : fault_no_memory(why);
}

void crew_close(crew *self)
{
    if (self->poller >= 0)
        responder_close(&self->responder);
    exchange_free(self->post);
    descriptor_close(&self->poller);
    free(self->buffer);
    free(self->errands);
}

static void serve(crew *self, int64_t until_ns)
{
    int64_t wanted_ns = responder_advance(&self->responder, clock_now_ns());

    poller_wait(self->poller, MIN(wanted_ns, until_ns));
    poller_dispatch(self->poller, clock_now_ns());
}

static plait_status await(crew *self, int rank, int64_t deadline_ns, message *out, fault *why)
{
    int64_t began_ns = clock_now_ns();

    for (int64_t ask_ns = 0;;) {
        int64_t now_ns = clock_now_ns();

        if (now_ns >= MIN(ask_ns, deadline_ns) || ask_ns == FOREVER_NS) {
            plait_status status = exchange_take(self->post, rank, out, why);

            if (status || out->bytes)
                return status;
            ask_ns = exchange_next_ns(self->post, began_ns, now_ns);
        }
        if (now_ns >= deadline_ns)
            return fault_set(why, PLAIT_ERROR_TIMEOUT,
                             "%s fell silent before the job started; it has died, or is stopped or "
                             "cut off",
                             card_text(&self->all->members[rank].card));
        serve(self, MIN(ask_ns, deadline_ns));
    }
}

static plait_status carry_out(crew *self, order *given, fault *why)
{
    probes *running = NULL;

    if (given->kind == ORDER_CLOSE)
        responder_close(&self->responder);
    if (!given->count)
        return PLAIT_OK;
    if (probes_start(given, self->all, self->key, self->poller, &running, why))
        return why->status;
    for (int64_t next_ns; (next_ns = probes_advance(running, clock_now_ns())) != FOREVER_NS;)
        serve(self, next_ns);
    probes_free(running);
    return PLAIT_OK;
}

static plait_status malformed(const crew *self, int rank, fault *why)
{
    return fault_set(why, PLAIT_ERROR_PEER, "%s sent a malformed message before the job started",
                     card_text(&self->all->members[rank].card));
}

plait_status crew_follow(crew *self, const void *report, size_t size, message *outcome, fault *why)
{
    int64_t deadline_ns = self->deadline_ns + VERDICT_GRACE_NS;
    int site = self->all->members[self->meet->own.rank].site;

    for (;;) {
        writer to = {.bytes = self->buffer, .capacity = MESSAGE_BYTES_MAX};
        order given = {.errands = self->errands};

        if (exchange_send(self->post, 0, report, size, deadline_ns, why) ||
            await(self, 0, deadline_ns, outcome, why))
            return why->status;
        if (outcome->is_outcome)
            return PLAIT_OK;
        if (!order_read(&(reader){outcome->bytes, outcome->size, false}, self->all, site, &given))
            return malformed(self, 0, why);
        if (carry_out(self, &given, why))
            return why->status;
        report_write(&given, &to);
        report = to.bytes;
        size = to.size;
    }
}

/* A tight PLAIT_PEER_TIMEOUT must not cut a probe short. */
static int64_t report_deadline_ns(const crew *self, int64_t since_ns, int64_t order_patience_ns)
{
    return MIN(self->deadline_ns,
               since_ns + order_patience_ns + PROBE_GRACE_NS + self->patience_ns);
}

plait_status crew_hear(crew *self, int rank, message *out, fault *why)
{
    return await(self, rank, report_deadline_ns(self, self->began_ns, 0), out, why);
}

static plait_status give(crew *self, int rank, const order *part, int64_t deadline_ns, fault *why)
{
    writer to = {.bytes = self->buffer, .capacity = MESSAGE_BYTES_MAX};

    order_write(part, &to);
    return exchange_send(self->post, rank, to.bytes, to.size, deadline_ns, why);
}

static plait_status hear(crew *self, int rank, order *part, int64_t deadline_ns, fault *why)
{
    message report;

    if (await(self, rank, deadline_ns, &report, why))
        return why->status;
    return report_read(&(reader){report.bytes, report.size, false}, part)
               ? PLAIT_OK
               : malformed(self, rank, why);
}

/* The parts are by rank. Only an order to close goes out without errands. */
static plait_status run_parts(crew *self, order *parts, fault *why)
{
    int64_t deadline_ns = report_deadline_ns(self, clock_now_ns(), parts->patience_ns);
    bool closing = parts->kind == ORDER_CLOSE;
    plait_status status = PLAIT_OK;

    for (int rank = 1; !status && rank < self->all->size; rank++)
        if (closing || parts[rank].count)
            status = give(self, rank, &parts[rank], deadline_ns, why);
    if (!status)
        status = carry_out(self, parts, why);
    for (int rank = 1; !status && rank < self->all->size; rank++)
        if (closing || parts[rank].count)
            status = hear(self, rank, &parts[rank], deadline_ns, why);
    return status;
}

plait_status crew_run(crew *self, order *whole, fault *why)
{
    const int *leaders = self->all->leaders;
    order *parts = calloc((size_t)self->all->size, sizeof *parts);
    errand *sorted = calloc((size_t)whole->count + 1, sizeof *sorted), *next = sorted;
    plait_status status = parts && sorted ? PLAIT_OK : fault_no_memory(why);

    for (int i = 0; !status && i < whole->count; i++)
        parts[leaders[whole->errands[i].from_site]].count++;
    for (order *it = parts; !status && it < parts + self->all->size; it++) {
        int count = it->count;

        *it = (order){whole->kind, whole->patience_ns, next, 0};
        next += count;
    }
    for (int i = 0; !status && i < whole->count; i++) {
        order *it = &parts[leaders[whole->errands[i].from_site]];

        it->errands[it->count++] = whole->errands[i];
    }
    if (!status)
        status = run_parts(self, parts, why);
    for (int i = 0; !status && i < whole->count; i++)
        whole->errands[i] = *parts[leaders[whole->errands[i].from_site]].errands++;
    free(sorted);
    free(parts);
    return status;
}

/* No rank may dial for data while another still takes callers for probes. */
plait_status crew_dismiss(crew *self, plait_status status, const char *outcome, fault *why)
{
    fault ignored;

    if (!status)
        status = crew_run(self, &(order){.kind = ORDER_CLOSE}, why);
    if (!status)
        return exchange_announce(self->post, status, outcome, strlen(outcome), self->deadline_ns,
                                 why);
    exchange_announce(self->post, status, why->text, strlen(why->text),
                      clock_now_ns() + VERDICT_GRACE_NS, &ignored);
    return status;
}
