#include "io/join/rendezvous.h"

#include <sodium.h>

#include "io/clock.h"

void meeting_secret(const settings *options, uint16_t port, secret *out)
{
    uint8_t context[18] = "plait rendezvous";

    store_u16(context + 16, port);
    secret_derive(options->key, context, sizeof context, out);
}

void entry_write(const meeting *self, writer *to)
{
    int64_t left_ns = self->deadline_ns - clock_now_ns();

    write_u64(to, (uint64_t)MAX(left_ns, 0));
    card_write(&self->own, to);
}

bool entry_read(reader *from, card *out, int64_t *wait_ns)
{
    uint64_t claimed_ns = read_u64(from);

    *wait_ns = (int64_t)MIN(claimed_ns, (uint64_t)FOREVER_NS);
    return card_read(from, out) && !from->left;
}

plait_status roster_seal(roster *self, uint8_t **bytes, size_t *size, fault *why)
{
    plait_status status = roster_finish(self, why);

    randombytes_buf(self->salt, sizeof self->salt);
    return status ? status : roster_encode(self, bytes, size, why);
}

void verdict_write_head(plait_status status, size_t size, uint8_t head[VERDICT_HEAD_BYTES])
{
    store_u32(head, status);
    store_u32(head + 4, (uint32_t)size);
}

plait_status verdict_read_head(const uint8_t head[VERDICT_HEAD_BYTES], plait_status *status,
                               size_t *size, fault *why)
{
    uint32_t code = load_u32(head), length = load_u32(head + 4);

    if (code >= STATUS_COUNT || !length || length > (code ? FAULT_TEXT_MAX : ROSTER_BYTES_MAX))
        return fault_set(why, PLAIT_ERROR_PEER, "the verdict from rank 0 is malformed");
    *status = (plait_status)code;
    *size = length;
    return PLAIT_OK;
}

plait_status verdict_read_body(const card *own, plait_status status, const uint8_t *body,
                               size_t size, roster *out, fault *why)
{
    roster read;

    if (status) {
        fault_import(why, status, body, size);
        return status;
    }
    status = roster_decode(body, size, &read, why);
    if (status)
        return status;
    status = roster_confirm(&read, own, why);
    if (status)
        roster_free(&read);
    else
        *out = read;
    return status;
}

plait_status fault_versions_differ(const card *own, const char *who, uint32_t version, fault *why)
{
    return fault_set(why, PLAIT_ERROR_MISMATCH,
                     "%s speaks protocol version %u, but %s speaks version %d; install the same "
                     "plait on all hosts",
                     who, version, card_text(own), PROTOCOL_VERSION);
}
