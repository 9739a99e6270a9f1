/* Real processes meet by address on loopback, or learn why they cannot. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/rendezvous.h"
#include "io/join/sockets.h"
#include "io/join/watch.h"
#include "join/mesh.h"
#include "support/check.h"

static int lowest_free_descriptor(void)
{
    int fd = dup(STDERR_FILENO);

    close(fd);
    return fd;
}

static int stand_alone(int rank, void *unused)
{
    const plait_config config = PLAIT_CONFIG_INIT;
    int free_before = lowest_free_descriptor();
    settings options;
    job *one = NULL;
    fault why;

    (void)unused;
    rank_check(!settings_read(environ, &options, &why) && !job_join(&config, &options, &one, &why),
               "%s", why.text);
    rank_check(job_rank(one) == rank && job_size(one) == 1 && *job_host_name(one, 0), "not alone");
    rank_check(job_host(one, 0) == 0 && !job_is_crowded(one, 0), "crowded by itself");
    rank_check(lowest_free_descriptor() == free_before, "a descriptor is open");
    job_free(one);
    return mesh_body(rank, NULL);
}

TEST(a_job_of_one_opens_no_socket)
{
    ranks_plan plan = {1, .environment = ENVIRONMENT("RANK=", "WORLD_SIZE=", "MASTER_ADDR=")};

    assert_true(ranks_run(&plan, stand_alone, NULL));
}

TEST(sixty_four_ranks_meet_and_connect)
{
    assert_true(ranks_run(&(ranks_plan){.count = 64}, mesh_body, NULL));
}

static int start_often(int rank, void *unused)
{
    int free_before = lowest_free_descriptor();

    for (int round = 0; round < 200; round++)
        mesh_body(rank, unused);
    return lowest_free_descriptor() != free_before;
}

TEST(two_hundred_starts_share_one_port)
{
    assert_true(ranks_run(&(ranks_plan){.count = 3}, start_often, NULL));
}

/* One rank is given a variable that the others lack. */
typedef struct oddity {
    int rank;
    const char *name, *value;
    const char *part, *other_part;
} oddity;

static int differ(int rank, void *argument)
{
    const oddity *odd = argument;

    if (rank == odd->rank)
        rank_setenv(odd->name, "%s", odd->value);
    rank_barrier(3);
    mesh_fail_to_join(NULL, PLAIT_ERROR_MISMATCH, odd->part, odd->other_part);
    return 0;
}

TEST(every_rank_hears_what_differs)
{
    oddity oddities[] = {
        {2, "WORLD_SIZE", "4", "has world size 4, but rank 0 (", "rank 2 ("},
        {1, "PLAIT_REPRODUCIBLE", "1", "PLAIT_REPRODUCIBLE is 1 on rank 1 (", "but 0 on rank 0 ("},
        {0, "PLAIT_ALGORITHM", "ring", "PLAIT_ALGORITHM is unset on rank", "but ring on rank 0 ("},
        {2, "PLAIT_TRANSPORTS", "tcp", "PLAIT_TRANSPORTS is tcp on rank 2 (",
         "but shm,tcp on rank 0 ("},
        {2, "RANK", "0", "two processes claim rank 0", "its own RANK"},
    };
    ranks_plan plan = {3, .environment = ENVIRONMENT("PLAIT_TIMEOUT=1s")};

    for (size_t i = 0; i < COUNT_OF(oddities); i++)
        assert_true(ranks_run(&plan, differ, &oddities[i]));
}

static int miss_others(int rank, void *unused)
{
    (void)unused;
    if (rank == 1) {
        rank_setenv("RANK", "2");
        rank_setenv("PLAIT_TIMEOUT", "500ms");
    }
    rank_barrier(2);
    mesh_fail_to_join(NULL, PLAIT_ERROR_TIMEOUT, "ranks 1 and 3-6 did not join rank 0 (",
                      "2 of 7 ranks did");
    return 0;
}

TEST(ranks_that_never_start_are_named_by_the_earliest_deadline)
{
    ranks_plan plan = {2, .environment = ENVIRONMENT("WORLD_SIZE=7", "PLAIT_TIMEOUT=off")};

    assert_true(ranks_run(&plan, miss_others, NULL));
}

static int miss_master(int rank, void *unused)
{
    (void)rank, (void)unused;
    mesh_fail_to_join(NULL, PLAIT_ERROR_TIMEOUT, "did not reach rank 0 (127.0.0.1) within 100ms",
                      "(connection refused); check that rank 0 runs");
    return 0;
}

TEST(a_rank_0_that_never_starts_is_named)
{
    ranks_plan plan = {1,
                       .environment = ENVIRONMENT("RANK=1", "WORLD_SIZE=2", "PLAIT_TIMEOUT=100ms")};

    assert_true(ranks_run(&plan, miss_master, NULL));
}

static int bring_wrong_key(int rank, void *unused)
{
    (void)unused;
    rank_setenv("PLAIT_KEY", "secret of rank %d", rank);
    rank_barrier(2);
    if (rank == 0)
        mesh_fail_to_join(NULL, PLAIT_ERROR_TIMEOUT, "rank 1 did not join",
                          "a process at 127.0.0.1 came with another PLAIT_KEY");
    else
        mesh_fail_to_join(NULL, PLAIT_ERROR_MISMATCH, "have different keys", "PLAIT_KEY");
    return 0;
}

TEST(a_wrong_key_is_named_on_both_sides)
{
    ranks_plan plan = {2, .environment = ENVIRONMENT("PLAIT_TIMEOUT=500ms")};

    assert_true(ranks_run(&plan, bring_wrong_key, NULL));
}

