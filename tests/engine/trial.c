#include "engine/trial.h"

#include <stdlib.h>

#include "engine/values.h"
#include "support/seed.h"

enum {
    GUARD_BYTES = 64,
    GUARD = 0xa5
};

/* Small counts are as likely as large ones. */
static size_t draw_count(uint64_t *seed, size_t most)
{
    return seed_below(seed, (most >> seed_below(seed, 64 - __builtin_clzll(most | 1))) + 1);
}

static shape draw_shape(uint64_t *seed, collective kind)
{
    if (kind < COLLECTIVE_ALLGATHER || seed_below(seed, 2))
        return SHAPE_EVEN;
    return kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_REDUCE_SCATTER ? SHAPE_LISTED
                                                                             : SHAPE_PAIRWISE;
}

void trial_draw(uint64_t seed, int size, int index, size_t most_bytes, trial *out)
{
    call *shared = &out->shared;
    uint64_t kind = seed_below(&seed, COLLECTIVE_COUNT + 5);

    *out =
        (trial){.seed = seed_next(&seed), .size = size, .is_message = kind > COLLECTIVE_COUNT + 2};
    out->receiver = (int)seed_below(&seed, size);
    out->tag = seed_below(&seed, 2) ? (int)seed_below(&seed, 2) : 2 + index;
    shared->kind = kind < COLLECTIVE_COUNT ? (collective)kind : COLLECTIVE_ALLREDUCE;
    shared->blocks = draw_shape(&seed, shared->kind);
    shared->dtype = (plait_dtype)seed_below(&seed, DTYPE_COUNT);
    if (collective_reduces(shared->kind) && !out->is_message)
        shared->op = seed_below(&seed, dtype_is_integer(shared->dtype) ? OP_COUNT : PLAIT_AVG + 1);
    if (collective_has_root(shared->kind) || out->is_message)
        shared->root = (int)seed_below(&seed, size);

    size_t most = most_bytes >> __builtin_ctzll(dtype_size(shared->dtype));
    most /= shared->kind >= COLLECTIVE_ALLGATHER ? (size_t)size : 1;
    shared->count = shared->kind == COLLECTIVE_BARRIER ? 0 : draw_count(&seed, most);

    bool symmetric = seed_below(&seed, 2); /* as all-to-all in place needs */
    for (int from = 0; from < size; from++) {
        for (int to = 0; to < size; to++)
            out->counts[from][to] = shared->blocks == SHAPE_EVEN ? shared->count
                                    : symmetric && to < from     ? out->counts[to][from]
                                                                 : draw_count(&seed, most);
    }
}

/* ---- Regions ---- */

static size_t element_bytes(const trial *whole)
{
    return dtype_size(whole->shared.dtype);
}

/* Puts the blocks, whose counts are set, in order or rotated and with gaps. Returns their base. */
static char *region_place(const trial *whole, int blocks, bool scattered, uint64_t *seed,
                          region *out)
{
    int first = scattered ? (int)seed_below(seed, blocks) : 0;
    size_t used = 0, skew = seed_below(seed, 2) ? 0 : seed_below(seed, 8);

    for (int i = 0; i < blocks; i++) {
        used += scattered ? seed_below(seed, 3) : 0;
        out->offsets[(first + i) % blocks] = used;
        used += out->counts[(first + i) % blocks];
    }
    out->size = used * element_bytes(whole) + skew + (size_t)2 * GUARD_BYTES;
    out->bytes = reallocarray(NULL, 2, out->size);
    if (!out->bytes)
        abort();
    out->expected = out->bytes + out->size;
    memset(out->bytes, GUARD, 2 * out->size);
    return out->bytes + GUARD_BYTES + skew;
}

static char *twin(const region *self, const void *address)
{
    return (char *)address + self->size;
}

static void fill(const trial *whole, int rank, int block, size_t count, char *to)
{
    const values source = {whole->seed + (uint64_t)block, whole->shared.dtype, whole->shared.op,
                           whole->size};

    if (rank < 0)
        values_reduce(&source, count, to);
    else
        values_write(&source, rank, count, to);
}

/* ---- Messages ---- */

