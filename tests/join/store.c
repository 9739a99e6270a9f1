/* Real processes meet through a key-value store that lies in shared memory and never waits. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "io/growth.h"
#include "io/join/joined.h"
#include "join/mesh.h"
#include "support/check.h"

enum {
    SLOTS = 64
};

/* A log of writes, of which the last for a key counts. */
typedef struct store {
    atomic_int used, hits;
    atomic_bool broken;
    /* Any key that holds this text has a foreign value, which opens with this version. */
    const char *spoilt_key;
    uint32_t spoilt_version;
    struct slot {
        atomic_bool ready;
        char key[64];
        size_t size;
        uint8_t value[4096];
    } slots[SLOTS];
} store;

static store *shared;

static plait_store_result store_set(void *opaque, const char *key, const void *value, size_t size)
{
    store *self = opaque;

    if (self->broken)
        return PLAIT_STORE_FAILED;

    int index = atomic_fetch_add(&self->used, 1);

    rank_check(index < SLOTS && size <= sizeof self->slots[0].value, "the store is full");

    struct slot *slot = &self->slots[index];

    snprintf(slot->key, sizeof slot->key, "%s", key);
    memcpy(slot->value, value, size);
    slot->size = size;
    atomic_store(&slot->ready, true);
    return PLAIT_STORE_OK;
}

static plait_store_result store_get(void *opaque, const char *key, void *value, size_t capacity,
                                    size_t *size, int wait_ms)
{
    store *self = opaque;

    rank_check(wait_ms >= 0, "a wait of %d ms", wait_ms);
    if (self->broken)
        return PLAIT_STORE_FAILED;
    if (self->spoilt_key && strstr(key, self->spoilt_key)) {
        memset(value, 0, capacity);
        memcpy(value, &self->spoilt_version, capacity < 4 ? capacity : 4);
        if (capacity > 4)
            ((char *)value)[4] = 1;
        *size = 3000;
        return PLAIT_STORE_OK;
    }
    for (int index = SLOTS - 1; index >= 0; index--) {
        const struct slot *slot = &self->slots[index];

        if (atomic_load(&slot->ready) && strcmp(slot->key, key) == 0) {
            memcpy(value, slot->value, slot->size < capacity ? slot->size : capacity);
            *size = slot->size;
            atomic_fetch_add(&self->hits, strcmp(key, "start") != 0);
            return PLAIT_STORE_OK;
        }
    }
    return PLAIT_STORE_ABSENT;
}

static plait_config config_for(int rank, int size)
{
    plait_config config = PLAIT_CONFIG_INIT;

    config.rank = rank;
    config.size = size;
    config.store = shared;
    config.store_set = store_set;
    config.store_get = store_get;
    return config;
}

static void run(int count, const char *setting, rank_body body, void *argument)
{
    ranks_plan plan = {count, .environment = ENVIRONMENT("RANK=", "WORLD_SIZE=", "MASTER_ADDR=",
                                                         "PLAIT_IFACES=lo", setting)};

    assert_true(ranks_run(&plan, body, argument));
}

static int connect_eight(int rank, void *key)
{
    plait_config config = config_for(rank, 8);
    mesh all;

    mesh_join(&all, &config);
    mesh_connect_all(&all);
    if (rank == 0)
        *(secret *)key = all.job->key;
    mesh_leave(&all);
    return 0;
}

TEST(ranks_meet_with_few_calls_and_each_job_has_its_own_key)
{
    secret *keys = ranks_share(2 * sizeof *keys);

    run(8, "PLAIT_TRANSPORTS=tcp", connect_eight, &keys[0]);
    assert_int_equal(shared->used, 8 + 3);
    assert_in_range(shared->hits, 8, 3 * 8);
    run(8, "PLAIT_TRANSPORTS=shm", connect_eight, &keys[1]);
    assert_memory_not_equal(&keys[0], &keys[1], sizeof *keys);
    ranks_unshare(keys, 2 * sizeof *keys);
}