/* ---- Stand-ins that speak the handshake by hand ---- */

static meeting stand_in(int rank, int size, settings *options, secret *key)
{
    meeting made = {.options = options, .deadline_ns = FOREVER_NS};

    *options = (settings){0};
    made.place.port = ntohs(mesh_master().v4.sin_port);
    made.own = (card){.rank = rank, .size = size, .host_name = "stand-in"};
    made.own.transports = TRANSPORT_SHM | TRANSPORT_TCP;
    meeting_secret(made.options, made.place.port, key);
    return made;
}

static void finish_reading(int fd, handshake *shake)
{
    watch socket = {.fd = fd};

    while (rank_check(!watch_shake(&socket, shake), "cut off"), handshake_wants(shake))
        usleep(1000);
}

static int say_hello(const secret *key, uint32_t version, uint32_t rank, handshake *shake)
{
    endpoint master = mesh_master();
    int fd = mesh_knock(&master);

    handshake_dial(shake, key, (hello){version, PURPOSE_RENDEZVOUS, rank, 0},
                   (uint8_t[NONCE_BYTES]){0});
    finish_reading(fd, shake);
    rank_check(shake->state == HANDSHAKE_DONE, "state %d", shake->state);
    return fd;
}

static int meet_later_rank(int rank, void *unused)
{
    settings options;
    secret key;
    handshake shake;

    (void)unused;
    if (rank < 2) {
        mesh_fail_to_join(NULL, PLAIT_ERROR_MISMATCH,
                          "rank 2 (127.0.0.1) speaks protocol version 1000", "but rank 0 (");
        return 0;
    }
    stand_in(2, 3, &options, &key);
    close(say_hello(&key, 1000, 2, &shake));
    return shake.verdict != VERDICT_VERSION || shake.acceptor_version != PROTOCOL_VERSION;
}

static int meet_later_master(int rank, void *unused)
{
    endpoint master = mesh_master();
    settings options;
    secret key;
    handshake shake;

    (void)unused;
    if (rank == 1) {
        mesh_fail_to_join(NULL, PLAIT_ERROR_MISMATCH,
                          "rank 0 (127.0.0.1) speaks protocol version 1000", "but rank 1 (");
        return 0;
    }

    int listener = socket_listen(&master), fd = -1;

    stand_in(0, 2, &options, &key);
    while ((fd = socket_accept(listener)) < 0)
        usleep(1000);
    handshake_accept(&shake, &key, 1000, (uint8_t[NONCE_BYTES]){0});
    finish_reading(fd, &shake);
    handshake_answer(&shake, VERDICT_VERSION);
    finish_reading(fd, &shake);
    return 0;
}

TEST(another_protocol_version_is_named)
{
    assert_true(ranks_run(&(ranks_plan){.count = 3}, meet_later_rank, NULL));
    assert_true(ranks_run(&(ranks_plan){.count = 2}, meet_later_master, NULL));
}

static int enter_and_die(int rank, void *unused)
{
    uint8_t bytes[4 + ENTRY_BYTES_MAX];
    writer entry = {.bytes = bytes + 4, .capacity = ENTRY_BYTES_MAX};
    settings options;
    secret key;
    handshake shake;

    (void)unused;
    if (rank == 0) {
        mesh_fail_to_join(NULL, PLAIT_ERROR_PEER, "rank 1 (stand-in) died", "before the job");
        return 0;
    }

    meeting own = stand_in(1, 3, &options, &key);
    int fd = say_hello(&key, PROTOCOL_VERSION, 1, &shake);

    own.deadline_ns = clock_now_ns() + 500 * MILLISECOND_NS;
    entry_write(&own, &entry);
    store_u32(bytes, (uint32_t)entry.size);
    socket_send_all(fd, bytes, 4 + entry.size, FOREVER_NS);
    return raise(SIGKILL);
}

TEST(a_rank_that_dies_while_it_waits_is_named)
{
    ranks_plan plan = {2, .environment = ENVIRONMENT("WORLD_SIZE=3"),
                       .signals = (int[]){0, SIGKILL}};

    assert_true(ranks_run(&plan, enter_and_die, NULL));
}

static int find_port_taken(int rank, void *unused)
{
    endpoint master = mesh_master();

    (void)rank, (void)unused;
    rank_check(socket_listen(&master) >= 0, "cannot take the port");
    mesh_fail_to_join(NULL, PLAIT_ERROR_SYSTEM, "cannot listen on port", "another MASTER_PORT");
    return 0;
}

TEST(a_port_that_another_program_holds_is_named)
{
    ranks_plan plan = {1, .environment = ENVIRONMENT("WORLD_SIZE=2", "PLAIT_TIMEOUT=100ms")};

    assert_true(ranks_run(&plan, find_port_taken, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_of_one_opens_no_socket),
        cmocka_unit_test(sixty_four_ranks_meet_and_connect),
        cmocka_unit_test(two_hundred_starts_share_one_port),
        cmocka_unit_test(every_rank_hears_what_differs),
        cmocka_unit_test(ranks_that_never_start_are_named_by_the_earliest_deadline),
        cmocka_unit_test(a_rank_0_that_never_starts_is_named),
        cmocka_unit_test(a_wrong_key_is_named_on_both_sides),
        cmocka_unit_test(another_protocol_version_is_named),
        cmocka_unit_test(a_rank_that_dies_while_it_waits_is_named),
        cmocka_unit_test(a_port_that_another_program_holds_is_named),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
