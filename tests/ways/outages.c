/* Links of a fabric that go down and come back, while all-reduces go on. */
#include <unistd.h>

#include "api/session.h"
#include "io/peers.h"
#include "ways/wiring.h"

#define TWO_RAILS "012 012"

static void reduce_until_down(plait_comm *world, uint64_t link_count)
{
    do
        must(try_allreduce(world, MANY));
    while (!all_agree(world, statistic(world, "links_down") == link_count));
}

/* Until rank 0 has received a good part of a call through that NIC. */
static void reduce_until_used(plait_comm *world, const char *nic)
{
    for (bool is_used = false; !is_used;) {
        uint64_t before = traffic_of("%s", nic).received_bytes;

        must(try_allreduce(world, MANY));
        is_used = all_agree(world, plait_rank(world) ||
                                       traffic_of("%s", nic).received_bytes - before > MANY);
    }
}

static void set_link(plait_comm *world, int rank, const char *nic, const char *state)
{
    if (plait_rank(world) == rank)
        shell("ip link set %s %s", nic, state);
}

static int flap(int rank, void *flap_count)
{
    keep_warnings();

    plait_comm *world = join();

    exchange_with_all(world, FEW);
    reduce_until_used(world, "nic1");
    for (int i = 0; i < *(int *)flap_count; i++) {
        set_link(world, 0, "nic1", "down");
        reduce_until_down(world, 1);
        exchange_with_all(world, FEW);
        set_link(world, 0, "nic1", "up");
        reduce_until_down(world, 0);
        reduce_until_used(world, "nic1");
    }

    const char *said = warnings();

    if (rank == 0) {
        rank_check_contains(said, "link host0/nic1 - switch");
        rank_check_contains(said, "is down: it has lost its carrier");
        rank_check_contains(said, "is up again");
        rank_check(!strstr(said, "is held off") == (*(int *)flap_count == 1), "%s", said);
    }
    return leave(world);
}

TEST(a_link_of_a_bcube_is_gone_around_and_used_again)
{
    run_on(BCUBE, (ranks_plan){0}, flap, &(int){1});
}

TEST(a_link_that_flaps_is_held_off)
{
    run_on(TWO_RAILS, (ranks_plan){0}, flap, &(int){2});
}

static bool has_detour(plait_comm *world)
{
    bool found = false;

    comm_lock(world);
    list_each (each, &world->owner->net->streams, path, link)
        found |= each->is_relayed;
    comm_unlock(world);
    return found;
}

static int lose_different_rails(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    exchange_with_all(world, MANY);
    set_link(world, 0, "nic0", "down");
    set_link(world, 1, "nic1", "down");
    reduce_until_down(world, 2);
    do
        exchange_with_all(world, MANY);
    while (!all_agree(world, rank == 2 || has_detour(world)));
    set_link(world, 0, "nic0", "up");
    set_link(world, 1, "nic1", "up");
    reduce_until_down(world, 0);
    reduce_until_used(world, "nic0");
    while (!all_agree(world, !has_detour(world)))
        usleep(10000);
    return leave(world);
}

TEST(hosts_that_lose_different_rails_talk_through_a_third_until_the_repair)
{
    run_on(TWO_RAILS, (ranks_plan){0}, lose_different_rails, NULL);
}

static int cut_off_for_a_while(int rank, void *unused)
{
    plait_comm *world = join();

    (void)unused;
    exchange_with_all(world, FEW);
    rank_barrier(3);
    if (rank == 0)
        shell("ip link set nic0 down; ip link set nic1 down");
    rank_barrier(3);

    int32_t *data = numbers(rank, MANY);
    plait_request *request = NULL;

    must(plait_allreduce(world, data, data, MANY, PLAIT_INT32, PLAIT_SUM, &request));
    if (rank == 0)
        shell("sleep 2; ip link set nic1 up");
    must(plait_wait(&request));
    check_sums(data, 3, 0, MANY);
    free(data);
    exchange_with_all(world, MANY);
    return leave(world);
}

TEST(a_host_may_lose_all_its_links_for_two_seconds)
{
    run_on(TWO_RAILS, (ranks_plan){0}, cut_off_for_a_while, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_of_a_bcube_is_gone_around_and_used_again),
        cmocka_unit_test(a_link_that_flaps_is_held_off),
        cmocka_unit_test(hosts_that_lose_different_rails_talk_through_a_third_until_the_repair),
        cmocka_unit_test(a_host_may_lose_all_its_links_for_two_seconds),
    };

    hosts_isolate();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
