/* The porch of a job of one, and stand-ins for newcomers that speak to it by hand. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/growth.h"
#include "io/join/newcomers.h"
#include "io/join/sockets.h"
#include "io/join/welcome.h"
#include "join/mesh.h"
#include "support/check.h"

/* The block runs in the job's only rank. */
#define PORCH_TEST(name)                                                                           \
    static void name##_rank(mesh *self);                                                           \
    static int name##_body(int rank, void *unused)                                                 \
    {                                                                                              \
        mesh self;                                                                                 \
                                                                                                   \
        (void)rank, (void)unused;                                                                  \
        mesh_join(&self, NULL);                                                                    \
        name##_rank(&self);                                                                        \
        mesh_leave(&self);                                                                         \
        return 0;                                                                                  \
    }                                                                                              \
    TEST(name)                                                                                     \
    {                                                                                              \
        ranks_plan plan = {1, .environment =                                                       \
                                  ENVIRONMENT("PLAIT_ELASTIC=1", "PLAIT_PEER_TIMEOUT=off")};       \
                                                                                                   \
        assert_true(ranks_run(&plan, name##_body, NULL));                                          \
    }                                                                                              \
    static void name##_rank(mesh *self)

static int say_hello(const mesh *self, uint32_t version, uint32_t verdict)
{
    endpoint master = mesh_master();
    watch line = {.fd = mesh_knock(&master)};
    handshake shake;
    secret key;

    meeting_secret(&self->options, ntohs(master.v4.sin_port), &key);
    handshake_dial(&shake, &key, (hello){version, PURPOSE_JOIN, 0, 0}, (uint8_t[NONCE_BYTES]){0});
    while (rank_check(!watch_shake(&line, &shake), "cut off"), handshake_wants(&shake))
        usleep(100);
    rank_check(shake.state == HANDSHAKE_DONE && shake.verdict == verdict, "verdict %u",
               shake.verdict);
    if (verdict == VERDICT_WELCOME)
        rank_check(!socket_receive_all(line.fd, &(uint8_t){0}, 1, FOREVER_NS), "no flags");
    return line.fd;
}

static size_t write_entry(const mesh *self, uint64_t process, uint8_t entry[4 + CARD_BYTES_MAX])
{
    writer to = {.bytes = entry + 4, .capacity = CARD_BYTES_MAX};
    card own = *mesh_card(self, 0);

    own.process = process;
    card_write(&own, &to);
    store_u32(entry, (uint32_t)to.size);
    return 4 + to.size;
}

static int send_entry(const mesh *self, const uint8_t *entry, size_t size)
{
    int fd = say_hello(self, PROTOCOL_VERSION, VERDICT_WELCOME);

    rank_check(!socket_send_all(fd, entry, size, FOREVER_NS), "cannot send");
    return fd;
}

static int enter(const mesh *self, uint64_t process)
{
    uint8_t entry[4 + CARD_BYTES_MAX];

    return send_entry(self, entry, write_entry(self, process, entry));
}

static void await_waiting(mesh *self, int count)
{
    while (job_count_waiting(self->job) != count)
        usleep(1000);
}

/* Passes over beats. The caller frees the body, which ends with a zero. */
static uint8_t *hear_verdict(int fd, plait_status wanted, size_t *size)
{
    uint8_t head[VERDICT_HEAD_BYTES];
    plait_status status = PLAIT_OK;

    for (*size = 0; !*size;)
        rank_check(!socket_receive_all(fd, head, sizeof head, FOREVER_NS) &&
                       welcome_read_head(head, &status, size),
                   "no verdict");

    uint8_t *body = calloc(*size + 1, 1);

    rank_check(body && status == wanted && !socket_receive_all(fd, body, *size, FOREVER_NS),
               "status %d", status);
    close(fd);
    return body;
}

static void expect_hang_up(int fd)
{
    rank_check(socket_receive_all(fd, &(uint8_t){0}, 1, FOREVER_NS) == -ECONNRESET, "it answers");
    close(fd);
}

PORCH_TEST(bad_entries_are_dropped)
{
    uint8_t entry[4 + CARD_BYTES_MAX] = {0};
    size_t size = write_entry(self, 1, entry);
    const size_t lengths[] = {0, size - 5, size - 3, CARD_BYTES_MAX + 1, UINT32_MAX};

    close(say_hello(self, PROTOCOL_VERSION + 1, VERDICT_VERSION));
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        store_u32(entry, (uint32_t)lengths[i]);
        expect_hang_up(send_entry(self, entry, MIN(4 + lengths[i], size + 1)));
    }
    rank_check(!job_count_waiting(self->job), "somebody waits");

    int fd = send_entry(self, entry, 0);

    write_entry(self, 1, entry);
    for (size_t i = 0; i < size; i++)
        rank_check(!socket_send_all(fd, entry + i, 1, FOREVER_NS), "cannot send");
    await_waiting(self, 1);
    close(fd);
}

PORCH_TEST(only_so_many_wait_and_a_place_that_is_left_is_free_again)
{
    int fds[NEWCOMERS_MAX];

    for (int i = 0; i < NEWCOMERS_MAX; i++)
        fds[i] = enter(self, (uint64_t)i);
    await_waiting(self, NEWCOMERS_MAX);
    close(say_hello(self, PROTOCOL_VERSION, VERDICT_LATER));
    close(fds[0]);
    await_waiting(self, NEWCOMERS_MAX - 1);
    fds[0] = enter(self, 0);
    await_waiting(self, NEWCOMERS_MAX);
    job_close_porch(self->job, true);
    for (int i = 0; i < NEWCOMERS_MAX; i++)
        close(fds[i]);
}

static void grow_by(mesh *self, const uint8_t *slot)
{
    fault why;

    rank_check(!job_grow(self->job, (const int[]){0}, 1, slot, 1, &why), "%s", why.text);
}

/* Rank 1 is a real newcomer, which has waited longer than the silent one when that is dropped. */
static int wait_beside_a_silent_one(int rank, void *unused)
{
    uint8_t head[VERDICT_HEAD_BYTES], first[NEWCOMER_BYTES], later[NEWCOMER_BYTES];
    mesh self;

    (void)unused;
    rank_setenv(rank ? "PLAIT_JOIN" : "WORLD_SIZE", rank ? "localhost" : "1");
    mesh_join(&self, NULL);
    if (rank == 0) {
        await_waiting(&self, 1);
        job_list_waiting(self.job, first, 1);

        int fd = enter(&self, 0);

        while (!socket_receive_all(fd, head, sizeof head, FOREVER_NS))
            rank_check(!load_u64(head), "it is no beat");
        close(fd);
        rank_check(job_count_waiting(self.job) == 1 && job_list_waiting(self.job, later, 1) &&
                       memcmp(first, later, sizeof first) == 0,
                   "the wrong one has been dropped");
        grow_by(&self, first);
        job_welcome(self.job, 1, 5, NULL);
    }
    rank_barrier(2);
    mesh_leave(&self);
    return 0;
}

TEST(only_one_that_answers_no_beat_is_dropped)
{
    ranks_plan plan = {2, .environment = ENVIRONMENT("PLAIT_ELASTIC=1", "PLAIT_PEER_TIMEOUT=1s")};

    assert_true(ranks_run(&plan, wait_beside_a_silent_one, NULL));
}

PORCH_TEST(the_last_place_goes_to_the_first_that_waits)
{
    uint8_t slot[NEWCOMER_BYTES] = {0};
    int last = job_capacity(self->job) - 1, fds[3];
    size_t size = 0;
    welcome given;
    fault why;

    rank_check(job_grow(self->job, NULL, 0, slot, 1, &why) && !job_is_gone(self->job, 0),
               "an empty card has changed the job");
    card_write(mesh_card(self, 0), &(writer){.bytes = slot, .capacity = sizeof slot});
    while (job_size(self->job) < last)
        grow_by(self, slot);
    for (int i = 0; i < 2; i++) {
        fds[i] = enter(self, 2 * (uint64_t)i);
        await_waiting(self, i + 1);
    }
    rank_check(job_list_waiting(self->job, slot, 1) == 1, "nobody is listed");
    grow_by(self, slot);
    job_welcome(self->job, last, 5, NULL);
    fds[2] = enter(self, 4);

    uint8_t *body = hear_verdict(fds[0], PLAIT_OK, &size);

    rank_check(!welcome_decode(body, size, &(card){0}, &given, &why), "%s", why.text);
    rank_check(given.rank == last && given.group == 5, "it is rank %d", given.rank);
    roster_free(&given.roster);
    free(body);
    for (int i = 1; i < 3; i++) {
        body = hear_verdict(fds[i], PLAIT_ERROR_PEER, &size);
        rank_check_contains((const char *)body, "all the 1025 ranks that it has room for");
        free(body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_entries_are_dropped),
        cmocka_unit_test(only_so_many_wait_and_a_place_that_is_left_is_free_again),
        cmocka_unit_test(only_one_that_answers_no_beat_is_dropped),
        cmocka_unit_test(the_last_place_goes_to_the_first_that_waits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
