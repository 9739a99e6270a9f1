/* Who is blamed, and for how long, in virtual time. */
#include "member/lateness.h"

#include "engine/rig.h"
#include "statistics/parts.h"
#include "support/check.h"

enum {
    SIZE = 6,
    LATE_RANK = 3,
    STEPS = 4,
    CALLS_MAX = 3, /* in a step */
    FEW = 4,
    MANY = 8000,
};

static const int64_t computing_ns = 100 * MILLISECOND_NS, late_ns = 200 * MILLISECOND_NS;

/* Each rank computes, makes these calls, and does so again. */
typedef struct script {
    algorithm wanted;
    size_t count;
    int call_count;
    collective kinds[CALLS_MAX];
    bool is_in_pairs; /* the first call is on groups of two */
    bool overlaps;    /* all calls are made before any is waited for */
    bool freezes;     /* the late rank is stopped, and hears nothing until it has made its call */
    int64_t late_ns;
} script;

typedef struct actor {
    lateness *late;
    group pair;
    circle circles[2]; /* by is_in_pairs */
    struct request requests[CALLS_MAX];
    stay stays[CALLS_MAX];
    float buffers[CALLS_MAX][MANY];
    int rank, step, posted, ended;
    int64_t blamed_ns;
} actor;

static rig job;
static script played;
static actor actors[SIZE];

static int64_t read_clock(void *unused)
{
    (void)unused;
    return cluster_now_ns(job.net);
}

static void take_blame(void *own, uint64_t id, uint32_t sequence, int64_t from_ns, int64_t ns)
{
    (void)id, (void)sequence;
    assert_true(from_ns + ns <= read_clock(NULL));
    ((actor *)own)->blamed_ns += ns;
}

static void make_calls(void *subject)
{
    actor *self = subject;

    cluster_thaw(job.net, self->rank);
    do {
        int i = self->posted++;
        bool is_pair = played.is_in_pairs && i == 0;

        rig_post(&job, is_pair ? &self->pair : &job.jobs[self->rank],
                 &(call){.kind = played.kinds[i],
                         .send.base = self->buffers[i],
                         .recv.base = self->buffers[i],
                         .count = played.count,
                         .dtype = PLAIT_FLOAT32},
                 &self->requests[i]);
        stay_begin(self->late, &self->stays[i], &self->circles[is_pair],
                   &self->requests[i].collective, read_clock(NULL));
    } while (played.overlaps && self->posted < played.call_count);
    lateness_note_wait(self->late, true, read_clock(NULL));
}

static void freeze(void *subject)
{
    cluster_freeze(job.net, ((actor *)subject)->rank);
}

static void compute(actor *self)
{
    bool is_late = self->rank == LATE_RANK;

    self->posted = self->ended = 0;
    if (is_late && played.freezes)
        cluster_schedule(job.net, read_clock(NULL) + computing_ns / 2, freeze, self);
    cluster_schedule(job.net, read_clock(NULL) + computing_ns + (is_late ? played.late_ns : 0),
                     make_calls, self);
}

static void go_on(actor *self)
{
    while (self->ended < self->posted && self->requests[self->ended].done) {
        assert_int_equal(self->requests[self->ended].status, PLAIT_OK);
        stay_end(self->late, &self->stays[self->ended++], read_clock(NULL));
        if (self->ended < self->posted)
            continue;
        lateness_note_wait(self->late, false, read_clock(NULL));
        if (self->ended < played.call_count)
            make_calls(self);
        else if (++self->step < STEPS)
            compute(self);
    }
}

static void tick(void *unused)
{
    for (actor *it = actors; it < actors + SIZE; it++) {
        lateness_advance(it->late, read_clock(NULL));
        if (engine_has_addressee(cluster_engine(job.net, it->rank)))
            cluster_wake(job.net, it->rank);
    }
    cluster_schedule(job.net, read_clock(NULL) + MILLISECOND_NS, tick, unused);
}

static void start(void)
{
    fault why;

    rig_draw(1, SIZE, &job);
    job.fabric_text = NULL;
    job.wanted = played.wanted;
    job.reproducible = job.is_skewed = false;
    job.allowance_bytes = 16 * KIB;
    job.scratch_bytes = job.reorder_bytes = MIB;
    job.speed = (pace){.chunk_bytes = 8 * KIB, .window = 4};
    for (int rank = 0; rank < SIZE; rank++)
        job.hosts[rank] = rank;
    rig_start(&job);
    for (int rank = 0; rank < SIZE; rank++) {
        actor *it = &actors[rank];
        group *whole = &job.jobs[rank];
        const lateness_setup wanted = {whole->shared->core, SIZE, it, read_clock, take_blame};

        *it = (actor){.rank = rank};
        assert_ok(lateness_create(&wanted, &it->late, &why), why);
        assert_ok(group_open_listed(whole, (int[]){rank & ~1, rank | 1}, 2, &it->pair, &why), why);
        circle_open(it->late, &it->circles[0], whole->home, whole->id);
        circle_open(it->late, &it->circles[1], it->pair.home, it->pair.id);
    }
}

