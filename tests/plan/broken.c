/* The verifier rejects schedules that are wrong on purpose, and names the cause. Some are good ones
 * with a field changed, and the others come from planners that make a mistake. */
#include "plan/builder.h"
#include "plan/fixture.h"
#include "support/seed.h"

#define assert_refuted(plans, cause)                                                               \
    do {                                                                                           \
        fault why = {0};                                                                           \
        plait_status status = verify_claim(&(plans)->said, &why);                                  \
                                                                                                   \
        group_plan_free(plans);                                                                    \
        assert_contains(why.text, cause);                                                          \
        assert_int_equal(status, PLAIT_ERROR_ARGUMENT);                                            \
    } while (0)

static void build_good(group_plan *out, algorithm method, collective kind, int size, bool in_place)
{
    placement *where = place(SPREAD_UNEVEN, size, false);
    fault why;

    group_plan_start(out, kind, size, 0, in_place ? UINT64_MAX : 0);
    group_plan_build(out, where, method);
    placement_free(where);
    assert_ok(verify_claim(&out->said, &why), why);
}

/* A schedule lies in memory from the heap, so it can be written. */
static step *steps_of(const group_plan *plans, int rank)
{
    return (step *)plans->schedules[rank]->steps;
}

/* ---- A field is changed ---- */

/* Rank 1's part in a ring all-reduce on two ranks. */
enum {
    SEND_INPUT,
    RECEIVE_ASIDE,
    SUM,
    SEND_SUM,
    RECEIVE_SUM
};

#define assert_change_refuted(change, cause)                                                       \
    do {                                                                                           \
        group_plan plans;                                                                          \
                                                                                                   \
        build_good(&plans, ALGORITHM_RING, COLLECTIVE_ALLREDUCE, 2, false);                        \
        __attribute__((unused)) schedule *plan = plans.schedules[1];                               \
        __attribute__((unused)) step *steps = steps_of(&plans, 1);                                 \
        change;                                                                                    \
        assert_refuted(&plans, cause);                                                             \
    } while (0)

TEST(malformed_steps)
{
    assert_change_refuted(steps[SUM].type = 9, "rank 1, step 2: its type is unknown");
    assert_change_refuted(steps[SUM].part.end = 0, "rank 1, step 2: its span is empty");
    assert_change_refuted(steps[SUM].part.end = SPAN_END + 1, "passes the end of the block");
    assert_change_refuted(steps[SUM].source_count = 0, "cannot have 0 sources");
    assert_change_refuted(steps[SEND_SUM].final = true, "step 3: only a reduce can be final");
    assert_change_refuted(steps[SEND_SUM].peer = 1, "its peer 1 is no other rank");
    assert_change_refuted(steps[SEND_SUM].peer = 2, "its peer 2 is no other rank");
    assert_change_refuted(plans.said.kind = COLLECTIVE_BARRIER, "barrier reduces nothing");
    assert_change_refuted(plans.said.root = 2, "no allreduce on 2 ranks with root 2");
}

TEST(stores_that_do_not_exist)
{
    assert_change_refuted(steps[SEND_INPUT].part.block = 1,
                          "step 0: this rank's input has no block 1");
    assert_change_refuted(plans.said.kind = COLLECTIVE_REDUCE,
                          "rank 1, step 2: this rank's output");
    assert_change_refuted(steps[RECEIVE_ASIDE].target++, "step 1: there is no temporary 1");
    assert_change_refuted(((span *)plan->temporaries)->end--, "lies outside temporary 0");
    assert_change_refuted(steps[SUM].target = STORE_INPUT, "step 2: it writes to the input");
}

TEST(wrong_bookkeeping)
{
    assert_change_refuted(steps[SUM].wait_count++, "wait count is 2, but it follows 1");
    assert_change_refuted(*(uint32_t *)steps[SUM].followers = SUM, "followers are not later");
    assert_change_refuted(*(uint32_t *)steps[SUM].followers = 5, "followers are not later");
    assert_change_refuted(steps[RECEIVE_ASIDE].feeds = STEP_NONE,
                          "step 1: what it says that it feeds");
    assert_change_refuted(steps[RECEIVE_SUM].feeds = SUM, "step 4: what it says that it feeds");
    assert_change_refuted(steps[RECEIVE_SUM].ordinal = 0, "step 4: an inflow lists it");
    assert_change_refuted(((inflow *)plan->inflows)->count = 0, "inflow 0 is empty");
    assert_change_refuted(plan->widest_reduce = 1, "more sources than widest_reduce");
    assert_change_refuted(plan->pieces++, "rank 1: it would not cut the same slices");
    assert_change_refuted(plan->scratch_blocks = plans.schedules[0]->scratch_blocks = 0.25,
                          "temporaries take 0.5 blocks");
}

