/* What the tests of jobs that grow share. All of it is for a rank.
 *
 * A test starts more processes than its job has at first, and the last of them join late. */
#ifndef PLAIT_TESTS_GROWING_H
#define PLAIT_TESTS_GROWING_H

#include <signal.h>
#include <unistd.h>

#include "jobs/jobs.h"

static inline plait_comm *start_elastic(int size)
{
    rank_setenv("PLAIT_ELASTIC", "1");
    rank_setenv("WORLD_SIZE", "%d", size);

    plait_comm *world = join();

    rank_check(!plait_joined_late(world), "a first rank has joined late");
    return world;
}

static inline void aim_at(const char *contacts)
{
    rank_setenv("PLAIT_ELASTIC", "1");
    rank_setenv("PLAIT_JOIN", "%s", contacts);
}

static inline plait_comm *join_late(const char *contacts)
{
    aim_at(contacts);

    plait_comm *world = join();

    rank_check(plait_joined_late(world), "a new rank has not joined late");
    return world;
}

/* Returns the newest group, and finalizes the others. */
static inline plait_comm *grow_to(plait_comm *comm, int size)
{
    while (plait_size(comm) < size) {
        plait_comm *grown = comm;

        must(plait_grow(comm, &grown));
        if (!grown) {
            usleep(2000);
            continue;
        }
        rank_check(plait_rank(grown) == plait_rank(comm), "it has become rank %d",
                   plait_rank(grown));
        rank_check(plait_size(grown) > plait_size(comm) &&
                       plait_size(grown) <= 2 * plait_size(comm),
                   "%d ranks have become %d", plait_size(comm), plait_size(grown));
        leave(comm);
        comm = grown;
    }
    return comm;
}

/* For when ranks of the group have died, or are about to. */
static inline plait_comm *shrink_to(plait_comm *comm, int size)
{
    while (plait_size(comm) > size) {
        plait_comm *survivors = NULL;

        must_fail(try_allreduce(comm, FEW), PLAIT_ERROR_PEER, "rank ");
        must(plait_shrink(comm, &survivors));
        leave(comm);
        comm = survivors;
    }
    return comm;
}

/* The ranks in the job are digits. */
static inline void check_members(plait_comm *comm, const char *job_ranks)
{
    rank_check(plait_size(comm) == (int)strlen(job_ranks), "it has %d ranks", plait_size(comm));
    for (int rank = 0; job_ranks[rank]; rank++)
        rank_check(plait_job_rank(comm, rank) == job_ranks[rank] - '0', "rank %d is %d in the job",
                   rank, plait_job_rank(comm, rank));
    must(try_allreduce(comm, MANY));
    exchange_with_all(comm, FEW);
}

#endif
