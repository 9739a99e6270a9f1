/* The rendezvous through the caller's key-value store.
 *
 *   start       the protocol version, and the name of the shelf that holds the other keys
 *   card/RANK   the entry, and its MAC under the job's key
 *   verdict     the verdict's head, and the text if it is an error
 *   roster      set before the verdict; its random salt is the key of a job that has no other
 *
 * Every version of plait opens the first three with its version, so that it can name another. */
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/clock.h"
#include "io/join/rendezvous.h"
#include "io/join/shelf.h"

enum {
    START_BYTES = 4 + 8,
    RECORD_BYTES_MAX = 4 + ENTRY_BYTES_MAX + MAC_BYTES,
    /* Up to this size, a rank whose time runs out looks for itself who is missing. */
    SEARCH_RANKS_MAX = 256,
    WAIT_MS_MAX = 1000,
};

static const int64_t longest_pause_ns = 100 * MILLISECOND_NS;

static shelf shelf_of(const meeting *self, uint64_t start)
{
    return (shelf){self->config, &self->own, start};
}

/* A store need not wait, so there is a growing pause between questions. */
typedef struct patience {
    int64_t deadline_ns, asked_ns, pause_ns;
} patience;

/* Whether to ask, which it is at least once and again at the deadline. */
static bool persist(patience *self)
{
    if (self->pause_ns && self->asked_ns >= self->deadline_ns)
        return false;
    if (self->pause_ns)
        poll(
            NULL, 0,
            clock_wait_ms(clock_now_ns(), MIN(self->asked_ns + self->pause_ns, self->deadline_ns)));
    self->pause_ns = self->pause_ns ? MIN(2 * self->pause_ns, longest_pause_ns) : MILLISECOND_NS;
    self->asked_ns = clock_now_ns();
    return true;
}

static int wait_ms(const patience *self)
{
    return MIN(clock_wait_ms(self->asked_ns, self->deadline_ns), WAIT_MS_MAX);
}

static plait_status not_found(const meeting *self, const char *what, fault *why)
{
    return fault_set(why, PLAIT_ERROR_TIMEOUT,
                     "%s found no %s from rank 0 in the store within %s; check that all "
                     "ranks run and share one store",
                     card_text(&self->own), what,
                     duration_text(self->deadline_ns - self->began_ns));
}

static plait_status get(const meeting *self, const shelf *from, const char *key,
                        int64_t deadline_ns, shelved *out, fault *why)
{
    for (patience turn = {.deadline_ns = deadline_ns}; persist(&turn);) {
        plait_status status = shelf_look(from, key, wait_ms(&turn), out, why);

        if (status || out->found)
            return status;
    }
    return not_found(self, key, why);
}

static plait_status put_start(const meeting *self, fault *why)
{
    shelf top = shelf_of(self, 0);
    uint8_t bytes[START_BYTES];

    store_u32(bytes, PROTOCOL_VERSION);
    store_u64(bytes + 4, self->own.process);
    return shelf_put(&top, "start", bytes, sizeof bytes, why);
}

/* The shelf of the latest start, or the top level if there has been none. */
static plait_status look_for_start(const meeting *self, int wait_ms, shelf *out, fault *why)
{
    shelf top = shelf_of(self, 0);
    uint8_t bytes[START_BYTES] = {0};
    shelved start = {.bytes = bytes, .capacity = sizeof bytes};
    plait_status status = shelf_look(&top, "start", wait_ms, &start, why);

    if (status)
        return status;
    if (start.found && start.size >= 4 && load_u32(bytes) != PROTOCOL_VERSION)
        return fault_versions_differ(&self->own, "rank 0", load_u32(bytes), why);
    if (start.found && start.size != sizeof bytes)
        return shelf_malformed("start", why);
    *out = shelf_of(self, load_u64(bytes + 4));
    return PLAIT_OK;
}

static plait_status put_card(const meeting *self, const shelf *on, fault *why)
{
    uint8_t bytes[RECORD_BYTES_MAX];
    writer to = {.bytes = bytes, .capacity = sizeof bytes - MAC_BYTES};
    char name[32];
    secret key;

    write_u32(&to, PROTOCOL_VERSION);
    entry_write(self, &to);
    meeting_secret(self->options, 0, &key);
    crypto_auth(bytes + to.size, bytes, to.size, key.bytes);
    snprintf(name, sizeof name, "card/%d", self->own.rank);
    return shelf_put(on, name, bytes, to.size + MAC_BYTES, why);
}

