/* The places of late ranks in rosters of made-up cards, and the welcome that passes them on. */
#include "io/join/welcome.h"
#include "fabric/file.h"
#include "io/discover/listed.h"
#include "io/join/late.h"
#include "join/cards.h"

#define RANKS(...) (const int[]){__VA_ARGS__}, (int)COUNT_OF(((const int[]){__VA_ARGS__}))

static const char file[] = "version: 1\n"
                           "hosts:\n"
                           "  a: {eth2: 10.0.0.1, eth3: 10.0.1.1}\n"
                           "  b: {eth2: 10.0.0.2, eth3: 10.0.1.2, spare: 172.17.0.1}\n"
                           "links:\n"
                           "  - {between: [b/eth2, a/eth2], rate: 23456789012bit, latency: 7ns}\n"
                           "  - {between: [a/eth3, b/eth3], rate: 10Gbit}\n";

#define ON_A "10.0.0.1/24 10.0.1.1/24"
#define ON_B "10.0.0.2/24 10.0.1.2/24"

static card elastic_card(int rank, uint64_t host, const char *addresses)
{
    card made = make_card(rank, 2, host, addresses);

    made.elastic = true;
    return made;
}

static void start(welcome *job)
{
    card cards[] = {elastic_card(0, 1, ON_A), elastic_card(1, 2, ON_B " 172.17.0.1/16")};
    fabric *graph = NULL;
    fault why;

    *job = (welcome){.roster = make_roster(cards), .group = 77};
    assert_ok(late_make_room(&job->roster, job->roster.capacity, &why), why);
    assert_ok(fabric_parse("file", file, strlen(file), &graph, &why), why);
    assert_ok(chart_adopt(graph, &job->roster, &job->wiring, &why), why);
}

static void end(welcome *job)
{
    chart_clear(&job->wiring);
    roster_free(&job->roster);
}

/* The host is a number of shared memory, and the site a host of the fabric. */
static void add(welcome *job, uint64_t identity, const char *addresses, int host, int site,
                bool crowded)
{
    card given = elastic_card(job->roster.size, identity, addresses);
    const member *late = &job->roster.members[job->roster.size];

    late_append(&job->roster, &given);
    chart_extend(&job->wiring, &job->roster);
    assert_int_equal(late->host, host);
    assert_int_equal(job->wiring.hosts[late->site], site);
    assert_int_equal(late->crowded, crowded);
}

static void live_through_changes(welcome *job)
{
    start(job);
    /* Beside rank 1, with a NIC down; and elsewhere, with addresses that host a still has. */
    add(job, 2, "10.0.0.2/24", 1, 1, true);
    add(job, 3, ON_A, 2, FABRIC_NONE, false);
    assert_false(job->roster.members[1].crowded);
    /* Host a has been restarted. */
    late_note_present(&job->roster, RANKS(1, 2));
    add(job, 4, ON_A, 3, 0, false);
    /* A stranger has the address of b's unplugged NIC; then b's own namespace has a rank again. */
    late_note_present(&job->roster, RANKS(4));
    add(job, 5, "172.17.0.1/16 10.0.0.9/24", 4, FABRIC_NONE, false);
    add(job, 2, ON_B, 5, 1, false);
}

static void assert_same_members(const welcome *one, const welcome *other)
{
    assert_int_equal(one->roster.size, other->roster.size);
    for (int rank = 0; rank < one->roster.size; rank++) {
        const member *a = &one->roster.members[rank], *b = &other->roster.members[rank];

        assert_true(a->host == b->host && a->crowded == b->crowded && a->gone_at == b->gone_at);
        assert_int_equal(one->wiring.hosts[a->site], other->wiring.hosts[b->site]);
        assert_int_equal(a->card.process, b->card.process);
        for (size_t i = 0; i < a->card.address_count; i++)
            assert_int_equal(a->card.addresses[i].shared, b->card.addresses[i].shared);
    }
}

TEST(a_newcomer_works_out_what_the_others_did)
{
    uint8_t *bytes = NULL;
    size_t size = 0;
    welcome job, read;
    fault why;

    live_through_changes(&job);
    job.roster.salt[5] = 9;
    assert_ok(welcome_encode(&job.roster, &job.wiring, job.group, &bytes, &size, &why), why);
    assert_ok(welcome_decode(bytes, size, &job.roster.members[5].card, &read, &why), why);
    assert_true(read.rank == 5 && read.group == 77 && read.roster.salt[5] == 9);
    assert_true(read.roster.first_size == 2 && read.roster.capacity == job.roster.capacity);
    assert_same_members(&job, &read);
    assert_int_equal(listed_digest(read.wiring.graph), listed_digest(job.wiring.graph));
    assert_memory_equal(read.wiring.addresses, job.wiring.addresses, 5 * sizeof(address));
    end(&read);
    end(&job);
    free(bytes);
}

TEST(no_part_of_a_welcome_passes_and_nor_does_one_for_another)
{
    uint8_t *bytes = NULL;
    size_t size = 0;
    welcome job, read;
    fault why;

    live_through_changes(&job);

    const member *all = job.roster.members;

    assert_ok(welcome_encode(&job.roster, &job.wiring, job.group, &bytes, &size, &why), why);
    for (size_t part = 0; part < size; part += 7)
        assert_int_not_equal(welcome_decode(bytes, part, &all[6].card, &read, &why), PLAIT_OK);
    assert_int_equal(welcome_decode(bytes, size, &all[0].card, &read, &why), PLAIT_ERROR_PEER);
    assert_int_equal(welcome_decode(bytes, size, &all[2].card, &read, &why), PLAIT_ERROR_PEER);

    uint8_t *rate = memmem(bytes, size, "10Gbit", strlen("10Gbit"));

    assert_non_null(rate);
    *rate = '2';
    assert_int_equal(welcome_decode(bytes, size, &all[6].card, &read, &why), PLAIT_ERROR_PEER);
    end(&job);
    free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_newcomer_works_out_what_the_others_did),
        cmocka_unit_test(no_part_of_a_welcome_passes_and_nor_does_one_for_another),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
