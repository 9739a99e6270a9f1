/* Feeds any bytes to the readers of entries, verdicts, rosters and welcomes, and uses what they
 * accept.
 *
 * If the first byte is odd, the rest are edits to a sound roster or welcome, which reach past its
 * checks. */

#include "fabric/file.h"
#include "fuzz.h"
#include "io/discover/survey.h"
#include "io/join/late.h"
#include "io/join/route.h"
#include "io/join/welcome.h"

enum {
    NEWCOMER = 4 /* the rank that reads welcomes */
};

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

static roster sound_roster(int ranks, bool elastic)
{
    roster all;
    fault why;

    for (int rank = 0; rank < ranks; rank++) {
        card next = sound_card(rank, ranks);

        next.elastic = elastic;
        require(!(rank ? roster_add(&all, &next, &why) : roster_start(&next, &all, &why)));
    }
    return all;
}

/* An edit is a place in two bytes, and a new value. */
static void apply_edits(reader *edits, uint8_t *bytes, size_t size)
{
    while (edits->left >= 3) {
        size_t at = read_u16(edits) % size;

        bytes[at] = read_u8(edits);
    }
}

static void fuzz_edits(int ranks, reader *edits)
{
    roster all = sound_roster(ranks, false);
    uint8_t *bytes = NULL;
    size_t size = 0;
    fault why;

    require(!roster_encode(&all, &bytes, &size, &why));
    apply_edits(edits, bytes, size);
    fuzz_roster(bytes, size);
    roster_free(&all);
    free(bytes);
}

/* Returns whether it is accepted. */
static bool fuzz_welcome(const uint8_t *bytes, size_t size)
{
    const card own = sound_card(NEWCOMER, NEWCOMER + 1);
    welcome read;
    fault why;

    if (welcome_decode(bytes, size, &own, &read, &why))
        return false;

    const roster *all = &read.roster;

    require(read.rank >= all->first_size && read.rank < all->size && all->size <= all->capacity);
    require(!all->members[read.rank].gone_at);
    chart_rename_nics(&read.wiring, &all->members[read.rank]);
    for (int rank = 0; rank < all->size; rank++) {
        int site = all->members[rank].site;

        check_member(all, rank);
        require(site >= 0 && site < all->site_count);
        require(!read.wiring.graph || (read.wiring.hosts[site] >= FABRIC_NONE &&
                                       read.wiring.hosts[site] < read.wiring.graph->host_count));
    }
    chart_clear(&read.wiring);
    roster_free(&read.roster);
    return true;
}

/* Of a job of three on two hosts, which has lost a rank and gained two. */
static void make_sound_welcome(uint8_t **bytes, size_t *size)
{
    static const char file[] = "version: 1\nhosts: {a: {eth0: 10.0.0.0}, b: {eth0: 10.0.0.1}}\n"
                               "links: [{between: [a/eth0, b/eth0], rate: 1Gbit}]";
    roster all = sound_roster(NEWCOMER - 1, true);
    fabric *graph = NULL;
    chart wiring;
    fault why;

    require(!roster_finish(&all, &why) && !fabric_parse("file", file, strlen(file), &graph, &why) &&
            !chart_adopt(graph, &all, &wiring, &why) && !late_make_room(&all, NEWCOMER + 1, &why));
    late_note_present(&all, (const int[]){1, 2}, 2);
    while (all.size <= NEWCOMER) {
        card next = sound_card(all.size, all.size + 1);

        next.elastic = true;
        late_append(&all, &next);
        chart_extend(&wiring, &all);
    }
    require(!welcome_encode(&all, &wiring, 1, bytes, size, &why) && fuzz_welcome(*bytes, *size));
    chart_clear(&wiring);
    roster_free(&all);
}

static void fuzz_welcome_edits(reader *edits)
{
    static uint8_t *sound;
    static size_t size;

    if (!sound)
        make_sound_welcome(&sound, &size);

    uint8_t *bytes = malloc(size);

    require(bytes);
    memcpy(bytes, sound, size);
    apply_edits(edits, bytes, size);
    fuzz_welcome(bytes, size);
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
    if (size >= VERDICT_HEAD_BYTES && welcome_read_head(bytes, &status, &body_size))
        require(body_size <= WELCOME_BYTES_MAX && (int)status < STATUS_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    reader input = {.at = data, .left = size};
    uint8_t mode = read_u8(&input);

    if (mode % 8 == 7) {
        fuzz_welcome_edits(&input);
    } else if (mode & 1) {
        fuzz_edits(1 + mode / 8 % 6, &input);
    } else {
        fuzz_small_messages(input.at, input.left);
        fuzz_roster(input.at, input.left);
        fuzz_welcome(input.at, input.left);
    }
    return 0;
}
