/* News of links, changes of plan, and agreements, in virtual time, so that their times can be
 * checked exactly. The seeded simulation has the faults that come together. */
#include "engine/rig.h"
#include "fabric/file.h"
#include "support/check.h"

enum {
    COUNT = 20000
};

static float buffers[TRIAL_RANKS_MAX][COUNT];
static struct request requests[TRIAL_RANKS_MAX];

static void start(rig *job, int size, const char *fabric_text)
{
    fault why;

    rig_draw(1, size, job);
    job->fabric_text = fabric_text;
    job->wanted = ALGORITHM_ANY;
    job->reproducible = false;
    job->scratch_bytes = MIB;
    for (int rank = 0; rank < size; rank++)
        job->hosts[rank] = rank;
    rig_connect(job);
    for (int rank = 0; rank < size; rank++) {
        context *shared = &job->contexts[rank];

        assert_ok(council_create(shared->core, &shared->assembly, &why), why);
        if (fabric_text)
            assert_ok(health_create(shared->core, job->graph, &shared->wellbeing, &why), why);
        assert_ok(group_open_job(shared, RIG_TIMEOUT_NS, &job->jobs[rank], &why), why);
    }
}

static void stop(rig *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        rig_close_group(&job->jobs[rank]);
        council_free(job->contexts[rank].assembly);
        health_free(job->contexts[rank].wellbeing);
        bins_clear(&job->contexts[rank].memory);
    }
    rig_disconnect(job);
}

static void post_sum(rig *job, int rank, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffers[rank][i] = (float)rank;
    rig_post(job, &job->jobs[rank],
             &(call){.kind = COLLECTIVE_ALLREDUCE,
                     .send.base = buffers[rank],
                     .recv.base = buffers[rank],
                     .count = count,
                     .dtype = PLAIT_FLOAT32},
             &requests[rank]);
}

/* Returns the digest of the plan that it ran on. */
static uint32_t reduce(rig *job)
{
    fault why;

    for (int rank = 0; rank < job->size; rank++)
        post_sum(job, rank, COUNT);
    for (int rank = 0; rank < job->size; rank++) {
        assert_ok(rig_wait(job, &requests[rank], &why), why);
        assert_int_equal(2 * buffers[rank][COUNT - 1], job->size * (job->size - 1));
    }
    return requests[0].collective.signature.digest;
}

static void report(rig *job, int rank, int link, double left)
{
    health_report_end(job->contexts[rank].wellbeing, 2 * link, left);
    cluster_wake(job->net, rank);
    rig_run_for(job, 100 * MILLISECOND_NS);
}

/* ---- Links ---- */

TEST(plans_follow_a_link_that_fails_slows_and_returns)
{
    rig job;

    start(&job, 4, "rails:4@1Gbit,1Gbit");

    uint32_t whole = reduce(&job);
    report(&job, 0, 0, 0);
    for (int rank = 0; rank < job.size; rank++)
        assert_true(health_of_link(job.contexts[rank].wellbeing, 0) == 0);

    uint32_t without = reduce(&job);
    report(&job, 3, 0, 0.25);

    uint32_t slowed = reduce(&job);
    report(&job, 2, 0, 1);
    assert_true(without != whole && slowed != whole && slowed != without);
    assert_int_equal(reduce(&job), whole);
    stop(&job);
}

