/* Real processes connect on loopback, among strangers and with few descriptors. */
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/door.h"
#include "io/join/sockets.h"
#include "join/mesh.h"
#include "support/check.h"
#include "support/seed.h"

static const char *const transports[] = {"PLAIT_TRANSPORTS=shm", "PLAIT_TRANSPORTS=tcp"};

static void run_on_both_transports(int count, rank_body body)
{
    for (size_t i = 0; i < COUNT_OF(transports); i++) {
        ranks_plan plan = {count, .environment = ENVIRONMENT(transports[i], "PLAIT_KEY=ours")};

        assert_true(ranks_run(&plan, body, NULL));
    }
}

static endpoint door_of(const mesh *all, int rank)
{
    const card *it = mesh_card(all, rank);

    return it->port ? endpoint_at(&it->addresses[0], it->port) : endpoint_local(it->process);
}

/* The ranks take turns in a seeded order, so that the two handshakes cross at every point. */
static int cross_dials(int rank, void *unused)
{
    (void)unused;
    for (uint64_t seed = 0, round = 0; round < 32; round++) {
        mesh pair;

        mesh_join(&pair, NULL);
        for (int turn = 0; turn < 6; turn++) {
            if (seed_below(&seed, 2) == (uint64_t)rank) {
                connector_dial(pair.connector, 1 - rank);
                connector_advance(pair.connector, clock_now_ns());
            }
            rank_barrier(2);
        }
        mesh_connect_all(&pair);
        connector_advance(pair.connector, clock_now_ns());
        mesh_leave(&pair);
    }
    return 0;
}

TEST(two_ranks_that_dial_at_once_keep_one_connection)
{
    run_on_both_transports(2, cross_dials);
}

static int dial_one(int rank, void *unused)
{
    mesh all;

    (void)unused;
    mesh_join(&all, NULL);
    if (rank == 2)
        connector_dial(all.connector, 0);
    mesh_await(&all, rank != 1);
    rank_barrier(3);
    rank_check(connector_advance(all.connector, clock_now_ns()) == FOREVER_NS, "not at rest");
    rank_check(all.settled == (rank != 1) && !all.failure.status, "%d settled", all.settled);
    rank_check(all.dialed[0] == (rank == 2) && !all.dialed[2], "the wrong end dialed");
    mesh_leave(&all);
    return 0;
}

TEST(only_the_connections_that_are_asked_for_are_made)
{
    run_on_both_transports(3, dial_one);
}

static int dial_the_departed(int rank, void *unused)
{
    mesh pair;

    (void)unused;
    rank_setenv("PLAIT_TIMEOUT", "off");
    rank_setenv("PLAIT_PEER_TIMEOUT", "off");
    mesh_join(&pair, NULL);
    if (rank == 1)
        mesh_leave(&pair);
    rank_barrier(2);
    if (rank == 1)
        return 0;

    const char *text = mesh_fail_to_dial(&pair, 1);

    rank_check(pair.failure.status == PLAIT_ERROR_PEER, "%s", text);
    rank_check_contains(text, "rank 1 (");
    rank_check_contains(text, "(connection refused); it has died or left");
    mesh_leave(&pair);
    return 0;
}

TEST(a_rank_that_has_left_is_found_out_without_a_timeout)
{
    run_on_both_transports(2, dial_the_departed);
}

static int dial_the_deaf(int rank, void *unused)
{
    mesh pair;

    (void)unused;
    mesh_join(&pair, NULL);
    if (rank == 0) {
        connector_dial(pair.connector, 1);
        connector_advance(pair.connector, 0);
        connector_advance(pair.connector, pair.options.peer_timeout_ns - 1);
        rank_check(!pair.settled, "gave up early: %s", pair.failure.text);
        connector_advance(pair.connector, pair.options.peer_timeout_ns);
        rank_check_contains(pair.failure.text, "(connected, but timed out); it is stopped");
    }
    rank_barrier(2);
    mesh_leave(&pair);
    return 0;
}

TEST(a_silent_rank_fails_at_the_peer_timeout)
{
    run_on_both_transports(2, dial_the_deaf);
}

/* ---- Strangers ---- */

enum {
    SILENT_STRANGERS = 2 * DOOR_CALLERS_MAX + 10
};

static void await_close(int fd)
{
    char byte;

    while (!socket_receive_all(fd, &byte, 1, FOREVER_NS))
        continue;
    close(fd);
}

/* Leaves the silent ones open. */
static void pester(const endpoint *at, uint32_t purpose)
{
    static const char junk[] = "GET / HTTP/1.1\r\n\r\n";
    watch other_job = {.fd = mesh_knock(at)};
    int babbler = mesh_knock(at);
    handshake shake;
    secret key;

    secret_derive("theirs", "any", 3, &key);
    handshake_dial(&shake, &key, (hello){1, purpose, 1, 0}, (uint8_t[NONCE_BYTES]){0});
    while (!watch_shake(&other_job, &shake) && handshake_wants(&shake))
        usleep(1000);
    rank_check(shake.state == HANDSHAKE_WRONG_KEY, "another job's key gave state %d", shake.state);
    await_close(other_job.fd);
    socket_send_all(babbler, junk, sizeof junk, FOREVER_NS);
    await_close(babbler);
    close(mesh_knock(at));
    socket_send_all(mesh_knock(at), "plait!", 6, FOREVER_NS);
    for (int i = 0; i < SILENT_STRANGERS; i++)
        mesh_knock(at);
}

