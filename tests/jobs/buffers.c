/* Where the data lies: odd sizes and addresses, uneven blocks, and the forms of in place. */
#include "jobs/jobs.h"

enum {
    RANKS = 5,
    ROOT = 3,
};

static const size_t counts[] = {0, 1, RANKS - 1, FEW, MANY / RANKS};

typedef enum form {
    APART,
    SAME_POINTER,
    OWN_BLOCK,
} form;

/* A call's two buffers: one with a block for each rank, and one with a single block. */
typedef struct pair {
    int32_t *all, *single;
} pair;

/* The first holds this rank's numbers. Both lie in one allocation, which starts at all. */
static pair make_pair(form how, int rank, size_t count)
{
    int32_t *all = numbers(rank, (RANKS + 1) * count);
    size_t block = how == APART ? RANKS : how == OWN_BLOCK ? (size_t)rank : 0;

    return (pair){all, all + block * count};
}

static void gather_in_form(plait_comm *world, form how, size_t count, bool to_all)
{
    int rank = plait_rank(world);
    pair at = make_pair(how, rank, count);

    for (size_t i = 0; i < count; i++)
        at.single[i] = number(rank, i + 1);
    must(to_all ? plait_allgather(world, at.single, at.all, count, PLAIT_INT32, NULL)
                : plait_gather(world, at.single, rank == ROOT ? at.all : NULL, count, PLAIT_INT32,
                               ROOT, NULL));
    for (int from = 0; from < RANKS && (to_all || rank == ROOT); from++)
        check_numbers(at.all + (size_t)from * count, from, 1, count);
    free(at.all);
}

static void scatter_in_form(plait_comm *world, form how, size_t count, bool summing)
{
    int rank = plait_rank(world);
    pair at = make_pair(how, rank, count);

    if (summing) {
        must(plait_reduce_scatter(world, at.all, at.single, count, PLAIT_INT32, PLAIT_SUM, NULL));
        check_sums(at.single, RANKS, (size_t)rank * count, count);
    } else {
        must(plait_scatter(world, rank == ROOT ? at.all : NULL, at.single, count, PLAIT_INT32, ROOT,
                           NULL));
        check_numbers(at.single, ROOT, (size_t)rank * count, count);
    }
    if (how == APART)
        check_numbers(at.all, rank, 0, RANKS * count);
    free(at.all);
}

JOB_TEST(gathers_and_scatters_work_in_every_form_down_to_no_elements, RANKS)
{
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (form how = APART; how <= OWN_BLOCK; how++) {
            gather_in_form(world, how, counts[i], true);
            gather_in_form(world, how, counts[i], false);
            scatter_in_form(world, how, counts[i], true);
            scatter_in_form(world, how, counts[i], false);
        }
    }
}

static void run_the_others(plait_comm *world, form how, size_t count)
{
    int rank = plait_rank(world);
    pair at = make_pair(how, rank, count);

    must(plait_allreduce(world, at.all, at.single, count, PLAIT_INT32, PLAIT_SUM, NULL));
    check_sums(at.single, RANKS, 0, count);
    free(at.all);

    at = make_pair(how, rank, count);
    must(plait_broadcast(world, rank == ROOT ? at.all : NULL, at.single, count, PLAIT_INT32, ROOT,
                         NULL));
    check_numbers(at.single, ROOT, 0, count);
    free(at.all);
}

static void exchange_in_place(plait_comm *world, size_t count)
{
    size_t own = (size_t)plait_rank(world);
    int32_t *data = numbers((int)own, RANKS * count);

    must(plait_alltoall(world, data, data, count, PLAIT_INT32, NULL));
    for (size_t from = 0; from < RANKS; from++)
        check_numbers(data + from * count, (int)from, own * count, count);
    free(data);
}

JOB_TEST(the_other_collectives_work_in_both_forms_down_to_no_elements, RANKS)
{
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        run_the_others(world, APART, counts[i]);
        run_the_others(world, SAME_POINTER, counts[i]);
        exchange_with_all(world, counts[i]);
        exchange_in_place(world, counts[i]);
    }
    must(plait_allreduce(world, NULL, NULL, 0, PLAIT_FLOAT32, PLAIT_AVG, NULL));
    must(plait_allgather(world, NULL, NULL, 0, PLAIT_FLOAT32, NULL));
}

/* The odd count starts each block elsewhere in a cache line. */
JOB_TEST(blocks_that_are_written_past_the_cache_are_whole, RANKS)
{
    size_t count = 4 * MANY + 1;

    gather_in_form(world, APART, count, true);
    scatter_in_form(world, APART, count, false);
    exchange_with_all(world, count);
}