/* Brings the deadline forward to the rank's own, as far as that can be told. */
static plait_status get_card(const meeting *self, const shelf *on, int rank, int64_t *deadline_ns,
                             card *out, fault *why)
{
    uint8_t bytes[RECORD_BYTES_MAX];
    shelved record = {.bytes = bytes, .capacity = sizeof bytes};
    int64_t wait_ns = 0;
    char name[32];
    secret key;

    snprintf(name, sizeof name, "card/%d", rank);
    if (get(self, on, name, *deadline_ns, &record, why))
        return why->status;
    if (record.size < 4 + MAC_BYTES)
        return shelf_malformed(name, why);
    if (load_u32(bytes) != PROTOCOL_VERSION) {
        snprintf(name, sizeof name, "rank %d", rank);
        return fault_versions_differ(&self->own, name, load_u32(bytes), why);
    }

    size_t mac_at = record.size - MAC_BYTES;
    reader entry = {.at = bytes + 4, .left = mac_at - 4};

    if (record.size > sizeof bytes || !entry_read(&entry, out, &wait_ns) || out->rank != rank)
        return shelf_malformed(name, why);
    meeting_secret(self->options, 0, &key);
    if (crypto_auth_verify(bytes + mac_at, bytes, mac_at, key.bytes))
        return fault_set(why, PLAIT_ERROR_MISMATCH,
                         "%s and %s have different keys; give all ranks the same PLAIT_KEY",
                         card_text(out), card_text(&self->own));
    wait_ns += clock_now_ns();
    *deadline_ns = MIN(*deadline_ns, wait_ns);
    return PLAIT_OK;
}

static plait_status collect(const meeting *self, const shelf *on, int64_t deadline_ns, roster *all,
                            fault *why)
{
    for (int rank = 1; rank < all->size; rank++) {
        card given;
        plait_status status = get_card(self, on, rank, &deadline_ns, &given, why);

        if (status == PLAIT_OK)
            status = roster_add(all, &given, why);
        if (status != PLAIT_OK && status != PLAIT_ERROR_TIMEOUT)
            return status;
    }
    if (all->present == all->size)
        return PLAIT_OK;
    roster_name_missing(all, deadline_ns - self->began_ns, why);
    fault_append(why, "; check that all run and share one store");
    return PLAIT_ERROR_TIMEOUT;
}

/* A second rank 0 overwrites the first one's start, and the first can see that. */
static plait_status check_sole_master(const meeting *self, roster *all, fault *why)
{
    int64_t deadline_ns = self->deadline_ns;
    card other = {0};
    shelf latest = {0};
    plait_status status = look_for_start(self, 0, &latest, why);

    if (status || latest.start == self->own.process)
        return status;
    status = get_card(self, &latest, 0, &deadline_ns, &other, why);
    return status ? status : roster_add(all, &other, why);
}

static plait_status put_verdict(const shelf *on, plait_status status, const void *body, size_t size,
                                fault *why)
{
    uint8_t bytes[4 + VERDICT_HEAD_BYTES + FAULT_TEXT_MAX];
    size_t text_size = status ? size : 0;

    store_u32(bytes, PROTOCOL_VERSION);
    verdict_write_head(status, size, bytes + 4);
    memcpy(bytes + 4 + VERDICT_HEAD_BYTES, body, text_size);
    return shelf_put(on, "verdict", bytes, 4 + VERDICT_HEAD_BYTES + text_size, why);
}

static plait_status lead(const meeting *self, roster *out, fault *why)
{
    shelf on = shelf_of(self, self->own.process);
    roster all = {0};
    uint8_t *bytes = NULL;
    size_t size = 0;
    fault ignored;

    if (put_card(self, &on, why) || put_start(self, why))
        return why->status;
    if (roster_start(&self->own, &all, why) || collect(self, &on, self->deadline_ns, &all, why) ||
        check_sole_master(self, &all, why) || roster_seal(&all, &bytes, &size, why) ||
        shelf_put(&on, "roster", bytes, size, why) ||
        put_verdict(&on, PLAIT_OK, bytes, size, why)) {
        put_verdict(&on, why->status, why->text, strlen(why->text), &ignored);
        roster_free(&all);
        free(bytes);
        return why->status;
    }
    free(bytes);
    *out = all;
    return PLAIT_OK;
}

/* Rank 0 may have started later, and still be waiting. This replaces the fault if it finds more. */
static void search_for_cause(const meeting *self, const shelf *on, fault *why)
{
    int64_t deadline_ns = self->deadline_ns;
    roster all = {0};
    card first;
    fault cause;

    if (self->own.size <= SEARCH_RANKS_MAX &&
        !get_card(self, on, 0, &deadline_ns, &first, &cause) &&
        !roster_start(&first, &all, &cause) && collect(self, on, deadline_ns, &all, &cause))
        *why = cause;
    roster_free(&all);
}