static void prepare_message(const trial *whole, int rank, uint64_t *seed, share *out)
{
    const call *shared = &whole->shared;
    region *sent = &out->regions[0], *received = &out->regions[1];

    if (rank == shared->root) {
        sent->counts[0] = shared->count;

        char *base = region_place(whole, 1, false, seed, sent);
        fill(whole, rank, 0, shared->count, base);
        fill(whole, rank, 0, shared->count, twin(sent, base));
        out->letters[out->letter_count++] =
            (post){true, base, shared->count, shared->dtype, whole->receiver, whole->tag, NULL};
    }
    if (rank == whole->receiver) {
        bool any_rank = whole->tag >= 2 && seed_below(seed, 2);
        bool any_tag = !any_rank && seed_below(seed, 2);

        received->counts[0] = shared->count + seed_below(seed, 3);

        char *base = region_place(whole, 1, false, seed, received);
        fill(whole, shared->root, 0, shared->count, twin(received, base));
        out->expected_envelope = (plait_envelope){shared->root, whole->tag, shared->count};
        out->letters[out->letter_count++] = (post){
            .buffer = base,
            .count = received->counts[0],
            .dtype = shared->dtype,
            .rank = any_rank ? PLAIT_ANY_RANK : shared->root,
            .tag = any_tag ? PLAIT_ANY_TAG : whole->tag,
            .envelope = &out->envelope,
        };
    }
}

/* ---- Collectives ---- */

/* How many blocks the rank's input or output holds. */
static int block_count(const trial *whole, int rank, store which)
{
    bool root = rank == whole->shared.root, input = which == STORE_INPUT;
    int all = whole->size;

    switch (whole->shared.kind) {
    case COLLECTIVE_REDUCE:
        return input || root;
    case COLLECTIVE_BROADCAST:
        return !input || root;
    case COLLECTIVE_ALLGATHER:
        return input ? 1 : all;
    case COLLECTIVE_REDUCE_SCATTER:
        return input ? all : 1;
    case COLLECTIVE_GATHER:
        return input ? 1 : root * all;
    case COLLECTIVE_SCATTER:
        return input ? root * all : 1;
    case COLLECTIVE_ALLTOALL:
        return all;
    default:
        return whole->shared.kind == COLLECTIVE_ALLREDUCE;
    }
}

/* The number of the i-th block in the rank's input or output. */
static int block_at(const trial *whole, int rank, store which, int i)
{
    collective kind = whole->shared.kind;

    if (kind == COLLECTIVE_ALLTOALL)
        return which == STORE_INPUT ? rank * TRIAL_RANKS_MAX + i : i * TRIAL_RANKS_MAX + rank;
    if (kind < COLLECTIVE_ALLGATHER)
        return 0;
    return block_count(whole, rank, which) > 1 ? i : rank;
}

static size_t count_of(const trial *whole, int block)
{
    return whole->counts[block / TRIAL_RANKS_MAX][block % TRIAL_RANKS_MAX];
}

/* Whose data an output block holds; -1 for everybody's. */
static int origin_of(const trial *whole, int block)
{
    collective kind = whole->shared.kind;

    if (collective_reduces(kind))
        return -1;
    if (kind == COLLECTIVE_BROADCAST || kind == COLLECTIVE_SCATTER)
        return whole->shared.root;
    return kind == COLLECTIVE_ALLTOALL ? block / TRIAL_RANKS_MAX : block;
}

static void place_buffer(const trial *whole, int rank, store which, uint64_t *seed, share *out)
{
    region *buffer = &out->regions[which];
    given_buffer *given = which == STORE_INPUT ? &out->given.send : &out->given.recv;
    int blocks = block_count(whole, rank, which);
    bool scattered = whole->shared.blocks != SHAPE_EVEN && blocks > 1 && seed_below(seed, 2);

    for (int i = 0; i < blocks; i++)
        buffer->counts[i] = count_of(whole, block_at(whole, rank, which, i));
    if (blocks)
        *given = (given_buffer){region_place(whole, blocks, scattered, seed, buffer),
                                buffer->counts, scattered ? buffer->offsets : NULL};
}

