/* Rosters of made-up cards: hosts, crowding, the wire form, and the choice of addresses. */
#include "base/units.h"
#include "io/join/route.h"
#include "join/cards.h"

TEST(hosts_are_numbered_by_first_appearance)
{
    static const uint64_t identities[] = {9, 3, 9, 7, 3};
    static const int numbers[] = {0, 1, 0, 2, 1};
    card cards[5];

    for (unsigned transports = TRANSPORT_TCP; transports <= (TRANSPORT_TCP | TRANSPORT_SHM);
         transports++) {
        for (int rank = 0; rank < 5; rank++) {
            cards[rank] = make_card(rank, 5, identities[rank], "");
            cards[rank].transports = transports;
        }

        roster all = make_roster(cards);

        for (int rank = 0; rank < 5; rank++)
            assert_int_equal(all.members[rank].host,
                             transports & TRANSPORT_SHM ? numbers[rank] : rank);
        roster_free(&all);
    }
}

TEST(crowding_counts_the_union_of_a_machines_cores)
{
    card cards[4];

    for (int rank = 0; rank < 4; rank++) {
        cards[rank] = make_card(rank, 4, (uint64_t)rank, "");
        cards[rank].machine = (uint64_t)rank % 2;
    }
    cards[2].cpus[0] = 0;
    cards[2].cpus[CARD_CPU_WORDS - 1] = 1;

    roster all = make_roster(cards);

    for (int rank = 0; rank < 4; rank++)
        assert_int_equal(all.members[rank].crowded, rank % 2);
    roster_free(&all);
}

TEST(a_roster_survives_the_wire_and_no_part_of_it_passes)
{
    card cards[] = {make_card(0, 2, 1, "10.0.0.1/24"), make_card(1, 2, 2, "fd00::2/64")};
    uint8_t *bytes = NULL;
    size_t size = 0;
    roster read;
    fault why;

    snprintf(cards[1].host_name, sizeof cards[1].host_name, "a\033b");

    roster all = make_roster(cards);

    all.salt[31] = 7;
    assert_ok(roster_encode(&all, &bytes, &size, &why), why);
    assert_ok(roster_decode(bytes, size, &read, &why), why);
    assert_memory_equal(read.salt, all.salt, sizeof all.salt);
    assert_string_equal(read.members[1].card.host_name, "a?b");
    assert_memory_equal(read.members[1].card.addresses, all.members[1].card.addresses,
                        2 * sizeof(address));
    assert_ok(roster_confirm(&read, &cards[1], &why), why);
    cards[1].process++;
    assert_int_equal(roster_confirm(&read, &cards[1], &why), PLAIT_ERROR_MISMATCH);
    roster_free(&read);
    while (size--)
        assert_int_equal(roster_decode(bytes, size, &read, &why), PLAIT_ERROR_PEER);
    free(bytes);
    roster_free(&all);
}

TEST(a_long_list_of_missing_ranks_is_cut_short)
{
    card next = make_card(0, 1000, 1, "");
    roster all;
    fault why;

    assert_ok(roster_start(&next, &all, &why), why);
    for (next.rank = 3; next.rank < 1000; next.rank += 4)
        assert_ok(roster_add(&all, &next, &why), why);
    roster_name_missing(&all, 600 * SECOND_NS - 1, &why);
    assert_contains(why.text, "ranks 1, 2, 4-6, 8-10, ");
    assert_contains(why.text, "56-58 and 705 more did not join rank 0 (name) within 600s");
    roster_free(&all);
}

/* Rank 0 dials rank 1; rank 2 is on a third host. */
static void expect_route(const char *own, uint64_t peer_host, const char *peer, const char *third,
                         const char *expected)
{
    card cards[] = {make_card(0, 3, 1, own), make_card(1, 3, peer_host, peer),
                    make_card(2, 3, 3, third)};
    roster all = make_roster(cards);
    const address *chosen[CARD_ADDRESSES_MAX];
    size_t count = route_choose(&all.members[0].card, &all.members[1].card, chosen);
    fault found = {0};

    for (size_t i = 0; i < count; i++)
        fault_append(&found, "%s%s", i ? " " : "", address_text(chosen[i]));
    assert_string_equal(found.text, expected);
    roster_free(&all);
}

TEST(the_same_subnet_comes_first)
{
    expect_route("10.0.5.1/22", 2, "10.0.8.2/22 10.0.7.2/22", "", "10.0.7.2 10.0.8.2");
    expect_route("10.0.0.1/24 fd00::1/64", 2, "10.1.0.2/24 fd00::2/64", "", "fd00::2 10.1.0.2");
    expect_route("10.0.0.1/32 fd00::1/128", 2, "10.0.0.2/32 fd00::2/128", "", "10.0.0.2 fd00::2");
}

TEST(only_a_common_family_is_used)
{
    expect_route("fd00::1/64", 2, "10.0.0.2/24 fd01::2/64", "", "fd01::2");
    expect_route("10.0.0.1/24 fe80::1/64", 2, "fd00::2/64", "", "");
    expect_route("fd00::1/64 172.17.0.1/16", 2, "10.0.0.2/24 172.17.0.1/16", "", "");
}

TEST(shared_link_local_and_loopback_addresses_are_skipped)
{
    expect_route("10.0.0.1/24", 2, "172.17.0.1/16 10.0.0.2/24", "172.17.0.1/16", "10.0.0.2");
    expect_route("10.0.0.1/24 fd00::1/64", 2, "169.254.0.2/16 fe80::2/64 ::1/128", "", "");
    expect_route("", 2, "10.0.0.2/24", "", "");
}

TEST(ranks_of_one_network_namespace_use_loopback_and_share_nothing)
{
    expect_route("10.0.0.1/24", 1, "10.0.0.1/24", "", "127.0.0.1");
    expect_route("10.0.0.1/24", 3, "10.0.0.3/24", "10.0.0.3/24", "10.0.0.3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_are_numbered_by_first_appearance),
        cmocka_unit_test(crowding_counts_the_union_of_a_machines_cores),
        cmocka_unit_test(a_roster_survives_the_wire_and_no_part_of_it_passes),
        cmocka_unit_test(a_long_list_of_missing_ranks_is_cut_short),
        cmocka_unit_test(the_same_subnet_comes_first),
        cmocka_unit_test(only_a_common_family_is_used),
        cmocka_unit_test(shared_link_local_and_loopback_addresses_are_skipped),
        cmocka_unit_test(ranks_of_one_network_namespace_use_loopback_and_share_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
