/* A welcome holds what happened, and the newcomer works out the rest as all other ranks did:
 *
 *     the group; the digest of the fabric, or 0; the size of the job
 *     the fabric's file and the first roster, each after its length
 *     for each rank: the size at which it was gone, and if it came late, its card */
#include "io/join/welcome.h"

#include <stdlib.h>

#include "fabric/file.h"
#include "io/discover/listed.h"
#include "io/join/late.h"

typedef struct parts {
    uint64_t group, digest;
    char *file;
    uint8_t *first;
    size_t file_size, first_size;
} parts;

static bool write_file(const fabric *graph, parts *out)
{
    FILE *to = open_memstream(&out->file, &out->file_size);

    if (!to)
        return false;
    if (graph)
        fabric_write(graph, to);

    bool failed = ferror(to);

    return fclose(to) == 0 && !failed;
}

static void write_welcome(const roster *all, const parts *with, writer *to)
{
    write_u64(to, with->group);
    write_u64(to, with->digest);
    write_u16(to, (uint16_t)all->size);
    write_u32(to, (uint32_t)with->file_size);
    write_bytes(to, with->file, with->file_size);
    write_u32(to, (uint32_t)with->first_size);
    write_bytes(to, with->first, with->first_size);
    for (int rank = 0; rank < all->size; rank++) {
        write_u16(to, (uint16_t)all->members[rank].gone_at);
        if (rank >= all->first_size)
            card_write(&all->members[rank].card, to);
    }
}

plait_status welcome_encode(const roster *all, const chart *wiring, uint64_t group, uint8_t **bytes,
                            size_t *size, fault *why)
{
    parts with = {.group = group, .digest = wiring->graph ? listed_digest(wiring->graph) : 0};
    writer to = {0};

    if (write_file(wiring->graph, &with) &&
        !roster_encode(all, &with.first, &with.first_size, why)) {
        write_welcome(all, &with, &to);
        to = (writer){.bytes = malloc(to.size), .capacity = to.size};
        write_welcome(all, &with, &to);
    }
    free(with.first);
    free(with.file);
    if (!to.bytes)
        return fault_no_memory(why);
    *bytes = to.bytes;
    *size = to.size;
    return PLAIT_OK;
}

bool welcome_read_head(const uint8_t head[VERDICT_HEAD_BYTES], plait_status *status, size_t *size)
{
    uint32_t code = load_u32(head), length = load_u32(head + 4);

    if (code >= STATUS_COUNT || (code && !length) ||
        length > (code ? FAULT_TEXT_MAX : WELCOME_BYTES_MAX))
        return false;
    *status = (plait_status)code;
    *size = length;
    return true;
}

static plait_status malformed(fault *why)
{
    return fault_set(why, PLAIT_ERROR_PEER, "the welcome to the job is malformed");
}

static reader read_part(reader *from)
{
    size_t size = read_u32(from);

    from->failed |= size > from->left;
    if (from->failed)
        return (reader){.at = from->at};
    from->at += size;
    from->left -= size;
    return (reader){.at = from->at - size, .left = size};
}

static plait_status read_chart(reader file, uint64_t digest, welcome *out, fault *why)
{
    fabric *graph = NULL;

    if (!digest)
        return file.left ? malformed(why) : PLAIT_OK;
    if (fabric_parse("the job's fabric", file.at, file.left, &graph, why))
        return why->status;
    if (listed_digest(graph) == digest)
        return chart_adopt(graph, &out->roster, &out->wiring, why);
    fabric_free(graph);
    return malformed(why);
}

static plait_status read_history(reader *from, int size, const card *own, welcome *out, fault *why)
{
    roster *all = &out->roster;
    card late;

    if (size <= all->first_size || size > all->capacity || (size_t)size > from->left)
        return malformed(why);
    if (late_make_room(all, size, why))
        return why->status;
    for (int rank = 0; rank < size; rank++) {
        int gone_at = read_u16(from);

        if (gone_at && (gone_at <= rank || gone_at < all->first_size || gone_at >= size))
            return malformed(why);
        all->members[rank].gone_at = gone_at;
        if (rank < all->first_size)
            continue;
        if (!card_read_newcomer(from, &late) || late_check(&all->members[0].card, &late, why))
            return malformed(why);
        late_append(all, &late);
        chart_extend(&out->wiring, all);
        if (late.process == own->process && !gone_at)
            out->rank = rank;
    }
    return from->failed || from->left || out->rank == CARD_NO_RANK ? malformed(why) : PLAIT_OK;
}

plait_status welcome_decode(const uint8_t *bytes, size_t size, const card *own, welcome *out,
                            fault *why)
{
    reader from = {.at = bytes, .left = size};
    welcome read = {.rank = CARD_NO_RANK, .group = read_u64(&from)};
    uint64_t digest = read_u64(&from);
    int job_size = read_u16(&from);
    reader file = read_part(&from);
    reader first = read_part(&from);

    if (from.failed)
        return malformed(why);
    if (roster_decode(first.at, first.left, &read.roster, why))
        return why->status;
    if (read_chart(file, digest, &read, why) || read_history(&from, job_size, own, &read, why)) {
        chart_clear(&read.wiring);
        roster_free(&read.roster);
        return why->status;
    }
    *out = read;
    return PLAIT_OK;
}
