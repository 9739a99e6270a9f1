/* Ranks that join a running job on one host. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include "jobs/growing.h"

#define HERE "127.0.0.1"

/* No time limit may stand in for news. */
#define PATIENT ENVIRONMENT("PLAIT_KEY=ours", "PLAIT_TIMEOUT=off", "PLAIT_PEER_TIMEOUT=off")

/* Each rank gets a counter that all share. The last argument gives each rank's signal. */
#define STORY(name, ranks, ...)                                                                    \
    static int name##_rank(int rank, void *stage);                                                 \
    TEST(name)                                                                                     \
    {                                                                                              \
        static const int signals[ranks] = {__VA_ARGS__};                                           \
        atomic_int *stage = ranks_share(sizeof *stage);                                            \
                                                                                                   \
        run_job(state, (ranks_plan){ranks, PATIENT, .signals = signals}, name##_rank, stage);      \
        ranks_unshare(stage, sizeof *stage);                                                       \
    }                                                                                              \
    static int name##_rank(int rank, __attribute__((unused)) void *stage)

static void advance(void *stage)
{
    atomic_fetch_add((atomic_int *)stage, 1);
}

static void check_nobody_waits(plait_comm *comm)
{
    plait_comm *grown = comm;

    must(plait_grow(comm, &grown));
    rank_check(!grown, "the group has grown to %d ranks", plait_size(grown));
}

/* ---- Joining ---- */

STORY(a_rank_joins_and_gets_the_state, 4, 0)
{
    plait_comm *old = rank < 3 ? start_elastic(3) : NULL, *world = NULL, *pair = NULL;
    int32_t *weights = numbers(rank, MANY);

    if (old) {
        check_nobody_waits(old);
        advance(stage);
        while (!world)
            must(plait_grow(old, &world));
        must(try_allreduce(old, FEW));
        must_fail(plait_grow(old, &pair), PLAIT_ERROR_ARGUMENT, "pass the newest");
        leave(old);
    } else {
        await_count(stage, 3);
        world = join_late(HERE);
    }
    must(plait_broadcast(world, weights, weights, MANY, PLAIT_INT32, 0, NULL));
    check_numbers(weights, 0, 0, MANY);
    check_members(world, "0123");
    check_nobody_waits(world);
    must(plait_split(world, rank % 2, 0, &pair));
    must(try_allreduce(pair, FEW));
    must_fail(plait_grow(pair, &old), PLAIT_ERROR_ARGUMENT, "subgroup");
    leave(pair);
    free(weights);
    return leave(world);
}

/* They knock before there is a job, and while it meets. */
STORY(several_join_a_job_of_one_at_once, 6, 0)
{
    plait_comm *world = grow_to(rank ? join_late("127.0.0.1, localhost") : start_elastic(1), 6);

    check_members(world, "012345");
    return leave(world);
}

STORY(ranks_join_after_rank_0_has_died, 5, SIGKILL, SIGKILL)
{
    plait_comm *world = rank < 3 ? start_elastic(3) : NULL;

    if (world) {
        rank_barrier(3);
        if (rank == 0)
            raise(SIGKILL);
        world = shrink_to(world, 2);
        advance(stage);
    }
    if (rank < 4) {
        await_count(stage, 2);
        world = grow_to(world ? world : join_late(HERE), 3);
        check_members(world, "123");
        rank_barrier(3);
        if (rank == 1)
            raise(SIGKILL);
        world = shrink_to(world, 2);
        advance(stage);
    }
    await_count(stage, 4);
    world = grow_to(world ? world : join_late(HERE), 3);
    check_members(world, "234");
    return leave(world);
}

/* ---- Deaths on the way ---- */

/* What to do when this process logs some words, on the thread that logs them. */
typedef struct cue {
    const char *words;
    void (*act)(void *stage);
    void *stage;
} cue;

static ssize_t read_log(void *argument, const char *text, size_t size)
{
    const cue *awaited = argument;

    if (memmem(text, size, awaited->words, strlen(awaited->words)))
        awaited->act(awaited->stage);
    if (strncmp(text, "plait ", strlen("plait ")) != 0)
        return write(STDERR_FILENO, text, size);
    return (ssize_t)size;
}

static void on_log(const char *words, void (*act)(void *stage), void *stage)
{
    static cue awaited;
    /* ThreadSanitizer cannot see the stream's lock, and would report a buffer from malloc. */
    static char buffer[BUFSIZ];

    awaited = (cue){words, act, stage};
    rank_setenv("PLAIT_LOG", "info");
    stderr = fopencookie(&awaited, "w", (cookie_io_functions_t){.write = read_log});
    setvbuf(stderr, buffer, _IOLBF, sizeof buffer);
}

static void die(void *unused)
{
    (void)unused;
    raise(SIGKILL);
}

STORY(a_rank_that_dies_while_it_waits_is_forgotten, 4, [2] = SIGKILL)
{
    plait_comm *world = NULL;

    if (rank == 0)
        on_log("waits no more", advance, stage);
    if (rank == 2)
        on_log("for the job to grow", die, NULL);
    if (rank < 3)
        world = rank < 2 ? start_elastic(2) : join_late(HERE);
    await_count(stage, 1);
    world = grow_to(world ? world : join_late(HERE), 3);
    check_members(world, "012");
    return leave(world);
}

STORY(a_rank_that_dies_as_it_is_let_in_is_shrunk_away, 4, [2] = SIGKILL)
{
    plait_comm *world = NULL;

    if (rank == 2)
        on_log("joined 3 ranks", die, NULL);
    if (rank < 3) {
        world = grow_to(rank < 2 ? start_elastic(2) : join_late(HERE), 3);
        must_fail(try_allreduce(world, FEW), PLAIT_ERROR_PEER, named(2));
        world = shrink_to(world, 2);
        advance(stage);
    }
    await_count(stage, 2);
    world = grow_to(world ? world : join_late(HERE), 3);
    check_members(world, "013");
    return leave(world);
}

STORY(a_rank_outlives_the_porch_that_it_waits_on, 3, SIGKILL)
{
    if (rank == 0)
        on_log("waits to join", advance, stage);

    plait_comm *world = rank < 2 ? start_elastic(2) : join_late(HERE);

    if (rank < 2) {
        await_count(stage, 1);
        rank_barrier(2);
        if (rank == 0)
            raise(SIGKILL);
        world = grow_to(shrink_to(world, 1), 2);
    }
    check_members(world, "12");
    return leave(world);
}

STORY(a_failed_growth_leaves_the_rank_waiting, 4, [2] = SIGKILL)
{
    if (rank == 0)
        on_log("waits to join", advance, stage);

    plait_comm *world = rank < 3 ? start_elastic(3) : join_late(HERE), *grown = NULL;

    if (rank < 3) {
        await_count(stage, 1);
        if (rank == 2)
            raise(SIGKILL);
        must_fail(plait_grow(world, &grown), PLAIT_ERROR_PEER, "grow: ", named(2));
        world = shrink_to(world, 2);
        must(plait_grow(world, &grown));
        leave(world);
        world = grown;
    }
    check_members(world, "013");
    return leave(world);
}

/* The others have given the newcomer a rank of which it never hears, so it gets the next. */
STORY(a_porch_dies_between_the_cards_and_the_welcome, 4, SIGKILL)
{
    if (rank == 0)
        on_log(") joins", die, NULL);

    plait_comm *world = rank < 3 ? start_elastic(3) : join_late(HERE);

    if (rank < 3)
        world = grow_to(shrink_to(grow_to(world, 4), 2), 3);
    check_members(world, "124");
    return leave(world);
}

/* ---- Those who are turned away ---- */

static void try_with(const char *name, const char *value, const char *first, const char *second)
{
    char before[64];
    plait_comm *world = NULL;

    snprintf(before, sizeof before, "%s", getenv(name) ? getenv(name) : "");
    rank_setenv(name, "%s", value);
    must_fail(plait_init(NULL, &world), PLAIT_ERROR_MISMATCH, first, second);
    rank_setenv(name, "%s", before);
}

static void send_junk(void)
{
    static const char junk[] = "GET / HTTP/1.1\r\n\r\n";
    const char *port = getenv("MASTER_PORT");
    struct sockaddr_in at = {AF_INET,
                             htons((uint16_t)(strtol(port ? port : "", NULL, 10) + 1)),
                             {htonl(INADDR_LOOPBACK)},
                             {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    rank_check(fd >= 0 && connect(fd, (struct sockaddr *)&at, sizeof at) == 0, "no porch");
    rank_check(send(fd, junk, sizeof junk, MSG_NOSIGNAL) > 0, "cannot send");
    while (recv(fd, &(char){0}, 1, 0) > 0)
        continue;
    close(fd);
}

/* The job makes no call meanwhile. */
STORY(strangers_are_told_why_and_do_no_harm, 3, 0)
{
    plait_comm *world = rank < 2 ? start_elastic(2) : NULL;

    rank_barrier(3);
    if (rank == 2) {
        send_junk();
        rank_setenv("PLAIT_ELASTIC", "1");
        rank_setenv("PLAIT_PEER_TIMEOUT", "100ms");
        try_with("RANK", "1", "one is running", "set PLAIT_JOIN=127.0.0.1");
        /* Rank 0 gives whatever has its port only a second to answer. */
        rank_setenv("RANK", "0");
        while (plait_init(NULL, &world) == PLAIT_ERROR_SYSTEM)
            continue;
        rank_check_contains(plait_last_error(), "rank 0 (");
        rank_check_contains(plait_last_error(), "set PLAIT_JOIN=127.0.0.1");
        rank_setenv("PLAIT_PEER_TIMEOUT", "off");
        aim_at(HERE);
        try_with("PLAIT_KEY", "theirs", "different keys", "the job at 127.0.0.1:");
        try_with("PLAIT_ALGORITHM", "ring", "PLAIT_ALGORITHM is ring on a new rank (", named(0));
        try_with("PLAIT_REPRODUCIBLE", "1", "PLAIT_REPRODUCIBLE is 1 on a new rank (", named(0));
        try_with("PLAIT_TRANSPORTS", "tcp", "PLAIT_TRANSPORTS is tcp on a new rank (", named(0));
    }
    rank_barrier(3);
    world = grow_to(world ? world : join_late(HERE), 3);
    check_members(world, "012");
    return leave(world);
}

STORY(a_rank_that_is_not_let_in_is_told_what_to_check, 1, 0)
{
    plait_comm *world = join(), *other = NULL;

    (void)rank;
    must_fail(plait_grow(world, &other), PLAIT_ERROR_ARGUMENT, "set PLAIT_ELASTIC=1");
    must_fail(plait_grow(world, NULL), PLAIT_ERROR_ARGUMENT, "grown is NULL");
    leave(world);
    rank_setenv("PLAIT_JOIN", HERE);
    must_fail(plait_init(NULL, &other), PLAIT_ERROR_ARGUMENT, "PLAIT_JOIN", "PLAIT_ELASTIC=1");
    aim_at(HERE ":x");
    must_fail(plait_init(NULL, &other), PLAIT_ERROR_ARGUMENT, "PLAIT_JOIN: \"127.0.0.1:x\"");
    aim_at(HERE);
    rank_setenv("PLAIT_TIMEOUT", "100ms");
    must_fail(plait_init(NULL, &other), PLAIT_ERROR_TIMEOUT, "found no job", "127.0.0.1:");

    /* A slow machine may need longer to get as far as the porch. */
    aim_at("");
    rank_setenv("PLAIT_TIMEOUT", "off");
    world = join();
    aim_at(HERE);
    for (int limit_ms = 100; !strstr(plait_last_error(), "plait_grow"); limit_ms *= 2) {
        rank_setenv("PLAIT_TIMEOUT", "%dms", limit_ms);
        must_fail(plait_init(NULL, &other), PLAIT_ERROR_TIMEOUT, "a new rank (");
    }
    return leave(world);
}

STORY(a_rank_stops_waiting_when_the_job_ends, 2, 0)
{
    plait_comm *world = NULL;

    if (rank == 1) {
        aim_at(HERE);
        must_fail(plait_init(NULL, &world), PLAIT_ERROR_PEER, "the job has ended", named(0));
        return 0;
    }
    on_log("waits to join", advance, stage);
    world = start_elastic(1);
    await_count(stage, 1);
    return leave(world);
}

STORY(all_ranks_must_be_elastic_or_none, 2, 0)
{
    plait_comm *world = NULL;

    rank_setenv("PLAIT_ELASTIC", "%d", rank);
    must_fail(plait_init(NULL, &world), PLAIT_ERROR_MISMATCH, "PLAIT_ELASTIC is 1 on rank 1");
    return 0;
}

/* Rank 1 comes for the second job while rank 0 still keeps the porch of the first. */
STORY(one_elastic_job_follows_another_on_the_same_port, 2, 0)
{
    for (int round = 0; round < 2; round++) {
        plait_comm *world = start_elastic(2);

        check_nobody_waits(world);
        if (rank == 0 && round == 0)
            usleep(50000);
        leave(world);
    }
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(a_rank_joins_and_gets_the_state),
        OVER_BOTH(several_join_a_job_of_one_at_once),
        OVER("shm", ranks_join_after_rank_0_has_died),
        OVER("tcp", a_rank_that_dies_while_it_waits_is_forgotten),
        OVER_BOTH(a_rank_that_dies_as_it_is_let_in_is_shrunk_away),
        OVER("shm,tcp", a_rank_outlives_the_porch_that_it_waits_on),
        OVER("shm", a_failed_growth_leaves_the_rank_waiting),
        OVER("tcp", a_porch_dies_between_the_cards_and_the_welcome),
        OVER("shm", strangers_are_told_why_and_do_no_harm),
        OVER("shm,tcp", a_rank_that_is_not_let_in_is_told_what_to_check),
        OVER("shm,tcp", a_rank_stops_waiting_when_the_job_ends),
        OVER("shm,tcp", all_ranks_must_be_elastic_or_none),
        OVER("shm,tcp", one_elastic_job_follows_another_on_the_same_port),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
