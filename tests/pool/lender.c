/* Writing by lending pages, on loopback. */
#include "io/lender.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/join/sockets.h"
#include "pool/aggregator_checks.h"

#define LONG_BYTES (2 * LENDER_LEAST_BYTES)
enum {
    HEAD_BYTES = 1000,
    PAIR_BYTES = HEAD_BYTES + LONG_BYTES,
    PATIENCE_MS = 60000,
};

typedef struct conduit {
    int from, to;
} conduit;

static void await(int fd, short event)
{
    assert_int_equal(poll(&(struct pollfd){fd, event, 0}, 1, PATIENCE_MS), 1);
}

static conduit conduit_open(void)
{
    endpoint at;

    endpoint_parse("127.0.0.1:0", &at);

    int listener = socket_listen(&at);

    at.v4.sin_port = htons(socket_port(listener));

    conduit made = {.from = socket_dial(&at)};

    await(listener, POLLIN);
    made.to = socket_accept(listener);
    await(made.from, POLLOUT);
    close(listener);
    return made;
}

static void conduit_close(conduit self)
{
    close(self.from);
    close(self.to);
}

/* A head and a long part, both of that byte. The one is overwritten afterwards, and the other
 * unmapped. */
static ssize_t send_pair(lender *by, int fd, char byte)
{
    static char head[HEAD_BYTES];
    char *body = mmap(NULL, LONG_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct iovec both[] = {{memset(head, byte, sizeof head), sizeof head},
                           {memset(body, byte, LONG_BYTES), LONG_BYTES}};
    ssize_t sent = lender_send(by, fd, &(struct msghdr){.msg_iov = both, .msg_iovlen = 2});

    memset(head, 0, sizeof head);
    munmap(body, LONG_BYTES);
    return sent;
}

static void expect(int fd, char byte, ssize_t bytes)
{
    static char got[PAIR_BYTES], wanted[PAIR_BYTES];

    memset(wanted, byte, sizeof wanted);
    for (ssize_t count; bytes > 0; bytes -= count) {
        await(fd, POLLIN);
        count = read(fd, got, (size_t)MIN(bytes, PAIR_BYTES));
        assert_true(count > 0);
        assert_memory_equal(got, wanted, (size_t)count);
    }
}

static lender *create_or_skip(void)
{
    lender *made = lender_create();

    if (!made)
        skip();
    return made;
}

static void what_waits_in_a_socket_outlasts_its_source_and_many_later_writes(void **state)
{
    lender *by = create_or_skip();
    conduit slow = conduit_open(), busy = conduit_open();
    ssize_t waiting = send_pair(by, slow.from, 'a');

    (void)state;
    assert_true(waiting > HEAD_BYTES);
    for (int i = 0; i < 200; i++)
        expect(busy.to, 'b', send_pair(by, busy.from, 'b'));
    expect(slow.to, 'a', waiting);
    conduit_close(slow);
    conduit_close(busy);
    lender_free(by);
}

static void what_a_full_or_dead_socket_refuses_reaches_no_other(void **state)
{
    void (*handler)(int) = signal(SIGPIPE, SIG_IGN);
    lender *by = create_or_skip();
    conduit full = conduit_open(), other = conduit_open();

    (void)state;
    while (send_pair(by, full.from, 'a') > 0)
        continue;
    assert_int_equal(errno, EAGAIN);
    assert_int_equal(send_pair(by, other.from, 'b'), PAIR_BYTES);
    expect(other.to, 'b', PAIR_BYTES);

    shutdown(full.from, SHUT_WR);
    assert_int_equal(send_pair(by, full.from, 'a'), -1);
    assert_int_equal(errno, EPIPE);
    assert_int_equal(send_pair(by, other.from, 'c'), PAIR_BYTES);
    expect(other.to, 'c', PAIR_BYTES);
    conduit_close(full);
    conduit_close(other);
    lender_free(by);
    signal(SIGPIPE, handler);
}

int run_lender_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_waits_in_a_socket_outlasts_its_source_and_many_later_writes),
        cmocka_unit_test(what_a_full_or_dead_socket_refuses_reaches_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
