/* The order in which one engine hands out frames of the two classes, and the rules of spray.h. */
#include <stdlib.h>

#include "engine/rig.h"
#include "engine/spray.h"
#include "support/check.h"

enum {
    CHUNK_BYTES = 1024,
    LONG_COUNT = 64 * CHUNK_BYTES, /* of bytes in a block */
};

typedef struct stage {
    rig job;
    group others[2];
    char buffers[2][2][2][2 * LONG_COUNT]; /* by rank, call, and send or recv */
    struct request requests[2][2];
} stage;

/* Two hosts with one path, on which the two classes compete. */
static stage *stage_open(void)
{
    stage *self = calloc(1, sizeof *self);
    fault why;

    assert_non_null(self);
    self->job = (rig){.size = 2,
                      .peer_timeout_ns = RIG_PEER_TIMEOUT_NS,
                      .hosts = {0, 1},
                      .path_count = 1,
                      .wanted = ALGORITHM_ANY,
                      .speed = {CHUNK_BYTES, WINDOW_MAX, 0},
                      .scratch_bytes = MIB,
                      .reorder_bytes = MIB};
    rig_start(&self->job);
    for (int rank = 0; rank < 2; rank++)
        assert_ok(
            group_open_listed(&self->job.jobs[rank], (int[]){0, 1}, 2, &self->others[rank], &why),
            why);
    return self;
}

static void stage_close(stage *self)
{
    fault why;

    for (int i = 0; i < 4; i++)
        assert_ok(rig_wait(&self->job, &self->requests[i / 2][i % 2], &why), why);
    for (int rank = 0; rank < 2; rank++)
        rig_close_group(&self->others[rank]);
    rig_stop(&self->job);
    free(self);
}

/* Call 0 is on the job's group, and call 1 on the other. */
static void post_call(stage *self, int index, collective kind, size_t count)
{
    for (int rank = 0; rank < 2; rank++) {
        const call given = {.kind = kind,
                            .send.base = self->buffers[rank][index][0],
                            .recv.base = self->buffers[rank][index][1],
                            .count = count,
                            .dtype = PLAIT_UINT8};

        rig_post(&self->job, index ? &self->others[rank] : &self->job.jobs[rank], &given,
                 &self->requests[rank][index]);
    }
}

/* Whether a call of a quarter of the length, made second, ends before the first. */
static bool second_ends_first(collective first, collective second, plait_class of_first,
                              plait_class of_second)
{
    stage *self = stage_open();
    fault why;

    for (int rank = 0; rank < 2; rank++) {
        self->job.jobs[rank].traffic = of_first;
        self->others[rank].traffic = of_second;
    }
    post_call(self, 0, first, LONG_COUNT);
    rig_run_for(&self->job, 300 * MICROSECOND_NS);
    assert_false(self->requests[0][0].done);
    post_call(self, 1, second, LONG_COUNT / 4);
    assert_ok(rig_wait(&self->job, &self->requests[0][1], &why), why);

    bool overtook = !self->requests[0][0].done;
    stage_close(self);
    return overtook;
}

TEST(latency_traffic_overtakes_the_bulk_of_another_group)
{
    const collective gather = COLLECTIVE_ALLGATHER, exchange = COLLECTIVE_ALLTOALL;
    const plait_class usual = PLAIT_CLASS_DEFAULT;

    assert_true(second_ends_first(gather, exchange, usual, usual));
    assert_false(second_ends_first(gather, gather, usual, usual));
    assert_false(second_ends_first(exchange, exchange, usual, usual));
    assert_false(second_ends_first(exchange, exchange, PLAIT_CLASS_BULK, PLAIT_CLASS_BULK));
    assert_true(second_ends_first(exchange, gather, PLAIT_CLASS_BULK, PLAIT_CLASS_LATENCY));
}

TEST(bulk_traffic_is_not_starved)
{
    stage *self = stage_open();
    fault why;

    post_call(self, 0, COLLECTIVE_ALLTOALL, LONG_COUNT);
    rig_run_for(&self->job, 100 * MICROSECOND_NS);
    post_call(self, 1, COLLECTIVE_ALLGATHER, CHUNK_BYTES);
    assert_ok(rig_wait(&self->job, &self->requests[0][1], &why), why);
    assert_false(self->requests[0][0].done);
    stage_close(self);
}

TEST(the_earliest_arrival_weighs_queue_rate_and_delay)
{
    gauge paths[] = {{7, 0, 8e9, 5000}, {8, 0, 8e9, 1000}, {9, 0, 80e9, 3000}};

    assert_int_equal(spray_choose(paths, 3, 100, NULL), 1);
    assert_int_equal(spray_choose(paths, 3, 10000, NULL), 2);
    paths[1].queued_bytes = 10000;
    paths[2].queued_bytes = 100000;
    assert_int_equal(spray_choose(paths, 3, 100, NULL), 0);
}

TEST(bulk_changes_its_path_only_within_the_window)
{
    const gauge paths[] = {{7, 1000000, 8e9, 0}, {8, 0, 8e9, 0}};
    stream bulk = {.window_bytes = 3000};

    for (int i = 0; i < 1000; i++) {
        assert_true(stream_admits(&bulk, 7, 1000));
        stream_send(&bulk, 7, 1000);
    }
    assert_int_equal(spray_choose(paths, 2, 1000, &bulk), 0);
    bulk.acked = bulk.sent - 1000;
    assert_int_equal(spray_choose(paths, 2, 1000, &bulk), 1);
    for (int i = 0; i < 3; i++)
        stream_send(&bulk, 8, 1000);
    assert_int_equal(spray_choose(paths, 2, 1000, &bulk), -1);
    bulk.acked += 1000;
    assert_true(stream_admits(&bulk, 8, 1000000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(latency_traffic_overtakes_the_bulk_of_another_group),
        cmocka_unit_test(bulk_traffic_is_not_starved),
        cmocka_unit_test(the_earliest_arrival_weighs_queue_rate_and_delay),
        cmocka_unit_test(bulk_changes_its_path_only_within_the_window),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
