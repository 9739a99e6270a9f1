/* Who a rank is and where it goes, from made-up environments. */
#include <stdio.h>

#include "io/join/contacts.h"
#include "io/join/launch.h"
#include "io/join/nodelist.h"
#include "support/check.h"

#define VARIABLES(...) ((char *const[]){__VA_ARGS__, NULL})

static const plait_config defaults = PLAIT_CONFIG_INIT;

static plait_status read_with(const plait_config *config, char *const *environment, launch *out,
                              fault *why)
{
    settings options;

    assert_ok(settings_read(environment, &options, why), *why);
    return launch_read(config, &options, environment, out, why);
}

static launch read_ok(const plait_config *config, char *const *environment)
{
    launch place = {0};
    fault why;

    assert_ok(read_with(config, environment, &place, &why), why);
    return place;
}

static void expect(char *const *environment, int rank, int size, const char *master, int port)
{
    launch place = read_ok(&defaults, environment);

    assert_int_equal(place.rank, rank);
    assert_int_equal(place.size, size);
    assert_string_equal(place.master, master);
    assert_int_equal(place.port, port);
    assert_int_equal(place.loopback_only,
                     size == 1 || !strncmp(master, "127.", 4) || !strcmp(master, "::1"));
}

static void refuse(const plait_config *config, char *const *environment, const char *part)
{
    launch place;
    fault why;

    assert_int_equal(read_with(config, environment, &place, &why), PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, part);
}

TEST(no_launcher_makes_a_job_of_one)
{
    expect(VARIABLES("HOME=/"), 0, 1, "", 0);
    expect(VARIABLES("WORLD_SIZE=1", "RANK=", "MASTER_PORT=junk"), 0, 1, "", 0);
    expect(VARIABLES("SLURM_PROCID=0", "SLURM_NTASKS=8", "ENVIRONMENT=BATCH"), 0, 1, "", 0);
}

#define TORCHRUN "RANK=2", "WORLD_SIZE=4"

TEST(torchrun_is_read_first)
{
    expect(VARIABLES(TORCHRUN, "MASTER_ADDR=gpu0", "MASTER_PORT=1234"), 2, 4, "gpu0", 1235);
    expect(VARIABLES(TORCHRUN, "MASTER_ADDR=[fd00::1]", "PMI_RANK=0", "PMI_SIZE=9"), 2, 4,
           "fd00::1", 29501);
    expect(VARIABLES(TORCHRUN, "MASTER_ADDR=gpu0", "LOCAL_WORLD_SIZE=2"), 2, 4, "gpu0", 29501);
}

TEST(local_ranks_meet_on_loopback)
{
    expect(VARIABLES(TORCHRUN, "MASTER_ADDR=gpu0", "LOCAL_WORLD_SIZE=4"), 2, 4, "127.0.0.1", 29501);
    expect(VARIABLES(TORCHRUN, "MASTER_ADDR=gpu0", "PLAIT_IFACES=lo"), 2, 4, "127.0.0.1", 29501);
    expect(VARIABLES(TORCHRUN, "MASTER_ADDR=localhost"), 2, 4, "127.0.0.1", 29501);
    expect(VARIABLES(TORCHRUN, "MASTER_ADDR=::1"), 2, 4, "::1", 29501);
}

#define OPEN_MPI "OMPI_COMM_WORLD_RANK=1", "OMPI_COMM_WORLD_SIZE=3"

TEST(mpirun_needs_an_address_only_on_several_hosts)
{
    expect(VARIABLES(OPEN_MPI, "OMPI_COMM_WORLD_LOCAL_SIZE=3"), 1, 3, "127.0.0.1", 29501);
    expect(VARIABLES("PMI_RANK=1", "PMI_SIZE=3", "MPI_LOCALNRANKS=3"), 1, 3, "127.0.0.1", 29501);
    expect(VARIABLES(OPEN_MPI, "MASTER_ADDR=gpu0", "WORLD_SIZE=8"), 1, 3, "gpu0", 29501);
    refuse(&defaults, VARIABLES(OPEN_MPI, "OMPI_COMM_WORLD_LOCAL_SIZE=2"), "mpirun -x MASTER_ADDR");
    /* These describe mpirun's daemons. */
    refuse(&defaults,
           VARIABLES(OPEN_MPI, "SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=1", "SLURM_STEP_NUM_NODES=1",
                     "SLURM_STEP_NODELIST=gpu1"),
           "MASTER_ADDR");
}

