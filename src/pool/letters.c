#include "pool/letters.h"

#include <stdio.h>

#include "base/units.h"
#include "base/wire.h"

#define WRITER() ((writer){(uint8_t[LETTER_BYTES_MAX]){0}, LETTER_BYTES_MAX, 0})

_Static_assert(sizeof(ask) < LETTER_BYTES_MAX && sizeof(offer) < LETTER_BYTES_MAX,
               "the longest letters fit");

static const char *verdict(const reader *from, bool is_sound, const char *flaw)
{
    return from->failed || from->left || !is_sound ? flaw : NULL;
}

static bool are_slots_sound(uint32_t slots, uint32_t chunk_bytes)
{
    return slots >= 1 && slots <= SLOTS_MAX && chunk_bytes >= CHUNK_BYTES_MIN &&
           chunk_bytes <= CHUNK_BYTES_MAX && chunk_bytes % CHUNK_BYTES_STEP == 0;
}

static bool is_rate_sound(uint64_t rate_bps, uint64_t least_bps)
{
    return rate_bps >= least_bps && rate_bps <= (uint64_t)RATE_MAX_BPS;
}

static void write_berth(writer *to, const berth *place)
{
    write_text(to, place->address);
    write_u32(to, place->booking);
    write_u32(to, place->lane);
}

static void read_berth(reader *from, berth *out)
{
    read_text(from, out->address, sizeof out->address);
    out->booking = read_u32(from);
    out->lane = read_u32(from);
    from->failed |= out->lane >= FAN_IN_MAX;
}

/* ---- Between a worker and the controller ---- */

void ask_post(cord *by, const ask *letter)
{
    writer to = WRITER();

    write_u64(&to, letter->team);
    write_u32(&to, letter->worker);
    write_u32(&to, letter->worker_count);
    write_u8(&to, letter->is_busy);
    write_u64(&to, letter->lease);
    write_u32(&to, letter->unreached);
    write_u8(&to, (uint8_t)letter->address_count);
    for (uint32_t i = 0; i < letter->address_count; i++)
        write_text(&to, letter->addresses[i]);
    cord_post(by, SUBJECT_ASK, to.bytes, to.size);
}

const char *ask_read(const void *letter, size_t bytes, ask *out)
{
    reader from = {letter, bytes, false};

    out->team = read_u64(&from);
    out->worker = read_u32(&from);
    out->worker_count = read_u32(&from);
    out->is_busy = read_count(&from, 1);
    out->lease = read_u64(&from);
    out->unreached = read_u32(&from);
    out->address_count = (uint32_t)read_count(&from, ASK_ADDRESSES_MAX);
    for (uint32_t i = 0; i < out->address_count; i++)
        read_text(&from, out->addresses[i], sizeof out->addresses[i]);
    return verdict(&from,
                   out->worker_count >= 2 && out->worker_count <= WORKERS_MAX &&
                       out->worker < out->worker_count,
                   "a malformed request");
}

void offer_post(cord *by, const offer *letter)
{
    writer to = WRITER();

    write_u64(&to, letter->lease);
    write_bytes(&to, &letter->seasoning, sizeof letter->seasoning);
    write_u64(&to, letter->beside_bps);
    write_u64(&to, letter->alone_bps);
    write_u64(&to, letter->hold_ns);
    write_u8(&to, letter->is_stacked);
    write_u8(&to, (uint8_t)letter->strand_count);
    for (const strand_terms *it = letter->strands; it < letter->strands + letter->strand_count;
         it++) {
        write_berth(&to, &it->place);
        write_u32(&to, it->slots);
        write_u32(&to, it->chunk_bytes);
        write_u64(&to, it->rate_bps);
    }
    cord_post(by, SUBJECT_OFFER, to.bytes, to.size);
}

