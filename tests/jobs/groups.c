/* Subgroups: who is in them, that they keep apart, and what they cost. */
#include "jobs/jobs.h"
#include "jobs/usage.h"

enum {
    RANKS = 5
};

/* The list holds the job's rank for each of the group's. */
static void check_members(plait_comm *group, int rank, const int *expected, int size)
{
    int members[RANKS];

    rank_check(plait_size(group) == size && expected[plait_rank(group)] == rank,
               "it is rank %d of %d", plait_rank(group), plait_size(group));
    must(plait_allgather(group, &rank, members, 1, PLAIT_INT32, NULL));
    rank_check(memcmp(members, expected, (size_t)size * sizeof(int)) == 0, "the members differ");
    must(try_allreduce(group, MANY));
}

JOB_TEST(split_orders_by_key_and_then_by_rank, RANKS)
{
    static const int colors[RANKS] = {7, PLAIT_NO_COLOR, 7, 0, 7}, keys[RANKS] = {1, 0, 1, 0, -5};
    plait_comm *group = world;

    must(plait_split(world, colors[rank], keys[rank], &group));
    if (rank == 1)
        rank_check(!group, "it has joined a group");
    else if (rank == 3)
        check_members(group, rank, (int[]){3}, 1);
    else
        check_members(group, rank, (int[]){4, 0, 2}, 3);
    must(plait_finalize(group));
}

JOB_TEST(a_subgroup_needs_only_its_members_and_outlives_its_parent, RANKS)
{
    plait_comm *parent = NULL, *child = NULL;

    if (rank == 0 || rank == 2)
        return;
    must(plait_subgroup(world, (int[]){4, 1, 3}, 3, &parent));
    check_members(parent, rank, (int[]){4, 1, 3}, 3);
    if (rank != 1)
        must(plait_subgroup(parent, (int[]){2, 0}, 2, &child));
    must(plait_finalize(parent));
    if (child)
        check_members(child, rank, (int[]){3, 4}, 2);
    must(plait_finalize(child));
}

JOB_TEST(data_may_come_before_its_group_is_made, 2)
{
    int32_t *data = numbers(rank, FEW), letter = rank;
    plait_comm *pair = NULL;

    if (rank == 1)
        must(plait_barrier(world, NULL));
    must(plait_subgroup(world, (int[]){0, 1}, 2, &pair));
    must(plait_broadcast(pair, data, data, FEW, PLAIT_INT32, 0, NULL));
    must(rank == 0 ? plait_send(pair, &letter, 1, PLAIT_INT32, 1, 0, NULL)
                   : plait_recv(pair, &letter, 1, PLAIT_INT32, 0, 0, NULL, NULL));
    must(plait_finalize(pair));
    if (rank == 0)
        must(plait_barrier(world, NULL));
    check_numbers(data, 0, 0, FEW);
    rank_check(letter == 0, "the message is %d", letter);
    free(data);
}

JOB_TEST(groups_of_the_same_ranks_may_be_called_in_any_order, RANKS)
{
    plait_comm *groups[RANKS];
    plait_request *requests[RANKS];
    int32_t *data[RANKS];

    for (int i = 0; i < RANKS; i++)
        must(i % 2 ? plait_split(world, 0, 0, &groups[i])
                   : plait_subgroup(world, (int[]){0, 1, 2, 3, 4}, RANKS, &groups[i]));
    for (int turn = 0; turn < RANKS; turn++) {
        int i = (rank + turn) % RANKS;

        data[i] = numbers(rank, MANY + (size_t)i);
        must(plait_allreduce(groups[i], data[i] + i, data[i] + i, MANY, PLAIT_INT32, PLAIT_SUM,
                             &requests[i]));
    }
    for (int i = 0; i < RANKS; i++) {
        must(plait_wait(&requests[i]));
        check_sums(data[i] + i, RANKS, (size_t)i, MANY);
        must(plait_finalize(groups[i]));
        free(data[i]);
    }
}

JOB_TEST(a_failure_stays_in_its_group_and_names_ranks_of_the_job, RANKS)
{
    plait_comm *group = NULL;

    must(plait_split(world, rank >= 3, 0, &group));
    if (rank >= 3)
        must_fail(try_allreduce(group, (size_t)rank), PLAIT_ERROR_MISMATCH, named(3), named(4));
    must(try_allreduce(world, FEW));
    if (rank < 3)
        must(try_allreduce(group, FEW));
    must(plait_finalize(group));
}

static plait_comm *make_and_use(plait_comm *world, int serial)
{
    plait_comm *group = NULL;

    must(plait_split(world, (plait_rank(world) + serial) % RANKS < 2, serial % 2, &group));
    must(try_allreduce(group, serial % 50 ? FEW : MANY));
    return group;
}

JOB_TEST(a_thousand_groups_freed_and_two_hundred_held_cost_little, RANKS)
{
    plait_comm *held[200];

    exchange_with_all(world, MANY);
    must(try_allreduce(world, MANY));
    must(plait_barrier(world, NULL));

    int threads = usage_threads(), descriptors = usage_descriptors();
    size_t resident = 0;
    for (int i = 0; i < 1000; i++) {
        must(plait_finalize(make_and_use(world, i)));
        if (i == 200)
            resident = usage_resident_bytes();
    }
    /* Less than the groups themselves, were they kept. */
    rank_check(SANITIZED || usage_resident_bytes() < resident + 4 * MIB, "%zu KiB have leaked",
               (usage_resident_bytes() - resident) / KIB);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        held[i] = make_and_use(world, (int)i);
    rank_check(usage_threads() <= threads, "groups cost threads");
    rank_check(usage_descriptors() <= descriptors, "groups cost descriptors");
    rank_check(SANITIZED || usage_resident_bytes() < resident + 8 * MIB, "groups cost %zu KiB",
               (usage_resident_bytes() - resident) / KIB);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        must(plait_finalize(held[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(split_orders_by_key_and_then_by_rank),
        OVER_BOTH(a_subgroup_needs_only_its_members_and_outlives_its_parent),
        OVER_BOTH(data_may_come_before_its_group_is_made),
        OVER_BOTH(groups_of_the_same_ranks_may_be_called_in_any_order),
        OVER_BOTH(a_failure_stays_in_its_group_and_names_ranks_of_the_job),
        OVER_BOTH(a_thousand_groups_freed_and_two_hundred_held_cost_little),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
