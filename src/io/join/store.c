/* The rendezvous through the caller's key-value store.
 *
 *   card/RANK   the protocol version, the entry, and a MAC of both under the job's key
 *   verdict     the protocol version, the verdict's head, and the text if it is an error
 *   roster      set before the verdict; its random salt is the key of a job that has no other
 *
 * Every version of plait opens the first two with its version, so that it can name another. */
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/clock.h"
#include "io/join/rendezvous.h"

enum {
    RECORD_BYTES_MAX = 4 + ENTRY_BYTES_MAX + MAC_BYTES,
    /* Up to this size, a rank whose time runs out looks for itself who is missing. */
    SEARCH_RANKS_MAX = 256,
    WAIT_MS_MAX = 1000,
};

static const int64_t longest_pause_ns = 100 * MILLISECOND_NS;

typedef struct value {
    uint8_t *bytes;
    size_t capacity, size;
} value;

static plait_status put(const meeting *self, const char *key, const void *bytes, size_t size,
                        fault *why)
{
    if (self->config->store_set(self->config->store, key, bytes, size) == PLAIT_STORE_OK)
        return PLAIT_OK;
    return fault_set(why, PLAIT_ERROR_SYSTEM, "the store failed to set \"%s\" for %s", key,
                     card_text(&self->own));
}

/* Asks at least once. A store need not wait, so it pauses between questions. The size that comes
 * out may be more than the capacity. */
static plait_status get(const meeting *self, const char *key, int64_t deadline_ns, value *out,
                        fault *why)
{
    const plait_config *config = self->config;

    for (int64_t pause_ns = MILLISECOND_NS;; pause_ns = MIN(2 * pause_ns, longest_pause_ns)) {
        int64_t asked_ns = clock_now_ns();
        int wait_ms = MIN(clock_wait_ms(asked_ns, deadline_ns), WAIT_MS_MAX);
        plait_store_result result =
            config->store_get(config->store, key, out->bytes, out->capacity, &out->size, wait_ms);

        if (result == PLAIT_STORE_OK)
            return PLAIT_OK;
        if (result != PLAIT_STORE_ABSENT)
            return fault_set(why, PLAIT_ERROR_SYSTEM, "the store failed to get \"%s\" for %s", key,
                             card_text(&self->own));
        if (asked_ns >= deadline_ns)
            return fault_set(why, PLAIT_ERROR_TIMEOUT,
                             "%s found no %s from rank 0 in the store within %s; check that all "
                             "ranks run and share one store",
                             card_text(&self->own), key,
                             duration_text(self->deadline_ns - self->began_ns));
        poll(NULL, 0, clock_wait_ms(clock_now_ns(), MIN(asked_ns + pause_ns, deadline_ns)));
    }
}

static plait_status malformed(const char *key, fault *why)
{
    return fault_set(why, PLAIT_ERROR_SYSTEM,
                     "the store's value for \"%s\" is not plait's; give each start an empty store",
                     key);
}

static plait_status put_card(const meeting *self, fault *why)
{
    uint8_t bytes[RECORD_BYTES_MAX];
    writer to = {.bytes = bytes, .capacity = sizeof bytes - MAC_BYTES};
    char name[32];
    secret key;

    write_u32(&to, PROTOCOL_VERSION);
    entry_write(self, &to);
    meeting_secret(self, &key);
    crypto_auth(bytes + to.size, bytes, to.size, key.bytes);
    snprintf(name, sizeof name, "card/%d", self->own.rank);
    return put(self, name, bytes, to.size + MAC_BYTES, why);
}

/* Brings the deadline forward to the rank's own, as far as that can be told. */
static plait_status get_card(const meeting *self, int rank, int64_t *deadline_ns, card *out,
                             fault *why)
{
    uint8_t bytes[RECORD_BYTES_MAX];
    value record = {.bytes = bytes, .capacity = sizeof bytes};
    int64_t wait_ns = 0;
    char name[32];
    secret key;

    snprintf(name, sizeof name, "card/%d", rank);
    if (get(self, name, *deadline_ns, &record, why))
        return why->status;
    if (record.size < 4 + MAC_BYTES)
        return malformed(name, why);
    if (load_u32(bytes) != PROTOCOL_VERSION) {
        snprintf(name, sizeof name, "rank %d", rank);
        return fault_versions_differ(&self->own, name, load_u32(bytes), why);
    }

    size_t mac_at = record.size - MAC_BYTES;
    reader entry = {.at = bytes + 4, .left = mac_at - 4};

    if (record.size > sizeof bytes || !entry_read(&entry, out, &wait_ns) || out->rank != rank)
        return malformed(name, why);
    meeting_secret(self, &key);
    if (crypto_auth_verify(bytes + mac_at, bytes, mac_at, key.bytes))
        return fault_set(why, PLAIT_ERROR_MISMATCH,
                         "%s and %s have different keys; give all ranks the same PLAIT_KEY",
                         card_text(out), card_text(&self->own));
    wait_ns += clock_now_ns();
    *deadline_ns = MIN(*deadline_ns, wait_ns);
    return PLAIT_OK;
}

