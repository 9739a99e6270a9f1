/* Every algorithm and collective, on every size of group up to 33, passes the verifier. */
#include "plan/fixture.h"
#include "plan/planner.h"
#include "support/seed.h"

/* Up to this size a group meets every placement, root and use of memory in combination. A larger
 * one meets every placement, with the roots and uses taking turns. */
enum {
    EXHAUSTIVE_SIZE = 9
};

typedef enum memory_use {
    NONE_IN_PLACE,
    ALL_IN_PLACE,
    SOME_IN_PLACE,
    USE_COUNT,
} memory_use;

typedef struct trial {
    algorithm method;
    collective kind;
    int size;
    spread how;
    const placement *where;
} trial;

static void expect(bool holds, const trial *at, const group_plan *plans, const char *otherwise)
{
    if (!holds)
        fail_msg("%s %s on %d ranks, spread %d, root %d: %s", algorithm_name(at->method),
                 collective_name(at->kind), at->size, at->how, plans->said.root, otherwise);
}

/* The verifier proves that scratch_blocks is enough. Too much would make slices needlessly small.
 */
static void check_footprint(const trial *at, const group_plan *plans, memory_use use)
{
    double largest_send = 0;
    double most_scratch = 0;

    for (int rank = 0; rank < at->size; rank++) {
        const schedule *plan = plans->schedules[rank];
        double scratch = 0;

        for (uint32_t i = 0; i < plan->step_count; i++)
            if (plan->steps[i].type == STEP_SEND && span_blocks(plan->steps[i].part) > largest_send)
                largest_send = span_blocks(plan->steps[i].part);
        for (uint32_t i = 0; i < plan->temporary_count; i++)
            scratch += span_blocks(plan->temporaries[i]);
        most_scratch = scratch > most_scratch ? scratch : most_scratch;
    }

    double sent = largest_send * plans->schedules[0]->pieces;

    expect(at->size == 1 || (sent > 0.999 && sent < 1.001), at, plans, "pieces is wrong");
    if (use == ALL_IN_PLACE)
        expect(plans->schedules[0]->scratch_blocks <= 1.001 * most_scratch ||
                   (at->method == ALGORITHM_HIERARCHY &&
                    plans->schedules[0]->scratch_blocks <= 2.001 * most_scratch),
               at, plans, "scratch_blocks is too large");
}

/* Whatever is summed is read where it arrived, and only a rank's own block is ever copied. */
static void check_thrift(const trial *at, const group_plan *plans)
{
    for (int rank = 0; rank < at->size; rank++) {
        const schedule *plan = plans->schedules[rank];
        int copies = 0;

        if (at->kind == COLLECTIVE_ALLTOALL && plans->in_place[rank])
            continue;
        for (const step *one = plan->steps; one < plan->steps + plan->step_count; one++) {
            copies += one->type == STEP_COPY;
            if (one->type == STEP_RECEIVE && one->target >= STORE_TEMPORARY)
                expect(one->feeds != STEP_NONE, at, plans, "a receive feeds nothing");
        }
        expect(copies <= (!collective_reduces(at->kind) && !plans->in_place[rank]), at, plans,
               "a copy is needless");
    }
}

static void check_once(const trial *at, int root, memory_use use, uint64_t *seed)
{
    uint64_t masks[USE_COUNT] = {0, UINT64_MAX, seed_next(seed)};
    group_plan plans;
    fault why = {0};

    group_plan_start(&plans, at->kind, at->size, root, masks[use]);
    plans.said.ordered = algorithm_meets(at->method, &(demand){.kind = at->kind, .ordered = true});
    group_plan_build(&plans, at->where, at->method);
    expect(verify_claim(&plans.said, &why) == PLAIT_OK, at, &plans, why.text);
    check_footprint(at, &plans, use);
    check_thrift(at, &plans);
    group_plan_free(&plans);
}

static void check_trial(const trial *at, uint64_t *seed)
{
    int roots = collective_has_root(at->kind) ? at->size : 1;

    if (at->size > EXHAUSTIVE_SIZE) {
        check_once(at, (int)seed_below(seed, roots), (at->size + at->how) % USE_COUNT, seed);
        return;
    }
    for (int root = 0; root < roots; root++)
        for (memory_use use = 0; use < USE_COUNT; use++)
            check_once(at, root, use, seed);
}

static void check_algorithm(void **state)
{
    trial at = {.method = *(algorithm *)*state};
    uint64_t seed = 1;

    assert_true(algorithm_meets(at.method, &(demand){.kind = COLLECTIVE_ALLREDUCE}));
    for (at.size = 1; at.size <= FIXTURE_RANKS_MAX; at.size++) {
        for (at.how = 0; at.how < SPREAD_COUNT; at.how++) {
            placement *where = place(at.how, at.size, false);

            at.where = where;
            for (at.kind = 0; at.kind < COLLECTIVE_COUNT; at.kind++)
                if (algorithm_meets(at.method, &(demand){.kind = at.kind}))
                    check_trial(&at, &seed);
            placement_free(where);
        }
    }
}

int main(void)
{
    algorithm methods[ALGORITHM_COUNT];
    struct CMUnitTest tests[ALGORITHM_COUNT];
    size_t count = 0;

    for (algorithm method = 0; method < ALGORITHM_COUNT; method++) {
        methods[method] = method;
        if (!planners[method]->fits) /* the others are in fabrics.c */
            tests[count++] = (struct CMUnitTest){.name = algorithm_name(method),
                                                 .test_func = check_algorithm,
                                                 .initial_state = &methods[method]};
    }
    return _cmocka_run_group_tests("matrix", tests, count, NULL, NULL);
}