TEST(messages_that_do_not_match)
{
    assert_change_refuted(steps[SEND_SUM].ordinal = 2, "rank 1, step 3: no receive of rank 0");
    assert_change_refuted(steps[SEND_INPUT].ordinal = 1, "rank 1, step 0: its span differs");
    assert_change_refuted(steps[SEND_SUM].ordinal = 0, "rank 1, step 3: no receive of rank 0");
    assert_change_refuted(plan->inflow_count = 0, "rank 0, step 0: no receive of rank 1");
}

TEST(wrong_final_flag)
{
    assert_change_refuted(steps[SUM].final = false, "does not come from a final reduce");
}

static void forget_follower(step *steps, uint32_t of)
{
    steps[steps[of].followers[--steps[of].follower_count]].wait_count--;
}

static void make_receive_wait(step *steps)
{
    *(uint32_t *)steps[SUM].followers = RECEIVE_SUM;
    steps[SEND_SUM].wait_count--;
    steps[RECEIVE_SUM].wait_count++;
}

TEST(wrong_waits)
{
    group_plan racing;

    assert_change_refuted(forget_follower(steps, SUM), "rank 1, step 3: it can read memory");
    assert_change_refuted(make_receive_wait(steps), "step 4: a receive must wait for nothing");

    /* In place, the sum must not replace the input while that is being sent. */
    build_good(&racing, ALGORITHM_ONESHOT, COLLECTIVE_ALLREDUCE, 2, true);
    forget_follower(steps_of(&racing, 0), 0);
    assert_refuted(&racing, "rank 0, step 2: it races with step 0");
}

TEST(plans_for_separate_buffers_fail_in_place)
{
    group_plan plans;

    build_good(&plans, ALGORITHM_DIRECT, COLLECTIVE_ALLGATHER, 3, false);
    plans.in_place[2] = true;
    assert_refuted(&plans, "rank 2, step 4: it copies memory onto itself");

    build_good(&plans, ALGORITHM_DIRECT, COLLECTIVE_ALLGATHER, 3, true);
    plans.in_place[2] = false;
    assert_refuted(&plans, "rank 2: the output, at 0 of block 2, is never written");
}

TEST(sums_out_of_order)
{
    group_plan plans;

    build_good(&plans, ALGORITHM_RING, COLLECTIVE_ALLREDUCE, 3, false);
    plans.said.ordered = true;
    assert_refuted(&plans, "not reduced in one step, in the order of ranks");

    build_good(&plans, ALGORITHM_ONESHOT, COLLECTIVE_REDUCE, 2, false);
    plans.said.ordered = true;
    ((store *)steps_of(&plans, 0)[1].sources)[0] = STORE_TEMPORARY;
    ((store *)steps_of(&plans, 0)[1].sources)[1] = STORE_INPUT;
    assert_refuted(&plans, "not reduced in one step, in the order of ranks");
}

/* No schedule has a bit to spare in these fields, and none may lead the verifier astray. */
static void flip_a_bit(step *one, uint64_t *seed)
{
    uint32_t bit = UINT32_C(1) << seed_below(seed, 32);
    uint32_t *fields[] = {&one->part.block, &one->part.begin, &one->part.end, &one->wait_count,
                          &one->feeds};

    *fields[seed_below(seed, COUNT_OF(fields))] ^= bit;
}

TEST(any_flipped_bit)
{
    uint64_t seed = 7;

    for (int run = 0; run < 2000; run++) {
        int size = 2 + (int)seed_below(&seed, 6);
        int rank = (int)seed_below(&seed, size);
        group_plan plans;

        build_good(&plans, seed_below(&seed, ALGORITHM_RAILS), COLLECTIVE_ALLREDUCE, size, run % 2);
        flip_a_bit(steps_of(&plans, rank) + seed_below(&seed, plans.schedules[rank]->step_count),
                   &seed);
        assert_refuted(&plans, "rank ");
    }
}

/* ---- A planner makes a mistake ---- */

typedef void mistake(builder *out, int me, int other);

static void build_wrong(group_plan *out, mistake *planner, collective kind, int size, bool in_place)
{
    fault why;

    group_plan_start(out, kind, size, 0, in_place ? UINT64_MAX : 0);
    for (int rank = 0; rank < size; rank++) {
        builder draft = builder_start((role){kind, rank, size, 0, in_place});

        planner(&draft, rank, rank ^ 1);
        assert_ok(builder_finish(&draft, (footprint){1, 4}, &out->schedules[rank], &why), why);
    }
}

static void both_wait_first(builder *out, int me, int other)
{
    (void)me;
    build_send(out, other, build_absorb(out, other, input_holding(SPAN_WHOLE), SUM_FINAL));
}

static void nobody_sends(builder *out, int me, int other)
{
    (void)me;
    build_absorb(out, other, input_holding(SPAN_WHOLE), SUM_FINAL);
}