JOB_TEST(reduce_leaves_the_other_ranks_buffers_untouched, RANKS)
{
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (form how = APART; how <= SAME_POINTER; how++) {
            size_t count = counts[i];
            pair at = make_pair(how, rank, count);

            must(plait_reduce(world, at.all, at.single, count, PLAIT_INT32, PLAIT_SUM, ROOT, NULL));
            if (rank == ROOT)
                check_sums(at.single, RANKS, 0, count);
            if (rank != ROOT || how == APART)
                check_numbers(at.all, rank, 0, (rank == ROOT ? RANKS : RANKS + 1) * count);
            free(at.all);
        }
    }
}

static void allreduce_unaligned(plait_comm *world, size_t count, size_t shift)
{
    enum {
        FENCE = 0x5a
    };
    int rank = plait_rank(world);
    size_t bytes = count * sizeof(double), room = bytes + 2 * sizeof(double);
    char *send = allocate(room, 1), *recv = memset(allocate(room, 1), FENCE, room);
    char *from = send + (shift + 3) % sizeof(double), *to = recv + shift;

    for (size_t i = 0; i < count; i++)
        memcpy(from + i * sizeof(double), &(double){number(rank, i)}, sizeof(double));
    must(plait_allreduce(world, from, to, count, PLAIT_FLOAT64, PLAIT_SUM, NULL));
    for (size_t i = 0; i < count; i++) {
        double sum = 0;

        memcpy(&sum, to + i * sizeof sum, sizeof sum);
        rank_check(sum == sum_of_numbers(RANKS, i), "sum %zu is %g", i, sum);
    }
    rank_check(to[-1] == FENCE && to[bytes] == FENCE, "it wrote beside the buffer");
    free(recv);
    free(send);
}

JOB_TEST(buffers_need_no_alignment, RANKS)
{
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        allreduce_unaligned(world, counts[i], 1 + (i + (size_t)rank) % 7);
}

/* ---- Uneven blocks ---- */

/* They lie in reverse order, with gaps. */
#define STRIDE ((size_t)40010)
static const size_t uneven[RANKS] = {3, 0, 40000, 1, 700};
static const size_t offsets[RANKS] = {4 * STRIDE, 3 * STRIDE, 2 * STRIDE, STRIDE, 0};

static void check_gathered(const int32_t *all)
{
    for (int from = 0; from < RANKS; from++) {
        check_numbers(all + offsets[from], from, 0, uneven[from]);
        for (size_t i = uneven[from]; i < STRIDE; i++)
            rank_check(all[offsets[from] + i] == 0, "it wrote into gap %d", from);
    }
}

JOB_TEST(uneven_blocks_land_at_their_offsets_and_nowhere_else, RANKS)
{
    int32_t *own = numbers(rank, RANKS * STRIDE), *got = allocate(RANKS * STRIDE, sizeof *got);
    const size_t *root_counts = rank == ROOT ? uneven : NULL;
    size_t count = uneven[rank], sent_to_all[RANKS];

    must(plait_gatherv(world, own, got, count, root_counts, offsets, PLAIT_INT32, ROOT, NULL));
    if (rank == ROOT)
        check_gathered(got);

    memset(got, 0, RANKS * STRIDE * sizeof *got);
    must(plait_allgatherv(world, own, got, uneven, offsets, PLAIT_INT32, NULL));
    check_gathered(got);

    memset(got, 0, RANKS * STRIDE * sizeof *got);
    for (int to = 0; to < RANKS; to++)
        sent_to_all[to] = count;
    must(plait_alltoallv(world, own, got, sent_to_all, (size_t[RANKS]){0}, uneven, offsets,
                         PLAIT_INT32, NULL));
    check_gathered(got);

    must(plait_scatterv(world, own, got, root_counts, offsets, count, PLAIT_INT32, ROOT, NULL));
    check_numbers(got, ROOT, offsets[rank], count);

    must(plait_reduce_scatterv(world, own, own, uneven, offsets, PLAIT_INT32, PLAIT_SUM, NULL));
    check_sums(own, RANKS, offsets[rank], count);
    free(got);
    free(own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(gathers_and_scatters_work_in_every_form_down_to_no_elements),
        OVER_BOTH(the_other_collectives_work_in_both_forms_down_to_no_elements),
        OVER_BOTH(blocks_that_are_written_past_the_cache_are_whole),
        OVER_BOTH(reduce_leaves_the_other_ranks_buffers_untouched),
        OVER_BOTH(buffers_need_no_alignment),
        OVER_BOTH(uneven_blocks_land_at_their_offsets_and_nowhere_else),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