TEST(a_remnant_keeps_what_a_plan_cannot_do_without)
{
    double shares[4] = {1, 1, 1, 1};
    bool hosts_down[4] = {false};
    remnant *left = NULL;
    fabric *ring = NULL;
    fault why;

    assert_ok(fabric_load("ring:4@1Gbit", &ring, &why), why);
    shares[0] = 0;
    shares[1] = 0.5;
    assert_ok(remnant_create(ring, shares, hosts_down, &left, &why), why);
    assert_int_equal(left->graph->link_count, 3);
    assert_true(left->graph->links[0].rate_bps == 0.5e9);
    remnant_release(left);

    shares[1] = 0;
    assert_ok(remnant_create(ring, shares, hosts_down, &left, &why), why);
    assert_int_equal(left->graph->link_count, 4);
    remnant_release(left);

    hosts_down[1] = true;
    assert_ok(remnant_create(ring, (double[]){1, 1, 1, 1}, hosts_down, &left, &why), why);
    assert_int_equal(left->graph->host_count, 3);
    assert_int_equal(left->hosts[1], FABRIC_NONE);
    assert_int_equal(left->hosts[2], 1);
    assert_int_equal(left->whole_nics[left->graph->hosts[1].first_nic], ring->hosts[2].first_nic);
    remnant_release(left);

    hosts_down[3] = true;
    assert_ok(remnant_create(ring, (double[]){1, 1, 1, 1}, hosts_down, &left, &why), why);
    assert_int_equal(left->graph->host_count, 4);
    remnant_release(left);
    fabric_free(ring);
}

/* ---- Ranks ---- */

static void do_nothing(chore *due)
{
    (void)due;
}

/* The ranks from the first on make a call that fails, and shrink. Returns how long all that took.
 */
static int64_t fail_and_shrink(rig *job, int first)
{
    static chore endings[TRIAL_RANKS_MAX];
    int64_t began_ns = cluster_now_ns(job->net);
    fault why;

    for (int rank = first; rank < job->size; rank++)
        post_sum(job, rank, 100);
    for (int rank = first; rank < job->size; rank++) {
        assert_int_equal(rig_wait(job, &requests[rank], &why), PLAIT_ERROR_PEER);
        endings[rank].run = do_nothing;
        list_init(&endings[rank].link);
        assert_ok(group_begin_shrink(&job->jobs[rank], &endings[rank], &why), why);
        cluster_wake(job->net, rank);
    }
    for (int rank = first; rank < job->size; rank++) {
        while (!agreement_has_ended(job->jobs[rank].shrinking))
            assert_true(cluster_step(job->net));
    }
    return cluster_now_ns(job->net) - began_ns;
}

TEST(nobody_waits_for_a_frozen_leader_a_second_time)
{
    rig job;

    start(&job, TRIAL_RANKS_MAX, NULL);
    reduce(&job);
    cluster_freeze(job.net, 0);
    assert_in_range(fail_and_shrink(&job, 1), RIG_PEER_TIMEOUT_NS,
                    RIG_PEER_TIMEOUT_NS + 2 * SECOND_NS);
    for (int rank = 1; rank < job.size; rank++) {
        assert_null(agreement_failure(job.jobs[rank].shrinking));
        assert_false(agreement_includes(job.jobs[rank].shrinking, 0));
    }
    stop(&job);
}

/* Each of the nine would lead in its turn. */
TEST(ranks_beyond_a_partition_time_out_together)
{
    enum {
        CUT_OFF = 9
    };
    rig job;

    start(&job, TRIAL_RANKS_MAX, NULL);
    reduce(&job);
    for (int near = 0; near < CUT_OFF; near++) {
        for (int far = CUT_OFF; far < job.size; far++)
            cluster_sever(job.net, near, far, true);
    }
    assert_true(fail_and_shrink(&job, 0) < 2 * RIG_PEER_TIMEOUT_NS + 2 * SECOND_NS);
    for (int rank = 0; rank < job.size; rank++) {
        const fault *failure = agreement_failure(job.jobs[rank].shrinking);

        assert_int_equal(failure ? failure->status : PLAIT_OK,
                         rank < CUT_OFF ? PLAIT_ERROR_NO_QUORUM : PLAIT_OK);
    }
    stop(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_follow_a_link_that_fails_slows_and_returns),
        cmocka_unit_test(a_remnant_keeps_what_a_plan_cannot_do_without),
        cmocka_unit_test(nobody_waits_for_a_frozen_leader_a_second_time),
        cmocka_unit_test(ranks_beyond_a_partition_time_out_together),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