#define SRUN                                                                                       \
    "SLURM_PROCID=5", "SLURM_STEP_NUM_TASKS=8", "SLURM_NTASKS=16", "SLURM_JOB_NODELIST=a[1-9]",    \
        "SLURM_STEP_NODELIST=gpu[07-08]"

TEST(srun_gives_the_address_and_the_port)
{
    int port = read_ok(&defaults, VARIABLES(SRUN, "SLURM_JOB_ID=4294967295")).port;

    assert_in_range(port, 20001, 29400);
    expect(VARIABLES(SRUN, "SLURM_JOB_ID=4294967295", "PMI_RANK=5", "PMI_SIZE=8"), 5, 8, "gpu07",
           port);
    expect(VARIABLES(SRUN, "SLURM_JOB_ID=7", "MASTER_ADDR=b", "MASTER_PORT=80"), 5, 8, "b", 81);
    expect(VARIABLES(SRUN, "SLURM_STEP_NUM_NODES=1"), 5, 8, "127.0.0.1", 29501);
    assert_int_not_equal(read_ok(&defaults, VARIABLES(SRUN, "SLURM_JOB_ID=4294967294")).port, port);
    assert_int_not_equal(
        read_ok(&defaults, VARIABLES(SRUN, "SLURM_JOB_ID=4294967295", "SLURM_STEP_ID=1")).port,
        port);
    refuse(&defaults, VARIABLES("SLURM_STEP_NODELIST=gpu[", SRUN), "SLURM_STEP_NODELIST: \"gpu[\"");
}

TEST(the_config_overrides_the_environment)
{
    plait_config config = defaults;

    config.rank = 1;
    config.size = 2;
    config.master_addr = "given";
    config.master_port = 700;

    launch place = read_ok(&config, VARIABLES("RANK=junk", "WORLD_SIZE=4", "LOCAL_WORLD_SIZE=2",
                                              "MASTER_ADDR=a", "MASTER_PORT=9"));

    assert_true(place.rank == 1 && place.size == 2 && place.port == 701 && !place.loopback_only);
    assert_string_equal(place.master, "given");
    config.rank = 2;
    refuse(&config, VARIABLES("RANK=0"), "the config's rank is 2, but the config's size is 2");
    config.rank = 0;
    config.master_port = 65535;
    refuse(&config, VARIABLES("RANK=0"), "master_port is 65535");
}

TEST(a_port_range_gets_a_second_way_in)
{
    assert_int_equal(read_ok(&defaults, VARIABLES(TORCHRUN, "MASTER_ADDR=a", "PLAIT_PORTS=100-109"))
                         .firewall_port,
                     109);
    assert_int_equal(
        read_ok(&defaults, VARIABLES(TORCHRUN, "MASTER_ADDR=a", "PLAIT_PORTS=29501-29509"))
            .firewall_port,
        0);
    assert_int_equal(read_ok(&defaults, VARIABLES(TORCHRUN, "MASTER_ADDR=a")).firewall_port, 0);
}

TEST(bad_variables_are_named)
{
    refuse(&defaults, VARIABLES("RANK=1"), "set WORLD_SIZE");
    refuse(&defaults, VARIABLES("WORLD_SIZE=2"), "set RANK");
    refuse(&defaults, VARIABLES("RANK=4", "WORLD_SIZE=4"), "RANK is 4, but WORLD_SIZE is 4");
    refuse(&defaults, VARIABLES("RANK=-1", "WORLD_SIZE=4"), "RANK: \"-1\"");
    refuse(&defaults, VARIABLES("PMI_RANK=0", "PMI_SIZE=32769"), "PMI_SIZE: \"32769\"");
    refuse(&defaults, VARIABLES(TORCHRUN, "MASTER_ADDR=a", "MASTER_PORT=65535"), "MASTER_PORT: ");
    refuse(&defaults, VARIABLES(TORCHRUN, "MASTER_ADDR=gpu0:29500"), "a port goes in MASTER_PORT");
    refuse(&defaults, VARIABLES(TORCHRUN, "MASTER_ADDR=[::1]:29500"), "a port goes in MASTER_PORT");
}