const char *offer_read(const void *letter, size_t bytes, offer *out)
{
    reader from = {letter, bytes, false};

    out->lease = read_u64(&from);
    read_bytes(&from, &out->seasoning, sizeof out->seasoning);
    out->beside_bps = read_u64(&from);
    out->alone_bps = read_u64(&from);
    out->hold_ns = read_u64(&from);
    out->is_stacked = read_count(&from, 1);
    out->strand_count = (uint32_t)read_count(&from, STRANDS_MAX);

    bool is_sound = out->lease && out->strand_count && is_rate_sound(out->beside_bps, 0) &&
                    is_rate_sound(out->alone_bps, 1) && out->hold_ns <= INT64_MAX;
    for (strand_terms *it = out->strands; it < out->strands + out->strand_count; it++) {
        read_berth(&from, &it->place);
        it->slots = read_u32(&from);
        it->chunk_bytes = read_u32(&from);
        it->rate_bps = read_u64(&from);
        is_sound &= it->place.booking && are_slots_sound(it->slots, it->chunk_bytes) &&
                    is_rate_sound(it->rate_bps, 1);
    }
    return verdict(&from, is_sound, "a malformed offer");
}

/* ---- Between an aggregator and the controller ---- */

void enrolment_post(cord *by, const enrolment *letter)
{
    writer to = WRITER();

    write_text(&to, letter->name);
    write_text(&to, letter->address);
    write_u64(&to, letter->memory_bytes);
    write_u64(&to, letter->intake_bps);
    write_u32(&to, letter->bookings_max);
    write_u32(&to, letter->lanes_max);
    write_u32(&to, letter->holding_count);
    cord_post(by, SUBJECT_ENROL, to.bytes, to.size);
}

const char *enrolment_read(const void *letter, size_t bytes, enrolment *out)
{
    reader from = {letter, bytes, false};

    read_text(&from, out->name, sizeof out->name);
    read_text(&from, out->address, sizeof out->address);
    out->memory_bytes = read_u64(&from);
    out->intake_bps = read_u64(&from);
    out->bookings_max = read_u32(&from);
    out->lanes_max = read_u32(&from);
    out->holding_count = read_u32(&from);
    return verdict(&from,
                   out->memory_bytes <= INT64_MAX && is_rate_sound(out->intake_bps, 1) &&
                       out->holding_count <= out->bookings_max,
                   "a malformed enrolment");
}

void booking_post(cord *by, subject about, const booking_terms *letter)
{
    static const secret none;
    writer to = WRITER();

    write_u32(&to, letter->booking);
    write_u64(&to, letter->lease);
    write_u64(&to, letter->team);
    write_text(&to, letter->tenant);
    write_u32(&to, letter->fan_in);
    write_u32(&to, letter->slots);
    write_u32(&to, letter->chunk_bytes);
    write_berth(&to, &letter->parent);
    write_bytes(&to, &letter->seasoning, sizeof letter->seasoning);
    write_bytes(&to, about == SUBJECT_BOOK ? &letter->key : &none, sizeof(secret));
    write_bytes(&to, about == SUBJECT_BOOK ? &letter->parent_key : &none, sizeof(secret));
    cord_post(by, about, to.bytes, to.size);
}

const char *booking_read(const void *letter, size_t bytes, booking_terms *out)
{
    reader from = {letter, bytes, false};

    out->booking = read_u32(&from);
    out->lease = read_u64(&from);
    out->team = read_u64(&from);
    read_text(&from, out->tenant, sizeof out->tenant);
    out->fan_in = read_u32(&from);
    out->slots = read_u32(&from);
    out->chunk_bytes = read_u32(&from);
    read_berth(&from, &out->parent);
    read_bytes(&from, &out->seasoning, sizeof out->seasoning);
    read_bytes(&from, &out->key, sizeof out->key);
    read_bytes(&from, &out->parent_key, sizeof out->parent_key);
    return verdict(&from,
                   out->booking && out->lease && out->fan_in >= 1 && out->fan_in <= FAN_IN_MAX &&
                       are_slots_sound(out->slots, out->chunk_bytes),
                   "a malformed booking");
}

/* ---- Notices ---- */

void notice_post(cord *by, subject about, uint64_t id, uint64_t figure, const char *reason)
{
    writer to = WRITER();
    char cut[REASON_MAX];

    snprintf(cut, sizeof cut, "%s", reason ? reason : "");
    write_u64(&to, id);
    write_u64(&to, figure);
    write_text(&to, cut);
    cord_post(by, about, to.bytes, to.size);
}

const char *notice_read(const void *letter, size_t bytes, notice *out)
{
    reader from = {letter, bytes, false};

    out->id = read_u64(&from);
    out->figure = read_u64(&from);
    read_text(&from, out->reason, sizeof out->reason);
    return verdict(&from, true, "a malformed notice");
}
