/* Ranks that fork, as a data loader does. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/jobs.h"

enum {
    RANKS = 4,
    VICTIM = 2,
    DESCRIPTORS_SEEN = 256,
};

/* No time limit may stand in for the news of a death. */
#define NO_LIMITS ENVIRONMENT("PLAIT_TIMEOUT=off", "PLAIT_PEER_TIMEOUT=off")

static void reap(pid_t child)
{
    int status = -1;

    rank_check(child > 0 && waitpid(child, &status, 0) == child && status == 0,
               "the child ended with status %d", status);
}

/* The child lives until the test closes the pipe, which it does after all ranks have ended. */
static int die_before_a_child(int rank, void *lifeline)
{
    const int *ends = lifeline;

    close(ends[1]);

    plait_comm *world = join();

    must(try_allreduce(world, FEW));
    rank_barrier(RANKS);
    if (rank == VICTIM) {
        pid_t child = fork();

        rank_check(child >= 0, "cannot fork");
        if (child == 0)
            _exit((int)read(ends[0], &(char){0}, 1));
        raise(SIGKILL);
    }
    must_fail(try_allreduce(world, MANY), PLAIT_ERROR_PEER, named(VICTIM));
    return leave(world);
}

TEST(a_death_is_seen_while_the_children_live)
{
    static const int signals[RANKS] = {[VICTIM] = SIGKILL};
    int lifeline[2];

    assert_int_equal(pipe(lifeline), 0);

    ranks_plan plan = {RANKS, .environment = NO_LIMITS, .signals = signals};

    run_job(state, plan, die_before_a_child, lifeline);
    close(lifeline[0]);

    /* A pipe with no reader left would report an error. */
    struct pollfd child = {.fd = lifeline[1], .events = POLLOUT};

    assert_int_equal(poll(&child, 1, 0), 1);
    assert_int_equal(child.revents, POLLOUT);
    close(lifeline[1]);
}

static int count_sockets(void)
{
    struct stat it;
    int count = 0;

    for (int fd = 0; fd < DESCRIPTORS_SEEN; fd++)
        count += !fstat(fd, &it) && S_ISSOCK(it.st_mode);
    return count;
}

static void check_sockets_of_a_child(int wanted)
{
    pid_t child = fork();

    if (child == 0) {
        rank_check(count_sockets() == wanted, "a child has %d sockets, not %d", count_sockets(),
                   wanted);
        _exit(0);
    }
    reap(child);
}

/* The program's later sockets take the very descriptors that plait's have had. */
static int fork_with_own_sockets(int rank, void *unused)
{
    int before = count_sockets(), pairs[8][2];
    plait_comm *world = join();

    (void)rank, (void)unused;
    exchange_with_all(world, FEW);
    rank_check(count_sockets() > before, "the job has no sockets");
    check_sockets_of_a_child(before);
    exchange_with_all(world, MANY);
    leave(world);
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        rank_check(socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[i]) == 0, "no sockets");
    check_sockets_of_a_child(before + 2 * (int)COUNT_OF(pairs));
    return 0;
}

TEST(a_child_loses_the_sockets_of_plait_and_no_others)
{
    run_job(state, (ranks_plan){.count = RANKS}, fork_with_own_sockets, NULL);
}

/* The sanitizers cannot follow the child of a process with threads, so there the first job ends
 * before the fork. */
static int let_children_meet(int rank, void *unused)
{
    plait_comm *world = join();

    (void)rank, (void)unused;
    exchange_with_all(world, FEW);
    if (SANITIZED)
        leave(world);

    pid_t child = fork();

    if (child == 0) {
        plait_comm *own = join();

        exchange_with_all(own, FEW);
        _exit(leave(own));
    }
    reap(child);
    if (SANITIZED)
        return 0;
    exchange_with_all(world, FEW);
    return leave(world);
}

TEST(children_can_start_a_job_of_their_own)
{
    run_job(state, (ranks_plan){.count = RANKS}, let_children_meet, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(a_death_is_seen_while_the_children_live),
        OVER_BOTH(a_child_loses_the_sockets_of_plait_and_no_others),
        OVER_BOTH(children_can_start_a_job_of_their_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
