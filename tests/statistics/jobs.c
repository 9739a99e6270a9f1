/* The statistics of real processes, through the public header. */
#include <glob.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ways/wiring.h"

#define KEEPING ENVIRONMENT("PLAIT_STATISTICS=quiet")

enum {
    LATE_RANK = 2,
    LATE_MS = 200,
};

static PRINTF_LIKE(2) uint64_t figure(plait_comm *world, const char *format, ...)
{
    char name[64];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return statistic(world, name);
}

#define must_be(world, name, wanted)                                                               \
    rank_check(statistic(world, name) == (wanted), "%s is %llu", name,                             \
               (unsigned long long)statistic(world, name))

/* A loaded machine may make any rank late for a step or two, so the job goes on until all agree. */
static int run_with_a_late_rank(int rank, void *unused)
{
    plait_comm *world = join(), *survivors = NULL;
    uint64_t steps = 0;
    bool is_named = false;

    (void)unused;
    do {
        rank_check(++steps < 200, "rank %d is not named, or not alone", LATE_RANK);
        if (rank == LATE_RANK)
            usleep(LATE_MS * 1000);
        must(try_allreduce(world, steps % 2 ? FEW : MANY / 8));
        is_named = statistic(world, "stragglers") == 1 &&
                   figure(world, "rank/%d/is_straggler", LATE_RANK) &&
                   figure(world, "rank/%d/late_ns", LATE_RANK) > steps * LATE_MS * 1000000 / 2;
    } while (!all_agree(world, is_named));
    must(plait_shrink(world, &survivors));
    rank_check(plait_size(survivors) == plait_size(world), "a rank has been evicted");
    must(plait_barrier(survivors, NULL));
    must(plait_finalize(survivors));
    return leave(world);
}

TEST(a_rank_that_is_late_at_every_step_is_named_by_all_and_is_not_evicted)
{
    run_job(state,
            (ranks_plan){.count = 5,
                         .environment = ENVIRONMENT("PLAIT_STATISTICS=quiet", "PLAIT_ELASTIC=1",
                                                    "PLAIT_ALGORITHM=ring")},
            run_with_a_late_rank, NULL);
}

/* ---- Calls ---- */

typedef struct listing {
    plait_comm *world;
    int count;
} listing;

static void compare(const char *name, uint64_t value, void *argument)
{
    listing *seen = argument;
    uint64_t again = statistic(seen->world, name);

    rank_check(strncmp(name, "call/", 5) != 0 || again == value, "%s has two values", name);
    seen->count++;
}

static int count_figures(plait_comm *world)
{
    listing seen = {world, 0};

    must(plait_statistics(world, compare, &seen));
    return seen.count;
}

static void count_calls(plait_comm *world, int rank)
{
    int32_t *data = numbers(rank, MANY);
    plait_request *requests[3];

    must_be(world, "call/allreduce/calls", 0);
    must(try_allreduce(world, 256));
    must(try_allreduce(world, 257));
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        must(plait_allreduce(world, data + 512 * i, data + 512 * i, 512, PLAIT_INT32, PLAIT_SUM,
                             &requests[i]));
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        must(plait_wait(&requests[i]));
    must(plait_allgatherv(world, data, data, (size_t[]){3, 4}, NULL, PLAIT_INT32, NULL));
    must(rank ? plait_recv(world, data, MANY, PLAIT_INT32, PLAIT_ANY_RANK, 0, NULL, NULL)
              : plait_send(world, data, 5, PLAIT_INT32, 1, 0, NULL));
    must_be(world, "call/allreduce/calls", 5);
    must_be(world, "call/allreduce/1024/calls", 1);
    must_be(world, "call/allreduce/2048/calls", 4);
    must_be(world, "call/allreduce/2048/bytes", 1028 + 3 * 2048);
    must_be(world, "call/allgather/bytes", 28);
    must_be(world, rank ? "call/recv/32/bytes" : "call/send/32/bytes", 20);

    uint64_t mean_ns = statistic(world, "call/allreduce/time_ns") / 5;

    rank_check(statistic(world, "call/allreduce/planned_ns") &&
                   statistic(world, "call/allreduce/shortest_ns") &&
                   statistic(world, "call/allreduce/shortest_ns") <= mean_ns &&
                   statistic(world, "call/allreduce/longest_ns") >= mean_ns,
               "the times do not fit together");
    rank_check(count_figures(world) > 60, "few figures are listed");
    must(plait_barrier(world, NULL));
    rank_barrier(2);
    must_fail(plait_broadcast(world, data, data, MANY - (size_t)rank, PLAIT_INT32, 0, NULL),
              PLAIT_ERROR_MISMATCH, "broadcast");
    must_be(world, "call/broadcast/failures", 1);
    must_be(world, "call/broadcast/calls", 0);
    free(data);
}

TEST(calls_are_counted_by_kind_and_size)
{
    run_job(state, (ranks_plan){.count = 2, .environment = KEEPING}, join_and_run,
            &(member){count_calls});
}

