#include "io/join/card.h"

#include <stdio.h>

#include "base/limits.h"
#include "base/settings.h"

_Static_assert(sizeof(card) <= CARD_BYTES_MAX, "no field grows on the wire, so every card fits");

static void write_address(const address *self, writer *to)
{
    write_u8(to, self->family);
    write_u8(to, self->prefix_bits);
    write_bytes(to, self->bytes, address_size(self));
    write_text(to, self->nic);
    write_u8(to, (uint8_t)(self->twinned << 1 | self->porous));
}

static void read_address(reader *from, address *out)
{
    out->family = read_u8(from);
    from->failed |= out->family != 4 && out->family != 6;
    out->prefix_bits = (uint8_t)read_count(from, 8 * address_size(out));
    read_bytes(from, out->bytes, address_size(out));
    read_text(from, out->nic, sizeof out->nic);

    size_t flags = read_count(from, 3);

    out->twinned = flags >> 1;
    out->porous = flags & 1;
}

void card_write(const card *self, writer *to)
{
    uint8_t cpu_words = CARD_CPU_WORDS;

    while (cpu_words && !self->cpus[cpu_words - 1])
        cpu_words--;
    write_u16(to, (uint16_t)self->rank);
    write_u16(to, (uint16_t)self->size);
    write_text(to, self->host_name);
    write_u64(to, self->machine);
    write_u64(to, self->network);
    write_u64(to, self->host);
    write_u64(to, self->process);
    write_u8(to, cpu_words);
    write_bytes(to, self->cpus, cpu_words * sizeof *self->cpus);
    write_u8(to, (uint8_t)self->transports);
    write_u8(to, self->reproducible);
    write_u8(to, self->elastic);
    write_u8(to, self->has_pool);
    write_u8(to, (uint8_t)self->source);
    write_text(to, self->algorithm);
    write_u16(to, self->port);
    write_u8(to, (uint8_t)self->address_count);
    for (size_t i = 0; i < self->address_count; i++)
        write_address(&self->addresses[i], to);
}

static bool read_fields(reader *from, card *out)
{
    memset(out, 0, sizeof *out);
    out->rank = read_u16(from);
    out->size = read_u16(from);
    read_text(from, out->host_name, sizeof out->host_name);
    out->machine = read_u64(from);
    out->network = read_u64(from);
    out->host = read_u64(from);
    out->process = read_u64(from);
    read_bytes(from, out->cpus, read_count(from, CARD_CPU_WORDS) * sizeof *out->cpus);
    out->transports = (unsigned)read_count(from, TRANSPORT_SHM | TRANSPORT_TCP);
    out->reproducible = read_count(from, 1);
    out->elastic = read_count(from, 1);
    out->has_pool = read_count(from, 1);
    out->source = (fabric_source)read_count(from, SOURCE_DOCTOR);
    read_text(from, out->algorithm, sizeof out->algorithm);
    out->port = read_u16(from);
    out->address_count = read_count(from, CARD_ADDRESSES_MAX);
    for (size_t i = 0; i < out->address_count; i++)
        read_address(from, &out->addresses[i]);
    return !from->failed && *out->host_name && out->transports;
}

bool card_read(reader *from, card *out)
{
    return read_fields(from, out) && out->rank < out->size && out->size <= RANKS_MAX;
}

bool card_read_newcomer(reader *from, card *out)
{
    bool is_card = read_fields(from, out);

    out->rank = CARD_NO_RANK;
    out->size = 0;
    return is_card;
}

const address *card_find_address(const card *self, const address *wanted)
{
    for (const address *it = self->addresses; it < self->addresses + self->address_count; it++)
        if (address_compare(it, wanted) == 0)
            return it;
    return NULL;
}

const char *card_text_in(const card *self, char *buffer, size_t size)
{
    if (self->rank == CARD_NO_RANK)
        snprintf(buffer, size, "a new rank (%s)", self->host_name);
    else
        snprintf(buffer, size, "rank %d (%s)", self->rank, self->host_name);
    return buffer;
}
