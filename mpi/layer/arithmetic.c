#include "arithmetic.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* The standard's groups of types, each a bit. */
typedef enum family {
    SIGNED = 1,
    UNSIGNED = 2,
    OTHER_INTEGER = 4, /* signed, and with no logical operations */
    REAL = 8,
    COMPLEX = 16,
    LOGICAL = 32,
    BYTE = 64,
    C_INTEGERS = SIGNED | UNSIGNED,
    INTEGERS = C_INTEGERS | OTHER_INTEGER,
} family;

static const struct {
    MPI_Op handle;
    plait_op op;
    int families;
} ops[] = {
    {MPI_SUM, PLAIT_SUM, INTEGERS | REAL | COMPLEX}, {MPI_MAX, PLAIT_MAX, INTEGERS | REAL},
    {MPI_MIN, PLAIT_MIN, INTEGERS | REAL},           {MPI_PROD, PLAIT_PROD, INTEGERS | REAL},
    {MPI_LAND, PLAIT_LAND, C_INTEGERS | LOGICAL},    {MPI_LOR, PLAIT_LOR, C_INTEGERS | LOGICAL},
    {MPI_LXOR, PLAIT_LXOR, C_INTEGERS | LOGICAL},    {MPI_BAND, PLAIT_BAND, INTEGERS | BYTE},
    {MPI_BOR, PLAIT_BOR, INTEGERS | BYTE},           {MPI_BXOR, PLAIT_BXOR, INTEGERS | BYTE},
};

/* The most used come first. An MPI may define a type that it lacks as MPI_DATATYPE_NULL. */
static const struct {
    MPI_Datatype handle;
    family kind;
} types[] = {
    {MPI_DOUBLE, REAL},
    {MPI_FLOAT, REAL},
    {MPI_INT, SIGNED},
    {MPI_LONG, SIGNED},
    {MPI_LONG_LONG, SIGNED},
    {MPI_SHORT, SIGNED},
    {MPI_SIGNED_CHAR, SIGNED},
    {MPI_INT8_T, SIGNED},
    {MPI_INT16_T, SIGNED},
    {MPI_INT32_T, SIGNED},
    {MPI_INT64_T, SIGNED},
    {MPI_UNSIGNED, UNSIGNED},
    {MPI_UNSIGNED_LONG, UNSIGNED},
    {MPI_UNSIGNED_LONG_LONG, UNSIGNED},
    {MPI_UNSIGNED_SHORT, UNSIGNED},
    {MPI_UNSIGNED_CHAR, UNSIGNED},
    {MPI_UINT8_T, UNSIGNED},
    {MPI_UINT16_T, UNSIGNED},
    {MPI_UINT32_T, UNSIGNED},
    {MPI_UINT64_T, UNSIGNED},
    {MPI_AINT, OTHER_INTEGER},
    {MPI_OFFSET, OTHER_INTEGER},
    {MPI_COUNT, OTHER_INTEGER},
    {MPI_BYTE, BYTE},
    {MPI_C_BOOL, LOGICAL},
    {MPI_C_FLOAT_COMPLEX, COMPLEX},
    {MPI_C_DOUBLE_COMPLEX, COMPLEX},
    {MPI_CXX_BOOL, LOGICAL},
    {MPI_CXX_FLOAT_COMPLEX, COMPLEX},
    {MPI_CXX_DOUBLE_COMPLEX, COMPLEX},
    {MPI_INTEGER, OTHER_INTEGER},
    {MPI_REAL, REAL},
    {MPI_DOUBLE_PRECISION, REAL},
    {MPI_COMPLEX, COMPLEX},
    {MPI_DOUBLE_COMPLEX, COMPLEX},
    {MPI_LOGICAL, LOGICAL},
#if defined MPI_INTEGER1 && defined MPI_INTEGER2 && defined MPI_INTEGER4 && defined MPI_INTEGER8
    {MPI_INTEGER1, OTHER_INTEGER},
    {MPI_INTEGER2, OTHER_INTEGER},
    {MPI_INTEGER4, OTHER_INTEGER},
    {MPI_INTEGER8, OTHER_INTEGER},
#endif
#if defined MPI_REAL4 && defined MPI_REAL8 && defined MPI_COMPLEX8 && defined MPI_COMPLEX16
    {MPI_REAL4, REAL},
    {MPI_REAL8, REAL},
    {MPI_COMPLEX8, COMPLEX},
    {MPI_COMPLEX16, COMPLEX},
#endif
};

static bool find_dtype(family kind, int bytes, plait_dtype *out)
{
    bool is_signed = kind & (SIGNED | OTHER_INTEGER);

    if (kind & (REAL | COMPLEX)) {
        *out = bytes == 4 ? PLAIT_FLOAT32 : PLAIT_FLOAT64;
        return bytes == 4 || bytes == 8;
    }
    switch (bytes) {
    case 1:
        *out = is_signed ? PLAIT_INT8 : PLAIT_UINT8;
        return true;
    case 2:
        *out = is_signed ? PLAIT_INT16 : PLAIT_UINT16;
        return true;
    case 4:
        *out = is_signed ? PLAIT_INT32 : PLAIT_UINT32;
        return true;
    case 8:
        *out = is_signed ? PLAIT_INT64 : PLAIT_UINT64;
        return true;
    default:
        return false;
    }
}

bool arithmetic_find(MPI_Datatype type, MPI_Op op, arithmetic *out)
{
    size_t row = 0, column = 0;
    int bytes = 0;

    while (row < COUNT_OF(types) && types[row].handle != type)
        row++;
    while (column < COUNT_OF(ops) && ops[column].handle != op)
        column++;
    if (type == MPI_DATATYPE_NULL || row == COUNT_OF(types) || column == COUNT_OF(ops) ||
        !(ops[column].families & (int)types[row].kind))
        return false;
    PMPI_Type_size(type, &bytes);
    out->op = ops[column].op;
    out->parts = types[row].kind == COMPLEX ? 2 : 1;
    return find_dtype(types[row].kind, bytes / (int)out->parts, &out->dtype);
}
