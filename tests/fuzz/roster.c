/* Feeds any bytes to the readers of entries, verdicts and rosters, and uses what they accept.
 *
 * If the first byte is odd, the rest are edits to a sound roster, which reach past its checks. */
#include <stdlib.h>

#include "io/discover/survey.h"
#include "io/join/rendezvous.h"
#include "io/join/route.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static card sound_card(int rank, int size)
{
    uint8_t host = (uint8_t)(rank / 2);

    return (card){
        .rank = rank,
        .size = size,
        .host_name = "host",
        .machine = host,
        .network = host,
        .host = host,
        .process = (uint64_t)rank,
        .cpus = {3},
        .transports = TRANSPORT_SHM | TRANSPORT_TCP,
        .port = 1,
        .address_count = 3,
        .addresses = {{4, 8, {127, 0, 0, 1}, .nic = "lo"},
                      {4, 23, {10, 0, 0, host}, .nic = "eth0"},
                      {6, 64, {0xfd, host}, .nic = "eth1"}},
    };
}

static void check_member(const roster *all, int rank)
{
    const member *it = &all->members[rank];
    const address *chosen[CARD_ADDRESSES_MAX];
    size_t count = route_choose(&all->members[0].card, &it->card, chosen);

    require(it->card.rank == rank && it->host >= 0 && it->host < all->host_count);
    require(*it->card.host_name && !strchr(card_text(&it->card), '\n'));
    for (size_t i = 0; i < count; i++) {
        endpoint target = endpoint_at(chosen[i], it->card.port);

        require(*endpoint_text(&target));
        require(!address_is_loopback(chosen[i]) ||
                it->card.network == all->members[0].card.network);
    }
}

/* Whatever the cards say, each probe leads from one site to another's published address. */
static void check_survey(const roster *all, bool loose)
{
    static errand room[ERRANDS_MAX];
    survey site;
    fault why;

    require(!survey_start(all, loose, &site, &why));
    survey_pair_subnets(&site);
    infer_networks(&site.found, site.nics.all, site.nics.count);
    survey_pair_fragments(&site);
    infer_islands(&site.found, NULL, 0, site.islands);
    survey_pair_islands(&site);
    for (int i = 0; i < site.nics.count; i++) {
        errand task = survey_errand(&site, site.nics.all[i].a, site.nics.all[i].b);
        uint8_t bytes[16];
        writer to = {.bytes = bytes, .capacity = sizeof bytes};

        order_write(&(order){ORDER_ASK, 0, &task, 1}, &to);
        require(order_read(&(reader){bytes, to.size, false}, all, task.from_site,
                           &(order){.errands = room}));
    }
    survey_clear(&site);
}

static void fuzz_roster(const uint8_t *bytes, size_t size)
{
    uint8_t *again = NULL;
    size_t size_again = 0;
    roster all, copy;
    fault why;

    if (roster_decode(bytes, size, &all, &why))
        return;
    for (int rank = 0; rank < all.size; rank++)
        check_member(&all, rank);
    check_survey(&all, size % 2);
    require(!roster_encode(&all, &again, &size_again, &why) && size_again <= size);
    require(!verdict_read_body(&all.members[all.size - 1].card, PLAIT_OK, again, size_again, &copy,
                               &why));
    require(copy.host_count == all.host_count);
    roster_free(&copy);
    roster_free(&all);
    free(again);
}

/* An edit is a place in two bytes, and a new value. */
static void fuzz_edits(int ranks, reader *edits)
{
    card next = sound_card(0, ranks);
    uint8_t *bytes = NULL;
    size_t size = 0;
    roster all;
    fault why;

    require(!roster_start(&next, &all, &why));
    for (int rank = 1; rank < ranks; rank++) {
        next = sound_card(rank, ranks);
        require(!roster_add(&all, &next, &why));
    }
    require(!roster_encode(&all, &bytes, &size, &why));
    while (edits->left >= 3) {
        size_t at = read_u16(edits) % size;

        bytes[at] = read_u8(edits);
    }
    fuzz_roster(bytes, size);
    roster_free(&all);
    free(bytes);
}

static void fuzz_small_messages(const uint8_t *bytes, size_t size)
{
    plait_status status = PLAIT_OK;
    size_t body_size = 0;
    int64_t wait_ns = 0;
    card given;
    fault why;

    if (entry_read(&(reader){.at = bytes, .left = size}, &given, &wait_ns))
        require(wait_ns >= 0 && given.rank < given.size && size <= ENTRY_BYTES_MAX);
    if (size >= VERDICT_HEAD_BYTES && !verdict_read_head(bytes, &status, &body_size, &why))
        require(body_size <= ROSTER_BYTES_MAX && (int)status < STATUS_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    reader input = {.at = data, .left = size};
    uint8_t mode = read_u8(&input);

    if (mode & 1) {
        fuzz_edits(1 + mode / 2 % 6, &input);
    } else {
        fuzz_small_messages(input.at, input.left);
        fuzz_roster(input.at, input.left);
    }
    return 0;
}