static int differ_in_size(int rank, void *unused)
{
    plait_config config = config_for(rank, rank == 2 ? 5 : 2);
    mesh pair;

    (void)unused;
    if (rank == 2) {
        rank_barrier(3);
        rank_setenv("PLAIT_TIMEOUT", "%s", "50ms");
        mesh_fail_to_join(&config, PLAIT_ERROR_TIMEOUT, "has world size 5", "has world size 2");
        return 0;
    }
    mesh_join(&pair, &config);
    mesh_leave(&pair);
    rank_barrier(3);
    return 0;
}

TEST(a_rank_beyond_the_size_of_rank_0_is_told)
{
    run(3, NULL, differ_in_size, NULL);
}

static int differ_in_key(int rank, void *unused)
{
    plait_config config = config_for(rank, 3);

    (void)unused;
    rank_setenv("PLAIT_KEY", "%s", rank == 2 ? "theirs" : "ours");
    mesh_fail_to_join(&config, PLAIT_ERROR_MISMATCH, "rank 2 (", "different keys");
    return 0;
}

TEST(a_wrong_key_is_named_to_all_and_never_stored)
{
    run(3, NULL, differ_in_key, NULL);
    assert_null(memmem(shared, sizeof *shared, "theirs", 6));
}

/* The third process claims a rank whose card is already in the store. That looks like an earlier
 * start, so it waits for a new one first. */
static int claim_rank_1_twice(int process, void *unused)
{
    plait_config config = config_for(process ? 1 : 0, 2);
    mesh pair;

    (void)unused;
    if (process < 2) {
        mesh_join(&pair, &config);
        mesh_leave(&pair);
    }
    rank_barrier(3);
    rank_setenv("PLAIT_TIMEOUT", "%s", "50ms");
    if (process == 2)
        mesh_fail_to_join(&config, PLAIT_ERROR_TIMEOUT, "two processes claim rank 1", "RANK");
    return 0;
}

TEST(the_loser_of_a_duplicate_rank_is_told)
{
    run(3, NULL, claim_rank_1_twice, NULL);
}

static int miss_rank_1(int process, void *impatient)
{
    plait_config config = config_for(2 * process, 3);

    rank_setenv("PLAIT_TIMEOUT", "%s", process == *(int *)impatient ? "300ms" : "600ms");
    rank_barrier(2);
    mesh_fail_to_join(&config, PLAIT_ERROR_TIMEOUT, "rank 1 did not join", "one store");
    return 0;
}

TEST(a_missing_rank_is_named_whoever_runs_out_of_time_first)
{
    for (int impatient = 0; impatient < 2; impatient++) {
        memset(shared, 0, sizeof *shared);
        run(2, NULL, miss_rank_1, &impatient);
    }
}

static bool has_key(const char *end)
{
    for (const struct slot *it = shared->slots; it < shared->slots + SLOTS; it++) {
        if (atomic_load(&it->ready) && strstr(it->key, end))
            return true;
    }
    return false;
}

/* Leaves the store as ranks 0 and 1 would if they were killed while they waited for rank 2. */
static int die_while_waiting(int process, void *unused)
{
    plait_config config = config_for(process, 3);

    (void)unused;
    if (process == 2) {
        while (!has_key("card/1"))
            usleep(1000);
        shared->broken = true;
    } else {
        mesh_fail_to_join(&config, PLAIT_ERROR_SYSTEM, "the store failed", "");
    }
    return 0;
}

/* Rank 0 comes last, so that the others find the earlier start first. */
static int connect_three(int rank, void *unused)
{
    plait_config config = config_for(rank, 3);
    mesh all;

    (void)unused;
    rank_barrier(3);
    if (rank == 0)
        usleep(50000);
    mesh_join(&all, &config);
    mesh_connect_all(&all);
    mesh_leave(&all);
    return 0;
}

TEST(a_store_can_be_used_again_however_the_last_start_ended)
{
    run(3, NULL, die_while_waiting, NULL);
    assert_false(has_key("verdict"));
    shared->broken = false;
    run(3, NULL, connect_three, NULL);
    run(3, NULL, differ_in_key, NULL);
    run(3, NULL, connect_three, NULL);
    run(3, NULL, connect_three, NULL);
}

