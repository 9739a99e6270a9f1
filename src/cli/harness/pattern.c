#include "cli/harness/pattern.h"

#include <string.h>

#include "base/hash.h"
#include "base/units.h"
#include "reduce/reduce.h"

enum {
    /* A block repeats after this many elements, so that large ones are filled and checked at the
     * speed of memory. It is prime, so that a misplaced chunk does not land on its own values. */
    PERIOD = 8191,
    /* Three factors of up to 5 fit every type. */
    FACTORS = 3,
    FACTOR_MAX = 5,
};

typedef struct tile {
    size_t bytes;
    unsigned char data[PERIOD * sizeof(int64_t)];
} tile;

/* Every whole number up to this is a value of the type. */
static int64_t exact_limit(plait_dtype dtype)
{
    static const uint8_t bits[DTYPE_COUNT] = {
        [PLAIT_INT8] = 7,     [PLAIT_UINT8] = 8,    [PLAIT_INT16] = 15,   [PLAIT_UINT16] = 16,
        [PLAIT_INT32] = 31,   [PLAIT_UINT32] = 32,  [PLAIT_INT64] = 62,   [PLAIT_UINT64] = 62,
        [PLAIT_FLOAT16] = 11, [PLAIT_BFLOAT16] = 8, [PLAIT_FLOAT32] = 24, [PLAIT_FLOAT64] = 53,
    };

    return (INT64_C(1) << bits[dtype]) - 1;
}

static bool is_signed(plait_dtype dtype)
{
    return dtype != PLAIT_UINT8 && dtype != PLAIT_UINT16 && dtype != PLAIT_UINT32 &&
           dtype != PLAIT_UINT64;
}

/* One of ranks terms that add up to at most limit. Where the type is too narrow for all of them,
 * the ranks take turns, and the rest give 0. */
static int64_t term(int64_t draw, int64_t limit, int ranks, int turn)
{
    int64_t terms = MAX(MIN(ranks, limit / 2), 1);

    return turn < terms ? draw % (limit / terms + 1) : 0;
}

static int64_t input_value(const pattern *self, int rank, size_t index)
{
    uint64_t hash = hash_add(hash_add(hash_add(0, self->salt), (uint64_t)rank), index);
    int64_t draw = (int64_t)(hash >> 1), limit = exact_limit(self->dtype);
    int64_t sign = is_signed(self->dtype) && (hash & 1) ? -1 : 1;
    int turn = (int)((index + (size_t)rank) % (size_t)self->ranks);
    uint64_t bit = UINT64_C(1) << (hash % 64 & (8 * dtype_size(self->dtype) - 1));

    switch (self->op) {
    case PLAIT_SUM:
        return sign * term(draw, limit, self->ranks, turn);
    case PLAIT_AVG:
        return sign * self->ranks * term(draw, limit / self->ranks, self->ranks, turn);
    case PLAIT_PROD:
        return sign * (turn < FACTORS ? 1 + draw % FACTOR_MAX : 1);
    case PLAIT_MIN:
    case PLAIT_MAX:
        return sign * (draw & limit);
    case PLAIT_LAND:
        return draw % (self->ranks + 1) != 0;
    case PLAIT_LOR:
    case PLAIT_LXOR:
        return draw % (self->ranks + 1) == 0;
    case PLAIT_BAND:
        return (int64_t)~bit;
    case PLAIT_BOR:
        return (int64_t)bit;
    default:
        return (int64_t)hash;
    }
}

/* The inputs of logical operations are 0 or 1, so the bitwise ones serve for them. */
static int64_t combine(plait_op op, int64_t a, int64_t b)
{
    switch (op) {
    case PLAIT_SUM:
    case PLAIT_AVG:
        return a + b;
    case PLAIT_PROD:
        return a * b;
    case PLAIT_MIN:
        return MIN(a, b);
    case PLAIT_MAX:
        return MAX(a, b);
    case PLAIT_LAND:
    case PLAIT_BAND:
        return a & b;
    case PLAIT_LOR:
    case PLAIT_BOR:
        return a | b;
    default:
        return a ^ b;
    }
}

static int64_t value_at(const pattern *self, size_t index)
{
    if (self->rank != ALL_RANKS)
        return input_value(self, self->rank, index);

    int64_t result = input_value(self, 0, index);
    for (int rank = 1; rank < self->ranks; rank++)
        result = combine(self->op, result, input_value(self, rank, index));
    return self->op == PLAIT_AVG ? result / self->ranks : result;
}

/* The value is exact in the type, so narrowing only drops zeros. */
static uint64_t encode(plait_dtype dtype, int64_t value)
{
    union {
        float number;
        uint32_t bits;
    } single = {(float)value};
    union {
        double number;
        uint64_t bits;
    } wide = {(double)value};
    uint32_t sign = single.bits >> 31, magnitude = single.bits & INT32_MAX;

    switch (dtype) {
    case PLAIT_FLOAT16: /* 13 fewer bits of fraction, and a bias of 15 for 127 */
        return value ? sign << 15 | ((magnitude >> 13) - ((127 - 15) << 10)) : 0;
    case PLAIT_BFLOAT16:
        return single.bits >> 16;
    case PLAIT_FLOAT32:
        return single.bits;
    case PLAIT_FLOAT64:
        return wide.bits;
    default:
        return (uint64_t)value;
    }
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is a word's first bytes");

static void tile_make(const pattern *self, size_t count, uint64_t flipped_bits, tile *out)
{
    size_t width = dtype_size(self->dtype);

    count = MIN(count, PERIOD);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = encode(self->dtype, value_at(self, i)) ^ flipped_bits;
        memcpy(out->data + i * width, &bits, width);
    }
    out->bytes = count * width;
}

static void fill(const pattern *self, size_t count, uint64_t flipped_bits, unsigned char *block)
{
    size_t bytes = count * dtype_size(self->dtype);
    tile source;

    tile_make(self, count, flipped_bits, &source);
    for (size_t at = 0; at < bytes; at += source.bytes)
        memcpy(block + at, source.data, MIN(source.bytes, bytes - at));
}

void pattern_fill(const pattern *self, size_t count, void *block)
{
    fill(self, count, 0, block);
}

void pattern_poison(const pattern *self, size_t count, void *block)
{
    fill(self, count, UINT64_MAX, block);
}

size_t pattern_count_wrong(const pattern *self, size_t count, const void *block)
{
    size_t width = dtype_size(self->dtype), bytes = count * width, wrong = 0;
    tile expected;

    tile_make(self, count, 0, &expected);
    for (size_t at = 0; at < bytes; at += expected.bytes) {
        const unsigned char *actual = (const unsigned char *)block + at;
        size_t length = MIN(expected.bytes, bytes - at);
        if (memcmp(actual, expected.data, length) == 0)
            continue;
        for (size_t i = 0; i < length; i += width)
            wrong += memcmp(actual + i, expected.data + i, width) != 0;
    }
    return wrong;
}