/* Right for two ranks, but that each puts its own value first. */
static void swap_in_pairs(builder *out, int me, int other)
{
    (void)me;
    build_send(out, other, input_holding(SPAN_WHOLE));
    build_absorb(out, other, input_holding(SPAN_WHOLE), SUM_FINAL);
}

static void send_twice(builder *out, int me, int other)
{
    holding mine = input_holding(SPAN_WHOLE);

    if (me == 0) {
        build_absorb(out, other, build_absorb(out, other, mine, SUM_PARTIAL), SUM_FINAL);
    } else {
        build_send(out, other, mine);
        build_send(out, other, mine);
    }
}

static void finish_twice(builder *out, int me, int other)
{
    if (me == 0) {
        build_operand(out, build_absorb(out, other, input_holding(SPAN_WHOLE), SUM_FINAL).at);
        build_reduce(out, SPAN_WHOLE, STORE_OUTPUT, SUM_FINAL);
    } else {
        build_send(out, other, input_holding(SPAN_WHOLE));
    }
}

static void leave_a_gap(builder *out, int me, int other)
{
    holding most = input_holding((span){0, 0, SPAN_END - 1});

    if (me == 0)
        build_absorb(out, other, most, SUM_FINAL);
    else
        build_send(out, other, most);
}

static void receive_twice(builder *out, int me, int other)
{
    for (int i = 0; i < 2; i++) {
        if (me == 0)
            build_send(out, other, input_holding(SPAN_WHOLE));
        else
            build_receive(out, other, SPAN_WHOLE, STORE_OUTPUT);
    }
}

static void swap_straight(builder *out, int me, int other)
{
    build_send(out, other, input_holding(span_of_block(block_between(me, other, 2))));
    build_receive(out, other, span_of_block(block_between(other, me, 2)), STORE_OUTPUT);
}

static void overwrite_then_send(builder *out, int me, int other)
{
    span from = span_of_block(block_between(other, me, 2));
    holding to = input_holding(span_of_block(block_between(me, other, 2)));

    if (me == 0)
        build_send(out, other, to);
    build_copy(out, (holding){from, build_receive_aside(out, other, from)}, STORE_OUTPUT);
    if (me == 1)
        build_send(out, other, to);
}

/* Dissemination, with its second signal too early to pass on the first. */
static void signal_too_soon(builder *out, int me, int other)
{
    (void)other;
    build_signal(out, (me + 1) % 4);
    build_signal(out, (me + 2) % 4);
    build_await(out, (me + 3) % 4);
    build_await(out, (me + 2) % 4);
}

TEST(planners_mistakes)
{
    static const struct {
        mistake *planner;
        collective kind;
        int size;
        bool in_place;
        const char *cause;
    } cases[] = {
        {both_wait_first, COLLECTIVE_ALLREDUCE, 2, false, "rank 0, step 0: a deadlock"},
        {nobody_sends, COLLECTIVE_ALLREDUCE, 2, false, "rank 0, step 0: no send of rank 1"},
        {swap_in_pairs, COLLECTIVE_ALLREDUCE, 2, false, "its bits may differ"},
        {swap_in_pairs, COLLECTIVE_ALLREDUCE, 4, false,
         "rank 0, step 2: the output, at 0 of block 0, lacks the share of rank 2"},
        {send_twice, COLLECTIVE_REDUCE, 2, false, "holds the share of rank 1 twice"},
        {finish_twice, COLLECTIVE_REDUCE, 2, false, "reduced again after a final reduce"},
        {leave_a_gap, COLLECTIVE_REDUCE, 2, false, "is never written"},
        {leave_a_gap, COLLECTIVE_REDUCE, 2, true, "lacks the share of rank 1"},
        {receive_twice, COLLECTIVE_BROADCAST, 2, true,
         "rank 1, step 1: its data can arrive while step 0 still uses the target"},
        {swap_straight, COLLECTIVE_ALLTOALL, 2, true, "rank 1, step 0: it races with step 1"},
        {overwrite_then_send, COLLECTIVE_ALLTOALL, 2, true, "reads memory that holds block 1"},
        {signal_too_soon, COLLECTIVE_BARRIER, 4, false,
         "rank 3: it can leave the barrier before rank 0 enters"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        group_plan plans;

        build_wrong(&plans, cases[i].planner, cases[i].kind, cases[i].size, cases[i].in_place);
        assert_refuted(&plans, cases[i].cause);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_steps),
        cmocka_unit_test(stores_that_do_not_exist),
        cmocka_unit_test(wrong_bookkeeping),
        cmocka_unit_test(messages_that_do_not_match),
        cmocka_unit_test(wrong_final_flag),
        cmocka_unit_test(wrong_waits),
        cmocka_unit_test(plans_for_separate_buffers_fail_in_place),
        cmocka_unit_test(sums_out_of_order),
        cmocka_unit_test(any_flipped_bit),
        cmocka_unit_test(planners_mistakes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
