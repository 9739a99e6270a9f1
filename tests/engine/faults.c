/* What goes wrong between ranks, in virtual time, so that the time limits can be checked exactly.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/rig.h"
#include "support/check.h"
#include "support/seed.h"

enum {
    SEEDS = 200,
    COUNT_MAX = 20000
};

static float buffers[TRIAL_RANKS_MAX][COUNT_MAX];
static struct request requests[TRIAL_RANKS_MAX];

static call allreduce_of(size_t count)
{
    return (call){.kind = COLLECTIVE_ALLREDUCE, .count = count, .dtype = PLAIT_FLOAT32};
}

static void post_in_place(rig *job, int rank, call given)
{
    given.send.base = given.recv.base = buffers[rank];
    rig_post(job, &job->jobs[rank], &given, &requests[rank]);
}

/* Returns the odd rank out. */
static int start_job(uint64_t seed, rig *out)
{
    uint64_t draws = hash_add(2, seed);
    int size = 2 + (int)seed_below(&draws, 8);

    rig_draw(seed, size, out);
    rig_start(out);
    return (int)seed_below(&draws, (uint64_t)size);
}

static void expect_failure(rig *job, int rank, plait_status status, int culprit, fault *why)
{
    char name[64];

    snprintf(name, sizeof name, "rank %d (host%d)", culprit, job->hosts[culprit]);
    if (rig_wait(job, &requests[rank], why) != status)
        fail_msg("seed %" PRIu64 ": rank %d ended with %s", job->seed, rank,
                 plait_status_name(requests[rank].status));
    assert_contains(why->text, name);
}

/* A broadcast's root has all that it needs, so it alone may succeed. */
static void check_mismatch(call most, call odd, const char *most_text, const char *odd_text)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        rig job;
        int stray = start_job(seed, &job);
        fault why;

        for (int rank = 0; rank < job.size; rank++)
            post_in_place(&job, rank, rank == stray ? odd : most);
        for (int rank = 0; rank < job.size; rank++) {
            if (rank == stray && odd.kind == COLLECTIVE_BROADCAST && odd.root == rank)
                continue;
            expect_failure(&job, rank, PLAIT_ERROR_MISMATCH, stray, &why);
            assert_contains(why.text, most_text);
            assert_contains(why.text, odd_text);
        }
        assert_in_range(cluster_now_ns(job.net), 0, 2 * SECOND_NS);
        rig_stop(&job);
    }
}

TEST(counts_that_differ_a_little_are_a_mismatch)
{
    check_mismatch(allreduce_of(1000), allreduce_of(998), "1000 float32", "998 float32");
}

TEST(no_elements_against_many_is_a_mismatch)
{
    check_mismatch(allreduce_of(COUNT_MAX), allreduce_of(0), "20000 float32", " 0 float32");
    check_mismatch(allreduce_of(0), allreduce_of(COUNT_MAX), " 0 float32", "20000 float32");
}

TEST(types_of_one_size_are_a_mismatch)
{
    call odd = allreduce_of(1000);

    odd.dtype = PLAIT_INT32;
    check_mismatch(allreduce_of(1000), odd, "1000 float32", "1000 int32");
}

TEST(operations_that_differ_are_a_mismatch)
{
    call odd = allreduce_of(1000);

    odd.op = PLAIT_MAX;
    check_mismatch(allreduce_of(1000), odd, "(sum)", "(max)");
}

TEST(a_broadcast_against_an_allreduce_is_a_mismatch)
{
    call odd = allreduce_of(1000);

    odd.kind = COLLECTIVE_BROADCAST;
    check_mismatch(allreduce_of(1000), odd, "allreduce", "broadcast");
}

TEST(a_timeout_names_the_rank_that_did_not_call)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        rig job;
        int absent = start_job(seed, &job);
        fault why;

        for (int rank = 0; rank < job.size; rank++) {
            if (rank != absent)
                post_in_place(&job, rank, allreduce_of(seed % 2 ? 3 : 2000));
        }
        for (int rank = 0; rank < job.size; rank++) {
            if (rank == absent)
                continue;
            expect_failure(&job, rank, PLAIT_ERROR_TIMEOUT, absent, &why);
            assert_contains(why.text, "did not make this call");
        }
        assert_in_range(cluster_now_ns(job.net), RIG_TIMEOUT_NS, RIG_TIMEOUT_NS + 2 * SECOND_NS);
        rig_stop(&job);
    }
}

TEST(a_rank_that_is_late_but_answers_is_waited_for)
{
    for (uint64_t seed = 1; seed <= SEEDS / 4; seed++) {
        rig job;
        int late = start_job(seed, &job);
        fault why;

        for (int rank = 0; rank < job.size; rank++) {
            buffers[rank][0] = (float)rank;
            if (rank != late)
                post_in_place(&job, rank, allreduce_of(1));
        }
        rig_run_for(&job, 3 * RIG_PEER_TIMEOUT_NS);
        post_in_place(&job, late, allreduce_of(1));
        for (int rank = 0; rank < job.size; rank++) {
            assert_ok(rig_wait(&job, &requests[rank], &why), why);
            assert_int_equal(buffers[rank][0], job.size * (job.size - 1) / 2);
        }
        rig_stop(&job);
    }
}

TEST(a_frozen_rank_is_named_after_the_peer_timeout)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        rig job;
        int frozen = start_job(seed, &job);
        fault why;

        cluster_freeze(job.net, frozen);
        for (int rank = 0; rank < job.size; rank++) {
            if (rank != frozen)
                post_in_place(&job, rank, allreduce_of(2000));
        }
        for (int rank = 0; rank < job.size; rank++) {
            if (rank == frozen)
                continue;
            expect_failure(&job, rank, PLAIT_ERROR_PEER, frozen, &why);
            assert_contains(why.text, "has not answered");
        }
        assert_in_range(cluster_now_ns(job.net), RIG_PEER_TIMEOUT_NS,
                        RIG_PEER_TIMEOUT_NS + 2 * SECOND_NS);
        rig_stop(&job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_that_differ_a_little_are_a_mismatch),
        cmocka_unit_test(no_elements_against_many_is_a_mismatch),
        cmocka_unit_test(types_of_one_size_are_a_mismatch),
        cmocka_unit_test(operations_that_differ_are_a_mismatch),
        cmocka_unit_test(a_broadcast_against_an_allreduce_is_a_mismatch),
        cmocka_unit_test(a_timeout_names_the_rank_that_did_not_call),
        cmocka_unit_test(a_rank_that_is_late_but_answers_is_waited_for),
        cmocka_unit_test(a_frozen_rank_is_named_after_the_peer_timeout),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
