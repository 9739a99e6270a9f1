/* The standard's reductions, on values so small that no order of summation rounds or overflows. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

enum {
    OP_COUNT = 10,
};

/* Each is a set of indices into ops. */
enum {
    ADDS = 0x001,
    COMPUTES = 0x00f,
    JUDGES = 0x070,
    MASKS = 0x380,
};

static const MPI_Op ops[OP_COUNT] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_LAND,
                                     MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};

typedef struct number_type {
    MPI_Datatype handle;
    enum {
        SIGNED,
        UNSIGNED,
        TRUTH,
        REAL,
        COMPLEX
    } kind;
    int ops;
} number_type;

#define C_INTEGER(handle, kind)                                                                    \
    {                                                                                              \
        handle, kind, COMPUTES | JUDGES | MASKS                                                    \
    }
#define OTHER_INTEGER(handle)                                                                      \
    {                                                                                              \
        handle, SIGNED, COMPUTES | MASKS                                                           \
    }

static const number_type types[] = {
    C_INTEGER(MPI_SIGNED_CHAR, SIGNED),
    C_INTEGER(MPI_UNSIGNED_CHAR, UNSIGNED),
    C_INTEGER(MPI_SHORT, SIGNED),
    C_INTEGER(MPI_UNSIGNED_SHORT, UNSIGNED),
    C_INTEGER(MPI_INT, SIGNED),
    C_INTEGER(MPI_UNSIGNED, UNSIGNED),
    C_INTEGER(MPI_LONG, SIGNED),
    C_INTEGER(MPI_UNSIGNED_LONG, UNSIGNED),
    C_INTEGER(MPI_LONG_LONG, SIGNED),
    C_INTEGER(MPI_UNSIGNED_LONG_LONG, UNSIGNED),
    C_INTEGER(MPI_INT8_T, SIGNED),
    C_INTEGER(MPI_UINT8_T, UNSIGNED),
    C_INTEGER(MPI_INT16_T, SIGNED),
    C_INTEGER(MPI_UINT16_T, UNSIGNED),
    C_INTEGER(MPI_INT32_T, SIGNED),
    C_INTEGER(MPI_UINT32_T, UNSIGNED),
    C_INTEGER(MPI_INT64_T, SIGNED),
    C_INTEGER(MPI_UINT64_T, UNSIGNED),
    OTHER_INTEGER(MPI_AINT),
    OTHER_INTEGER(MPI_COUNT),
    {MPI_OFFSET, UNSIGNED, ADDS | MASKS},
    OTHER_INTEGER(MPI_INTEGER),
    OTHER_INTEGER(MPI_INTEGER1),
    OTHER_INTEGER(MPI_INTEGER2),
    OTHER_INTEGER(MPI_INTEGER4),
    OTHER_INTEGER(MPI_INTEGER8),
    {MPI_BYTE, UNSIGNED, MASKS},
    {MPI_C_BOOL, TRUTH, JUDGES},
    {MPI_CXX_BOOL, TRUTH, JUDGES},
    {MPI_LOGICAL, TRUTH, JUDGES},
    {MPI_FLOAT, REAL, COMPUTES},
    {MPI_DOUBLE, REAL, COMPUTES},
    {MPI_REAL, REAL, COMPUTES},
    {MPI_DOUBLE_PRECISION, REAL, COMPUTES},
    {MPI_REAL4, REAL, COMPUTES},
    {MPI_REAL8, REAL, COMPUTES},
    {MPI_C_FLOAT_COMPLEX, COMPLEX, ADDS},
    {MPI_C_DOUBLE_COMPLEX, COMPLEX, ADDS},
    {MPI_CXX_FLOAT_COMPLEX, COMPLEX, ADDS},
    {MPI_CXX_DOUBLE_COMPLEX, COMPLEX, ADDS},
    {MPI_COMPLEX, COMPLEX, ADDS},
    {MPI_DOUBLE_COMPLEX, COMPLEX, ADDS},
    {MPI_COMPLEX8, COMPLEX, ADDS},
    {MPI_COMPLEX16, COMPLEX, ADDS},
};

static size_t size_of(const number_type *type)
{
    int bytes = 0;

    MPI_Type_size(type->handle, &bytes);
    return (size_t)bytes;
}

static void fill(char *out, size_t bytes, const number_type *type)
{
    size_t width = size_of(type) / (type->kind == COMPLEX ? 2 : 1);
    uint32_t state = (uint32_t)world_rank;

    for (char *at = out; at < out + bytes; at += width) {
        state = state * 1664525 + 1013904223;

        int64_t value = type->kind == TRUTH ? state >> 31 : state >> 30;
        value -= type->kind == UNSIGNED || type->kind == TRUTH ? 0 : 2;

        float single = (float)value + 0.5F;
        double twice = single;
        if (type->kind < REAL)
            memcpy(at, &value, width); /* little-endian */
        else
            memcpy(at, width == sizeof single ? (void *)&single : &twice, width);
    }
}

/* Makes one of the four reductions, in place or not, as its number says. */
static void reduce(const number_type *type, int op, int count, int number)
{
    size_t width = size_of(type), bytes = (size_t)(count * world_size) * width;
    char *input = malloc(bytes + 1), *output = calloc(bytes + 1, 1);
    int kind = number % 4, root = number / 8 % world_size, counts[RANKS_MAX], got = count;
    bool merged = number / 4 % 2 && (kind != 1 || world_rank == root);
    const void *send = merged ? in_place : input;

    fill(input, bytes, type);
    if (merged)
        memcpy(output, input, bytes);
    for (int rank = 0; rank < world_size; rank++)
        counts[rank] = rank == root ? 0 : count - rank % 2 * count / 2;
    if (kind == 0) {
        counted(MPI_Allreduce(send, output, count, type->handle, ops[op], WORLD));
    } else if (kind == 1) {
        counted(MPI_Reduce(send, output, count, type->handle, ops[op], root, WORLD));
    } else if (kind == 2) {
        counted(MPI_Reduce_scatter_block(send, output, count, type->handle, ops[op], WORLD));
    } else {
        counted(MPI_Reduce_scatter(send, output, counts, type->handle, ops[op], WORLD));
        got = counts[world_rank];
    }
    /* What follows a result in place is undefined. */
    note(output, merged ? (size_t)got * width : bytes, "reduction %d of %d, type %d, op %d", number,
         count, (int)(type - types), op);
    note(input, bytes, "its input");
    free(output);
    free(input);
}

void run_reductions(void)
{
    int number = 0;

    for (const number_type *type = types; type < types + COUNT_OF(types); type++) {
        for (int op = 0; op < OP_COUNT; op++) {
            if (type->ops >> op & 1)
                reduce(type, op, 37, number++);
        }
    }
    for (number = 0; number < 8; number++) {
        reduce(&types[COUNT_OF(types) - 1], 0, 0, number);
        reduce(&types[COUNT_OF(types) - 1], 0, 20011, number);
    }
}

/* Values with the top bit set, on which both MPIs get some unsigned types wrong. */
void run_wide_reductions(void)
{
    for (const number_type *type = types; type < types + COUNT_OF(types); type++) {
        bool is_signed = type->kind == SIGNED || type->handle == MPI_OFFSET;
        uint64_t top = UINT64_C(1) << (8 * size_of(type) - 1) % 64, own = world_rank ? 1 : top;
        uint64_t most = 0;

        if (type->kind > UNSIGNED || type->handle == MPI_BYTE)
            continue;
        counted(MPI_Allreduce(&own, &most, 1, type->handle, MPI_MAX, WORLD));
        REQUIRE(most == (is_signed ? 1 : top));
    }
}
