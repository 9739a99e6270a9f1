/* Feeds any bytes to the readers of the pool's letters, and plays any letters, deaths and restarts
 * to a controller. The rig checks all that it sends. Whatever one tenant and one aggregator have
 * done, another tenant must get a lease in the end.
 *
 * If the first byte is odd, the rest is a letter. Otherwise it is a script. */

#include "base/wire.h"
#include "fuzz.h"
#include "pool/controller_rig.h"

enum {
    MOVES_MAX = 40,
    WORKERS = 6,
};

static plaza square;

/* The real allocator would take nearly all of the time. This one gives each team an equal part of
 * every aggregator, and leaves quotas to the controller. */
/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses the name */
plait_status __wrap_allocate(const allocation_input *given, portion *out, fault *why);

plait_status __wrap_allocate(const allocation_input *given, portion *out, fault *why)
{
    (void)why;
    for (int i = 0; i < given->bid_count; i++) {
        int fan_in = given->bids[i].worker_count;

        out[i] = (portion){.alone_bps = 1};
        for (int site = 0; site < SITES && fan_in <= WORKERS; site++) {
            size_t slots = given->stocks[site].memory_bytes / (size_t)given->bid_count /
                           booking_bytes((uint32_t)fan_in, 1, CHUNK_BYTES_MIN);

            if (!slots)
                continue;

            grant *added = &out[i].grants[out[i].grant_count++];
            *added = (grant){.knots = malloc(sizeof(knot)),
                             .knot_count = 1,
                             .homes = calloc(WORKERS, sizeof(int)),
                             .slots = (uint32_t)MIN(slots, SLOTS_MAX),
                             .chunk_bytes = CHUNK_BYTES_MIN,
                             .rate_bps = (double)slots};
            REQUIRE(added->knots && added->homes);
            *added->knots = (knot){site, fan_in};
        }
    }
    return PLAIT_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void read_as_all(const uint8_t *letter, size_t bytes)
{
    ask asked;
    offer offered;
    enrolment enrolled;
    booking_terms booked;
    notice told;

    if (!ask_read(letter, bytes, &asked))
        REQUIRE(asked.worker < asked.worker_count && asked.worker_count <= WORKERS_MAX &&
                asked.address_count <= ASK_ADDRESSES_MAX);
    if (!offer_read(letter, bytes, &offered))
        REQUIRE(offered.lease && offered.strand_count <= STRANDS_MAX &&
                offered.strands[0].place.lane < FAN_IN_MAX && offered.strands[0].slots);
    if (!enrolment_read(letter, bytes, &enrolled))
        REQUIRE(strlen(enrolled.name) < FABRIC_NAME_MAX &&
                enrolled.holding_count <= enrolled.bookings_max);
    if (!booking_read(letter, bytes, &booked))
        REQUIRE(booking_bytes(booked.fan_in, booked.slots, booked.chunk_bytes) <=
                booking_bytes(FAN_IN_MAX, SLOTS_MAX, CHUNK_BYTES_MAX));
    if (!notice_read(letter, bytes, &told))
        for (const char *at = told.reason; *at; at++)
            REQUIRE(*at >= ' ' && *at <= '~');
}

/* A lease or a booking that exists, or a small number. */
static uint64_t pick_id(reader *script)
{
    uint8_t choice = read_u8(script);
    const party *site = square.sites[LEAF0];

    if (choice < 128 || !site->holding_count)
        return choice % 4;

    const booking_terms *terms = &site->holdings[choice / 2 % site->holding_count].terms;
    return choice % 2 ? terms->lease : terms->booking;
}

static void post_ask(party *from, reader *script)
{
    ask letter = from->asked;
    uint8_t flags = read_u8(script);

    letter.is_busy = flags & 1;
    letter.worker ^= flags == 255;
    letter.lease = pick_id(script);
    letter.unreached = (uint32_t)pick_id(script);
    ask_post(&from->line, &letter);
}

static void post_holding(party *from, reader *script)
{
    booking_terms terms = {.chunk_bytes = CHUNK_BYTES_MIN, .tenant = "red"};

    terms.booking = (uint32_t)pick_id(script);
    terms.lease = pick_id(script);
    terms.team = read_u8(script) % 3;
    terms.fan_in = read_u8(script);
    terms.slots = read_u8(script);
    terms.parent.booking = read_u8(script) % 2;
    if (read_u8(script) == 1)
        terms.tenant[0] = '\0';
    booking_post(&from->line, SUBJECT_HOLDING, &terms);
}

static void post_enrolment(party *from, reader *script)
{
    enrolment letter = {.name = "spine", .address = "[::]:1"};

    letter.memory_bytes = (UINT64_C(1) << read_u8(script) % 64) - 1;
    letter.intake_bps = UINT64_C(1) << read_u8(script) % 50;
    letter.bookings_max = read_u8(script);
    letter.lanes_max = read_u8(script);
    letter.holding_count = read_u8(script) % 4;
    enrolment_post(&from->line, &letter);
}

static void post_bytes(party *from, reader *script)
{
    uint8_t about = read_u8(script) % 16, letter[256];
    size_t bytes = read_u8(script);

    bytes = MIN(bytes, script->left);
    read_bytes(script, letter, bytes);
    cord_post(&from->line, about, letter, bytes);
}

static void post_notice(party *from, reader *script)
{
    static const subject subjects[] = {SUBJECT_ENDED, SUBJECT_USE, SUBJECT_INQUIRY};
    subject about = subjects[read_u8(script) % COUNT_OF(subjects)];
    uint64_t id = pick_id(script);

    notice_post(&from->line, about, id, UINT64_MAX >> read_u8(script) % 64, NULL);
}

static void make_move(party *const *actors, size_t count, reader *script)
{
    static void (*const posts[])(party *, reader *) = {post_ask, post_holding, post_enrolment,
                                                       post_bytes, post_notice};
    uint8_t move = read_u8(script) % (COUNT_OF(posts) + 4);
    party *who = actors[read_u8(script) % count];

    if (move < COUNT_OF(posts)) {
        posts[move](who, script);
    } else if (move == COUNT_OF(posts)) {
        cord_close(&who->line);
    } else if (move == COUNT_OF(posts) + 1) {
        who->is_stubborn ^= true;
    } else if (move == COUNT_OF(posts) + 2) {
        plaza_stop(&square);
        plaza_start(&square);
    } else {
        plaza_run(&square, 10 * MILLISECOND_NS * read_u8(script));
    }
    for (size_t i = 0; i < count; i++)
        actors[i]->dial_ns = 0;
    plaza_run(&square, 0);
}

static void play(reader *script)
{
    plaza_open(&square, "1G");
    square.tenants[RED].share.quota_bytes = 160 * KIB;
    /* A lying aggregator can hide what a tenant holds. */
    square.ignores_quotas = true;
    plaza_add_site(&square, LEAF0, 128 * KIB);
    plaza_start(&square);

    party **actors = plaza_add_team(&square, RED, 1, 0, WORKERS / 2);
    plaza_add_team(&square, RED, 2, 4, WORKERS / 2);
    plaza_add(&square, CORD_FOR_AGGREGATOR, OPERATOR)->is_mute = true;
    plaza_add(&square, CORD_FOR_STATUS, RED)->is_mute = true;
    plaza_run(&square, 2 * SECOND_NS);
    for (int i = 0; i < MOVES_MAX && script->left; i++)
        make_move(actors, WORKERS + 2, script);
    plaza_status(&square, -1, STATUS_AS_JSON);
    plaza_status(&square, RED, STATUS_AS_TEXT);
    plaza_metrics(&square);

    party_kill(actors[WORKERS]);

    party **blue = plaza_add_team(&square, BLUE, 1, 0, 3);
    plaza_run(&square, 4 * SECOND_NS);
    REQUIRE(team_lease(blue));
    plaza_close(&square);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && data[0] & 1)
        read_as_all(data + 1, size - 1);
    else if (size)
        play(&(reader){data + 1, size - 1, false});
    return 0;
}
