/* Made-up cards, and rosters of them. */
#ifndef PLAIT_TESTS_JOIN_CARDS_H
#define PLAIT_TESTS_JOIN_CARDS_H

#include <stdio.h>
#include <stdlib.h>

#include "base/settings.h"
#include "io/join/roster.h"
#include "support/check.h"

/* The addresses are written "10.0.0.1/24 fd00::1/64". */
static inline card make_card(int rank, int size, uint64_t host, const char *addresses)
{
    card made = {.rank = rank,
                 .size = size,
                 .host_name = "name",
                 .machine = host,
                 .network = host,
                 .host = host,
                 .process = 100 + (uint64_t)rank,
                 .cpus = {1},
                 .transports = TRANSPORT_SHM | TRANSPORT_TCP,
                 .port = 1};
    char text[256], *rest = text;

    snprintf(text, sizeof text, "127.0.0.1/8 %s", addresses);
    for (const char *literal; (literal = strsep(&rest, "/")) && rest;) {
        address *added = &made.addresses[made.address_count++];

        assert_true(address_parse(literal, added));
        added->prefix_bits = (uint8_t)strtol(strsep(&rest, " "), NULL, 10);
        snprintf(added->nic, sizeof added->nic, "eth%d", (int)made.address_count % 100);
    }
    return made;
}

static inline roster make_roster(const card *cards)
{
    roster all;
    fault why;

    assert_ok(roster_start(&cards[0], &all, &why), why);
    for (int rank = 1; rank < cards[0].size; rank++)
        assert_ok(roster_add(&all, &cards[rank], &why), why);
    assert_ok(roster_finish(&all, &why), why);
    return all;
}

#endif
