/* Wrong arguments are refused with the reason, and leave the group unharmed. Where one rank alone
 * makes the wrong calls, the all-reduce after them shows that they did not count. */
#include "jobs/jobs.h"

#define must_refuse(call, ...) must_fail(call, PLAIT_ERROR_ARGUMENT, __VA_ARGS__)

static int32_t one[8], other[8];

JOB_TEST(wrong_collectives_are_refused, 2)
{
    plait_request *request = NULL;

    if (rank == 0) {
        must_refuse(plait_barrier(NULL, NULL), "barrier", "comm is NULL");
        must_refuse(plait_allgatherv(NULL, one, other, NULL, NULL, PLAIT_INT32, NULL),
                    "allgatherv: comm is NULL");
        must_refuse(plait_allreduce(world, NULL, other, 1, PLAIT_INT32, PLAIT_SUM, &request),
                    "allreduce", "send is NULL");
        rank_check(!request, "a refused call has a request");
        must_refuse(plait_reduce(world, one, NULL, 1, PLAIT_INT32, PLAIT_SUM, 0, NULL),
                    "recv is NULL");
        must_refuse(plait_allreduce(world, one, other, 1, (plait_dtype)99, PLAIT_SUM, NULL),
                    "99 is not a plait_dtype");
        must_refuse(plait_allreduce(world, one, other, 1, PLAIT_INT32, (plait_op)-1, NULL),
                    "-1 is not a plait_op");
        must_refuse(plait_allreduce(world, one, other, 1, PLAIT_FLOAT32, PLAIT_BXOR, NULL),
                    "takes integers, not float32");
        must_refuse(plait_allgather(world, one, other, (size_t)-1, PLAIT_INT32, NULL), "negative");
        must_refuse(plait_broadcast(world, one, one, 1, PLAIT_INT32, 2, NULL), "the root is 2");
        must_refuse(plait_gather(world, one, other, 1, PLAIT_INT32, -1, NULL), "the root is -1");
        must_refuse(plait_allgatherv(world, one, other, NULL, NULL, PLAIT_INT32, NULL),
                    "allgatherv", "counts of recv are NULL");
        must_refuse(plait_allgatherv(world, one, other, (size_t[]){1, 1}, (size_t[]){0, (size_t)-1},
                                     PLAIT_INT32, NULL),
                    "negative");
        must_refuse(
            plait_gatherv(world, one, other, 2, (size_t[]){1, 1}, NULL, PLAIT_INT32, 0, NULL),
            "sends itself 2 elements, but expects 1");
    }
    must(try_allreduce(world, FEW));
}

JOB_TEST(overlap_that_is_not_in_place_is_refused, 2)
{
    const size_t twos[] = {2, 2};

    if (rank == 0) {
        must_refuse(plait_allreduce(world, one, one + 1, 2, PLAIT_INT32, PLAIT_SUM, NULL),
                    "overlaps");
        must_refuse(plait_allgather(world, one + 2, one, 2, PLAIT_INT32, NULL), "overlaps");
        must_refuse(plait_reduce_scatter(world, one, one + 3, 2, PLAIT_INT32, PLAIT_SUM, NULL),
                    "overlaps");
        must_refuse(plait_alltoall(world, one + 3, one, 2, PLAIT_INT32, NULL), "overlaps");
        must_refuse(plait_allgatherv(world, one, other, twos, (size_t[]){0, 1}, PLAIT_INT32, NULL),
                    "overlaps");
        must_refuse(
            plait_alltoallv(world, one, one, twos, NULL, twos, (size_t[]){2, 0}, PLAIT_INT32, NULL),
            "overlaps");
    }
    must(plait_allreduce(world, one, one + 2, 2, PLAIT_INT32, PLAIT_SUM, NULL));
}

JOB_TEST(wrong_messages_and_requests_are_refused, 2)
{
    plait_request *request = NULL;
    int done = 0;

    must_refuse(plait_send(NULL, one, 1, PLAIT_INT32, 0, 0, NULL), "send: comm is NULL");
    must_refuse(plait_send(world, one, 1, PLAIT_INT32, PLAIT_ANY_RANK, 0, NULL), "the rank is -1");
    must_refuse(plait_send(world, one, 1, PLAIT_INT32, 0, PLAIT_ANY_TAG, NULL), "the tag is -1");
    must_refuse(plait_send(world, one, (size_t)-1, PLAIT_INT32, 0, 0, NULL), "negative");
    must_refuse(plait_recv(world, one, 1, PLAIT_INT32, 2, 0, NULL, &request), "the rank is 2");
    must_refuse(plait_recv(world, one, 1, PLAIT_INT32, 0, -2, NULL, NULL), "the tag is -2");
    must_refuse(plait_recv(world, one, 1, (plait_dtype)-1, 0, 0, NULL, NULL), "plait_dtype");
    must_refuse(plait_recv(world, NULL, 1, PLAIT_INT32, 0, 0, NULL, NULL), "the buffer is NULL");

    must_refuse(plait_wait(NULL), "request is NULL");
    must(plait_barrier(world, &request));
    must_refuse(plait_test(&request, 0, NULL), "done is NULL");
    must_refuse(plait_test(&request, -1, &done), "wait_ms is -1");
    must_refuse(plait_notify(&request, NULL, NULL), "callback is NULL");
    rank_check(request, "a refusal has taken the request");
    must(plait_wait(&request));
}

