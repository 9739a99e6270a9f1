/* What messages and command lines call the types and operations. */
#include "reduce/reduce.h"

const char *dtype_name(plait_dtype dtype)
{
    static const char *const names[DTYPE_COUNT] = {
        [PLAIT_INT8] = "int8",         [PLAIT_UINT8] = "uint8",     [PLAIT_INT16] = "int16",
        [PLAIT_UINT16] = "uint16",     [PLAIT_INT32] = "int32",     [PLAIT_UINT32] = "uint32",
        [PLAIT_INT64] = "int64",       [PLAIT_UINT64] = "uint64",   [PLAIT_FLOAT16] = "float16",
        [PLAIT_BFLOAT16] = "bfloat16", [PLAIT_FLOAT32] = "float32", [PLAIT_FLOAT64] = "float64",
    };

    return (unsigned)dtype < DTYPE_COUNT ? names[dtype] : "unknown";
}

const char *op_name(plait_op op)
{
    static const char *const names[OP_COUNT] = {
        [PLAIT_SUM] = "sum",   [PLAIT_PROD] = "prod", [PLAIT_MIN] = "min",   [PLAIT_MAX] = "max",
        [PLAIT_AVG] = "avg",   [PLAIT_LAND] = "land", [PLAIT_LOR] = "lor",   [PLAIT_LXOR] = "lxor",
        [PLAIT_BAND] = "band", [PLAIT_BOR] = "bor",   [PLAIT_BXOR] = "bxor",
    };

    return (unsigned)op < OP_COUNT ? names[op] : "unknown";
}
