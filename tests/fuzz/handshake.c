/* Feeds any bytes to either end of the handshake, in pieces of any size.
 *
 * The first byte chooses the end, the size of the pieces, and whether the magic and the MAC are put
 * right first. An end must be convinced exactly when they are right. */
#include <sodium.h>

#include "base/units.h"
#include "fuzz.h"
#include "io/join/handshake.h"

enum {
    REPLY_AT = CHALLENGE_BYTES + HELLO_BYTES,
    END_AT = REPLY_AT + REPLY_BYTES,
};

static const secret key = {{1, 2, 3}};
static const uint8_t nonce[NONCE_BYTES] = {4, 5, 6};

typedef struct session {
    handshake shake;
    uint8_t bytes[END_AT]; /* the fuzzer's, overwritten by what the end sends */
    size_t piece;
    bool mend_magic, mend_mac;
} session;

static void receive(session *self, size_t at, size_t size)
{
    const uint8_t *output = NULL;

    require(handshake_output(&self->shake, &output) == size);
    memcpy(self->bytes + at, output, size);
}

static bool check_magic(session *self, size_t at, const char *magic)
{
    if (self->mend_magic)
        memcpy(self->bytes + at, magic, 8);
    return memcmp(self->bytes + at, magic, 8) == 0;
}

static bool check_mac(session *self, size_t end)
{
    uint8_t *mac = self->bytes + end - MAC_BYTES;

    if (self->mend_mac)
        crypto_auth(mac, self->bytes, end - MAC_BYTES, key.bytes);
    return crypto_auth_verify(mac, self->bytes, end - MAC_BYTES, key.bytes) == 0;
}

/* Offers bytes past the end of the message too. */
static void feed(session *self, size_t at, size_t end)
{
    while (at < end && handshake_wants(&self->shake))
        at += handshake_feed(&self->shake, self->bytes + at, MIN(self->piece, END_AT - at));
    require(at <= end);
}

static void fuzz_acceptor(session *self)
{
    handshake_accept(&self->shake, &key, 1, nonce);
    receive(self, 0, CHALLENGE_BYTES);

    bool framed = check_magic(self, CHALLENGE_BYTES, "plait!\r\n");
    bool proven = check_mac(self, REPLY_AT);

    feed(self, CHALLENGE_BYTES, REPLY_AT);
    require(self->shake.state == (!framed  ? HANDSHAKE_JUNK
                                  : proven ? HANDSHAKE_AWAITS_VERDICT
                                           : HANDSHAKE_WRONG_KEY));
    if (framed && proven)
        handshake_answer(&self->shake, self->shake.hello.from);
    receive(self, REPLY_AT, framed ? REPLY_BYTES : 0);
    self->mend_mac = false;
    require(!framed || check_mac(self, END_AT) == proven);
}

static void fuzz_dialer(session *self)
{
    bool framed = check_magic(self, 0, "plait?\r\n");

    handshake_dial(&self->shake, &key, (hello){1, PURPOSE_DATA, 1, 0}, nonce);
    feed(self, 0, CHALLENGE_BYTES);
    receive(self, CHALLENGE_BYTES, framed ? HELLO_BYTES : 0);

    bool proven = check_mac(self, END_AT);

    feed(self, REPLY_AT, END_AT);
    require(self->shake.state == (!framed  ? HANDSHAKE_JUNK
                                  : proven ? HANDSHAKE_DONE
                                           : HANDSHAKE_WRONG_KEY));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    session run = {.piece = 1 + 3 * (size_t)(data[0] >> 3),
                   .mend_magic = data[0] & 2,
                   .mend_mac = data[0] & 4};

    memcpy(run.bytes, data + 1, MIN(size - 1, sizeof run.bytes));
    if (data[0] & 1)
        fuzz_acceptor(&run);
    else
        fuzz_dialer(&run);
    require(!handshake_wants(&run.shake));
    return 0;
}
