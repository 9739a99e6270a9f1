/* The hook that a waiting thread runs. */
#include "jobs/jobs.h"

enum {
    RANKS = 2,
    /* The ways of waiting. */
    BLOCKING = 0,
    WAITING,
    FINALIZING,
    WAY_COUNT,
};

typedef struct visits {
    int count, wanted;
    plait_comm *gate; /* if set, the wanted visit makes a barrier there instead of interrupting */
} visits;

static int visit(void *argument)
{
    visits *self = argument;

    if (!self->wanted || ++self->count != self->wanted)
        return 0;
    if (self->gate)
        must(plait_barrier(self->gate, NULL));
    return !self->gate;
}

static plait_comm *join_with_hook(visits *seen)
{
    plait_config config = PLAIT_CONFIG_INIT;
    plait_comm *world = NULL;

    config.wait_hook = visit;
    config.wait_hook_argument = seen;
    config.wait_hook_period_ms = -1;
    must_fail(plait_init(&config, &world), PLAIT_ERROR_ARGUMENT, "wait_hook_period_ms is -1");
    config.wait_hook_period_ms = 1;
    must(plait_init(&config, &world));
    return world;
}

static plait_comm *duplicate(plait_comm *world)
{
    plait_comm *copy = NULL;

    must(plait_subgroup(world, (int[]){0, 1}, RANKS, &copy));
    return copy;
}

/* Rank 1 makes its call only when rank 0's hook has run twenty times. */
static int call_from_the_hook(int rank, void *unused)
{
    visits seen = {0};
    plait_comm *world = join_with_hook(&seen), *gate = duplicate(world);

    (void)unused;
    if (rank == 0)
        seen = (visits){.wanted = 20, .gate = gate};
    else
        must(plait_barrier(gate, NULL));
    must(try_allreduce(world, MANY));
    must(plait_finalize(gate));
    return leave(world);
}

TEST(the_hook_runs_again_and_again_and_may_call_plait)
{
    run_job(state, (ranks_plan){.count = RANKS}, call_from_the_hook, NULL);
}

static void wait_in_vain(plait_comm *group, int way)
{
    plait_request *request = NULL;

    if (way != BLOCKING)
        must(plait_barrier(group, &request));
    if (way == FINALIZING)
        must(plait_finalize(group));
    must_fail(way == BLOCKING ? plait_barrier(group, NULL) : plait_wait(&request),
              PLAIT_ERROR_ABORTED, named(0), "was interrupted");
    if (way != FINALIZING)
        must(plait_finalize(group));
}

static int interrupt(int rank, void *unused)
{
    visits seen = {0};
    plait_comm *world = join_with_hook(&seen);

    (void)unused;
    for (int way = 0; way < WAY_COUNT; way++) {
        plait_comm *group = duplicate(world);

        if (rank == 0) {
            seen = (visits){.wanted = 3};
            wait_in_vain(group, way);
        }
        must(try_allreduce(world, FEW));
        if (rank == 1) {
            must_fail(try_allreduce(group, FEW), PLAIT_ERROR_ABORTED, named(0), "was interrupted");
            must(plait_finalize(group));
        }
    }
    return leave(world);
}

TEST(the_hook_can_fail_the_awaited_group_and_no_other)
{
    run_job(state, (ranks_plan){.count = RANKS}, interrupt, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(the_hook_runs_again_and_again_and_may_call_plait),
        OVER_BOTH(the_hook_can_fail_the_awaited_group_and_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