static int meet_among_strangers(int rank, void *unused)
{
    endpoint at = mesh_master();
    mesh pair;

    (void)unused;
    if (rank == 1)
        pester(&at, PURPOSE_RENDEZVOUS);
    mesh_join(&pair, NULL);
    at = door_of(&pair, 0);
    if (rank == 0) {
        mesh_await(&pair, 1);
        rank_check(dup(STDERR_FILENO) < DOOR_CALLERS_MAX + 20, "strangers are not bounded");
    } else {
        pester(&at, PURPOSE_DATA);
    }
    mesh_connect_all(&pair);
    mesh_leave(&pair);
    return 0;
}

TEST(strangers_do_not_affect_the_job)
{
    run_on_both_transports(2, meet_among_strangers);
}

static int outwait_stranger(int rank, void *unused)
{
    mesh pair;

    (void)unused;
    mesh_join(&pair, NULL);

    endpoint at = door_of(&pair, rank);
    int stranger = mesh_knock(&at);

    poll(&(struct pollfd){.fd = connector_fd(pair.connector), .events = POLLIN}, 1, -1);

    int64_t next_ns = connector_advance(pair.connector, 0);

    rank_check(next_ns <= 10 * SECOND_NS, "the stranger may stay");
    rank_check(connector_advance(pair.connector, next_ns) == FOREVER_NS, "the stranger stayed");
    await_close(stranger);
    mesh_leave(&pair);
    return 0;
}

TEST(a_silent_stranger_is_dropped_in_time)
{
    run_on_both_transports(2, outwait_stranger);
}

/* ---- Descriptors ---- */

static void limit_descriptors(rlim_t soft, rlim_t hard)
{
    rank_check(setrlimit(RLIMIT_NOFILE, &(struct rlimit){soft, hard}) == 0, "cannot set the limit");
}

static int meet_under_limit(int rank, void *hard)
{
    closefrom(STDERR_FILENO + 1);
    limit_descriptors(8, *(rlim_t *)hard);
    return mesh_body(rank, NULL);
}

static int refuse_under_limit(int rank, void *unused)
{
    (void)rank, (void)unused;
    closefrom(STDERR_FILENO + 1);
    limit_descriptors(8, 38);
    mesh_fail_to_join(NULL, PLAIT_ERROR_SYSTEM, "needs 39 file descriptors", "the limit is 38");
    return 0;
}

TEST(the_limit_is_raised_or_named_and_what_is_named_suffices)
{
    ranks_plan alone = {1, .environment = ENVIRONMENT("WORLD_SIZE=24")};
    ranks_plan all = {24, .environment = ENVIRONMENT("PLAIT_TRANSPORTS=tcp")};

    assert_true(ranks_run(&alone, refuse_under_limit, NULL));
    assert_true(ranks_run(&all, meet_under_limit, &(rlim_t){39}));
}

static int accept_without_descriptors(int rank, void *unused)
{
    mesh pair;
    int last = -1;

    (void)unused;
    mesh_join(&pair, NULL);
    if (rank == 0) {
        struct pollfd news = {.fd = connector_fd(pair.connector), .events = POLLIN};

        limit_descriptors(64, 64);
        for (int fd; (fd = dup(STDERR_FILENO)) >= 0;)
            last = fd;
        poll(&news, 1, -1);
        rank_check(connector_advance(pair.connector, 0) < SECOND_NS, "it does not try again");
        rank_check(poll(&news, 1, 0) == 0, "the caller would spin");
        closefrom(last - 16);
        mesh_await(&pair, 1);
    }
    mesh_connect_all(&pair);
    mesh_leave(&pair);
    return 0;
}

TEST(accepting_without_descriptors_waits_and_recovers)
{
    run_on_both_transports(2, accept_without_descriptors);
}

static int share_one_core(int rank, void *core)
{
    cpu_set_t cores;
    mesh pair;

    CPU_ZERO(&cores);
    CPU_SET(*(int *)core, &cores);
    rank_check(sched_setaffinity(0, sizeof cores, &cores) == 0, "cannot choose a core");
    mesh_join(&pair, NULL);
    rank_check(job_is_crowded(pair.job, rank), "two ranks on one core are not crowded");
    mesh_leave(&pair);
    return 0;
}

TEST(ranks_on_one_core_are_crowded)
{
    assert_true(ranks_run(&(ranks_plan){.count = 2}, share_one_core, &(int){sched_getcpu()}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_ranks_that_dial_at_once_keep_one_connection),
        cmocka_unit_test(only_the_connections_that_are_asked_for_are_made),
        cmocka_unit_test(a_rank_that_has_left_is_found_out_without_a_timeout),
        cmocka_unit_test(a_silent_rank_fails_at_the_peer_timeout),
        cmocka_unit_test(strangers_do_not_affect_the_job),
        cmocka_unit_test(a_silent_stranger_is_dropped_in_time),
        cmocka_unit_test(the_limit_is_raised_or_named_and_what_is_named_suffices),
        cmocka_unit_test(accepting_without_descriptors_waits_and_recovers),
        cmocka_unit_test(ranks_on_one_core_are_crowded),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
