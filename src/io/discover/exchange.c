/* A message is a head, with its kind and the size of its body, and then that body. The kind of an
 * outcome is its status. */
#include "io/discover/exchange.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "fabric/document.h"
#include "io/join/shelf.h"
#include "io/join/sockets.h"

enum {
    HEAD_BYTES = 8,
    KIND_TURN = 256,
};

static const int64_t longest_pause_ns = 50 * MILLISECOND_NS;

typedef struct line {
    watch watch;
    exchange *owner;
    uint8_t head[HEAD_BYTES];
    uint8_t *body;
    size_t done; /* of the head and the body */
    unsigned sent, taken;
} line;

struct exchange {
    shelf store; /* without a config if there are connections */
    const roster *all;
    int rank, line_count;
    fault loss;     /* the first */
    uint8_t *given; /* behind the latest message */
    line lines[];   /* by rank; only rank 0 has more than one */
};

static bool is_sound(const exchange *self, const uint8_t *head)
{
    uint32_t kind = load_u32(head), size = load_u32(head + 4);

    return kind == KIND_TURN ? size <= MESSAGE_BYTES_MAX
                             : self->rank && kind < STATUS_COUNT && size <= DOCUMENT_BYTES_MAX;
}

static plait_status blame(const exchange *self, int rank, const char *deed, fault *why)
{
    return fault_set(why, PLAIT_ERROR_PEER, "%s %s before the job started",
                     card_text(&self->all->members[rank].card), deed);
}

/* ---- Connections ---- */

static size_t line_size(const line *it)
{
    return HEAD_BYTES + (it->done < HEAD_BYTES ? 0 : (size_t)load_u32(it->head + 4));
}

static void lose(line *it, const char *deed)
{
    exchange *self = it->owner;

    watch_close(&it->watch);
    if (!self->loss.status)
        blame(self, (int)(it - self->lines), deed, &self->loss);
}

/* Only an outcome follows a message that has not been answered, and it takes its place. */
static void line_ready(watch *woken, int64_t now_ns)
{
    line *it = OWNER_OF(woken, line, watch);
    size_t done = it->done == line_size(it) ? 0 : it->done;
    ssize_t got = done < HEAD_BYTES
                      ? recv(woken->fd, it->head + done, HEAD_BYTES - done, 0)
                      : recv(woken->fd, it->body + done - HEAD_BYTES, line_size(it) - done, 0);

    (void)now_ns;
    if (got <= 0) {
        if (!got || !errno_is_passing())
            lose(it, "died or left");
        return;
    }
    it->done = done + (size_t)got;
    if (it->done != HEAD_BYTES)
        return;

    bool sound = is_sound(it->owner, it->head);

    free(it->body);
    it->body = sound ? malloc(line_size(it)) : NULL;
    if (!it->body) {
        it->done = 0;
        lose(it, sound ? "sent more than there is memory for" : "sent a malformed message");
    }
}

/* ---- A store ---- */

/* Leaves the message in the line, if it is there. The first question is only for its size. */
static plait_status get(exchange *self, const char *key, line *it, fault *why)
{
    shelved head = {.bytes = it->head, .capacity = HEAD_BYTES};
    plait_status status = shelf_look(&self->store, key, 0, &head, why);
    size_t size = head.size;

    if (status || !head.found)
        return status;
    if (size < HEAD_BYTES || size > HEAD_BYTES + DOCUMENT_BYTES_MAX)
        return shelf_malformed(key, why);
    free(it->body);
    it->body = malloc(size);
    if (!it->body)
        return fault_no_memory(why);

    shelved whole = {.bytes = it->body, .capacity = size};

    if ((status = shelf_look(&self->store, key, 0, &whole, why)))
        return status;
    if (!whole.found || whole.size != size || !is_sound(self, it->body) ||
        load_u32(it->body + 4) != size - HEAD_BYTES)
        return shelf_malformed(key, why);
    memcpy(it->head, it->body, HEAD_BYTES);
    memmove(it->body, it->body + HEAD_BYTES, size - HEAD_BYTES);
    it->done = size;
    return PLAIT_OK;
}

static plait_status fetch(exchange *self, int rank, fault *why)
{
    line *it = &self->lines[rank];
    char key[48];

    snprintf(key, sizeof key, "%s/%d/%u", rank ? "report" : "order", rank + self->rank, it->taken);

    plait_status status = get(self, key, it, why);

    return status || it->done || rank ? status : get(self, "outcome", it, why);
}

/* ---- Either ---- */