static plait_status collect(const meeting *self, int64_t deadline_ns, roster *all, fault *why)
{
    for (int rank = 1; rank < all->size; rank++) {
        card given;
        plait_status status = get_card(self, rank, &deadline_ns, &given, why);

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

/* A second rank 0 overwrites the first one's card, and the first can see that. */
static plait_status check_sole_master(const meeting *self, roster *all, fault *why)
{
    int64_t deadline_ns = self->deadline_ns;
    card stored = {0};
    plait_status status = get_card(self, 0, &deadline_ns, &stored, why);

    if (status)
        return status;
    return stored.process == self->own.process ? PLAIT_OK : roster_add(all, &stored, why);
}

static plait_status put_verdict(const meeting *self, plait_status status, const void *body,
                                size_t size, fault *why)
{
    uint8_t bytes[4 + VERDICT_HEAD_BYTES + FAULT_TEXT_MAX];
    size_t text_size = status ? size : 0;

    store_u32(bytes, PROTOCOL_VERSION);
    verdict_write_head(status, size, bytes + 4);
    memcpy(bytes + 4 + VERDICT_HEAD_BYTES, body, text_size);
    return put(self, "verdict", bytes, 4 + VERDICT_HEAD_BYTES + text_size, why);
}

static plait_status lead(const meeting *self, roster *out, fault *why)
{
    roster all = {0};
    uint8_t *bytes = NULL;
    size_t size = 0;
    fault ignored;

    if (roster_start(&self->own, &all, why) || collect(self, self->deadline_ns, &all, why) ||
        check_sole_master(self, &all, why) || roster_seal(&all, &bytes, &size, why) ||
        put(self, "roster", bytes, size, why) || put_verdict(self, PLAIT_OK, bytes, size, why)) {
        put_verdict(self, why->status, why->text, strlen(why->text), &ignored);
        roster_free(&all);
        free(bytes);
        return why->status;
    }
    free(bytes);
    *out = all;
    return PLAIT_OK;
}

/* Rank 0 may have started later, and still be waiting. This replaces the fault if it finds more. */
static void search_for_cause(const meeting *self, fault *why)
{
    int64_t deadline_ns = self->deadline_ns;
    roster all = {0};
    card first;
    fault cause;

    if (self->own.size <= SEARCH_RANKS_MAX && !get_card(self, 0, &deadline_ns, &first, &cause) &&
        !roster_start(&first, &all, &cause) && collect(self, deadline_ns, &all, &cause))
        *why = cause;
    roster_free(&all);
}

static plait_status get_roster(const meeting *self, size_t size, roster *out, fault *why)
{
    value body = {.bytes = malloc(size), .capacity = size};

    if (!body.bytes)
        return fault_no_memory(why);

    plait_status status = get(self, "roster", self->deadline_ns, &body, why);

    if (!status && body.size != size)
        status = malformed("roster", why);
    if (!status)
        status = verdict_read_body(&self->own, PLAIT_OK, body.bytes, size, out, why);
    free(body.bytes);
    return status;
}

static plait_status follow(const meeting *self, roster *out, fault *why)
{
    uint8_t bytes[4 + VERDICT_HEAD_BYTES + FAULT_TEXT_MAX];
    value verdict = {.bytes = bytes, .capacity = sizeof bytes};
    plait_status status = get(self, "verdict", self->deadline_ns, &verdict, why);
    size_t size = 0;

    if (status == PLAIT_ERROR_TIMEOUT)
        search_for_cause(self, why);
    if (status)
        return why->status;
    if (verdict.size < 4 + VERDICT_HEAD_BYTES)
        return malformed("verdict", why);
    if (load_u32(bytes) != PROTOCOL_VERSION)
        return fault_versions_differ(&self->own, "rank 0", load_u32(bytes), why);
    if (verdict_read_head(bytes + 4, &status, &size, why) ||
        verdict.size != 4 + VERDICT_HEAD_BYTES + (status ? size : 0))
        return malformed("verdict", why);
    if (status)
        return verdict_read_body(&self->own, status, bytes + 4 + VERDICT_HEAD_BYTES, size, out,
                                 why);
    return get_roster(self, size, out, why);
}

plait_status meet_through_store(const meeting *self, roster *out, fault *why)
{
    plait_status status = put_card(self, why);

    if (status)
        return status;
    return self->own.rank == 0 ? lead(self, out, why) : follow(self, out, why);
}
