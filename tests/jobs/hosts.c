/* Jobs on hosts in network namespaces, with shared memory within each and TCP between them. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>

#include "jobs/jobs.h"

enum {
    HOSTS = 3,
    RANKS = 6,
};

/* Uneven, and not in blocks. */
static const int host_of[RANKS] = {0, 1, 0, 2, 1, 0};

static int make_hosts(void **state)
{
    *state = hosts_create(HOSTS);
    return 0;
}

static int free_hosts(void **state)
{
    hosts_free(*state);
    return 0;
}

static ranks_plan on_hosts(void **state, const char *const *environment)
{
    if (!*state)
        skip();
    return (ranks_plan){RANKS, .environment = environment, .hosts = *state, .host_of = host_of};
}

static int count_segments(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    int count = 0;

    rank_check(maps, "cannot read the mappings");
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "memfd:plait") != NULL;
    fclose(maps);
    return count;
}

static void work(plait_comm *world, int rank)
{
    plait_comm *half = NULL;
    int neighbours = -1;

    exchange_with_all(world, MANY / RANKS);
    must(try_allreduce(world, 1));
    must(try_allreduce(world, 3 * MANY));
    must(plait_split(world, rank < RANKS / 2, 0, &half));
    must(try_allreduce(half, MANY));
    must(plait_finalize(half));

    for (int other = 0; other < RANKS; other++)
        neighbours += host_of[other] == host_of[rank];
    rank_check(count_segments() == neighbours, "it shares memory with %d ranks", count_segments());
    must(plait_barrier(world, NULL));
}

TEST(shared_memory_and_tcp_mix_in_one_job)
{
    static const char *const modes[] = {"PLAIT_ALGORITHM=", "PLAIT_ALGORITHM=hierarchy",
                                        "PLAIT_ALGORITHM=ring", "PLAIT_REPRODUCIBLE=1"};

    for (size_t i = 0; i < COUNT_OF(modes); i++)
        run_job(NULL, on_hosts(state, ENVIRONMENT(modes[i])), join_and_run, &(member){work});
}

static int work_with_little_dev_shm(int rank, void *unused)
{
    (void)unused;
    rank_check(unshare(CLONE_NEWNS) == 0 &&
                   mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                   mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=1m") == 0,
               "cannot make a small /dev/shm");
    return join_and_run(rank, &(member){work});
}

TEST(one_mib_of_dev_shm_is_enough)
{
    run_job(NULL, on_hosts(state, NULL), work_with_little_dev_shm, NULL);
}

static int die_on_host_1(int rank, void *joined)
{
    plait_comm *world = join();

    atomic_fetch_add((atomic_int *)joined, 1);
    await_count(joined, RANKS);
    if (rank == 4)
        raise(SIGKILL);
    must_fail(try_allreduce(world, MANY), PLAIT_ERROR_PEER, "rank 4 (host1)");
    rank_barrier(RANKS - 1);
    return leave(world);
}

TEST(a_dead_rank_is_named_with_its_host)
{
    ranks_plan plan = on_hosts(state, NULL);
    atomic_int *joined = ranks_share(sizeof *joined);

    plan.signals = (const int[RANKS]){[4] = SIGKILL};
    run_job(NULL, plan, die_on_host_1, joined);
    ranks_unshare(joined, sizeof *joined);
}

static void disagree(plait_comm *world, int rank)
{
    plait_comm *pair = NULL;

    if (rank != 1 && rank != 3)
        return;
    must(plait_subgroup(world, (int[]){3, 1}, 2, &pair));
    must_fail(try_allreduce(pair, (size_t)rank), PLAIT_ERROR_MISMATCH, "rank 1 (host1)",
              "rank 3 (host2)");
    must(plait_finalize(pair));
}

TEST(a_mismatch_names_both_hosts)
{
    run_job(NULL, on_hosts(state, NULL), join_and_run, &(member){disagree});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_memory_and_tcp_mix_in_one_job),
        cmocka_unit_test(one_mib_of_dev_shm_is_enough),
        cmocka_unit_test(a_dead_rank_is_named_with_its_host),
        cmocka_unit_test(a_mismatch_names_both_hosts),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, make_hosts, free_hosts);
}