static plait_status get_roster(const meeting *self, const shelf *on, size_t size, roster *out,
                               fault *why)
{
    shelved body = {.bytes = malloc(size), .capacity = size};

    if (!body.bytes)
        return fault_no_memory(why);

    plait_status status = get(self, on, "roster", self->deadline_ns, &body, why);

    if (!status && body.size != size)
        status = shelf_malformed("roster", why);
    if (!status)
        status = verdict_read_body(&self->own, PLAIT_OK, body.bytes, size, out, why);
    free(body.bytes);
    return status;
}

static plait_status read_verdict(const meeting *self, const shelf *on, const shelved *verdict,
                                 roster *out, fault *why)
{
    plait_status status = PLAIT_OK;
    size_t size = 0;

    if (verdict->size < 4 + VERDICT_HEAD_BYTES)
        return shelf_malformed("verdict", why);
    if (load_u32(verdict->bytes) != PROTOCOL_VERSION)
        return fault_versions_differ(&self->own, "rank 0", load_u32(verdict->bytes), why);
    if (verdict_read_head(verdict->bytes + 4, &status, &size, why) ||
        verdict->size != 4 + VERDICT_HEAD_BYTES + (status ? size : 0))
        return shelf_malformed("verdict", why);
    if (status)
        return verdict_read_body(&self->own, status, verdict->bytes + 4 + VERDICT_HEAD_BYTES, size,
                                 out, why);
    return get_roster(self, on, size, out, why);
}

/* Enters a start, unless it is an earlier one: this rank has been in it, or it has succeeded
 * without. One that has failed without this rank is entered, to learn the cause. */
static plait_status enter(const meeting *self, const shelf *on, bool *entered, fault *why)
{
    uint8_t bytes[4 + VERDICT_HEAD_BYTES] = {0}, ignored[1];
    shelved own = {.bytes = ignored, .capacity = sizeof ignored};
    shelved verdict = {.bytes = bytes, .capacity = sizeof bytes};
    char name[32];

    snprintf(name, sizeof name, "card/%d", self->own.rank);
    if (shelf_look(on, name, 0, &own, why) || shelf_look(on, "verdict", 0, &verdict, why))
        return why->status;
    *entered = !own.found && !(verdict.found && load_u32(bytes + 4) == PLAIT_OK);
    return *entered ? put_card(self, on, why) : PLAIT_OK;
}

/* The start that looked like an earlier one may have been this job's, with no room for the rank. */
static plait_status no_new_start(const meeting *self, const shelf *on, shelved *verdict, fault *why)
{
    roster all = {0};
    fault cause;

    not_found(self, on->start ? "new start" : "start", why);
    if (on->start && !shelf_look(on, "verdict", 0, verdict, &cause) && verdict->found &&
        read_verdict(self, on, verdict, &all, &cause))
        fault_append(why, ". If the last start there was this job's: %s", cause.text);
    roster_free(&all);
    return PLAIT_ERROR_TIMEOUT;
}

/* A start that it has entered may be that of a rank 0 which was killed, so it keeps an eye out for
 * a newer one. */
static plait_status follow(const meeting *self, roster *out, fault *why)
{
    uint8_t bytes[4 + VERDICT_HEAD_BYTES + FAULT_TEXT_MAX];
    shelved verdict = {.bytes = bytes, .capacity = sizeof bytes};
    shelf on = shelf_of(self, 0), latest = on;
    bool entered = false;

    for (patience turn = {.deadline_ns = self->deadline_ns}; persist(&turn);) {
        if (look_for_start(self, entered ? 0 : wait_ms(&turn), &latest, why) ||
            (latest.start && latest.start != on.start && enter(self, &latest, &entered, why)))
            return why->status;
        if (latest.start != on.start)
            turn.pause_ns = MILLISECOND_NS;
        on = latest;
        if (entered && shelf_look(&on, "verdict", wait_ms(&turn), &verdict, why))
            return why->status;
        if (verdict.found)
            return read_verdict(self, &on, &verdict, out, why);
    }
    if (!entered)
        return no_new_start(self, &on, &verdict, why);
    not_found(self, "verdict", why);
    search_for_cause(self, &on, why);
    return why->status;
}

plait_status meet_through_store(const meeting *self, roster *out, fault *why)
{
    return self->own.rank == 0 ? lead(self, out, why) : follow(self, out, why);
}