static void stop(void)
{
    for (actor *it = actors; it < actors + SIZE; it++)
        rig_close_group(&it->pair);
    rig_stop(&job);
    for (actor *it = actors; it < actors + SIZE; it++)
        lateness_free(it->late);
}

/* Every rank must blame the late one for about so much at each step, and no other. */
static void play(script wanted, int64_t expected_ns)
{
    int64_t most_ns = STEPS * (expected_ns + 10 * MILLISECOND_NS);

    played = wanted;
    start();
    for (actor *it = actors; it < actors + SIZE; it++)
        compute(it);
    tick(NULL);
    while (read_clock(NULL) < (STEPS + 1) * (computing_ns + late_ns)) {
        assert_true(cluster_step(job.net));
        for (actor *it = actors; it < actors + SIZE; it++)
            go_on(it);
    }
    for (actor *it = actors; it < actors + SIZE; it++) {
        const late_total *totals = lateness_totals(it->late);
        bool named[SIZE];

        assert_int_equal(it->step, STEPS);
        assert_int_equal(it->blamed_ns, totals[it->rank].ns);
        lateness_name_stragglers(totals, SIZE, read_clock(NULL), named);
        for (int rank = 0; rank < SIZE; rank++) {
            bool is_late = rank == LATE_RANK && expected_ns;

            assert_int_equal(named[rank], is_late);
            assert_int_equal(totals[rank].calls, is_late ? STEPS : 0);
            assert_in_range(totals[rank].ns, is_late ? STEPS * expected_ns * 4 / 5 : 0, most_ns);
        }
    }
    stop();
}

static script sums(algorithm wanted, size_t count, int call_count)
{
    return (script){wanted, count, call_count, .late_ns = late_ns};
}

TEST(only_the_late_rank_is_blamed_whatever_the_algorithm)
{
    for (algorithm method = 0; method < ALGORITHM_COUNT; method++) {
        play(sums(method, FEW, 1), late_ns);
        play(sums(method, MANY, 1), late_ns);
    }
}

TEST(nobody_is_blamed_if_all_compute_alike)
{
    script even = sums(ALGORITHM_RING, MANY, 2);

    even.late_ns = 0;
    play(even, 0);
}

TEST(a_rank_that_was_held_up_in_another_group_is_not_blamed)
{
    script chained = sums(ALGORITHM_DIRECT, FEW, 2);

    chained.is_in_pairs = true;
    play(chained, late_ns);
}

TEST(nor_is_a_root_that_was_held_up_in_an_earlier_call)
{
    script chained = sums(ALGORITHM_DIRECT, FEW, 2);

    chained.kinds[0] = COLLECTIVE_REDUCE;
    play(chained, late_ns);
}

TEST(a_late_rank_for_which_nobody_waits_is_not_blamed)
{
    script told = sums(ALGORITHM_ONESHOT, FEW, 1);

    told.kinds[0] = COLLECTIVE_BROADCAST;
    play(told, 0);
}

TEST(calls_that_overlap_count_one_wait_once)
{
    script buckets = sums(ALGORITHM_RING, MANY, CALLS_MAX);

    buckets.overlaps = true;
    play(buckets, late_ns);
}

TEST(a_rank_that_was_stopped_learns_how_late_it_is)
{
    script stopped = sums(ALGORITHM_RING, FEW, 1);

    stopped.freezes = true;
    play(stopped, late_ns);
}

TEST(a_note_that_makes_no_sense_drops_its_sender)
{
    /* A short nudge, two wrong totals, and a whole nudge but for its type. */
    static const struct {
        size_t bytes;
        uint8_t note[33];
    } notes[] = {{21, {0, 1, 2}}, {21, {1, SIZE}}, {21, {1, [20] = 0xff}}, {33, {9}}};

    played = sums(ALGORITHM_ANY, FEW, 1);
    start();
    for (int i = 0; i < (int)COUNT_OF(notes); i++) {
        engine_tell(cluster_engine(job.net, i + 1), 0, TOPIC_LATENESS, notes[i].note,
                    notes[i].bytes);
        cluster_wake(job.net, i + 1);
        rig_run_for(&job, SECOND_NS / 10);
        assert_contains(engine_cause(cluster_engine(job.net, 0), i + 1)->text, "makes no sense");
    }
    stop();
}

int test_lateness(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_late_rank_is_blamed_whatever_the_algorithm),
        cmocka_unit_test(nobody_is_blamed_if_all_compute_alike),
        cmocka_unit_test(a_rank_that_was_held_up_in_another_group_is_not_blamed),
        cmocka_unit_test(nor_is_a_root_that_was_held_up_in_an_earlier_call),
        cmocka_unit_test(a_late_rank_for_which_nobody_waits_is_not_blamed),
        cmocka_unit_test(calls_that_overlap_count_one_wait_once),
        cmocka_unit_test(a_rank_that_was_stopped_learns_how_late_it_is),
        cmocka_unit_test(a_note_that_makes_no_sense_drops_its_sender),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