plait_status exchange_create(const meeting *meet, const roster *all, int poller, exchange **out,
                             fault *why)
{
    int count = meet->own.rank ? 1 : all->size;
    exchange *self = calloc(1, sizeof *self + (size_t)count * sizeof *self->lines);

    if (!self)
        return fault_no_memory(why);
    if (meet->config->store_set)
        self->store = (shelf){meet->config, &meet->own, all->members[0].card.process};
    self->all = all;
    self->rank = meet->own.rank;
    self->line_count = count;
    for (int rank = 0; rank < count; rank++) {
        line *it = &self->lines[rank];

        *it = (line){.watch = {poller, -1, line_ready}, .owner = self};
        if (meet->lines[rank] >= 0 && watch_start(&it->watch, meet->lines[rank]))
            lose(it, "could not be watched");
        meet->lines[rank] = -1;
    }
    *out = self;
    return PLAIT_OK;
}

void exchange_free(exchange *self)
{
    if (!self)
        return;
    for (line *it = self->lines; it < self->lines + self->line_count; it++) {
        watch_close(&it->watch);
        free(it->body);
    }
    free(self->given);
    free(self);
}

static uint8_t *wrap(uint32_t kind, const void *body, size_t size)
{
    uint8_t *bytes = malloc(HEAD_BYTES + size);

    if (bytes) {
        store_u32(bytes, kind);
        store_u32(bytes + 4, (uint32_t)size);
        memcpy(bytes + HEAD_BYTES, body, size);
    }
    return bytes;
}

/* A connection that fails here may still hold the cause, so it is left to its reader. */
plait_status exchange_send(exchange *self, int rank, const void *bytes, size_t size,
                           int64_t deadline_ns, fault *why)
{
    line *it = &self->lines[rank];
    uint8_t *whole = wrap(KIND_TURN, bytes, size);
    plait_status status = whole ? PLAIT_OK : fault_no_memory(why);
    char key[48];

    snprintf(key, sizeof key, "%s/%d/%u", rank ? "order" : "report", rank + self->rank, it->sent++);
    if (whole && self->store.config)
        status = shelf_put(&self->store, key, whole, HEAD_BYTES + size, why);
    else if (whole)
        socket_send_all(it->watch.fd, whole, HEAD_BYTES + size, deadline_ns);
    free(whole);
    return status;
}

plait_status exchange_take(exchange *self, int rank, message *out, fault *why)
{
    line *it = &self->lines[rank];
    plait_status status = self->store.config ? fetch(self, rank, why) : PLAIT_OK;
    size_t size = line_size(it) - HEAD_BYTES;
    uint32_t kind = load_u32(it->head);

    *out = (message){0};
    if (status)
        return status;
    if (it->done != line_size(it) || (self->loss.status && kind == KIND_TURN)) {
        if (self->loss.status)
            *why = self->loss;
        return self->loss.status;
    }
    free(self->given);
    self->given = it->body;
    it->body = NULL;
    it->done = 0;
    it->taken++;
    if (kind != KIND_TURN && kind != PLAIT_OK) {
        fault_import(why, (plait_status)kind, self->given, size);
        return (plait_status)kind;
    }
    *out = (message){self->given, size, kind != KIND_TURN};
    return PLAIT_OK;
}

/* The pause grows with the wait, so that thousands of ranks do not swamp the store. */
int64_t exchange_next_ns(const exchange *self, int64_t waiting_since_ns, int64_t now_ns)
{
    int64_t pause_ns = MAX((now_ns - waiting_since_ns) / 16, MILLISECOND_NS);

    return self->store.config ? now_ns + MIN(pause_ns, longest_pause_ns) : FOREVER_NS;
}

/* Everyone first gets what the kernel takes at once, so that a stopped rank holds up few. */
plait_status exchange_announce(exchange *self, plait_status status, const void *body, size_t size,
                               int64_t deadline_ns, fault *why)
{
    uint8_t *whole = wrap(status, body, size);
    line *end = self->lines + (self->store.config ? 0 : self->line_count);

    if (!whole)
        return fault_no_memory(why);
    size += HEAD_BYTES;
    for (line *it = self->lines + 1; it < end; it++) {
        ssize_t sent = send(it->watch.fd, whole, size, MSG_NOSIGNAL);

        it->done = (size_t)MAX(sent, 0);
    }
    for (line *it = self->lines + 1; it < end; it++)
        socket_send_all(it->watch.fd, whole + it->done, size - it->done, deadline_ns);
    status = self->store.config ? shelf_put(&self->store, "outcome", whole, size, why) : PLAIT_OK;
    free(whole);
    return status;
}
