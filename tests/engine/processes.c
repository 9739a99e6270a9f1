/* The random trials between real processes. To repeat one case, pass its seed; to try many, the
 * first seed and how many. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "engine/player.h"
#include "support/check.h"
#include "support/ranks.h"
#include "support/seed.h"

enum {
    RANKS_MAX = 7,
    HOSTS = 3
};

static uint64_t first_seed = 1, seed_count = 16;

static void play_all(uint64_t salt, ranks_plan how)
{
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        uint64_t draws = hash_add(salt, seed);

        how.count = 2 + (int)seed_below(&draws, RANKS_MAX - 1);
        if (!ranks_run(&how, play_trials, &seed))
            fail_msg("seed %" PRIu64 ", with %d ranks", seed, how.count);
    }
}

TEST(results_match_the_reference_in_shared_memory)
{
    play_all(1, (ranks_plan){0});
}

TEST(results_match_the_reference_over_tcp)
{
    play_all(2, (ranks_plan){.environment = ENVIRONMENT("PLAIT_TRANSPORTS=tcp")});
}

TEST(results_match_the_reference_on_several_hosts)
{
    hosts *machines = hosts_create(HOSTS);

    if (!machines)
        skip();
    play_all(3, (ranks_plan){.hosts = machines});
    hosts_free(machines);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_match_the_reference_in_shared_memory),
        cmocka_unit_test(results_match_the_reference_over_tcp),
        cmocka_unit_test(results_match_the_reference_on_several_hosts),
    };

    hosts_isolate();
    if (argc > 1) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