/* Makes one buffer lie in the other, as often as not. Returns the store whose region is kept. */
static int overlay(const trial *whole, int rank, uint64_t *seed, share *out)
{
    int inputs = block_count(whole, rank, STORE_INPUT);
    int outputs = block_count(whole, rank, STORE_OUTPUT);
    store kept = inputs > outputs ? STORE_INPUT : STORE_OUTPUT;
    given_buffer *larger = kept == STORE_INPUT ? &out->given.send : &out->given.recv;
    given_buffer *smaller = kept == STORE_INPUT ? &out->given.recv : &out->given.send;
    region *stays = &out->regions[kept], *goes = &out->regions[!kept];

    if (!inputs || !outputs || seed_below(seed, 2))
        return -1;
    if (inputs == outputs) {
        if (memcmp(stays->counts, goes->counts, sizeof stays->counts) != 0)
            return -1;
        *smaller = *larger;
        memcpy(goes->offsets, stays->offsets, sizeof goes->offsets);
    } else {
        size_t offset = seed_below(seed, 2) ? stays->offsets[rank] : 0;

        smaller->base = (const char *)larger->base + offset * element_bytes(whole);
    }
    return (int)kept;
}

static void prepare_collective(const trial *whole, int rank, uint64_t *seed, share *out)
{
    size_t bytes = element_bytes(whole);

    out->given = whole->shared;
    if (whole->shared.blocks != SHAPE_EVEN)
        out->given.count = collective_has_root(whole->shared.kind) ? count_of(whole, rank) : 0;
    place_buffer(whole, rank, STORE_INPUT, seed, out);
    place_buffer(whole, rank, STORE_OUTPUT, seed, out);

    int kept = overlay(whole, rank, seed, out);
    const region *input = &out->regions[kept < 0 ? STORE_INPUT : kept];
    const region *output = &out->regions[kept < 0 ? STORE_OUTPUT : kept];
    for (int i = 0; i < block_count(whole, rank, STORE_INPUT); i++) {
        int block = block_at(whole, rank, STORE_INPUT, i);
        char *at = (char *)out->given.send.base + out->regions[STORE_INPUT].offsets[i] * bytes;

        fill(whole, rank, block, count_of(whole, block), at);
        memcpy(twin(input, at), at, count_of(whole, block) * bytes);
    }
    /* A result that is moved to the front has been in its own block first. */
    if (kept == STORE_INPUT)
        fill(whole, origin_of(whole, rank), rank, count_of(whole, rank),
             twin(input, out->given.send.base) + input->offsets[rank] * bytes);
    for (int i = 0; i < block_count(whole, rank, STORE_OUTPUT); i++) {
        int block = block_at(whole, rank, STORE_OUTPUT, i);

        fill(whole, origin_of(whole, block), block, count_of(whole, block),
             twin(output, out->given.recv.base) + out->regions[STORE_OUTPUT].offsets[i] * bytes);
    }
}

void share_prepare(const trial *whole, int rank, share *out)
{
    uint64_t seed = hash_add(whole->seed, (uint64_t)rank);

    memset(out, 0, sizeof *out);
    if (whole->is_message)
        prepare_message(whole, rank, &seed, out);
    else
        prepare_collective(whole, rank, &seed, out);
}

const char *share_flaw(const share *self)
{
    for (int i = 0; i < 2; i++) {
        const region *each = &self->regions[i];

        if (each->bytes && memcmp(each->bytes, each->expected, each->size) != 0)
            return i == STORE_INPUT ? "the input's memory is wrong"
                                    : "the output's memory is wrong";
    }
    if (self->envelope.rank != self->expected_envelope.rank ||
        self->envelope.tag != self->expected_envelope.tag ||
        self->envelope.count != self->expected_envelope.count)
        return "the envelope is wrong";
    return NULL;
}

bool share_has_input(const trial *whole, int rank, const share *self)
{
    const region *input = &self->regions[STORE_INPUT];
    size_t bytes = element_bytes(whole);
    bool is_same = true;
    share fresh;

    share_prepare(whole, rank, &fresh);
    for (int i = 0; fresh.given.send.base && i < block_count(whole, rank, STORE_INPUT); i++) {
        is_same &= !memcmp((const char *)self->given.send.base + input->offsets[i] * bytes,
                           (const char *)fresh.given.send.base + input->offsets[i] * bytes,
                           input->counts[i] * bytes);
    }
    share_free(&fresh);
    return is_same;
}

void share_free(share *self)
{
    for (int i = 0; i < 2; i++) {
        free(self->regions[i].bytes);
        self->regions[i].bytes = NULL;
    }
}