typedef struct bad_store {
    int rank;
    const char *key; /* that already has a value; NULL for a store that fails */
    uint32_t version;
    plait_status status;
    const char *part;
} bad_store;

static int meet_bad_store(int process, void *argument)
{
    const bad_store *bad = argument;
    plait_config config = config_for(bad->rank, 2);
    uint8_t start[12] = {[4] = 1};

    (void)process;
    store_u32(start, PROTOCOL_VERSION);
    store_set(shared, "start", start, sizeof start);
    shared->broken = !bad->key;
    shared->spoilt_key = bad->key;
    shared->spoilt_version = bad->version;
    mesh_fail_to_join(&config, bad->status, bad->part, "");
    return 0;
}

TEST(foreign_values_and_a_failing_store_are_errors)
{
    bad_store cases[] = {
        {0, "card/1", 1000, PLAIT_ERROR_MISMATCH, "rank 1 speaks protocol version 1000"},
        {1, "verdict", 1000, PLAIT_ERROR_MISMATCH, "rank 0 speaks protocol version 1000"},
        {0, "card/1", PROTOCOL_VERSION, PLAIT_ERROR_SYSTEM, "\"card/1\" is not plait's"},
        {1, "verdict", PROTOCOL_VERSION, PLAIT_ERROR_SYSTEM, "\"verdict\" is not plait's"},
        {1, "start", 1000, PLAIT_ERROR_MISMATCH, "rank 0 speaks protocol version 1000"},
        {1, "start", PROTOCOL_VERSION, PLAIT_ERROR_SYSTEM, "\"start\" is not plait's"},
        {1, NULL, 0, PLAIT_ERROR_SYSTEM, "the store failed to get \"start\""},
        {0, NULL, 0, PLAIT_ERROR_SYSTEM, "the store failed to set \"card/0\""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        memset(shared, 0, sizeof *shared);
        run(1, NULL, meet_bad_store, &cases[i]);
    }
}

static int empty_store(void **state)
{
    (void)state;
    memset(shared, 0, sizeof *shared);
    return 0;
}

/* Rank 2 is the newcomer, which has no store. */
static int grow_beside_a_store(int rank, void *unused)
{
    plait_config config = config_for(rank, 2);
    uint8_t slot[NEWCOMER_BYTES];
    mesh all;
    fault why;

    (void)unused;
    rank_setenv("PLAIT_JOIN", "%s", rank == 2 ? "localhost" : "");
    mesh_join(&all, rank == 2 ? NULL : &config);
    if (rank == 0) {
        while (!job_list_waiting(all.job, slot, 1))
            usleep(1000);
        rank_check(!job_grow(all.job, (const int[]){0, 1}, 2, slot, 1, &why), "%s", why.text);
        job_welcome(all.job, 2, 0, NULL);
    }
    rank_check(job_rank(all.job) == rank, "it is rank %d", job_rank(all.job));
    rank_barrier(3);
    mesh_leave(&all);
    return 0;
}

TEST(a_job_that_has_met_through_a_store_can_be_joined)
{
    run(3, "PLAIT_ELASTIC=1", grow_beside_a_store, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(ranks_meet_with_few_calls_and_each_job_has_its_own_key, empty_store),
        cmocka_unit_test_setup(a_rank_beyond_the_size_of_rank_0_is_told, empty_store),
        cmocka_unit_test_setup(a_wrong_key_is_named_to_all_and_never_stored, empty_store),
        cmocka_unit_test_setup(the_loser_of_a_duplicate_rank_is_told, empty_store),
        cmocka_unit_test_setup(a_store_can_be_used_again_however_the_last_start_ended, empty_store),
        cmocka_unit_test_setup(a_job_that_has_met_through_a_store_can_be_joined, empty_store),
        cmocka_unit_test(a_missing_rank_is_named_whoever_runs_out_of_time_first),
        cmocka_unit_test(foreign_values_and_a_failing_store_are_errors),
    };

    hosts_isolate();
    shared = ranks_share(sizeof *shared);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
