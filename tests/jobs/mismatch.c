/* Ranks that disagree on a call get an error that shows both sides, and never a wrong result. */
#include "io/clock.h"
#include "jobs/jobs.h"

enum {
    RANKS = 4,
    ODD_RANK = 2,
};

#define NOTICE_NS ((SANITIZED ? 20 : 2) * SECOND_NS)

typedef struct side {
    size_t count;
    plait_dtype dtype;
    const char *text; /* by which the error shows it */
    bool broadcasts;
    int root;
} side;

typedef struct dispute {
    side most, odd;
} dispute;

static int disagree(int rank, void *argument)
{
    const dispute *sides = argument;
    const side *own = rank == ODD_RANK ? &sides->odd : &sides->most;
    int32_t *data = allocate(own->count, sizeof *data);
    plait_comm *world = join();

    if (own->broadcasts)
        data[0] = rank;
    rank_barrier(RANKS);

    int64_t began_ns = clock_now_ns();
    plait_status status =
        own->broadcasts
            ? plait_broadcast(world, data, data, own->count, own->dtype, own->root, NULL)
            : plait_allreduce(world, data, data, own->count, own->dtype, PLAIT_SUM, NULL);
    /* A broadcast may be over, and right, before anything comes from a rank that disagrees. */
    if (status == PLAIT_OK && own->broadcasts) {
        rank_check(data[0] == own->root && (rank == own->root || own->root != ODD_RANK),
                   "a wrong result came back as success");
        status = plait_barrier(world, NULL);
    }
    must_fail(status, PLAIT_ERROR_MISMATCH, sides->most.text, sides->odd.text, named(ODD_RANK));

    int64_t waited_ns = clock_now_ns() - began_ns;
    rank_check(waited_ns < NOTICE_NS, "the error took %s", duration_text(waited_ns));
    must_fail(plait_barrier(world, NULL), PLAIT_ERROR_MISMATCH, sides->odd.text);
    free(data);
    rank_barrier(RANKS);
    return leave(world);
}

static void run_dispute(void **state, side one, side other)
{
    run_job(state, (ranks_plan){.count = RANKS}, disagree, &(dispute){one, other});
    run_job(state, (ranks_plan){.count = RANKS}, disagree, &(dispute){other, one});
}

TEST(counts_of_1000_and_998)
{
    run_dispute(state, (side){1000, PLAIT_FLOAT32, .text = "of 1000 float32"},
                (side){998, PLAIT_FLOAT32, .text = "of 998 float32"});
}

TEST(counts_of_0_and_ten_million)
{
    run_dispute(state, (side){0, PLAIT_FLOAT32, .text = "of 0 float32"},
                (side){10000000, PLAIT_FLOAT32, .text = "of 10000000 float32"});
}

TEST(float32_and_int32)
{
    run_dispute(state, (side){1000, PLAIT_FLOAT32, .text = "of 1000 float32"},
                (side){1000, PLAIT_INT32, .text = "of 1000 int32"});
}

TEST(broadcast_against_allreduce)
{
    static const side cases[] = {
        {FEW, PLAIT_INT32, "called broadcast", true, 0},
        {FEW, PLAIT_INT32, "called broadcast", true, ODD_RANK},
        {MANY, PLAIT_INT32, "called broadcast", true, 0},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        run_dispute(state, cases[i],
                    (side){cases[i].count, PLAIT_INT32, .text = "called allreduce"});
}

/* Each waits for the other and sends nothing, so only the signatures can show it. */
JOB_TEST(two_ranks_that_each_take_the_other_for_the_root, 2)
{
    int32_t data = 0;

    must_fail(plait_broadcast(world, NULL, &data, 1, PLAIT_INT32, 1 - rank, NULL),
              PLAIT_ERROR_MISMATCH, "with root 0", "with root 1", named(0), named(1));
}

JOB_TEST(uneven_counts_with_one_total, 2)
{
    int32_t send[3] = {0}, recv[5];

    must_fail(plait_allgatherv(world, send, recv, rank ? (size_t[]){2, 3} : (size_t[]){3, 2}, NULL,
                               PLAIT_INT32, NULL),
              PLAIT_ERROR_MISMATCH, "other counts", named(0), named(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(counts_of_1000_and_998),
        OVER_BOTH(counts_of_0_and_ten_million),
        OVER_BOTH(float32_and_int32),
        OVER_BOTH(broadcast_against_allreduce),
        OVER_BOTH(two_ranks_that_each_take_the_other_for_the_root),
        OVER_BOTH(uneven_counts_with_one_total),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