JOB_TEST(wrong_groups_are_refused, 2)
{
    plait_comm *group = NULL;

    if (rank == 0) {
        must_refuse(plait_split(world, -2, 0, &group), "the color is -2");
        must_refuse(plait_split(world, 0, 0, NULL), "subgroup is NULL");
        must_refuse(plait_subgroup(world, NULL, 1, &group), "1 to 2 ranks");
        must_refuse(plait_subgroup(world, (int[]){0, 2}, 2, &group), "rank 2 is listed");
        must_refuse(plait_subgroup(world, (int[]){0, 0}, 2, &group), "listed twice");
        must_refuse(plait_subgroup(world, (int[]){1}, 1, &group), "not in its own list");
        must_refuse(plait_set_timeout(world, 0), "1 ms or more");
        must_refuse(plait_abort(NULL), "comm is NULL");
        rank_check(!group, "a refused call has made a group");
    }
    must(plait_subgroup(world, (int[]){0, 1}, 2, &group));
    must(try_allreduce(group, FEW));
    must(plait_finalize(group));
}

static int start_wrongly(int rank, void *unused)
{
    plait_config config = PLAIT_CONFIG_INIT;
    plait_comm *world = NULL;

    (void)rank, (void)unused;
    must_refuse(plait_init(NULL, NULL), "comm is NULL");
    must_refuse(plait_init(&(plait_config){0}, &world), "PLAIT_CONFIG_INIT");
    config.timeout_ms = -2;
    must_refuse(plait_init(&config, &world), "1 ms or more");
    rank_setenv("PLAIT_ALGORITHM", "rign");
    must_refuse(plait_init(NULL, &world), "PLAIT_ALGORITHM", "ring");
    rank_check(!world, "a refused start has made a group");
    rank_setenv("PLAIT_ALGORITHM", "ring");
    return leave(join());
}

TEST(a_wrong_start_is_refused_and_may_be_repeated)
{
    run_job(NULL, (ranks_plan){.count = 2}, start_wrongly, NULL);
}

/* As a program would pass them that was built with a later header. */
static int start_as_if_newer(int rank, void *unused)
{
    struct {
        plait_config known;
        int64_t added;
    } job = {PLAIT_CONFIG_INIT, 1};
    struct {
        plait_wildfire_config known;
        int64_t added;
    } rules = {PLAIT_WILDFIRE_CONFIG_INIT, 1};
    plait_comm *world = NULL;
    plait_wildfire *fire = NULL;

    (void)rank, (void)unused;
    job.known.struct_size = sizeof job.known - 1;
    must_refuse(plait_init(&job.known, &world), "PLAIT_CONFIG_INIT");
    job.known.struct_size = SIZE_MAX;
    must_refuse(plait_init(&job.known, &world), "PLAIT_CONFIG_INIT");
    job.known.struct_size = sizeof job;
    must_refuse(plait_init(&job.known, &world), "a newer plait");
    job.added = 0;
    must(plait_init(&job.known, &world));

    rules.known.struct_size = sizeof rules;
    must_refuse(plait_wildfire_create(world, 1, PLAIT_FLOAT32, &rules.known, &fire),
                "a newer plait");
    rules.added = 0;
    must(plait_wildfire_create(world, 1, PLAIT_FLOAT32, &rules.known, &fire));
    plait_wildfire_free(fire);
    return leave(world);
}

TEST(a_longer_config_is_taken_unless_it_sets_more)
{
    run_job(NULL, (ranks_plan){.count = 1}, start_as_if_newer, NULL);
}

TEST(descriptions_take_any_value)
{
    assert_string_equal(plait_status_name(PLAIT_ERROR_ABORTED), "PLAIT_ERROR_ABORTED");
    assert_string_equal(plait_status_name((plait_status)-1), "unknown");
    assert_int_equal(plait_dtype_size(PLAIT_BFLOAT16), 2);
    assert_int_equal(plait_dtype_size((plait_dtype)-1), 0);
    assert_int_equal(plait_rank(NULL), -1);
    assert_int_equal(plait_size(NULL), 0);
    assert_int_equal(plait_finalize(NULL), PLAIT_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER("shm", wrong_collectives_are_refused),
        OVER("shm", overlap_that_is_not_in_place_is_refused),
        OVER("shm", wrong_messages_and_requests_are_refused),
        OVER("shm", wrong_groups_are_refused),
        cmocka_unit_test(a_wrong_start_is_refused_and_may_be_repeated),
        cmocka_unit_test(a_longer_config_is_taken_unless_it_sets_more),
        cmocka_unit_test(descriptions_take_any_value),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