static void ask_wrongly(plait_comm *world, int rank)
{
    static const char *const names[] = {
        "rank/1/late_ns", "rank/-1/late_ns",        "rank/00/late_ns",      "rank/",
        "call/allreduce", "call/allreduce/3/calls", "link/none/sent_bytes", ""};
    char long_name[257] = "";
    uint64_t value = 0;

    (void)rank;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        must_fail(plait_statistic(world, names[i], &value), PLAIT_ERROR_ARGUMENT, "is not one of");
    must_fail(plait_statistics(world, NULL, NULL), PLAIT_ERROR_ARGUMENT, "show is NULL");
    must_fail(plait_set_name(world, NULL), PLAIT_ERROR_ARGUMENT, "name is NULL");
    memset(long_name, 'x', sizeof long_name - 1);
    must_fail(plait_set_name(world, long_name), PLAIT_ERROR_ARGUMENT, "more than 255 bytes");
    must(plait_set_name(world, long_name + 1));
    if (getenv("PLAIT_STATISTICS"))
        return;
    must_fail(plait_statistic(world, "stragglers", &value), PLAIT_ERROR_ARGUMENT,
              "set PLAIT_STATISTICS");
    rank_check(count_figures(world) > 0, "nothing is listed");
}

TEST(wrong_names_are_refused)
{
    run_job(NULL, (ranks_plan){.count = 1}, join_and_run, &(member){ask_wrongly});
    run_job(NULL, (ranks_plan){.count = 1, .environment = KEEPING}, join_and_run,
            &(member){ask_wrongly});
}

/* ---- Links ---- */

/* A circuit that is reset under load has its frames sent again, so only the kernel knows how many
 * there may be. */
static void await_bytes(plait_comm *world, const char *nic, bool is_sent)
{
    const char *name = is_sent ? "sent_bytes" : "received_bytes";

    while (figure(world, "link/%s/%s", nic, name) < 4 * MANY)
        usleep(1000);

    uint64_t counted = figure(world, "link/%s/%s", nic, name);
    traffic real = traffic_of("%s", nic);

    rank_check(counted < (is_sent ? real.sent_bytes : real.received_bytes) * 3 / 2,
               "%s of %s is %llu", name, nic, (unsigned long long)counted);
}

static int send_through_a_relay(int rank, void *unused)
{
    rank_setenv("PLAIT_STATISTICS", "quiet");

    plait_comm *world = join();
    int32_t *data = numbers(rank, MANY);

    (void)unused;
    if (rank != 1)
        must(rank ? plait_recv(world, data, MANY, PLAIT_INT32, 0, 0, NULL, NULL)
                  : plait_send(world, data, MANY, PLAIT_INT32, 2, 0, NULL));
    must(plait_barrier(world, NULL));
    await_bytes(world, "nic0", rank == 0);
    if (rank == 1) {
        await_bytes(world, "nic1", true);
        rank_check(statistic(world, "link/nic1/relayed_bytes") >= 4 * MANY, "little is relayed");
    }
    rank_check(statistic(world, "link/nic0/relayed_bytes") < MANY, "it has gone backwards");
    rank_check(statistic(world, "link/nic0/fabric_bps"), "the link has no rate");
    rank_barrier(3);
    if (rank == 0)
        connections(world, -1, true);
    while (rank == 0 && !statistic(world, "link/nic0/failovers"))
        usleep(1000);
    must(plait_barrier(world, NULL));
    free(data);
    return leave(world);
}

TEST(each_nic_has_its_bytes_also_those_that_are_relayed_and_its_failovers)
{
    run_on(LINE_OF_3, (ranks_plan){0}, send_through_a_relay, NULL);
}

/* ---- Traces ---- */

static int fork_and_exit(int rank, void *folder)
{
    static plait_comm *world; /* so that it is no leak */
    int status = 0;

    (void)rank;
    rank_setenv("PLAIT_TRACE", "%s", (char *)folder);
    world = join();
    must(plait_set_name(world, "before \"the\" fork"));

    pid_t child = fork();

    if (!child) {
        must_fail(plait_set_name(world, "child"), PLAIT_ERROR_ARGUMENT, "child of fork");
        must(plait_finalize(world));
        /* The sanitizers' own work at exit looks for the parent's threads. */
        (SANITIZED ? _exit : exit)(0);
    }
    rank_check(waitpid(child, &status, 0) == child && !status, "the child has failed");
    must(plait_set_name(world, "last words"));
    return 0;
}

TEST(a_trace_outlasts_a_fork_and_an_exit_without_finalizing)
{
    char folder[] = "/tmp/plait-trace-XXXXXX", pattern[64];
    static char text[16384];
    glob_t found;

    assert_non_null(mkdtemp(folder));
    run_job(NULL, (ranks_plan){.count = 1}, fork_and_exit, folder);
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);

    FILE *from = fopen(found.gl_pathv[0], "r");

    assert_true(from && fread(text, 1, sizeof text - 1, from) && fclose(from) == 0);
    assert_true(unlink(found.gl_pathv[0]) == 0 && rmdir(folder) == 0);
    globfree(&found);
    assert_contains(text, "before \\\"the\\\" fork");
    assert_null(strstr(strstr(text, "fork") + 1, "fork"));
    assert_contains(text, "last words");
    assert_null(strstr(text, "\"end\""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(a_rank_that_is_late_at_every_step_is_named_by_all_and_is_not_evicted),
        OVER_BOTH(calls_are_counted_by_kind_and_size),
        cmocka_unit_test(wrong_names_are_refused),
        cmocka_unit_test(each_nic_has_its_bytes_also_those_that_are_relayed_and_its_failovers),
        cmocka_unit_test(a_trace_outlasts_a_fork_and_an_exit_without_finalizing),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
