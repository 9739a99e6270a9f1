/* Random collectives and messages on several groups at once, checked against the reference. To
 * repeat one case, pass its seed; to try many, the first seed and how many. */
#include "engine/player.h"
#include "ways/wiring.h"

static uint64_t first_seed = 1, seed_count = 2;

/* The seed chooses the algorithm, so each layout has seeds of its own. */
static void play_on(const char *layout, int ranks, uint64_t offset)
{
    wiring made;

    wiring_create(layout, &made);
    for (uint64_t i = 0; i < seed_count; i++)
        wiring_run(&made, (ranks_plan){.count = ranks}, play_trials,
                   &(uint64_t){4 * (first_seed + i) + offset});
    wiring_free(&made);
}

TEST(results_are_right_on_four_rails)
{
    play_on(FOUR_SUBNETS, 4, 0);
}

TEST(results_are_right_on_a_ring)
{
    play_on("01 12 23 34 45 50", 6, 1);
}

TEST(results_are_right_on_a_bcube)
{
    play_on(BCUBE, 9, 2);
}

TEST(results_are_right_on_a_line_with_two_ranks_a_host)
{
    play_on("01 :12 23", 8, 3);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_right_on_four_rails),
        cmocka_unit_test(results_are_right_on_a_ring),
        cmocka_unit_test(results_are_right_on_a_bcube),
        cmocka_unit_test(results_are_right_on_a_line_with_two_ranks_a_host),
    };

    hosts_isolate();
    if (argc > 1) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
