/* The handshake's two ends, talking through memory. */
#include <sodium.h>

#include "io/join/handshake.h"
#include "support/check.h"

static const hello claims = {1, PURPOSE_DATA, 5, 2};

typedef struct talk {
    secret keys[2];
    handshake acceptor, dialer;
    uint8_t heard[CHALLENGE_BYTES + HELLO_BYTES + REPLY_BYTES];
    size_t size;
    size_t flipped_bit; /* of all that is sent; SIZE_MAX for none */
} talk;

static void start(talk *self, const char *dialer_key, uint8_t nonce)
{
    *self = (talk){.flipped_bit = SIZE_MAX};
    secret_derive("ours", "salt", 4, &self->keys[0]);
    secret_derive(dialer_key, "salt", 4, &self->keys[1]);
    handshake_accept(&self->acceptor, &self->keys[0], 7, (uint8_t[NONCE_BYTES]){nonce});
    handshake_dial(&self->dialer, &self->keys[1], claims, (uint8_t[NONCE_BYTES]){nonce + 1});
}

/* A byte at a time. */
static void deliver(talk *self, handshake *from, handshake *to)
{
    const uint8_t *bytes = NULL;

    for (size_t left = handshake_output(from, &bytes); left; left--, self->size++) {
        self->heard[self->size] = *bytes++;
        if (self->flipped_bit / 8 == self->size)
            self->heard[self->size] ^= (uint8_t)(1 << self->flipped_bit % 8);
        handshake_feed(to, &self->heard[self->size], 1);
    }
}

static void finish(talk *self)
{
    deliver(self, &self->acceptor, &self->dialer);
    deliver(self, &self->dialer, &self->acceptor);
    if (self->acceptor.state == HANDSHAKE_AWAITS_VERDICT)
        handshake_answer(&self->acceptor, VERDICT_LATER);
    deliver(self, &self->acceptor, &self->dialer);
}

TEST(both_ends_learn_what_the_other_said_and_read_no_further)
{
    talk it;

    start(&it, "ours", 1);
    finish(&it);
    assert_int_equal(it.acceptor.state, HANDSHAKE_DONE);
    assert_int_equal(it.dialer.state, HANDSHAKE_DONE);
    assert_memory_equal(&it.acceptor.hello, &claims, sizeof claims);
    assert_int_equal(it.dialer.acceptor_version, 7);
    assert_int_equal(it.dialer.verdict, VERDICT_LATER);
    assert_int_equal(handshake_feed(&it.dialer, "data", 4), 0);
    assert_int_equal(handshake_feed(&it.acceptor, "data", 4), 0);
}

/* These bytes were worked out from the description in docs/starting.md, with Python's hashlib. */
TEST(the_format_is_frozen)
{
    char hex[2 * sizeof((talk){0}).heard + 1];
    talk it;

    start(&it, "ours", 1);
    finish(&it);
    assert_string_equal(sodium_bin2hex(hex, sizeof hex, it.heard, it.size),
                        "706c6169743f0d0a01000000000000000000000000000000706c616974210d0a"
                        "0200000000000000000000000000000001000000020000000500000002000000"
                        "8967b561052f5767e02648764c3d6e99ac05a4f5b007a2b8f76359fd13b57be0"
                        "070000000400000091de08967f97425eccb2579860bc17f3964c95bfdb1e6d2b"
                        "272eea8a7228bff8");
}

TEST(a_wrong_key_is_told_but_gets_no_mac)
{
    talk it;

    start(&it, "theirs", 1);
    finish(&it);
    assert_int_equal(it.acceptor.state, HANDSHAKE_WRONG_KEY);
    assert_int_equal(it.dialer.state, HANDSHAKE_WRONG_KEY);
    assert_true(sodium_is_zero(it.heard + sizeof it.heard - MAC_BYTES, MAC_BYTES));
}

TEST(every_bit_is_authenticated)
{
    talk it;

    for (size_t bit = 0; bit < 8 * sizeof it.heard; bit++) {
        start(&it, "ours", 1);
        it.flipped_bit = bit;
        finish(&it);
        assert_int_not_equal(it.dialer.state, HANDSHAKE_DONE);
        assert_int_equal(it.acceptor.state == HANDSHAKE_DONE,
                         bit / 8 >= CHALLENGE_BYTES + HELLO_BYTES);
    }
}

TEST(a_recording_convinces_neither_end)
{
    talk recorded, it;

    start(&recorded, "ours", 1);
    finish(&recorded);
    start(&it, "ours", 9);
    handshake_feed(&it.acceptor, recorded.heard + CHALLENGE_BYTES, HELLO_BYTES);
    assert_int_equal(it.acceptor.state, HANDSHAKE_WRONG_KEY);
    handshake_feed(&it.dialer, recorded.heard, CHALLENGE_BYTES);
    handshake_feed(&it.dialer, recorded.heard + CHALLENGE_BYTES + HELLO_BYTES, REPLY_BYTES);
    assert_int_equal(it.dialer.state, HANDSHAKE_WRONG_KEY);
}

TEST(an_echo_convinces_neither_end)
{
    talk it;

    start(&it, "ours", 1);
    deliver(&it, &it.acceptor, &it.acceptor);
    assert_int_equal(it.acceptor.state, HANDSHAKE_JUNK);
    handshake_feed(&it.dialer, it.heard, CHALLENGE_BYTES);
    handshake_feed(&it.dialer, it.dialer.transcript + CHALLENGE_BYTES + HELLO_BYTES - REPLY_BYTES,
                   REPLY_BYTES);
    assert_int_equal(it.dialer.state, HANDSHAKE_WRONG_KEY);
}

TEST(junk_is_known_by_its_first_byte)
{
    talk it;

    start(&it, "ours", 1);
    handshake_feed(&it.acceptor, "G", 1);
    handshake_feed(&it.dialer, "S", 1);
    assert_int_equal(it.acceptor.state, HANDSHAKE_JUNK);
    assert_int_equal(it.dialer.state, HANDSHAKE_JUNK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_ends_learn_what_the_other_said_and_read_no_further),
        cmocka_unit_test(the_format_is_frozen),
        cmocka_unit_test(a_wrong_key_is_told_but_gets_no_mac),
        cmocka_unit_test(every_bit_is_authenticated),
        cmocka_unit_test(a_recording_convinces_neither_end),
        cmocka_unit_test(an_echo_convinces_neither_end),
        cmocka_unit_test(junk_is_known_by_its_first_byte),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