TEST(a_node_list_gives_its_first_host)
{
    static const char *const good[][2] = {{"gpu", "gpu"},
                                          {"a,b[1-2]", "a"},
                                          {"gpu[007-012,3],b", "gpu007"},
                                          {"r[2,4]-n[10-11].x", "r2-n10.x"}};
    static const char *const bad[] = {"",     ",a",    "a[", "a[]",
                                      "a[x]", "a[1-2", "a]", "0123456789ab[1234]"};
    char name[16];

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(nodelist_first(good[i][0], name, sizeof name));
        assert_string_equal(name, good[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(nodelist_first(bad[i], name, sizeof name));
}

TEST(an_elastic_job_of_one_has_a_port)
{
    launch alone = read_ok(&defaults, VARIABLES("PLAIT_ELASTIC=1"));
    launch open =
        read_ok(&defaults, VARIABLES("PLAIT_ELASTIC=1", "MASTER_ADDR=gpu0", "MASTER_PORT=7"));

    assert_true(alone.loopback_only && alone.port == 29501);
    assert_string_equal(alone.master, "127.0.0.1");
    assert_true(!open.loopback_only && open.port == 8);
}

static plait_store_result never_set(void *store, const char *key, const void *value, size_t size)
{
    (void)store, (void)key, (void)value, (void)size;
    return PLAIT_STORE_FAILED;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the config's type says so */
static plait_store_result never_get(void *store, const char *key, void *value, size_t capacity,
                                    size_t *size, int wait_ms)
{
    (void)store, (void)key, (void)value, (void)capacity, (void)size, (void)wait_ms;
    return PLAIT_STORE_FAILED;
}

TEST(beside_a_store_only_master_port_gives_a_porch)
{
    plait_config config = defaults;

    config.store_set = never_set;
    config.store_get = never_get;
    assert_int_equal(read_ok(&config, VARIABLES(TORCHRUN, "PLAIT_ELASTIC=1")).port, 0);
    assert_int_equal(read_ok(&config, VARIABLES(TORCHRUN, "MASTER_PORT=7")).port, 0);

    launch place = read_ok(
        &config, VARIABLES(TORCHRUN, "PLAIT_ELASTIC=1", "MASTER_PORT=7", "MASTER_ADDR=localhost"));

    assert_true(place.port == 8 && !place.loopback_only);
    assert_string_equal(place.master, "127.0.0.1");
}

static plait_status list_contacts(const char *text, fault *out)
{
    static launch places[CONTACTS_MAX];
    settings options = {0};
    size_t count = 0;

    snprintf(options.join, sizeof options.join, "%s", text);
    *out = (fault){0};
    if (contacts_read(&options, 8, places, &count, out))
        return out->status;
    for (size_t i = 0; i < count; i++)
        fault_append(out, "%s@%d ", places[i].master, places[i].port);
    return PLAIT_OK;
}

TEST(a_newcomer_needs_only_a_list_of_hosts)
{
    static const char *const bad[] = {"a,",   ",a",     "a b", "a:",     "a:0", "a:65535", ":1",
                                      "[::1", "[::1]1", "[]",  "[::1]:", "a]",  "http://a"};
    char many[2 * CONTACTS_MAX + 2] = "a";
    fault found;

    assert_int_equal(read_ok(&defaults, VARIABLES("PLAIT_ELASTIC=1", "PLAIT_JOIN=a", "RANK=junk",
                                                  "MASTER_PORT=7"))
                         .port,
                     8);
    assert_ok(list_contacts("gpu0, 10.0.0.1:20 ,fd00::1,[fd00::2],[::1]:30,localhost", &found),
              found);
    assert_string_equal(found.text, "gpu0@8 10.0.0.1@21 fd00::1@8 fd00::2@8 ::1@31 127.0.0.1@8 ");
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(list_contacts(bad[i], &found), PLAIT_ERROR_ARGUMENT);
        assert_contains(found.text, "PLAIT_JOIN: \"");
    }
    for (size_t i = 1; i + 1 < sizeof many; i++)
        many[i] = i % 2 ? ',' : 'a';
    assert_int_equal(list_contacts(many, &found), PLAIT_ERROR_ARGUMENT);
    assert_contains(found.text, "more than 64 hosts");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_launcher_makes_a_job_of_one),
        cmocka_unit_test(torchrun_is_read_first),
        cmocka_unit_test(local_ranks_meet_on_loopback),
        cmocka_unit_test(mpirun_needs_an_address_only_on_several_hosts),
        cmocka_unit_test(srun_gives_the_address_and_the_port),
        cmocka_unit_test(the_config_overrides_the_environment),
        cmocka_unit_test(a_port_range_gets_a_second_way_in),
        cmocka_unit_test(bad_variables_are_named),
        cmocka_unit_test(a_node_list_gives_its_first_host),
        cmocka_unit_test(an_elastic_job_of_one_has_a_port),
        cmocka_unit_test(beside_a_store_only_master_port_gives_a_porch),
        cmocka_unit_test(a_newcomer_needs_only_a_list_of_hosts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
